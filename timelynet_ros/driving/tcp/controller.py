"""TCP's PID on the waypoints, fused with its control branch.

The PIDs have no time step, so their gains hold only at 20 Hz.
"""

import math
from collections import deque

import numpy as np

from timelynet_ros.driving.vehicle import Command, clip
from timelynet_ros.geometry import Array

_AIM_M = 4.0
_MAX_THROTTLE = 0.75


class _Pid:
    def __init__(self, proportional: float, integral: float, derivative: float) -> None:
        self._gains = proportional, integral, derivative
        self._errors = deque([0.0] * 40, maxlen=40)

    def step(self, error: float) -> float:
        change = error - self._errors[-1]
        self._errors.append(error)
        proportional, integral, derivative = self._gains
        mean = sum(self._errors) / len(self._errors)
        return proportional * error + integral * mean + derivative * change


class TcpController:
    def __init__(self) -> None:
        self._steering, self._speed = _Pid(0.75, 0.75, 0.3), _Pid(5.0, 0.5, 1.0)
        self._recent_steering: deque[float] = deque(maxlen=20)

    def step(
        self,
        waypoints: Array,
        branch: Command,
        target: tuple[float, float],
        speed_mps: float,
        speed_limit_mps: float,
    ) -> Command:
        """Waypoints and target are in metres ahead and to the left."""
        pid = self._follow(waypoints, target, speed_mps, speed_limit_mps)
        turning = sum(abs(steer) > 0.1 for steer in self._recent_steering) > 10
        weight = 0.3 if turning else 0.7
        throttle, brake, steer = (
            weight * ours + (1 - weight) * theirs for ours, theirs in zip(pid, branch, strict=True)
        )
        self._recent_steering.append(steer)
        coast = brake > 0.5 or speed_mps > speed_limit_mps
        return Command(0.0 if coast else clip(throttle, 0.0, _MAX_THROTTLE), brake, steer)

    def _follow(
        self, waypoints: Array, target: tuple[float, float], speed_mps: float, limit_mps: float
    ) -> Command:
        segments = np.diff(waypoints, axis=0)
        wanted_mps = min(2 * float(np.linalg.norm(segments, axis=1).mean()), limit_mps)
        midpoints_m = np.linalg.norm(waypoints[:-1] + segments / 2, axis=1)
        aim = _bearing(*waypoints[np.argmin(np.abs(midpoints_m - _AIM_M))])
        to_target = _bearing(*target)
        swerves = abs(to_target - _bearing(*segments[-1])) > 0.3 and target[0] < 10.0
        if abs(to_target) < abs(aim) or swerves:
            aim = to_target
        steer = clip(self._steering.step(aim), -1.0, 1.0)
        throttle = self._speed.step(clip(wanted_mps - speed_mps, 0.0, 0.25))
        if wanted_mps < 0.4 or speed_mps > 1.1 * wanted_mps:
            return Command(0.0, 1.0, steer)
        return Command(clip(throttle, 0.0, _MAX_THROTTLE), 0.0, steer)


def _bearing(ahead: float, left: float) -> float:
    """In right angles to the left. As in TCP, it wraps when pointing left, not backward."""
    return math.atan2(ahead, -left) / (math.pi / 2) - 1
