"""Where a recorded car was at each moment, and how fast it went."""

import itertools
import math
from array import array
from typing import Any

import numpy as np

from timelynet_ros.driving.readings import nanoseconds, read_pose
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array, Polyline, Pose, direction
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.bag import Bag, printable
from timelynet_ros.recordings.bags.storage import Topic
from timelynet_ros.recordings.bags.topics import frame_of
from timelynet_ros.selection.deadline import DeadlineEstimator, DeadlineRule

MAX_GAP_S = 0.5

_MAX_SPEED_MPS = 150.0
_MAX_COORDINATE_M = 1e8
_SAME_CLOCK_S = 1.0
_JUMP_M = 2.0  # Beyond what the speed explains.
_PATH_STEP_M = 0.487  # Far above a standing car's jitter, and no multiple of a round speed.
_FIXED_FRAMES = ("map", "odom", "world", "earth")


class Track:
    """The readings of one topic, in stretches without a gap or a jump.

    Times are seconds since the first reading, so that the clock's origin costs no precision.
    """

    def __init__(self, bag: Bag, topic: Topic, *sensors: Topic) -> None:
        self.notes: list[str] = []
        table, self._recorded_ns, self._stamp_ns = _read_table(bag, topic)
        self.stamped = all(self._shares_clock(bag, s, table[:, 0], table[:, 1]) for s in sensors)
        if not self.stamped:
            which = "sensors" if len(sensors) > 1 else "camera"
            self.notes.append(
                f"The stamps of {which} and speed are not on one steady clock, "
                "so the times of recording stand in for them."
            )
        times = table[:, 1 if self.stamped else 0]
        fresh = np.append(True, times[1:] > np.maximum.accumulate(times)[:-1])
        self._times, table = times[fresh], table[fresh]
        if left_out := bag.counts[topic] - len(table):
            self.notes.append(f"Speed readings left out as impossible or out of order: {left_out}.")

        self._poses, velocities, self._yaw_rates = table[:, 2:5], table[:, 5:7], table[:, 7]
        steps_s = np.minimum(np.diff(self._times), MAX_GAP_S)
        self.frame: str | None = frame_of(bag, topic)  # None where the bag has no poses.
        if topic.type == types.ODOMETRY and (
            np.ptp(self._poses[:, :2], axis=0).any() or not velocities.any()
        ):
            self._speeds = self._speeds_along_heading(velocities)
        else:
            fixed = self.frame in _FIXED_FRAMES and topic.type in types.TWISTS
            self._speeds = np.hypot(*velocities.T) if fixed else velocities[:, 0]
            self._poses, self.frame = _reckon(steps_s, self._speeds, self._yaw_rates), None
            self.notes.append("There is no pose, so the path is reckoned from speed and yaw rate.")

        self._accelerations = _accelerations(self._times, self._speeds)
        moved_m = np.hypot(*np.diff(self._poses[:, :2], axis=0).T)
        jumps = moved_m > _JUMP_M + 2 * np.abs(self._speeds[1:]) * steps_s
        breaks = np.flatnonzero(jumps | (np.diff(self._times) > MAX_GAP_S)) + 1
        self._starts = np.concatenate([[0], breaks, [len(table)]])

    @property
    def stretches(self) -> int:
        return len(self._starts) - 1

    def time_s(self, recorded_ns: int, stamp_ns: int) -> float:
        since_ns = stamp_ns - self._stamp_ns if self.stamped else recorded_ns - self._recorded_ns
        return since_ns / 1e9

    def at(self, time_s: float) -> tuple[Motion, float, int] | None:
        """The motion, the acceleration and the stretch, or None if there is no reading near.

        As in the live graph, the latest reading is carried forward.
        """
        motion = self._motion(index := self._index(time_s))
        if abs(time_s - motion.stamp_s) > MAX_GAP_S:
            return None
        stretch = int(self._starts.searchsorted(index, "right")) - 1
        return motion.at(time_s), self._accelerations[index], stretch

    def pose_at(self, time_s: float) -> Pose:
        """The same, however far off the reading is."""
        return self._motion(self._index(time_s)).at(time_s).pose

    def path(self, stretch: int) -> Polyline | None:
        """None if the car hardly moved."""
        points = self._poses[slice(*self._starts[stretch : stretch + 2]), :2]
        kept, last = [0], points[0].tolist()
        for index, point in enumerate(map(np.ndarray.tolist, points)):
            if math.dist(point, last) > _PATH_STEP_M:
                kept.append(index)
                last = point
        return Polyline(points[kept]) if len(kept) > 4 else None

    def future(self, stretch: int, times_s: Array) -> Array | None:
        """The places at these times, or None if the stretch ends or the car reverses by then."""
        first, last = self._times.searchsorted(times_s[[0, -1]])
        if last >= self._starts[stretch + 1]:
            return None
        near = slice(max(first - 1, self._starts[stretch]), last + 1)
        if self._speeds[near].min() < -0.2:
            return None
        places = [np.interp(times_s, self._times[near], self._poses[near, k]) for k in (0, 1)]
        return np.column_stack(places)

    def _index(self, time_s: float) -> int:
        return max(int(self._times.searchsorted(time_s, "right")) - 1, 0)

    def _motion(self, index: int) -> Motion:
        rates = self._speeds.item(index), self._yaw_rates.item(index)
        return Motion(self._times.item(index), Pose(*self._poses[index].tolist()), *rates)

    def _shares_clock(self, bag: Bag, camera: Topic, recorded_s: Array, stamps_s: Array) -> bool:
        """Drivers leave stamps at zero, stamp by a clock of their own, or restart it."""
        if stamps_s[-1] <= stamps_s[0] or np.diff(stamps_s).min() < -_SAME_CLOCK_S:
            return False
        messages = bag.messages([camera], since_ns=self._recorded_ns)
        images = ((m.recorded_ns, image) for m in messages if (image := m.decoded()))
        stamps = [(ns, nanoseconds(i.header.stamp)) for ns, i in itertools.islice(images, 3)]
        if len(stamps) > 1 and stamps[-1][1] <= stamps[0][1]:
            return False
        for recorded_ns, stamp_ns in stamps[:1]:
            expected_s = np.interp((recorded_ns - self._recorded_ns) / 1e9, recorded_s, stamps_s)
            return bool(abs((stamp_ns - self._stamp_ns) / 1e9 - expected_s) < _SAME_CLOCK_S)
        return True

    def _speeds_along_heading(self, velocities: Array) -> Array:
        """Odometry's twist should be in the car's frame. Some is in the map's, and some empty."""
        if len(velocities) < 2:
            return velocities[:, 0]
        headings = direction(self._poses[:, 2])
        moving = np.gradient(self._poses[:, :2], self._times, axis=0)
        from_poses = np.clip((moving * headings).sum(axis=1), -_MAX_SPEED_MPS, _MAX_SPEED_MPS)
        if not velocities.any() and from_poses.any():
            self.notes.append("The odometry's twist is empty, so speeds come from its poses.")
            return np.asarray(from_poses)
        as_given, projected = velocities[:, 0], (velocities * headings).sum(axis=1)
        given_error, map_error = (
            np.minimum(np.abs(speeds - from_poses), 5.0).mean() for speeds in (as_given, projected)
        )
        along_heading = np.abs(projected).sum() > 0.9 * np.hypot(*velocities.T).sum()
        if along_heading and given_error > 3 * map_error + 0.01:
            self.notes.append("The odometry's twist is in the map's frame, and was turned.")
            return np.asarray(projected)
        return as_given


def _read_table(bag: Bag, topic: Topic) -> tuple[Array, int, int]:
    """Rows of two times, pose, velocity and yaw rate, and the origins of those two times."""
    values, origins = array("d"), None
    for message in bag.messages([topic]):
        if (reading := message.decoded()) is None:
            continue
        row = _read_row(reading, topic.type)
        x, y, _, ahead, left, _ = row
        if (
            math.hypot(ahead, left) < _MAX_SPEED_MPS
            and math.hypot(x, y) < _MAX_COORDINATE_M
            and math.isfinite(sum(row))
        ):
            stamp_ns = nanoseconds(reading.header.stamp) if hasattr(reading, "header") else 0
            origins = origins or (message.recorded_ns, stamp_ns)
            values.extend(((message.recorded_ns - origins[0]) / 1e9, (stamp_ns - origins[1]) / 1e9))
            values.extend(row)
    if origins is None:
        name = printable(topic.name)
        raise InputError(f"{bag.path} has no finite speed on {name}. Name another with --speed.")
    return np.frombuffer(values).reshape(-1, 8), *origins


def _read_row(reading: Any, kind: str) -> tuple[float, ...]:
    if kind in types.NUMBERS:
        return 0.0, 0.0, 0.0, reading.data, 0.0, 0.0
    if kind in types.VELOCITY_REPORTS:
        return 0.0, 0.0, 0.0, reading.longitudinal_velocity, 0.0, reading.heading_rate
    pose = read_pose(reading.pose.pose) if kind == types.ODOMETRY else (0.0, 0.0, 0.0)
    while hasattr(reading, "twist"):
        reading = reading.twist
    return *pose, reading.linear.x, reading.linear.y, reading.angular.z


def _reckon(steps_s: Array, speeds: Array, yaw_rates: Array) -> Array:
    poses = np.zeros((len(speeds), 3))
    poses[1:, 2] = np.cumsum(steps_s * _between(yaw_rates))
    strides = (steps_s * _between(speeds))[:, None] * direction(_between(poses[:, 2]))
    poses[1:, :2] = np.cumsum(strides, axis=0)
    return poses


def _between(values: Array) -> Array:
    return np.asarray((values[1:] + values[:-1]) / 2)


def _accelerations(times: Array, speeds: Array) -> "array[float]":
    estimator, accelerations = DeadlineEstimator(DeadlineRule()), array("d")
    for time_s, speed_mps in zip(map(float, times), map(float, speeds), strict=True):
        estimator.update(time_s, speed_mps)
        accelerations.append(estimator.acceleration_mps2)
    return accelerations
