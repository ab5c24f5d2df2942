"""Lane keeping at a constant speed and period, as a linear system under the network's errors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timelynet_ros.driving.gate import RATE_HZ
from timelynet_ros.driving.planner import STEP_S, STEPS, Planner
from timelynet_ros.driving.tracker import Trajectory, track
from timelynet_ros.driving.vehicle import Motion, Vehicle
from timelynet_ros.geometry import Polyline, Pose
from timelynet_ros.sim.car import Car
from timelynet_ros.sizing.reach import Array, System, Tube

HORIZON_S = 20.0

_CAR_STATES = 5
_STATES = _CAR_STATES + 1 + STEPS
_NUDGE = 1e-5
_LANE_S = 60.0  # So long that the expert does not yet brake for its end.


@dataclass(frozen=True)
class LaneLoop:
    """The simulator's car, the tracker and the expert's plan, linearised on a straight lane.

    A step is one frame: the car follows the last plan while the network makes the next, which is
    the expert's but for a sideways error at each waypoint. The state is the car's offset, heading,
    sideways speed, yaw rate and wheel angle, and then the offset of each point of the last plan.
    """

    speed_mps: float
    period_s: float
    vehicle: Vehicle

    @cached_property
    def system(self) -> System:
        nudges = _NUDGE * np.eye(_STATES + STEPS)
        slopes = np.column_stack([self.step(*np.split(n, [_STATES])) / _NUDGE for n in nudges])
        phi, noise = np.split(slopes, [_STATES], axis=1)
        return System(phi, noise, np.zeros(_STATES), np.zeros((_STATES, 0)))

    def deviation_m(self, errors_m: Array) -> float:
        """How far from the centre the car can get within the horizon. Infinite if unstable."""
        if self.system.spectral_radius >= 1:
            return math.inf
        tube = Tube.of(self.system, math.ceil(HORIZON_S / self.period_s))
        return float(tube.ranges(errors_m, np.eye(1, _STATES))[1].max())

    def step(self, state: Array, errors_m: Array) -> Array:
        """One frame of the loop itself, not of its linearisation."""
        (offset_m, heading, *rates), held = np.split(state, [_CAR_STATES])
        car = Car(Pose(0.0, offset_m, heading), self.vehicle)
        car.sideways_mps, car.yaw_rate, car.wheel_angle_rad = rates
        speed_mps = self.speed_mps
        planned = self._expert.plan(Motion(0.0, car.pose, speed_mps), 0.0).trajectory.points[:, 1]

        ahead_m = speed_mps * (STEP_S * np.arange(len(held)) - self.period_s)
        plan = Trajectory(-self.period_s, STEP_S, np.column_stack([ahead_m, held]))
        ticks = math.ceil(self.period_s * RATE_HZ)
        for tick in range(ticks):
            car.speed_mps = speed_mps
            motion = Motion(tick * self.period_s / ticks, car.pose, speed_mps)
            car.advance(track(plan, motion, self.vehicle), self.period_s / ticks)
        moved = [car.pose.y, car.pose.yaw, car.sideways_mps, car.yaw_rate, car.wheel_angle_rad]
        return np.concatenate([moved, planned + np.append(0.0, errors_m)])

    @cached_property
    def _expert(self) -> Planner:
        lane = Polyline(np.array([(0.0, 0.0), (_LANE_S * self.speed_mps, 0.0)]))
        return Planner(lane, self.speed_mps, self.vehicle)
