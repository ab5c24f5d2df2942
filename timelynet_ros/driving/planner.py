"""From a line to follow and a place to stop, to a timed trajectory.

Given the lane's exact centre line and the true hazards, this is the simulator's expert.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timelynet_ros.driving.tracker import Trajectory
from timelynet_ros.driving.vehicle import Command, Motion, Vehicle, clip
from timelynet_ros.geometry import Array, Polyline, Pose

COMFORT_MPS2 = 3.0  # For accelerating, braking and cornering alike.
STEP_S = 0.5
STEPS = 4

_SUBSTEPS = 5
_RECOVERY_BRAKE_MPS2 = 5.0  # Only from a state faster than the expert would have allowed.
_HAZARD_CAUTION = 1.35  # For a hazard it brakes this much harder than would just do.
_RECOVERY_S, _MIN_RECOVERY_M = 1.0, 6.5
_NO_CREEPING_M = 1.0


class Plan(NamedTuple):
    trajectory: Trajectory
    later_commands: list[Command]  # What holds the plan at each of its future points.


class Planner:
    def __init__(
        self, path: Polyline, max_speed_mps: float, vehicle: Vehicle, end_mps: float = 0.0
    ) -> None:
        self._path, self._vehicle = path, vehicle
        squared = np.minimum(COMFORT_MPS2 / np.abs(path.curvature).clip(1e-6), max_speed_mps**2)
        squared[-1] = min(squared[-1], end_mps**2)
        slack = 2 * COMFORT_MPS2 * path.s
        self._squared = (np.minimum.accumulate((squared + slack)[::-1])[::-1] - slack).tolist()
        self._spacing_m = float(path.s[1])

    def speed_limit(self, s: float) -> float:
        """The fastest speed from which every bend ahead can still be taken in comfort."""
        index, share = divmod(clip(s / self._spacing_m, 0.0, len(self._squared) - 1.000001), 1.0)
        here, there = self._squared[int(index) : int(index) + 2]
        return math.sqrt(max(here + share * (there - here), 0.0))

    def slip_angle(self, s: float, speed_mps: float) -> float:
        """How far the centre's course points inside the car's heading, when it holds the lane."""
        pivot_s = s - self._vehicle.pivot_m(speed_mps)
        return float(self._path.heading_at(s) - self._path.heading_at(pivot_s))

    def plan(self, motion: Motion, near_s: float, stop_s: float = math.inf) -> Plan:
        s, left = self._path.project(motion.pose, near_s)
        distances, speeds, accelerations = self._speed_profile(s, motion.speed_mps, stop_s)
        points = self._way_back(
            motion.pose, left, np.array([motion.speed_mps]), np.array([distances])
        )
        curvatures = np.interp(distances[1:], self._path.s, self._path.curvature)
        commands = list(map(self._vehicle.command, accelerations, curvatures, speeds))
        return Plan(Trajectory(motion.stamp_s, STEP_S, points[0]), commands)

    def waypoints(self, pose: Pose, near_s: float, speeds: Sequence[float], stop_s: float) -> Array:
        """The future points of the plan from one pose, at each of several speeds."""
        s, left = self._path.project(pose, near_s)
        distances = np.array([self._speed_profile(s, speed, stop_s)[0] for speed in speeds])
        return self._way_back(pose, left, np.array(speeds), distances)[:, 1:]

    def _way_back(self, pose: Pose, left_m: float, speeds: Array, distances: Array) -> Array:
        """For each speed, the points at these distances of a curve that rejoins the line."""
        s = float(distances[0, 0])
        askew = pose.yaw + np.array([self.slip_angle(s, speed) for speed in speeds.tolist()])
        askew -= self._path.heading_at(s)
        slope = np.tan(((askew + math.pi) % math.tau - math.pi).clip(-1.0, 1.0))[:, None]
        # From further away it takes longer, or the swerve would exceed the tyres' grip.
        recovery_m = np.maximum(_MIN_RECOVERY_M, _RECOVERY_S * speeds)[:, None]
        recovery_m = recovery_m * math.sqrt(max(abs(left_m), 1.0))
        t = np.minimum((distances - s) / recovery_m, 1.0)
        offsets = (1 - t) ** 2 * (left_m * (1 + 2 * t) + slope * recovery_m * t)
        return self._path.at(distances, offsets)

    def _speed_profile(
        self, s: float, speed: float, stop_s: float
    ) -> tuple[list[float], list[float], list[float]]:
        dt, hardest = STEP_S / _SUBSTEPS, self._vehicle.full_brake_mps2
        if speed < 0.5 and stop_s - s < _NO_CREEPING_M:
            stop_s = s
        distances, speeds, accelerations = [s], [], []
        for _ in range(STEPS):
            for _ in range(_SUBSTEPS):
                wanted = (self.speed_limit(s + speed * dt) - speed) / dt
                acceleration = clip(wanted, -_RECOVERY_BRAKE_MPS2, COMFORT_MPS2)
                if (room_m := stop_s - s) < math.inf:
                    calm_mps = math.sqrt(2 * COMFORT_MPS2 * max(room_m - speed * dt, 0.0))
                    urgent = min(_HAZARD_CAUTION * speed**2 / max(2 * room_m, 1e-6), hardest)
                    acceleration = min(acceleration, max((calm_mps - speed) / dt, -urgent))
                acceleration = max(acceleration, -speed / dt)
                s += (speed + acceleration * dt / 2) * dt
                speed += acceleration * dt
            distances.append(s)
            speeds.append(speed)
            accelerations.append(acceleration)
        return distances, speeds, accelerations
