"""The benchmark's summary and page."""

import math
from collections.abc import Mapping, Sequence
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from timelynet_ros.benchmark.timing import Comparison
from timelynet_ros.charts import BLUE, RED, Axis, Chart, Series, segments
from timelynet_ros.engine.base import Device
from timelynet_ros.page import Section

_METHOD = (
    "We and each peer take turns in one process, with one thread each. A time is the median over "
    "the rounds, by the wall clock. A peer with several forms counts in its fastest, "
    "though on a GPU never in TF32 against our FP32."
)
_INT8 = (
    "INT8 rows show speed alone. `--backend auto` drives in INT8 only where a trained bundle "
    "keeps its control quality."
)


def build_report(
    results: Mapping[str, Sequence[Comparison]], devices: Sequence[Device]
) -> tuple[dict[str, Any], list[Section]]:
    rows = [row for found in results.values() for row in found]
    notes = [f"Backends: {', '.join(device.label for device in devices)}.", _METHOD]
    if any(row.precision == "int8" for row in rows):
        notes.append(_INT8)
    if any(row.note.startswith("Random") for row in rows):
        notes.append(
            "The orin, paper and interfuser bundles have random weights, which serve for timing."
        )
    if skipped := [name for name, found in results.items() if not found]:
        notes.append(f"Left out, since their peer or input is not here: {', '.join(skipped)}.")
    summary = {
        "notes": notes,
        "devices": [device.model_dump() for device in devices],
        "peer_versions": {
            name: metadata.version(name) for name in ("torch", "ofa", "FrEIA") if find_spec(name)
        },
        "comparisons": [row.model_dump() for row in rows],
    }
    table = [["Comparison", "Speed-up", "Precision", "Ours, ms", "Peer, ms"]] + [
        [r.name, f"{r.speedup:.2f}×", r.precision.upper(), f"{r.ours_ms:.4g}", f"{r.peer_ms:.4g}"]
        for r in rows
    ]
    details = [["Comparison", "Ours", "Peer", "Peer's precision", "Device", "Rounds", "Note"]] + [
        [r.name, r.ours, r.peer, r.peer_precision.upper(), r.device, str(r.rounds), r.note]
        for r in rows
    ]
    verdict = (
        f"Quicker than the peer in {sum(r.speedup > 1 for r in rows)} of {len(rows)} comparisons."
    )
    return summary, [
        Section("", notes, table, [_chart(rows)], verdict=[verdict]),
        Section("What was compared", table=details),
    ]


def _chart(rows: Sequence[Comparison]) -> Chart:
    """Bars from 1×, on a logarithmic scale."""
    series = []
    for label, colour, quicker in (("Ours is quicker", BLUE, True), ("The peer is", RED, False)):
        places = [-place for place, row in enumerate(rows) if (row.speedup > 1) == quicker]
        ends = [math.log10(rows[-place].speedup) for place in places]
        series.append(
            Series(label, segments(0, ends), segments(places, places), "bars", colour, 12)
        )
    factors = (0.5, 1, 2, 5, 10) if all(row.speedup < 10 for row in rows) else (0.1, 1, 10, 100)
    ticks = {math.log10(factor): f"{factor:g}×" for factor in factors}
    names = {-place: row.name for place, row in enumerate(rows)}
    return Chart(
        Axis("Speed-up", [math.log10(0.5), math.log10(2)], ticks=ticks),
        Axis("The peer's time over ours", [0.5, 0.5 - len(rows)], ticks=dict(names.items())),
        series,
        wide=True,
        height_px=60 + 22 * len(rows),
    )
