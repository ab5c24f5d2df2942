"""Following timed waypoints by odometry, which takes latency out of lane keeping."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from timelynet_ros.driving.vehicle import Command, Motion, Vehicle
from timelynet_ros.geometry import Array

_SUBSTEPS = 10
_PREVIEW_S = 0.5
_MIN_LOOKAHEAD_M = 3.0
_STANDSTILL_MPS = 0.4
_HOLD_MPS2 = 2.0


@dataclass(frozen=True)
class Trajectory:
    """Points in the odometry's frame. Point i is due `i * step_s` after `stamp_s`."""

    stamp_s: float
    step_s: float
    points: Array
    speed_limit_mps: float = math.inf

    @cached_property
    def curve(self) -> list[list[float]]:
        """A smooth curve through the points: chords would cut a fast bend by 0.1 m."""
        dense: list[list[float]] = spline(self.points).tolist()
        return dense


def track(trajectory: Trajectory, motion: Motion, vehicle: Vehicle) -> Command:
    """Steer by pure pursuit, and accelerate towards the speed planned for half a second on."""
    curve = trajectory.curve
    substep_s = trajectory.step_s / _SUBSTEPS
    elapsed_s = max(motion.stamp_s - trajectory.stamp_s, 0.0)
    now = min(round(elapsed_s / substep_s), len(curve) - 2)

    later = min(now + round(2 * _PREVIEW_S / substep_s), len(curve) - 1)
    planned_mps = math.dist(curve[now], curve[later]) / ((later - now) * substep_s)
    if motion.pose.to_body(curve[later])[0] < 0:  # Only noise plans to go backwards.
        planned_mps = 0.0
    wanted_mps = min(planned_mps, trajectory.speed_limit_mps)
    acceleration = (wanted_mps - motion.speed_mps) / _PREVIEW_S
    if wanted_mps < _STANDSTILL_MPS:
        acceleration = min(acceleration, -_HOLD_MPS2)

    lookahead_m = max(_MIN_LOOKAHEAD_M, _PREVIEW_S * motion.speed_mps)
    here = motion.pose[:2]
    aim = next((p for p in curve[now:] if math.dist(p, here) >= lookahead_m), curve[-1])
    ahead, left = motion.pose.to_body(aim).tolist()
    # The circle that takes the car's centre to the aim has its own centre beside the pivot.
    reach = ahead * (ahead + 2 * vehicle.pivot_m(motion.speed_mps)) + left * left
    curvature = 2 * left / max(reach, _MIN_LOOKAHEAD_M**2)
    return vehicle.command(acceleration, curvature, motion.speed_mps)


def spline(points: Array) -> Array:
    """A smooth curve through evenly spaced points, with ten steps from each to the next."""
    return _spline_weights(len(points)) @ points


@cache
def _spline_weights(count: int) -> Array:
    """The matrix that turns `count` points into a Catmull-Rom spline through them."""
    values = np.eye(count)
    slopes = np.gradient(values, axis=0, edge_order=2)
    position = np.arange((count - 1) * _SUBSTEPS + 1) / _SUBSTEPS
    index = np.minimum(position.astype(int), count - 2)
    t = (position - index)[:, None]
    blend = t * t * (3 - 2 * t)
    return (
        (1 - blend) * values[index]
        + blend * values[index + 1]
        + t * (1 - t) * ((1 - t) * slopes[index] - t * slopes[index + 1])
    )
