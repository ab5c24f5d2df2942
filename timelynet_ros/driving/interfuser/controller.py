"""The safety controller: follow the predicted path, as fast as what lies on it allows.

The original's two escapes, which force the car on after a long wait, are left out.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from timelynet_ros.driving.interfuser import density
from timelynet_ros.driving.interfuser.presets import InterFuserShape
from timelynet_ros.driving.interfuser.tracks import Track, Tracks
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.planner import Planner
from timelynet_ros.driving.tcp.codec import swap_axes
from timelynet_ros.driving.tracker import Trajectory, spline
from timelynet_ros.driving.vehicle import BODY_M, Motion, Vehicle
from timelynet_ros.geometry import Array, Polyline, Pose, arc_lengths

_MIRROR_M = 0.075
_HALF_LENGTH_M, _HALF_WIDTH_M = BODY_M[0] / 2, BODY_M[1] / 2 + _MIRROR_M
_GAP_M = 3.0  # Left in front of the bumper.
_BESIDE_M, _BESIDE_SMALL_M = 0.4, 1.0  # Left beside a vehicle, and beside a pedestrian.
_FORESEEN_S = np.array([0.0, 0.5, 1.0])
_RED, _STOP_SIGN, _IN_JUNCTION = 0.3, 0.4, 0.5  # Probabilities.
_STANDING_MPS = 0.1
_ONE_SIGN_M = 15.0
_HARDEST_MPS2, _REACTION_S = 6.0, 0.3  # For what comes into view at the edge of the map.
_BEHIND_M, _AHEAD_M = 4.0, 30.0  # A shorter path is taken to run straight on.
_FADE = 0.2  # Towards the last path's end, it counts for less and less.
_MEMORY_M, _MEMORY_S = 4.0, 1.0  # Successive paths err differently, so their average errs less.


class SafetyController:
    def __init__(self, shape: InterFuserShape, vehicle: Vehicle) -> None:
        self._shape, self._vehicle, self._tracks = shape, vehicle, Tracks()
        self._last: tuple[Polyline, float, Motion] | None = None
        self._beyond_m = max(_AHEAD_M - (shape.waypoints - 1) * shape.waypoint_step, 0.0)
        self._signalled = False
        self._stopped_at: Pose | None = None
        room_m, lag_mps = shape.grid.ahead_m - _HALF_LENGTH_M, _HARDEST_MPS2 * _REACTION_S
        self._sighted_mps = math.sqrt(lag_mps**2 + 2 * _HARDEST_MPS2 * max(room_m, 0)) - lag_mps

    def plan(
        self, outputs: Mapping[str, Array], observation: Observation, limit_mps: float
    ) -> Trajectory:
        motion = observation.motion
        waypoints = motion.pose.to_world(swap_axes(outputs["waypoints"][0]))
        path = _path(self._steadied(waypoints, motion), self._beyond_m)
        here_s, _ = path.project(motion.pose, _BEHIND_M)
        self._last = path, here_s, motion
        tracks = self._tracks.update(density.decode(outputs["density"][0], self._shape), motion)
        stop_s = min(
            _blocked_at(path, here_s, tracks, motion.stamp_s),
            here_s + _room_to_light_m(outputs),
            here_s if self._owes_a_stop(outputs, motion) else math.inf,
        )
        limit_mps = min(limit_mps, self._sighted_mps)
        planner = Planner(path, limit_mps, self._vehicle, end_mps=math.inf)
        plan = planner.plan(motion, here_s, stop_s).trajectory
        return Trajectory(plan.stamp_s, plan.step_s, plan.points, limit_mps)

    def _steadied(self, waypoints: Array, motion: Motion) -> Array:
        """Draw each waypoint towards the same place on the last frame's path."""
        if self._last is None:
            return waypoints
        path, near_s, then = self._last
        moved_m = math.dist(then.pose[:2], motion.pose[:2])
        trust = math.exp(-moved_m / _MEMORY_M - abs(motion.stamp_s - then.stamp_s) / _MEMORY_S)
        x, y = waypoints[0]
        s = path.project(Pose(x, y, 0.0), near_s)[0] + arc_lengths(waypoints)
        weights = trust * np.clip((path.length - s) / path.length, 0.0, 1.0) ** _FADE
        steadied: Array = waypoints + weights[:, None] * (path.at(s) - waypoints)
        return steadied

    def _owes_a_stop(self, outputs: Mapping[str, Array], motion: Motion) -> bool:
        """A stop sign is obeyed once, and not inside its junction."""
        done = self._stopped_at and math.dist(self._stopped_at[:2], motion.pose[:2]) < _ONE_SIGN_M
        inside = _probability(outputs["junction"], 1) > _IN_JUNCTION
        self._signalled |= _probability(outputs["stop"], 1) > _STOP_SIGN and not (done or inside)
        if self._signalled and abs(motion.speed_mps) < _STANDING_MPS:
            self._signalled, self._stopped_at = False, motion.pose
        return self._signalled


def _path(waypoints: Array, beyond_m: float) -> Polyline:
    """A smooth line through the waypoints, which starts behind the car, on the same bend."""
    first, second, third = (complex(*point) for point in waypoints[:3])
    step = second - first
    back = step * np.exp(-1j * np.angle((third - second) * step.conjugate()))
    before = first - back
    line = spline(np.vstack([(before.real, before.imag), waypoints]))
    start, end = _onward(line[1], line[0], _BEHIND_M), _onward(line[-2], line[-1], beyond_m)
    return Polyline(np.vstack([start, line, end]))


def _onward(before: Array, last: Array, distance_m: float) -> Array:
    return last + (last - before) * distance_m / max(math.dist(before, last), 1e-6)


def _blocked_at(path: Polyline, here_s: float, tracks: Sequence[Track], now_s: float) -> float:
    """Where to stop for the first object that is on the path, or soon will be."""
    stop_s, first = math.inf, path.index_at(here_s + _HALF_LENGTH_M)
    for track in tracks:
        pose, length_m, width_m, _ = track.body
        beside_m = _BESIDE_SMALL_M if length_m < density.SMALL_M else _BESIDE_M
        places = track.place(now_s) + _FORESEEN_S[:, None] * track.velocity
        offsets = Pose(0.0, 0.0, pose.yaw).to_body(path.points[first:, None] - places)
        gaps = np.hypot(*np.maximum(np.abs(offsets) - (length_m, width_m), 0.0).T).min(axis=0)
        if (touched := np.flatnonzero(gaps < _HALF_WIDTH_M + beside_m)).size:
            stop_s = min(stop_s, path.s[first + touched[0]] + beside_m - _HALF_LENGTH_M - _GAP_M)
    return float(stop_s + _HALF_WIDTH_M)


def _room_to_light_m(outputs: Mapping[str, Array]) -> float:
    """The original does not say how far the light is, and so stops at once."""
    if not _probability(outputs["light"], 0) > _RED:
        return math.inf
    return float(outputs["light_m"][0, 0]) - _HALF_LENGTH_M - _GAP_M if "light_m" in outputs else 0


def _probability(logits: Array, index: int) -> float:
    return 0.5 + 0.5 * math.tanh((float(logits[0, index]) - float(logits[0, 1 - index])) / 2)
