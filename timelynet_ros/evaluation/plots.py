"""The pictures in a drive's report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.geometry import Array
from timelynet_ros.page import new_figure

_BLUE, _RED, _GREY, _GREEN = "#1f6fb2", "#d1352b", "#59636e", "#2b8a5b"
_MAPS, _CAMERA_FRAMES, _MOMENTS = 6, 6, 3
_AHEAD_M, _LEFT_M, _CELL_M, _TALL_M = (-10, 40), (-20, 20), 0.4, 3.0


def timeline(log: RunLog) -> Figure:
    figure = new_figure(10, 6)
    speed, latency, subnet = figure.subplots(3, sharex=True, height_ratios=(2, 3, 2))
    rows = log.rows
    seconds = np.array([row.stamp_s for row in rows]) - rows[0].stamp_s
    latencies = np.array([row.latency_ms for row in rows])
    missed = np.array([row.missed for row in rows])

    speed.plot(seconds, [row.speed_mps for row in rows], color=_GREY)
    speed.set_ylabel("Speed, m/s")
    latency.plot(seconds, [row.deadline_ms for row in rows], color=_GREY, label="Deadline")
    for chosen, colour, label in ((~missed, _BLUE, "On time"), (missed, _RED, "Missed")):
        latency.plot(seconds[chosen], latencies[chosen], ".", ms=3, color=colour, label=label)
    latency.set(ylabel="Latency, ms", ylim=(0, None))
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    sizes = [100 * row.predicted_ms / log.largest_ms for row in rows]
    subnet.step(seconds, sizes, where="post", color=_GREEN, linewidth=1)
    subnet.set(xlabel="Time, s", ylabel="Subnet cost,\n% of largest", ylim=(0, 105))
    for axes in (speed, latency, subnet):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def maps(routes: Sequence[RouteScore]) -> Figure:
    """The routes with the lowest scores, if there are too many to show."""
    shown = sorted(sorted(range(len(routes)), key=lambda i: routes[i].driving_score)[:_MAPS])
    columns = min(len(shown), 3)
    rows = -(-len(shown) // columns)
    figure = new_figure(10, 5.5 if columns == 1 else 3 * rows)
    for place, index in enumerate(shown, start=1):
        route, axes = routes[index], figure.add_subplot(rows, columns, place)
        axes.add_collection(PolyCollection(route.road_outlines, color="#d5dae0"))
        axes.plot(*route.path.points.T, "--", color=_GREY, linewidth=1, label="Route")
        trace = np.array(route.trace).reshape(-1, 2)
        axes.plot(*trace.T, color=_BLUE, label="Driven")
        axes.plot(*trace[-1:].T, "o", color=_BLUE, label="End")
        axes.set_title(f"Route {index + 1}: {route.ending or 'stopped early'}", fontsize=10)
        axes.set(aspect="equal", xlabel="East, m", ylabel="North, m")
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper right", ncols=3, frameon=False)
    return figure


def camera_frames(log: RunLog) -> Figure:
    """What the network saw. With several sensors, each moment has a row."""
    indices = list(log.samples)
    sensors = len(log.samples[indices[0]].sensors)
    moments, columns = (
        (_CAMERA_FRAMES, _CAMERA_FRAMES // 2) if sensors == 1 else (_MOMENTS, sensors)
    )
    figure, place = new_figure(10, 2.7 if sensors == 1 else 6), 0
    for pick in np.unique(np.linspace(0, len(indices) - 1, moments).astype(int)):
        row = log.rows[indices[pick]]
        seconds = row.stamp_s - log.rows[0].stamp_s
        moment = f"{seconds:.1f} s, {row.speed_mps:.1f} m/s, steer {row.command.steer:+.2f}"
        for number, (name, reading) in enumerate(log.samples[indices[pick]].sensors.items()):
            axes = figure.add_subplot(moments * sensors // columns, columns, place := place + 1)
            if reading.ndim == 3:
                axes.imshow(reading[..., 2::-1])
            else:
                _from_above(axes, reading)
            lines = [moment] * (number == 0) + [name] * (sensors > 1)
            axes.set_title("\n".join(lines), fontsize=9)
            axes.set_axis_off()
    return figure


def _from_above(axes: Axes, points: Array) -> None:
    """The highest point in each cell, with the car as a mark that points up."""
    (back, front), (right, left) = _AHEAD_M, _LEFT_M
    heights = np.full((round((front - back) / _CELL_M), round((left - right) / _CELL_M)), np.nan)
    cells = np.floor(((front, left) - points[:, :2]) / _CELL_M).astype(int)
    inside = ((cells >= 0) & (cells < heights.shape)).all(axis=1)
    np.fmax.at(heights, tuple(cells[inside].T), points[inside, 2])
    axes.imshow(
        heights, cmap="viridis_r", vmin=-0.3, vmax=_TALL_M, extent=(left, right, back, front)
    )
    axes.plot(0, 0, "^", color=_RED)
