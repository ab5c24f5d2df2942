"""The sections of the sizing report."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from timelynet_ros.charts import COLOURS, GREY, RED, Axis, Chart, Series, segments
from timelynet_ros.page import Section
from timelynet_ros.sizing import safety, summary
from timelynet_ros.sizing.problem import Limit
from timelynet_ros.sizing.sizer import Point, Result, Sizer

MAX_PANELS = 6
_BLUES = ("#a6c8e4", "#4a90c4", "#12395b")


def sections(sizer: Sizer, results: Sequence[Result]) -> list[Section]:
    """Lay out the report. The first result is the answer."""
    answer = results[0]
    reach_note = (
        "Each band holds every value that can be reached at that step, provided that no network "
        f"errs by more than its stated error. At most {MAX_PANELS} quantities are shown: those "
        "with limits, then the widest states."
    )
    found, *notes = summary.notes(sizer, answer)
    headlines = {
        f"Smallest diameter ({answer.metric})": f"{answer.best.diameter:.5g}",
        "Its cost": f"{answer.best.cost:.10g}",
        "Proven optimal": "Yes" if answer.optimal else "No",
    }
    overview = Section("", notes, verdict=[found], headlines=headlines)
    if len(results) > 1:
        overview.table = summary.method_table(results)
    if sum(len(result.points) for result in results) > 1:
        overview.charts = [_front_chart(results)]
    return [
        overview,
        Section(
            "Front" if answer.budget is None else "Assignment",
            table=summary.answer_table(sizer.problem, answer),
        ),
        Section("Reachable sets", [reach_note], charts=_reach_charts(sizer, answer)),
    ]


def _front_chart(results: Sequence[Result]) -> Chart:
    answer = results[0]
    costs, diameters = _coordinates(answer.front)
    series = [Series("", costs, diameters, "steps", size=1)]
    for (rank, result), colour in zip(enumerate(results), cycle(COLOURS)):
        points = _coordinates(result.points)  # Rings of rising size show where methods agree.
        series.append(
            Series(result.method, *points, "rings" if rank else "dots", colour, 2 + 2 * rank)
        )
    if not answer.optimal and answer.best.lower_bound is not None:
        floors = np.array([point.lower_bound for point in answer.front])
        series.append(Series("lower bound", costs, floors, "dots", GREY, 1))
    if answer.budget is not None:
        heights = [point.diameter for result in results for point in result.points]
        span = 0.99 * min(heights), 1.01 * max(heights)
        series.append(Series("budget", [answer.budget] * 2, span, "dashes", GREY))
    return Chart(
        Axis("Cost"), Axis(f"Diameter ({answer.metric})"), series, wide=True, height_px=280
    )


def _reach_charts(sizer: Sizer, answer: Result) -> list[Chart]:
    problem, tube = sizer.problem, sizer.tube
    extremes = (answer.front[0], answer.best)
    bands = {f"cost {point.cost:.10g}": sizer.errors(point.choice) for point in extremes}
    bands["no error"] = np.zeros(problem.states)
    panels = _panels(sizer, answer.best)
    outputs = np.array([safety.output_of(limit, tube.dimension) for limit in panels])
    ranges = {name: tube.ranges(errors, outputs) for name, errors in bands.items()}
    times = np.arange(problem.horizon + 1) * (problem.period or 1)

    charts, time = [], Axis("Time" if problem.period else "Step")
    for index, limit in enumerate(panels):
        series = [
            Series(name, times, (low[:, index], high[:, index]), "band", colour)
            for (name, (low, high)), colour in zip(
                ranges.items(), _BLUES[-len(ranges) :], strict=True
            )
        ]
        if ends := [end for end in (limit.min, limit.max) if end is not None]:
            across = segments([0] * len(ends), times[-1])
            series.append(Series("limit", across, segments(ends, ends), "dashes", RED))
        charts.append(Chart(time, Axis(safety.label(limit)), series))
    return charts


def _panels(sizer: Sizer, point: Point) -> list[Limit]:
    """Pick what to plot: the limited quantities, then the widest states, as limits without ends."""
    limits = sizer.problem.limits
    lows, highs = sizer.tube.ranges(sizer.errors(point.choice))
    widest = np.argsort((lows - highs).min(axis=0), kind="stable").tolist()
    others = [state for state in widest if all(limit.state != state for limit in limits)]
    room = max(0, MAX_PANELS - len(limits))
    free = [Limit.model_construct(state=state) for state in sorted(others[:room])]
    return [*limits[:MAX_PANELS], *free]


def _coordinates(points: Sequence[Point]) -> tuple[list[float], list[float]]:
    return [point.cost for point in points], [point.diameter for point in points]
