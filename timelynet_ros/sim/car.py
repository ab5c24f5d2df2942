"""A single-track car with saturating tyres and a lagging steering rack."""

import math

from timelynet_ros.driving.vehicle import BODY_M, Command, Vehicle, clip
from timelynet_ros.geometry import Pose

LENGTH_M, WIDTH_M, HEIGHT_M = BODY_M

_STEP_S = 0.002
_KINEMATIC_BELOW_MPS = 1.0  # Slip angles divide by the speed.
_STEERING_LAG_S = 0.1
_GRIP_MPS2 = 9.0
_STIFFNESS_PER_RAD = (16.0, 20.0)  # Share of the grip. The softer front makes it understeer.
_GYRATION_M2 = 1.7  # Yaw inertia over mass.
_ROLLING_MPS2, _DRAG_PER_M = 0.1, 2.5e-4


class Car:
    def __init__(self, pose: Pose, vehicle: Vehicle) -> None:
        self.pose = pose
        self.vehicle = vehicle
        self.speed_mps = self.sideways_mps = self.yaw_rate = self.wheel_angle_rad = 0.0

    def advance(self, command: Command, duration_s: float) -> None:
        vehicle = self.vehicle
        angle = clip(command.steer, -1.0, 1.0) * vehicle.max_steer_rad
        push = clip(command.throttle, 0.0, 1.0) * vehicle.full_throttle_mps2
        push -= clip(command.brake, 0.0, 1.0) * vehicle.full_brake_mps2
        steps = math.ceil(duration_s / _STEP_S)
        for _ in range(steps):
            self._step(push, angle, duration_s / steps)

    def _step(self, push_mps2: float, angle_rad: float, dt: float) -> None:
        wheelbase, rear = self.vehicle.wheelbase_m, self.vehicle.rear_axle_m
        front = wheelbase - rear
        self.wheel_angle_rad += (angle_rad - self.wheel_angle_rad) * dt / _STEERING_LAG_S
        u, v, r, wheel = self.speed_mps, self.sideways_mps, self.yaw_rate, self.wheel_angle_rad
        forward = push_mps2 - _ROLLING_MPS2 - _DRAG_PER_M * u * u
        if u < _KINEMATIC_BELOW_MPS:
            r = u * math.tan(wheel) / wheelbase
            v = r * rear
        else:
            front_slip = wheel - math.atan2(v + front * r, u)
            rear_slip = -math.atan2(v - rear * r, u)
            at_front = _GRIP_MPS2 * rear / wheelbase * math.tanh(_STIFFNESS_PER_RAD[0] * front_slip)
            at_rear = _GRIP_MPS2 * front / wheelbase * math.tanh(_STIFFNESS_PER_RAD[1] * rear_slip)
            forward += v * r - at_front * math.sin(wheel)
            at_front *= math.cos(wheel)
            v += (at_front + at_rear - u * r) * dt
            r += (front * at_front - rear * at_rear) / _GYRATION_M2 * dt
        self.speed_mps, self.sideways_mps, self.yaw_rate = max(u + forward * dt, 0.0), v, r
        self.pose = self.pose.moved(self.speed_mps * dt, v * dt, r * dt)
