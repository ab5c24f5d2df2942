"""The charts and pictures in a drive's report."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from timelynet_ros.charts import GREEN, GREY, NARROW_PX, RED, Axis, Chart, Series
from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.geometry import Array
from timelynet_ros.page import Picture

MOST_MAPS = 6

_MOMENTS = 3
_PICTURE_PX = 704  # Twice the width at which it is shown.
_MAP_TOLERANCE_M = 0.2
_AHEAD_M, _LEFT_M, _CELL_M, _HEIGHTS_M = (-8, 28), (-32, 32), 0.25, (-0.3, 3.0)


def timeline(log: RunLog) -> list[Chart]:
    stamps_s, speeds, deadlines, latencies, costs = np.array(
        [(r.stamp_s, r.speed_mps, r.deadline_ms, r.latency_ms, r.predicted_ms) for r in log.rows]
    ).T
    seconds, missed = stamps_s - stamps_s[0], ~(latencies <= deadlines)
    time, label = Axis("Time, s"), "Deadline and latency, ms"
    # One stall of a second would flatten every other frame.
    ceiling_ms = np.ceil(2 * max(deadlines.max(), np.percentile(latencies, 95)))
    if latencies.max() > ceiling_ms:
        label += f" (drawn no higher than {ceiling_ms:g}; the longest took {latencies.max():,.0f})"
        latencies = latencies.clip(max=ceiling_ms)
    timing = [
        Series("Latency", seconds, latencies, size=1),
        Series("Deadline", seconds, deadlines, colour="#1c2530"),
        Series(f"Missed ({missed.sum():,})", seconds[missed], latencies[missed], "dots", RED, 2),
    ]
    speed = Series("", seconds, speeds, colour=GREY)
    cost = Series("", seconds, 100 * costs / log.largest_ms, "steps", GREEN, 1)
    share = Axis("Subnet's cost, % of the largest", [0, 100])
    return [
        Chart(time, Axis(label, [0]), timing, wide=True, height_px=260),
        Chart(time, Axis("Speed, m/s", [0]), [speed], wide=True, height_px=150),
        Chart(time, share, [cost], wide=True, height_px=150),
    ]


def maps(routes: Sequence[RouteScore]) -> list[Chart]:
    """The routes with the lowest scores, if there are too many to show."""
    worst = sorted(range(len(routes)), key=lambda index: routes[index].driving_score)[:MOST_MAPS]
    return [_map(index + 1, routes[index]) for index in sorted(worst)]


def sensor_pictures(log: RunLog) -> list[Picture]:
    """What each sensor gave the network, at moments from the start of the run to its end."""
    indices, pictures = sorted(log.samples), []
    picks = np.unique(np.linspace(0, len(indices) - 1, _MOMENTS).astype(int))
    for name, pick in itertools.product(log.samples[indices[0]].sensors, picks):
        row, reading = log.rows[indices[pick]], log.samples[indices[pick]].sensors[name]
        image = reading[..., :3] if reading.ndim == 3 else _from_above(reading)
        seconds, steer = row.stamp_s - log.rows[0].stamp_s, round(row.command.steer, 2) + 0.0
        caption = f"{name} at {seconds:.1f} s, {row.speed_mps:.1f} m/s, steer {steer:+.2f}"
        pictures.append(Picture(caption, _jpeg(image)))
    return pictures


def _map(number: int, route: RouteScore) -> Chart:
    trace = np.array(route.trace).reshape(-1, 2)
    points = np.vstack([route.path.points, trace])
    low, high = points.min(axis=0), points.max(axis=0)
    middle, reach_m = (low + high) / 2, (high - low).max() / 2 + 15
    west, south = middle - reach_m
    bar_m = 10 ** np.floor(np.log10(reach_m))
    return Chart(
        Axis(limits=(west, west + 2 * reach_m), ticks={}),
        Axis(
            f"Route {number}: {route.ending or 'stopped early'}",
            limits=(south, south + 2 * reach_m),
            ticks={},
        ),
        [
            Series("", *_simplified(route.road_outlines), "area", "#dde2e8"),
            Series("Route", *_simplified([route.path.points]), "dashes", GREY, 1),
            Series("Driven", *_simplified([trace]), size=2),
            Series("End", trace[-1:, 0], trace[-1:, 1], "dots", size=4),
            Series(f"{bar_m:g} m", [west, west + bar_m], [south, south], "line", "#000000", 2),
        ],
        height_px=NARROW_PX,
    )


def _simplified(lines: Sequence[Array]) -> tuple[Array, Array]:
    """The x and y of `lines`, with a gap after each and without the points that would not show."""
    parts = [np.empty((0, 2))]
    for line in filter(len, lines):
        # OpenCV works in 32 bits, which are too few for a vehicle's UTM coordinates.
        kept = cv2.approxPolyDP((line - line[0]).astype(np.float32), _MAP_TOLERANCE_M, False)
        parts += [line[0] + kept.reshape(-1, 2), np.full((1, 2), np.nan)]
    points = np.vstack(parts)
    return points[:, 0], points[:, 1]


def _from_above(points: Array) -> Array:
    """The highest point in each cell as a colour, with the car as a mark that points up."""
    (back, front), (right, left) = _AHEAD_M, _LEFT_M
    heights = np.full((round((front - back) / _CELL_M), round((left - right) / _CELL_M)), -np.inf)
    cells = np.floor(((front, left) - points[:, :2]) / _CELL_M).astype(int)
    inside = ((cells >= 0) & (cells < heights.shape)).all(axis=1)
    np.fmax.at(heights, tuple(cells[inside].T), points[inside, 2])
    shades = np.interp(heights, _HEIGHTS_M, (90, 255)).astype(np.uint8)
    image = cv2.applyColorMap(shades, cv2.COLORMAP_VIRIDIS)
    image[np.isinf(heights)] = 32
    car = round(left / _CELL_M), round(front / _CELL_M)
    return cv2.drawMarker(image, car, (255, 255, 255), cv2.MARKER_TRIANGLE_UP, 8)


def _jpeg(bgr: Array) -> bytes:
    if (scale := _PICTURE_PX / bgr.shape[1]) < 1:
        bgr = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 92))[1].tobytes()
