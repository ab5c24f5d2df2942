"""The sections that only `replay` adds to a report."""

import statistics
from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from timelynet_ros.evaluation.confidence import miss_interval
from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.page import Section
from timelynet_ros.selection.costs import Costs
from timelynet_ros.selection.space import HEADS

_LISTED_FRAMES = 2000
_PARTS = ("Waking", "Image", "Network, as profiled", "Network, beyond that", "The rest")
_PAPER_NAMES = {"largest": "largest (TimelyNet-Max)", "smallest": "smallest (TimelyNet-Min)"}


class Lead(NamedTuple):
    """For each frame of a run, the time that passed before the policy was asked."""

    waking_ms: "array[float]"
    image_ms: "array[float]"


def table_5(largest: RunLog, smallest: RunLog, costs: Costs) -> Section:
    table = [["Latency, ms", "This device", "The paper's, on Orin"]]
    for net, log, papers in (
        ("Supernet", largest, (75.3, 67.4)),
        ("Smallest", smallest, (35.4, 28.9)),
    ):
        encoder_share = 1 - costs.unit_ms[HEADS] / costs.network_ms(log.rows[0].subnet)
        total_ms = statistics.median(frame.latency_ms for frame in log.rows)
        network_ms = statistics.median(frame.network_ms for frame in log.rows)
        table.append([f"{net}, total", f"{total_ms:.2f}", str(papers[0])])
        table.append([f"{net}, encoder", f"{encoder_share * network_ms:.2f}", str(papers[1])])
    return Section(
        "Latency breakdown (the paper's Table 5)",
        [
            f"Medians over {len(largest.rows)} sampled frames, run back to back. The encoder's "
            "time is the network's, less the share that the device profile gives to the heads."
        ],
        table,
    )


def table_6(played: Sequence[dict[str, Any]], sampled: Sequence[dict[str, Any]]) -> Section:
    table = [["Policy", "Frames", "Miss rate", "95% interval", "Control quality"]]
    for run in (*played, *sampled):
        frames, rate, quality = run["frames"], run["miss_rate"], run["control_quality"]
        low, high = miss_interval(round(rate * frames), frames)
        table.append(
            [
                _PAPER_NAMES.get(run["policy"], run["policy"]),
                f"{frames:,}" + " sampled" * (run in sampled),
                f"{rate:.2%}",
                f"{low:.2%} to {high:.2%}",
                "-" if quality is None else f"{quality:.1%}",
            ]
        )
    return Section(
        "Misses and control quality (the paper's Table 6)",
        [
            "Sampled frames ran afterwards, back to back. To play the whole recording with "
            "those policies, name them with --policy. The interval takes frames to miss "
            "independently, so it is too narrow where misses come in streaks.",
            "On Orin, with its own network and recording, the paper has miss rates of 6.3% for "
            "TimelyNet, 78.3% for Max and 0% for Min. Its control quality is normalised "
            "differently and does not compare.",
        ],
        table,
    )


def late_frames_section(log: RunLog, lead: Lead, costs: Costs) -> Section | None:
    table, excesses = [["Time, s", "Deadline", "Latency", *_PARTS]], Counter[str]()
    usual_image_ms = statistics.median(lead.image_ms)
    for row, waking_ms, image_ms in zip(log.rows, *lead, strict=False):
        if not row.missed:
            continue
        profiled_ms = row.predicted_ms - costs.overhead_ms
        rest_ms = row.latency_ms - waking_ms - image_ms - row.network_ms
        parts = (waking_ms, image_ms, profiled_ms, row.network_ms - profiled_ms, rest_ms)
        causes = {
            "waking up late": waking_ms,
            "a slow image": image_ms - usual_image_ms,
            "the network running slower than its profile": row.network_ms - profiled_ms,
            "a delay around the network": rest_ms - (costs.overhead_ms - usual_image_ms),
        }
        hopeless = row.predicted_ms > row.deadline_ms
        cause = (
            "a subnet too slow for its deadline"
            if hopeless
            else max(causes, key=causes.__getitem__)
        )
        excesses[cause] += 1
        if len(table) <= _LISTED_FRAMES:
            figures = (row.stamp_s - log.rows[0].stamp_s, row.deadline_ms, row.latency_ms, *parts)
            table.append([f"{figure:.2f}" for figure in figures])
    if not excesses:
        return None
    tally = "; ".join(f"{cause}, {count:,}" for cause, count in excesses.most_common())
    notes = [
        f"Late frames by their chief cause: {tally}.",
        "The last five columns add up to the latency, in ms. Waking includes any wait for other "
        "sensors. Image is decoding them all and matching the view. The rest is selection, "
        "preprocessing and control.",
    ]
    if excesses.total() > _LISTED_FRAMES:
        notes.append(f"The first {_LISTED_FRAMES:,} are listed. frames.csv has every frame.")
    return Section(f"Where the late frames of {log.policy} spent their time", notes, table)
