"""The safety gate: the state machine between the network and the actuators. It does no I/O."""

import math
from enum import IntEnum

import numpy as np
from pydantic import Field

from timelynet_ros.driving.envelope import Envelope
from timelynet_ros.driving.inputs import (
    MAX_AGE_S,
    STANDSTILL_MPS,
    MotionCheck,
    StallCheck,
    StampCheck,
)
from timelynet_ros.driving.pipeline import Control
from timelynet_ros.driving.tracker import Trajectory, track
from timelynet_ros.driving.vehicle import Command, Motion, Vehicle

RATE_HZ = 50.0  # How often it commands by default, steering by the latest plan.

_LONGEST_STEP_S = 0.1  # A pause between commands earns no more steering than this does.
_PLAN_SLACK_M, _MAX_PLAN_STEP_M = 3.0, 200.0


class State(IntEnum):
    STOPPED = 0
    DRIVING = 1
    FOLLOWING = 2
    BRAKING = 3
    EMERGENCY = 4
    MANUAL = 5


class GateLimits(Envelope):
    late_after_s: float = Field(
        0.12, gt=0, description="After this long without a control, follow the last plan."
    )
    brake_after_s: float = Field(
        0.2, gt=0, le=1, description="After this long without a control or odometry, brake."
    )
    braking_mps2: float = Field(6.0, gt=0, description="Deceleration when control is lost.")


class Gate:
    """Starts stopped, and drives only while both controls and odometry are fresh.

    With `needs_operator` it must also be engaged, at the start and after every fault.
    In `shadow` mode its commands move nothing, and it does not expect them to.
    """

    def __init__(
        self,
        limits: GateLimits,
        vehicle: Vehicle,
        max_speed_mps: float = math.inf,
        needs_operator: bool = False,
        shadow: bool = False,
    ) -> None:
        self._limits, self._vehicle = limits, vehicle
        self._max_speed_mps, self._needs_operator = max_speed_mps, needs_operator
        self._motions, self._stamps = MotionCheck(), StampCheck()
        self._stall, self._shadow = StallCheck(), shadow
        self._control: Control | None = None
        self._motion: Motion | None = None
        self._control_s = self._motion_s = self._alarm_s = self._commanded_s = -math.inf
        self._control_fault, self._motion_fault = "no control yet", "no odometry yet"
        self._disengaged = "no operator has engaged" if needs_operator else ""
        self._emergency = self._taken_over = self._driver_steers = False
        self._steering = False  # From the moment that it drives until the car next stands.
        self.state, self.reason, self.fallbacks = State.STOPPED, self._control_fault, 0
        self.steer = 0.0

    @property
    def speed_mps(self) -> float:
        return self._motion.speed_mps if self._motion else 0.0

    def on_motion(self, now_s: float, motion: Motion, age_s: float = 0.0) -> None:
        self._motion_fault = self._motions.fault(motion, age_s)
        if not self._motion_fault:
            if self._motion and self._is_old(self._motion_s, now_s):
                # The pose may have jumped meanwhile, and left the plan behind.
                self._control, self._control_fault = None, "the odometry was interrupted"
            self._motion, self._motion_s = motion, now_s
            self._stall.on_motion(motion)
        elif age_s < -MAX_AGE_S:  # Our clock may be standing, and then no time-out would come.
            self._motion_s = -math.inf

    def on_control(self, now_s: float, control: Control) -> None:
        self._control_fault = _unusable(control, self._motion)
        if not (self._control_fault or self._stamps.is_new(control.trajectory.stamp_s)):
            self._control_fault = "the camera frame is not new"
        if not self._control_fault:
            self._control, self._control_s = control, now_s

    def on_refusal(self, reason: str) -> None:
        """A frame gave no control that may be driven."""
        self._control_fault = reason

    def on_alarm(self, now_s: float) -> None:
        """The watchdog cannot hear us, and is braking."""
        self._alarm_s = now_s

    def on_takeover(self, taken_over: bool, steering_only: bool = False) -> None:
        """A platform that still obeys our speed is braked, because silence would hold it."""
        self._driver_steers, self._taken_over = taken_over, taken_over and not steering_only
        if taken_over and self._needs_operator:
            self.disengage("the driver took over")

    def stop_for_emergency(self) -> None:
        self._emergency = True
        if self._needs_operator:
            self.disengage("there was an emergency stop")

    def reset(self) -> None:
        self._emergency = False

    def disengage(self, reason: str) -> None:
        self._disengaged = self._disengaged or reason

    def engage(self, now_s: float) -> str:
        """Return why it is refused, if it is."""
        if self._emergency:
            return "the emergency stop has not been reset"
        refusal = "the driver has control" if self._driver_steers else self._fault(now_s)
        if not refusal:
            self._disengaged = ""
        return refusal

    def command(self, now_s: float) -> Command:
        elapsed_s = min(max(now_s - self._commanded_s, 0.0), _LONGEST_STEP_S)
        self._commanded_s = now_s
        if self._taken_over:
            self._enter(State.MANUAL, "the driver has control")
            last, self._steering, self.steer = self.steer, False, 0.0
            return Command(0.0, 0.0, last)

        fault = self._fault(now_s)
        on_time = not fault and now_s - self._control_s <= self._limits.late_after_s
        wanted = self._wanted(on_time)
        if not math.isfinite(sum(wanted)):
            fault, wanted = fault or "the plan cannot be followed", Command(0.0, 0.0, self.steer)
        if fault and self._needs_operator:
            self.disengage(fault)

        limits, vehicle, speed_mps = self._limits, self._vehicle, self.speed_mps
        throttle, brake = limits.pedals(wanted, speed_mps, self._max_speed_mps, vehicle)
        if self._emergency or self._disengaged or fault:
            throttle, brake = 0.0, max(brake, self._halt(now_s, fault))
        elif on_time:
            self._enter(State.DRIVING, self._why_standing(brake))
        else:
            self._enter(State.FOLLOWING, self._control_fault or "the control is late")
        if self._steering:
            self.steer = limits.steer(wanted.steer, self.steer, elapsed_s, speed_mps, vehicle)
        command = Command(throttle, brake, self.steer)
        if not self._shadow:
            self._stall.on_command(now_s, elapsed_s, vehicle.acceleration_mps2(command))
        return command

    def _is_old(self, then_s: float, now_s: float) -> bool:
        """An age is negative after the clock jumps back, and then says nothing about freshness."""
        return not 0 <= now_s - then_s <= self._limits.brake_after_s

    def _fault(self, now_s: float) -> str:
        if self._is_old(self._motion_s, now_s):
            return self._motion_fault or "the odometry is late"
        if self._control is None or self._is_old(self._control_s, now_s):
            return self._control_fault or "the control is late"
        if not self._is_old(self._alarm_s, now_s):
            return "the watchdog is braking"
        return self._stall.fault(now_s)

    def _wanted(self, on_time: bool) -> Command:
        control, motion = self._control, self._motion
        if control is None or motion is None:
            return Command(0.0, 0.0, self.steer)
        if on_time and not control.tracked:
            return control.command
        try:
            if self.state in (State.BRAKING, State.EMERGENCY) and not on_time:
                motion = motion._replace(stamp_s=_time_due_at(motion, control.trajectory))
            return track(control.trajectory, motion, self._vehicle)
        except (ArithmeticError, ValueError):  # Finite but absurd values can still overflow.
            return Command(math.nan, math.nan, math.nan)

    def _halt(self, now_s: float, fault: str) -> float:
        """Enter the state that stops the car, and return its brake."""
        blind = self._motion is not None and self._is_old(self._motion_s, now_s)
        standing = not blind and abs(self.speed_mps) < STANDSTILL_MPS
        self._steering &= not standing
        if self._emergency:
            self._enter(State.EMERGENCY, "emergency stop, until it is reset")
            return 1.0
        reason = fault or f"not engaged: {self._disengaged}"
        self._enter(State.STOPPED if standing else State.BRAKING, reason)
        return 1.0 if standing else self._vehicle.command(-self._limits.braking_mps2, 0, 0).brake

    def _why_standing(self, brake: float) -> str:
        if not (self._control and brake and abs(self.speed_mps) < STANDSTILL_MPS):
            return ""
        arrived = self._control.trajectory.speed_limit_mps < 1.0
        return "the route ends here" if arrived else "the network plans to stand"

    def _enter(self, state: State, reason: str) -> None:
        self.fallbacks += self.state == State.DRIVING and state != State.DRIVING
        self._steering |= state in (State.DRIVING, State.FOLLOWING)
        self.state, self.reason = state, reason


def _unusable(control: Control, motion: Motion | None) -> str:
    plan = control.trajectory
    if len(plan.points) < 3 or not plan.step_s > 0 or not plan.speed_limit_mps >= 0:
        return "the control has no usable plan"
    if not math.isfinite(sum(control.command) + plan.stamp_s + plan.step_s + plan.points.sum()):
        return "the control is not finite"
    if motion is None:
        return "no odometry yet"
    # Arriving now does not make a control fresh: it is as old as its camera frame.
    if abs(motion.stamp_s - plan.stamp_s) > MAX_AGE_S:
        return "the camera frame is not from the time of the odometry"
    reach_m = _PLAN_SLACK_M + abs(motion.speed_mps) * MAX_AGE_S
    if math.dist(plan.points[0], motion.pose[:2]) > reach_m:
        return "the plan does not start at the car"
    if np.abs(plan.points[1:] - plan.points[:-1]).max() > _MAX_PLAN_STEP_M:
        return "the control has no usable plan"
    return ""


def _time_due_at(motion: Motion, plan: Trajectory) -> float:
    """When the plan meant the car to be where it is. A braking car falls behind its plan."""
    legs, offsets = np.diff(plan.points, axis=0), motion.pose[:2] - plan.points[:-1]
    shares = (offsets * legs).sum(axis=1) / np.maximum((legs * legs).sum(axis=1), 1e-9)
    shares = shares.clip(0.0, 1.0)
    leg = int(np.argmin(np.linalg.norm(offsets - shares[:, None] * legs, axis=1)))
    return plan.stamp_s + (leg + float(shares[leg])) * plan.step_s
