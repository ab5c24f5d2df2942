"""From messages that arrive in any order and any condition, to what a frame may be driven on."""

import math

import numpy as np

from timelynet_ros.driving.inputs import MAX_AGE_S, FrameCheck, MotionCheck
from timelynet_ros.driving.matcher import Matcher
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.route import Guidance, Route
from timelynet_ros.driving.route_feed import RouteFeed
from timelynet_ros.driving.trail import MAX_GAP_S, Trail
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array, Polyline, Pose
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.selection.policy import Choice
from timelynet_ros.selection.space import SearchSpace

_INTERRUPTED_S = 0.5
_MAX_OFF_ROUTE_M = 10.0
_REJOIN_AFTER_M = 60.0  # No fault lets the car run on so far. It has been put somewhere else.
_MAX_CHOICE_AGE_S = 0.5
_SELECTOR_LOADS_S = 10.0


class Observer:
    """`sensor` starts the frames, and `others` has the messages of any other."""

    def __init__(self, sensor: str, others: Matcher | None = None) -> None:
        self._sensor, self._others = sensor, others if others and others.names else None
        self.routes = RouteFeed()
        self.frame = ""  # The odometry's.
        self._motion_check, self._frame_check = MotionCheck(), FrameCheck()
        self._trail = Trail()
        self._motion_fault = "there is no odometry"
        self._route: Route | None = None
        self._guided_s, self._guided_at = -math.inf, Pose(0.0, 0.0, 0.0)

    def on_motion(self, motion: Motion, frame: str, age_s: float = 0.0) -> None:
        self._motion_fault = self._motion_check.fault(motion, age_s)
        if not self._motion_fault:
            self._trail.add(motion)
            self.frame = frame

    def on_path(self, stamp_s: float, frame: str, points: Array, now_s: float) -> bool:
        """Return whether the route has changed."""
        if changed := self.routes.on_path(stamp_s, frame, points, now_s):
            self._route = Route(self.routes.path) if self.routes.path else None
            self._guided_s = -math.inf
        return changed

    def observe(self, stamp_s: float, image: Array) -> Observation:
        """Raises `InputError` with the reason if the frame must not be driven on."""
        motion = self._motion_at(stamp_s)
        if fault := self._frame_check.fault(stamp_s, image, motion.speed_mps):
            raise InputError(fault)
        guidance = self._guide(stamp_s, *self.routes.locate(motion, self.frame))
        sensors = {self._sensor: image}
        if others := self._others:
            sensors |= others.read(others.match(stamp_s, self._trail.pose_at), motion.speed_mps)
        return Observation(sensors, motion, guidance)

    def _motion_at(self, stamp_s: float) -> Motion:
        motions = self._trail.motions
        if motions and motions[-1].stamp_s - stamp_s > MAX_AGE_S:
            raise InputError("the camera's stamps are behind the odometry's")
        if not motions or stamp_s - motions[-1].stamp_s > MAX_GAP_S:
            raise InputError(self._motion_fault or "there is no odometry from the frame's time")
        return self._trail.at(stamp_s)

    def _guide(self, stamp_s: float, path: Polyline, pose: Pose) -> Guidance:
        assert self._route
        if not 0 <= stamp_s - self._guided_s < _INTERRUPTED_S:
            if np.square(path.points - pose[:2]).sum(axis=1).min() > _MAX_OFF_ROUTE_M**2:
                raise InputError(f"the car is over {_MAX_OFF_ROUTE_M:.0f} m from the route")
            guided = self._guided_s > -math.inf
            if guided and math.dist(pose[:2], self._guided_at[:2]) > _REJOIN_AFTER_M:
                self._route = Route(path)
        self._guided_s, self._guided_at = stamp_s, pose
        return self._route.guide(pose)


class ChoiceFeed:
    """The selector's newest choice. Without a recent one, frames run on the smallest subnet."""

    def __init__(self, space: SearchSpace, rule: DeadlineRule) -> None:
        self._space, self._rule = space, rule
        self._choice: Choice | None = None
        self._chosen_s = 0.0
        self._first_asked_s: float | None = None

    def on_choice(self, stamp_s: float, choice: Choice) -> bool:
        """Return whether it is taken."""
        usable = (
            self._space.contains(choice.subnet)
            and 0 < choice.deadline_ms < math.inf
            and 0 < choice.slowdown < math.inf
            and 0 <= choice.reserve_ms < math.inf
        )
        if usable:
            self._choice, self._chosen_s = choice, stamp_s
        return usable

    def choice(self, motion: Motion) -> Choice:
        if self._choice and abs(motion.stamp_s - self._chosen_s) <= _MAX_CHOICE_AGE_S:
            return self._choice
        if self._choice is None:
            if self._first_asked_s is None:
                self._first_asked_s = motion.stamp_s
            if abs(motion.stamp_s - self._first_asked_s) < _SELECTOR_LOADS_S:
                raise InputError("the selector has not chosen a subnet yet")
        deadline_ms = self._rule.deadline_ms(motion.speed_mps)
        return Choice(self._space.smallest, deadline_ms, feasible=False)
