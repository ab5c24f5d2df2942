"""The recommended control distance as JSON fields and as sections, for terminal and report."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from timelynet_ros.charts import COLOURS, GREY, Axis, Chart, Series
from timelynet_ros.evaluation.lane_study import Check
from timelynet_ros.page import Section
from timelynet_ros.selection.space import subnet_name
from timelynet_ros.sizing.distance import Advice, Bound, Setting
from timelynet_ros.sizing.lane import HORIZON_S

_CAVEATS = (
    "A measured error is not a worst case: the car can leave the bound when the network errs more.",
    "The bound holds for a constant period and speed. It does not cover a policy that switches "
    "between subnets.",
)
_HARDLY = 0.15
_SCOPE = (
    f"It is for the tracker controller, over {HORIZON_S:g} s from the centre of a straight lane. "
    "Turns, lane changes, hazards and waiting for a camera slower than the network are not in it."
)


def summarise(advice: Advice, checks: Sequence[Check], notes: Sequence[str]) -> dict[str, Any]:
    """Return the content of `summary.json`."""
    return _setting_fields(advice.recommended) | {
        "caveats": [*_CAVEATS, _SCOPE],
        "notes": list(notes),
        "best": [_bound_fields(advice.best(speed)) for speed in advice.bounds],
        "options": [_bound_fields(bound) for row in advice.bounds.values() for bound in row],
        "distances": [_setting_fields(setting) for setting in advice.settings],
        "checks": [check._asdict() | {"bound": _bound_fields(check.bound)} for check in checks],
    }


def sections(advice: Advice, checks: Sequence[Check], notes: Sequence[str]) -> list[Section]:
    """The answer, any checks, and last the list of subnets."""
    chosen = advice.recommended
    answer = [["Speed, m/s", "Best latency, ms", "Its bound, m", "Recommended, ms", "Its bound, m"]]
    answer += [
        [f"{bound.speed_mps:g}", *_cells(advice.best(bound.speed_mps)), *_cells(bound)]
        for bound in chosen.bounds
    ]
    headlines = {
        "Control distance, m": f"{chosen.control_distance_m:g}",
        "Deviation bound, m": _metres(chosen.deviation_m),
        "Above the smallest bound": f"{chosen.excess:.0%}",
    }
    return [
        Section(
            "",
            [*_CAVEATS, _SCOPE, *notes],
            answer,
            _charts(advice),
            verdict=[_verdict(advice)],
            headlines=headlines,
        ),
        *([_check_section(checks)] if checks else []),
        _option_section(advice),
    ]


def _verdict(advice: Advice) -> str:
    chosen, settings = advice.recommended, advice.settings
    verdict = (
        f"Recommended control distance: {chosen.control_distance_m:g} m, with a deviation bound of "
        f"{_metres(chosen.deviation_m)} m. At every speed its bound is within "
        f"{chosen.excess:.0%} of the smallest."
    )
    worst = max(setting.excess for setting in settings)
    if worst < _HARDLY:
        verdict += (
            f" The choice hardly matters: any from {settings[0].control_distance_m:g} m up is "
            f"within {worst:.0%}."
        )
    return verdict


def _check_section(checks: Sequence[Check]) -> Section:
    deviations = "Points", "p95, m", "Max, m", "Within"
    table = [["Top speed, m/s", "Period, ms", "Bound, m", "Completed", *deviations]]
    for check in checks:
        within = "–" if check.share_within is None else f"{check.share_within:.1%}"
        driven = f"{check.completed} of {check.routes}", str(check.points)
        seen = _metres(check.p95_m), _metres(check.max_m), within
        table.append([f"{check.bound.speed_mps:g}", *_cells(check.bound), *driven, *seen])
    note = "Deviations on other routes, about every half metre at which the car had a lane to keep."
    return Section("Driven", [note], table)


def _option_section(advice: Advice) -> Section:
    table = [["Subnet", "Speed, m/s", "Latency, ms", "Bound, m", "Error by waypoint, m"]]
    for speed, bounds in advice.bounds.items():
        for bound in bounds:
            errors = ", ".join(map(_metres, bound.candidate.errors_m[speed]))
            table.append(
                [subnet_name(bound.candidate.subnet), f"{speed:g}", *_cells(bound), errors]
            )
    note = "A subnet has no bound if its loop is unstable, or so slow that the gate would brake."
    return Section("Subnets", [note], table)


def _charts(advice: Advice) -> list[Chart]:
    distances = [setting.control_distance_m for setting in advice.settings]
    by_latency, by_distance = [], []
    for (rank, (speed, bounds)), colour in zip(enumerate(advice.bounds.items()), cycle(COLOURS)):
        label = f"{speed:g} m/s"
        points = [b.candidate.latency_ms for b in bounds], [b.deviation_m for b in bounds]
        by_latency += [
            Series(label, *points, "line", colour),
            Series("", *points, "dots", colour, 2),
        ]
        running = [setting.bounds[rank].deviation_m for setting in advice.settings]
        by_distance.append(Series(label, distances, running, "steps", colour))
    deviations = (b.deviation_m for bounds in advice.bounds.values() for b in bounds)
    height = 0, 1.1 * max(filter(math.isfinite, deviations))
    chosen_m = advice.recommended.control_distance_m
    by_distance.append(Series("Recommended", [chosen_m] * 2, height, "dashes", GREY))
    bound = Axis("Deviation bound, m", height)
    return [
        Chart(Axis("Latency, ms"), bound, by_latency),
        Chart(Axis("Control distance, m"), bound, by_distance),
    ]


def _setting_fields(setting: Setting) -> dict[str, Any]:
    return {
        "control_distance_m": setting.control_distance_m,
        "deviation_bound_m": _finite(setting.deviation_m),
        "excess": _finite(setting.excess),
        "speeds": [_bound_fields(bound) for bound in setting.bounds],
    }


def _bound_fields(bound: Bound) -> dict[str, Any]:
    return {
        "speed_mps": bound.speed_mps,
        "subnet": subnet_name(bound.candidate.subnet),
        "latency_ms": bound.candidate.latency_ms,
        "errors_m": bound.candidate.errors_m[bound.speed_mps].tolist(),
        "deviation_bound_m": _finite(bound.deviation_m),
    }


def _cells(bound: Bound) -> tuple[str, str]:
    return f"{bound.candidate.latency_ms:.3g}", _metres(_finite(bound.deviation_m))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _metres(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
