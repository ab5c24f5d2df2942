"""Checks that keep stale, frozen, repeated, reordered and absurd inputs from being used.

Each check returns why a message is refused, or an empty string.
"""

import math
from typing import NamedTuple

import numpy as np

from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.geometry import Array, Pose, wrap

MAX_AGE_S = 0.3  # Of a stamp against the clock, and of a frame against the odometry.
STANDSTILL_MPS = 0.1

_MAX_SPEED_MPS, _MAX_YAW_RATE = 150.0, 10.0
_MAX_ACCELERATION_MPS2 = 30.0
# What noise and a localiser's corrections may add from one message to the next.
_SLACK_MPS, _SLACK_M, _SLACK_RAD = 2.0, 1.5, 0.3
_MOVING_MPS = 0.5
_FORGET_S = 0.5  # After this long, the last good message says nothing about the next.
# How far the distance moved may be from what the speeds add up to, over this long.
_WINDOW_S, _DRIFT_M, _DRIFT_SHARE = 0.5, 1.0, 0.2
_COMPARED_ROWS = 16
_FROZEN_AFTER_M = 0.2
_PUSH_MPS2, _STALL_S = 0.5, 2.0
_STALL_HOLD_S = 4.0  # Long enough for the brake to take back all the speed that was gained unseen.


class StampCheck:
    """Stamps must rise. A long step back is a restarted clock, and starts them afresh."""

    def __init__(self) -> None:
        self._last_s = -math.inf

    def is_new(self, stamp_s: float) -> bool:
        if not math.isfinite(stamp_s) or 0 <= self._last_s - stamp_s <= 2 * MAX_AGE_S:
            return False
        self._last_s = stamp_s
        return True


class _Step(NamedTuple):
    stamp_s: float
    moved_m: complex
    claimed_m: float


class MotionCheck:
    """A jump, such as a relocalisation, is believed once it has lasted for half a second."""

    def __init__(self) -> None:
        self._good: Motion | None = None
        self._previous: Motion | None = None
        self._steps: list[_Step] = []

    def fault(self, motion: Motion, age_s: float = 0.0) -> str:
        if not motion.finite:
            return "the odometry is not finite"
        if abs(motion.speed_mps) > _MAX_SPEED_MPS or abs(motion.yaw_rate) > _MAX_YAW_RATE:
            return "the odometry is not a car's"
        if abs(age_s) > MAX_AGE_S:
            side = "behind" if age_s > 0 else "ahead of"
            return f"the odometry's stamps are {side} the clock (check time sync and use_sim_time)"
        known, previous, self._previous = self._good, self._previous, motion
        if known and abs(motion.stamp_s - known.stamp_s) > _FORGET_S:
            known = previous
        fault = _break_between(known, motion) if known else ""
        if previous and self._drifts(previous, motion):
            fault = fault or "the odometry's speed does not match its pose"
        if not fault:
            self._good = motion
        return fault

    def _drifts(self, before: Motion, after: Motion) -> bool:
        """The worst step is left out, because it may be a localiser's correction."""
        self._steps = [s for s in self._steps if abs(after.stamp_s - s.stamp_s) < _WINDOW_S]
        if not _break_between(before, after):
            moved_m = complex(*after.pose[:2]) - complex(*before.pose[:2])
            mean_mps = (before.speed_mps + after.speed_mps) / 2
            claimed_m = mean_mps * (after.stamp_s - before.stamp_s)
            self._steps.append(_Step(after.stamp_s, moved_m, claimed_m))
        steps = sorted(self._steps, key=lambda s: abs(abs(s.moved_m) - abs(s.claimed_m)))[:-1]
        total_m = abs(sum(step.claimed_m for step in steps))
        drift_m = abs(sum(step.moved_m for step in steps)) - total_m
        return abs(drift_m) > _DRIFT_M + _DRIFT_SHARE * total_m


class StallCheck:
    """Throttle that moves nothing: the car is blocked, or it moves and its odometry has hung."""

    def __init__(self) -> None:
        self._pose: Pose | None = None
        self._pushed_s, self._stalled_s = 0.0, -math.inf

    def on_motion(self, motion: Motion) -> None:
        if abs(motion.speed_mps) >= STANDSTILL_MPS and motion.pose != self._pose:
            self._pushed_s = 0.0
        self._pose = motion.pose

    def on_command(self, now_s: float, elapsed_s: float, acceleration_mps2: float) -> None:
        if acceleration_mps2 >= _PUSH_MPS2:
            self._pushed_s += elapsed_s
        elif acceleration_mps2 < 0:
            self._pushed_s = max(self._pushed_s - elapsed_s, 0.0)
        if self._pushed_s > _STALL_S:
            self._pushed_s, self._stalled_s = 0.0, now_s

    def fault(self, now_s: float) -> str:
        stalled = 0 <= now_s - self._stalled_s < _STALL_HOLD_S
        return "the odometry shows no movement under throttle" if stalled else ""


class FreezeCheck:
    """A simulator repeats its reading while the car stands, but no sensor does as it moves."""

    def __init__(self) -> None:
        self._rows: Array = np.empty(0)
        self._stamp_s = self._unchanged_m = 0.0

    def is_frozen(self, stamp_s: float, reading: Array, speed_mps: float) -> bool:
        rows = reading[:: max(len(reading) // _COMPARED_ROWS, 1)]
        # By speed, because a pose can be corrected while the car stands.
        self._unchanged_m += abs(speed_mps * (stamp_s - self._stamp_s))
        self._stamp_s = stamp_s
        if not np.array_equal(rows, self._rows):
            self._rows, self._unchanged_m = rows, 0.0
        return self._unchanged_m > _FROZEN_AFTER_M


class FrameCheck:
    def __init__(self) -> None:
        self._stamps, self._freeze = StampCheck(), FreezeCheck()

    def fault(self, stamp_s: float, image: Array, speed_mps: float) -> str:
        if not self._stamps.is_new(stamp_s):
            return "the camera frame is not new"
        frozen = self._freeze.is_frozen(stamp_s, image, speed_mps)
        return "the camera's picture is frozen" if frozen else ""


def _break_between(before: Motion, after: Motion) -> str:
    elapsed_s = after.stamp_s - before.stamp_s
    if elapsed_s <= 0:
        return "the odometry is not new"
    if after.pose == before.pose and abs(after.speed_mps) > _MOVING_MPS:
        return "the odometry's pose is frozen"
    change_mps = _MAX_ACCELERATION_MPS2 * elapsed_s
    if abs(after.speed_mps - before.speed_mps) > _SLACK_MPS + change_mps:
        return "the odometry's speed jumped"
    expected = before.at(after.stamp_s).pose
    if (
        math.dist(after.pose[:2], expected[:2]) > _SLACK_M + change_mps * elapsed_s / 2
        or abs(wrap(after.pose.yaw - expected.yaw)) > _SLACK_RAD + elapsed_s
    ):
        return "the odometry's pose jumped"
    return ""
