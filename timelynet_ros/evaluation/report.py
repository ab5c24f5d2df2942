"""What a command that drives leaves behind: `frames.csv`, `summary.json` and `report.html`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.files import write_atomic
from timelynet_ros.page import Section, write_results
from timelynet_ros.selection.space import subnet_name

_COLUMNS = "policy stamp_s speed_mps deadline_ms latency_ms subnet throttle brake steer"
_MORE_COLUMNS = "predicted_ms network_ms waited_ms"


def _interval(key: str, style: str) -> list[tuple[str, str, str]]:
    return [
        ("  95% interval, from", f"{key}_low", style),
        ("  95% interval, to", f"{key}_high", style),
    ]


_FIGURES = (
    ("Frames", "frames", "{}"),
    ("Missed deadlines", "miss_rate", "{:.2%}"),
    *_interval("miss_rate", "{:.2%}"),
    ("Longest streak of misses", "longest_miss_streak", "{}"),
    ("Skipped frames", "skipped_frames", "{}"),
    ("Gate fallbacks", "gate_fallbacks", "{}"),
    ("Distinct subnets", "distinct_subnets", "{}"),
    ("Work ratio", "work_ratio", "{:.2f}"),
    ("Control quality", "control_quality", "{:.3f}"),
    ("Latency p50, ms", "latency_ms.p50", "{:.2f}"),
    ("Latency p99, ms", "latency_ms.p99", "{:.2f}"),
    ("Latency max, ms", "latency_ms.max", "{:.2f}"),
    ("Metres between commands, p99", "metres_between_commands.p99", "{:.2f}"),
    ("Distance, m", "distance_m", "{:.0f}"),
    ("Route completion", "route_completion", "{:.3f}"),
    ("Trajectory error, m", "trajectory_mae_m", "{:.3f}"),
    *_interval("trajectory_mae_m", "{:.3f}"),
    ("Wrong-lane rate", "wrong_lane_rate", "{:.1%}"),
    ("Collisions", "collisions", "{}"),
    ("Lane invasions", "lane_invasions", "{}"),
    ("Red lights run", "red_lights_run", "{}"),
    ("Hazards met", "hazards", "{}"),
    ("Hazards failed", "hazard_failure_rate", "{:.1%}"),
    *_interval("hazard_failure_rate", "{:.1%}"),
    ("Driving score", "driving_score", "{:.3f}"),
    *_interval("driving_score", "{:.3f}"),
    ("Mean speed, m/s", "mean_speed_mps", "{:.1f}"),
    ("Expert's mean speed, m/s", "expert_mean_speed_mps", "{:.1f}"),
    ("Peak speed, m/s", "peak_speed_mps", "{:.1f}"),
)


def figure_table(runs: Sequence[dict[str, Any]]) -> list[list[str]]:
    """One row for each figure that the runs have, and one column for each run."""
    table = [["Policy", *(run["policy"] for run in runs)]]
    for label, path, style in _FIGURES:
        key, _, part = path.partition(".")
        values = [run.get(key, {}).get(part) if part else run.get(key) for run in runs]
        if any(value is not None for value in values):
            table.append([label, *("-" if v is None else style.format(v) for v in values)])
    return table


def write_report(
    folder: Path,
    title: str,
    notes: Sequence[str],
    logs: Sequence[RunLog],
    runs: Sequence[dict[str, Any]],
    appendix: Sequence[Section] = (),
) -> None:
    write_atomic(folder / "frames.csv", _frames_csv(logs))
    sections = [
        Section("", notes, figure_table(runs)),
        *(_section(log) for log in logs if log.rows),
        *appendix,
    ]
    write_results(folder, title, {"notes": list(notes), "runs": list(runs)}, sections)


def _section(log: RunLog) -> Section:
    from timelynet_ros.evaluation import plots

    figures = {"Speed, deadline, latency and subnet over time": plots.timeline(log)}
    if log.routes:
        figures["The driven path on the map"] = plots.maps(log.routes)
    if log.samples:
        figures["What the network saw"] = plots.camera_frames(log)
    events = [[f"{stamp_s - log.rows[0].stamp_s:.2f}", text] for stamp_s, text in log.events]
    table = [["Time, s", "Event"], *events] if events else []
    return Section(f"Policy {log.policy}", table=table, figures=figures)


def _frames_csv(logs: Sequence[RunLog]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(f"{_COLUMNS} {_MORE_COLUMNS}".split())
    for log in logs:
        writer.writerows(
            (
                *(log.policy, row.stamp_s, row.speed_mps, row.deadline_ms, row.latency_ms),
                *(subnet_name(row.subnet), *row.command),
                *(row.predicted_ms, row.network_ms, row.waited_ms),
            )
            for row in log.rows
        )
    return text.getvalue()
