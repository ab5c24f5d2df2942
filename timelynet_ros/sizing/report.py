"""The sections of the sizing report."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from timelynet_ros.page import Section, new_figure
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
        "with limits (dashed), then the widest states."
    )
    return [
        Section(
            "Result",
            summary.notes(sizer, answer),
            summary.method_table(results) if len(results) > 1 else (),
            {"Diameter against cost for each method": _front_figure(results)},
        ),
        Section(
            "Reachable sets",
            [reach_note],
            figures={"Reachable values over time": _reach_figure(sizer, answer)},
        ),
        Section(
            "Front" if answer.budget is None else "Assignment",
            table=summary.answer_table(sizer.problem, answer),
        ),
    ]


def _front_figure(results: Sequence[Result]) -> Figure:
    answer = results[0]
    figure = _figure(3.8)
    axes = figure.add_axes((0.1, 0.13, 0.88, 0.83))
    axes.step(*_coordinates(answer.front), where="post", color="C0", linewidth=1)
    for result, marker in zip(results, cycle("o+xs^")):
        costs, diameters = _coordinates(result.points)
        axes.plot(costs, diameters, marker, fillstyle="none", label=result.method)
    if not answer.optimal and answer.best.lower_bound is not None:
        floors = np.array([point.lower_bound for point in answer.front])
        axes.plot(_coordinates(answer.front)[0], floors, "_", color="gray", label="lower bound")
    if answer.budget is not None:
        axes.axvline(answer.budget, color="gray", linestyle="--", label="budget")
    axes.set(xlabel="Cost", ylabel=f"Diameter ({answer.metric})")
    axes.locator_params(nbins=5)  # Ticks take most of the drawing time.
    axes.legend(loc="upper right")
    return figure


def _reach_figure(sizer: Sizer, answer: Result) -> Figure:
    problem, tube = sizer.problem, sizer.tube
    ends = (answer.front[0], answer.best)
    bands = {f"cost {point.cost:.10g}": sizer.errors(point.choice) for point in ends}
    bands["no error"] = np.zeros(problem.states)
    panels = _panels(sizer, answer.best)
    outputs = np.array([safety.output_of(limit, tube.dimension) for limit in panels])
    ranges = {name: tube.ranges(errors, outputs) for name, errors in bands.items()}
    times = np.arange(problem.horizon + 1) * (problem.period or 1)

    columns = min(3, len(panels))
    rows = -(-len(panels) // columns)
    height = 2.6 * rows + 0.4
    figure = _figure(height)
    margins: dict[str, Any] = {"left": 0.1, "right": 0.98, "wspace": 0.4, "hspace": 0.3}
    grid = figure.add_gridspec(rows, columns, bottom=0.5 / height, top=1 - 0.5 / height, **margins)
    for index, limit in enumerate(panels):
        axes = figure.add_subplot(grid[index])
        for (name, (low, high)), color in zip(ranges.items(), _BLUES[-len(ranges) :], strict=True):
            axes.fill_between(times, low[:, index], high[:, index], color=color, label=name)
        for bound in (limit.min, limit.max):
            if bound is not None:
                axes.axhline(bound, color="C3", linestyle="--")
        axes.set(xlabel="Time" if problem.period else "Step", ylabel=safety.label(limit))
        axes.locator_params(nbins=4)
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=3, frameon=False)
    return figure


def _panels(sizer: Sizer, point: Point) -> list[Limit]:
    """Pick what to plot: the limited quantities, then the widest states, as limits without ends."""
    limits = sizer.problem.limits
    lows, highs = sizer.tube.ranges(sizer.errors(point.choice))
    widest = np.argsort((lows - highs).min(axis=0), kind="stable").tolist()
    others = [state for state in widest if all(limit.state != state for limit in limits)]
    room = max(0, MAX_PANELS - len(limits))
    free = [Limit.model_construct(state=state) for state in sorted(others[:room])]
    return [*limits[:MAX_PANELS], *free]


def _figure(height_in: float) -> Figure:
    figure = new_figure(9.6, height_in)
    figure.set_layout_engine(None)  # Automatic layout would draw everything twice.
    return figure


def _coordinates(points: Sequence[Point]) -> tuple[list[float], list[float]]:
    return [point.cost for point in points], [point.diameter for point in points]
