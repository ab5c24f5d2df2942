"""Stepping the deadline through a model's range, as in the paper's Fig. 12."""

import time
from typing import Any

import numpy as np

from timelynet_ros.charts import GREY, Axis, Chart, Series
from timelynet_ros.evaluation.session import Session, Setup
from timelynet_ros.page import Section
from timelynet_ros.realtime import collector_paused
from timelynet_ros.selection.costs import Costs

_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0, 0.6, 0.2)  # From the smallest subnet's time to the largest's.
_MOST_FRAMES, _FEWEST_FRAMES, _STEP_MS = 10, 2, 1500.0


def step_deadlines(setup: Setup, costs: Costs) -> tuple[list[dict[str, Any]], Section]:
    smallest_ms, largest_ms = map(costs.frame_ms, (costs.space.smallest, costs.space.largest))
    deadlines = smallest_ms + np.array(_SHARES) * (largest_ms - smallest_ms)
    frames = int(np.clip(_STEP_MS / largest_ms, _FEWEST_FRAMES, _MOST_FRAMES))
    session = Session(setup, costs, "adaptive", time.perf_counter)
    observation = setup.driver(time.perf_counter).blank_observation()
    with collector_paused():
        for deadline_ms in deadlines.repeat(frames).tolist():
            session.step(observation, deadline_ms)

    latencies = np.array([row.latency_ms for row in session.log.rows]).reshape(-1, frames)
    steps = [
        {"deadline_ms": due, "latency_ms": np.median(row), "misses": int((row > due).sum())}
        for due, row in zip(deadlines, latencies, strict=True)
    ]
    table = [["Deadline, ms", "Median latency, ms", f"Misses in {frames} frames"]]
    table += [
        [f"{s['deadline_ms']:.2f}", f"{s['latency_ms']:.2f}", str(s["misses"])] for s in steps
    ]
    numbers = np.arange(latencies.size)
    series = [
        Series("Deadline", numbers, deadlines.repeat(frames), "steps", GREY),
        Series("Latency", numbers, latencies.ravel(), "dots", size=2),
    ]
    chart = Chart(Axis("Frame"), Axis("Deadline and latency, ms", [0]), series, wide=True)
    return steps, Section("Following a deadline", ["The adaptive policy."], table, [chart])
