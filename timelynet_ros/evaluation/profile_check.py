"""Making a fresh device profile, and measuring how well it predicts."""

import time
from typing import Any

import numpy as np

from timelynet_ros.charts import GREY, Axis, Chart, Series
from timelynet_ros.engine.profiler import rounds, time_frame
from timelynet_ros.evaluation.deadline_steps import step_deadlines
from timelynet_ros.evaluation.notes import deadline_notes
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.page import Section

_UNSEEN_SUBNETS, _LEAST_ROUNDS = 20, 4
_SEED = 1  # The profiler draws its subnets from another.


def check_profile(setup: Setup) -> tuple[dict[str, Any], list[Section]]:
    runtime, engine = setup.runtime, setup.runtime.engine
    before_s = time.perf_counter()
    profile = runtime.profile(refresh=True)
    seconds = time.perf_counter() - before_s

    costs, rng = setup.costs(), np.random.default_rng(_SEED)
    subnets = [costs.space.sample(rng) for _ in range(_UNSEEN_SUBNETS)]
    predicted = np.array([costs.network_ms(subnet) for subnet in subnets])
    first, second = (
        [[time_frame(engine, s) for s in subnets] for _ in rounds(engine.work_clock, _LEAST_ROUNDS)]
        for _ in range(2)
    )
    measured = np.median(first + second, axis=0)
    errors = np.abs(predicted / measured - 1)
    drift = np.abs(np.median(first, axis=0) / np.median(second, axis=0) - 1).mean()
    steps, following = step_deadlines(setup, costs)

    notes = [f"{runtime.label}.", *deadline_notes(setup.rule, costs)]
    summary = {
        "notes": notes,
        "device": profile.device.model_dump(),
        "profiling_s": seconds,
        "smallest_ms": costs.frame_ms(costs.space.smallest),
        "largest_ms": costs.frame_ms(costs.space.largest),
        "prediction_error": {"mean": errors.mean(), "max": errors.max()},
        "measurement_drift": drift,
        "deadline_steps": steps,
        "unit_ms": profile.unit_ms,
    }
    table = [
        ["Figure", "Value"],
        ["Profiling time, s", f"{seconds:.1f}"],
        ["Smallest subnet, whole frame, ms", f"{summary['smallest_ms']:.2f}"],
        ["Largest subnet, whole frame, ms", f"{summary['largest_ms']:.2f}"],
        [f"Prediction error on {len(subnets)} unseen subnets, mean", f"{errors.mean():.1%}"],
        ["The same, worst", f"{errors.max():.1%}"],
        ["Two measurements of those subnets differ by", f"{drift:.1%}"],
    ]
    ends = predicted.min(), predicted.max()
    series = [
        Series("As predicted", ends, ends, "dashes", GREY, 1),
        Series("Unseen subnets", predicted, measured, "dots", size=2.5),
    ]
    chart = Chart(Axis("Predicted, ms"), Axis("Measured, ms"), series, wide=True)
    verdict = (
        f"A frame takes {summary['smallest_ms']:.3g} to {summary['largest_ms']:.3g} ms here. "
        f"The profile predicts the network's time within {errors.mean():.1%} on average."
    )
    units = [
        ["Unit", "ms"],
        *([unit, f"{profile.unit_ms[unit]:.3f}"] for unit in costs.space.all_units),
    ]
    return summary, [
        Section("", notes, table, [chart], verdict=[verdict]),
        following,
        Section("Units", table=units),
    ]
