"""What a command that drives leaves behind: `frames.csv`, `summary.json` and `report.html`."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.files import write_atomic
from timelynet_ros.page import Section, write_results
from timelynet_ros.selection.space import subnet_name

_COLUMNS = (
    "policy stamp_s speed_mps deadline_ms latency_ms subnet throttle brake steer "
    "predicted_ms network_ms waited_ms"
)
_HEADLINES = (
    "Missed deadlines",
    "Latency p99, ms",
    "Metres between commands, p99",
    "Work ratio",
    "Trajectory error, m",
    "Driving score",
)
_FIGURES = (
    ("Frames", "frames", "{:,}"),
    ("Missed deadlines", "miss_rate", "{:.2%}"),
    ("Longest streak of misses", "longest_miss_streak", "{}"),
    ("Skipped frames", "skipped_frames", "{:,}"),
    ("Gate fallbacks", "gate_fallbacks", "{}"),
    ("Distinct subnets", "distinct_subnets", "{:,}"),
    ("Work ratio", "work_ratio", "{:.2f}"),
    ("Control quality", "control_quality", "{:.3f}"),
    ("Latency p50, ms", "latency_ms.p50", "{:.2f}"),
    ("Latency p99, ms", "latency_ms.p99", "{:.2f}"),
    ("Latency max, ms", "latency_ms.max", "{:.2f}"),
    ("Metres between commands, p99", "metres_between_commands.p99", "{:.2f}"),
    ("Distance, m", "distance_m", "{:,.0f}"),
    ("Route completion", "route_completion", "{:.3f}"),
    ("Trajectory error, m", "trajectory_mae_m", "{:.3f}"),
    ("Wrong-lane rate", "wrong_lane_rate", "{:.1%}"),
    ("Collisions", "collisions", "{}"),
    ("Lane invasions", "lane_invasions", "{}"),
    ("Red lights run", "red_lights_run", "{}"),
    ("Hazards met", "hazards", "{}"),
    ("Hazards failed", "hazard_failure_rate", "{:.1%}"),
    ("Driving score", "driving_score", "{:.3f}"),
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
        spans = [(run.get(f"{key}_low"), run.get(f"{key}_high")) for run in runs]
        if any(None not in span for span in spans):
            cells = ("-" if None in s else f"{style} to {style}".format(*s) for s in spans)
            table.append(["  95% interval", *cells])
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
    table = figure_table(runs)
    overview = Section("", notes, verdict=[*map(_verdict, logs, runs)])
    details = [section for log in logs if log.rows for section in _details(log)]
    if len(runs) == 1:
        figures = {row[0]: row[1] for row in table}
        overview.headlines = {label: figures[label] for label in _HEADLINES if label in figures}
        details.append(Section("All figures", table=table))
    else:
        overview.table = table
    summary = {"notes": list(notes), "runs": list(runs)}
    write_results(folder, title, summary, [overview, *details, *appendix])


def _verdict(log: RunLog, run: dict[str, Any]) -> str:
    if not log.rows:
        return f"The {log.policy} policy ran no frame."
    misses = round(run["miss_rate"] * run["frames"])
    verdict = f"The {log.policy} policy missed {misses:,} of {run['frames']:,} deadlines."
    if (high := run.get("miss_rate_high")) is not None:
        verdict += f" The rate's 95% interval is {run['miss_rate_low']:.2%} to {high:.2%}."
    if log.routes:
        endings = Counter(route.ending or "stopped early" for route in log.routes)
        verdict += f" Routes: {', '.join(f'{n} {ending}' for ending, n in endings.items())}."
        verdict += f" Collisions: {run['collisions']}."
    if log.gate_fallbacks:
        verdict += f" Gate fallbacks: {log.gate_fallbacks:,}."
    return verdict


def _details(log: RunLog) -> list[Section]:
    from timelynet_ros.evaluation import plots  # The demo's own process needs only the table.

    events = [[f"{stamp_s - log.rows[0].stamp_s:.2f}", text] for stamp_s, text in log.events]
    sections = [
        Section(
            f"Policy {log.policy}",
            table=[["Time, s", "Event"], *events] if events else [],
            charts=plots.timeline(log),
            pictures=plots.sensor_pictures(log) if log.samples else [],
        )
    ]
    if log.routes:
        notes = [f"These are the {plots.MOST_MAPS} with the lowest driving scores."]
        notes *= len(log.routes) > plots.MOST_MAPS
        sections.append(Section(f"Routes of {log.policy}", notes, charts=plots.maps(log.routes)))
    return sections


def _frames_csv(logs: Sequence[RunLog]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    name = cache(subnet_name)
    for log in logs:
        writer.writerows(
            (
                *(log.policy, row.stamp_s, row.speed_mps, row.deadline_ms, row.latency_ms),
                *(name(row.subnet), *row.command),
                *(row.predicted_ms, row.network_ms, row.waited_ms),
            )
            for row in log.rows
        )
    return text.getvalue()
