"""The recommended control distance as JSON fields and as sections, for terminal and report."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from timelynet_ros.evaluation.lane_study import Check
from timelynet_ros.page import Section, new_figure
from timelynet_ros.selection.space import subnet_name
from timelynet_ros.sizing.distance import Advice, Bound, Setting
from timelynet_ros.sizing.lane import HORIZON_S

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
    figures = {"The bound against latency and against control distance": _figure(advice)}
    return [
        Section("Result", [_verdict(advice), *_CAVEATS, _SCOPE, *notes], answer, figures),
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
    table = [
        [
            "Top speed, m/s",
            "Period, ms",
            "Bound, m",
            "Completed",
            "Points",
            "p95, m",
            "Max, m",
            "Within",
        ]
    ]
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


def _figure(advice: Advice) -> "Figure":
    figure = new_figure(9.6, 3.6)
    by_latency, by_distance = figure.subplots(1, 2, sharey=True)
    distances = [setting.control_distance_m for setting in advice.settings]
    for rank, (speed, bounds) in enumerate(advice.bounds.items()):
        latencies = [bound.candidate.latency_ms for bound in bounds]
        by_latency.plot(latencies, [b.deviation_m for b in bounds], "o-", label=f"{speed:g} m/s")
        running = [setting.bounds[rank].deviation_m for setting in advice.settings]
        by_distance.step(distances, running, ".-", where="post")
    chosen_m = advice.recommended.control_distance_m
    by_distance.axvline(chosen_m, color="gray", linestyle="--", label="recommended")
    top_m = 1.1 * by_latency.get_ylim()[1]
    by_latency.set(xlabel="Latency, ms", ylabel="Deviation bound, m", ylim=(0, top_m))
    by_distance.set(xlabel="Control distance, m")
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    return figure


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
