"""The benchmark's summary and page."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from timelynet_ros.benchmark.timing import Comparison
from timelynet_ros.engine.base import Device
from timelynet_ros.page import Section, new_figure

_METHOD = (
    "We and each peer take turns in one process, with one thread each. A time is the median over "
    "the rounds, by the wall clock. A peer with several forms counts in its fastest."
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
    table = [["Comparison", "Precision", "Ours, ms", "Peer, ms", "Speed-up"]] + [
        [r.name, r.precision.upper(), f"{r.ours_ms:.4g}", f"{r.peer_ms:.4g}", f"{r.speedup:.2f}×"]
        for r in rows
    ]
    details = [["Comparison", "Ours", "Peer", "Peer's precision", "Device", "Rounds", "Note"]] + [
        [r.name, r.ours, r.peer, r.peer_precision.upper(), r.device, str(r.rounds), r.note]
        for r in rows
    ]
    figure = new_figure(8, 1 + 0.3 * len(rows))
    axes = figure.add_subplot(xlabel="The peer's time over ours", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    bars = axes.barh([row.name for row in rows], [row.speedup - 1 for row in rows], left=1)
    axes.bar_label(bars, [line[-1] for line in table[1:]], padding=3)
    axes.axvline(1, color="#1c2530", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    axes.invert_yaxis()
    return summary, [
        Section("", notes, table, {"The speed-up in each comparison": figure}),
        Section("What was compared", table=details),
    ]
