"""The car as the driving code sees it: its state, its commands and what they do."""

import math
from typing import NamedTuple

from pydantic import Field

from timelynet_ros.files import Record
from timelynet_ros.geometry import Pose

BODY_M = 4.9, 1.85, 1.5  # The length, width and height of the car that `Vehicle()` describes.


class Motion(NamedTuple):
    """What odometry reports. The pose is that of the car's centre."""

    stamp_s: float
    pose: Pose
    speed_mps: float  # Negative in reverse.
    yaw_rate: float = 0.0

    @property
    def finite(self) -> bool:
        return math.isfinite(self.stamp_s + sum(self.pose) + self.speed_mps + self.yaw_rate)

    def at(self, stamp_s: float) -> "Motion":
        """Carry the motion a little way forwards or back in time."""
        elapsed_s = stamp_s - self.stamp_s
        pose = self.pose.moved(self.speed_mps * elapsed_s, turn=self.yaw_rate * elapsed_s)
        return self._replace(stamp_s=stamp_s, pose=pose)


class Command(NamedTuple):
    throttle: float
    brake: float
    steer: float  # A share of the steering range, positive to the left.


FULL_BRAKE = Command(0.0, 1.0, 0.0)


class Vehicle(Record):
    """The defaults describe the embedded simulator's car, a saloon the size of TCP's."""

    wheelbase_m: float = Field(2.86, gt=0, description="Distance between the axles.")
    rear_axle_m: float = Field(1.45, ge=0, description="Rear axle behind the odometry's origin.")
    max_steer_rad: float = Field(1.22, gt=0, le=1.5, description="Wheel angle at full steer.")
    full_throttle_mps2: float = Field(5.0, gt=0, description="Acceleration at full throttle.")
    full_brake_mps2: float = Field(8.0, gt=0, description="Deceleration at full brake.")
    rear_slip: float = Field(0.0056, ge=0, description="Rear slip angle, rad per lateral m/s².")
    understeer: float = Field(0.0014, description="Extra wheel angle, rad per lateral m/s².")

    def pivot_m(self, speed_mps: float) -> float:
        """How far behind the centre lies the point that does not move sideways in a bend."""
        return self.rear_axle_m - self.rear_slip * speed_mps**2

    def acceleration_mps2(self, command: Command) -> float:
        return command.throttle * self.full_throttle_mps2 - command.brake * self.full_brake_mps2

    def command(self, acceleration_mps2: float, curvature: float, speed_mps: float) -> Command:
        wheel_angle_rad = math.atan(curvature * (self.wheelbase_m + self.understeer * speed_mps**2))
        return Command(
            throttle=clip(acceleration_mps2 / self.full_throttle_mps2, 0.0, 1.0),
            brake=clip(-acceleration_mps2 / self.full_brake_mps2, 0.0, 1.0),
            steer=clip(wheel_angle_rad / self.max_steer_rad, -1.0, 1.0),
        )


def clip(value: float, low: float, high: float) -> float:
    """Limit `value`. NaN stays NaN, so that the gate sees it instead of a bound."""
    return low if value <= low else high if value >= high else float(value)
