"""Between ROS messages and the plain objects that the rest of the product uses."""

import math
from typing import Any

import numpy as np

from timelynet_ros.nodes import interfaces  # isort: skip  # It explains a missing ROS.

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import CameraInfo

from timelynet_ros.driving.pipeline import Control
from timelynet_ros.driving.readings import read_points, read_pose, seconds
from timelynet_ros.driving.tracker import Trajectory
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.geometry import Array, Polyline, Pose
from timelynet_ros.selection.policy import Choice, Feedback
from timelynet_ros.sensors import Lens


def stamp_s(message: Any) -> float:
    return seconds(message.header.stamp)


def frame(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")


def to_stamp(time_s: float) -> Any:
    sec, nanosec = divmod(round(time_s * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def write_pose(message: Any, pose: Pose) -> None:
    message.position.x, message.position.y = float(pose.x), float(pose.y)
    message.orientation.z, message.orientation.w = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)


def write_transform(transform: Any, pose: Pose, z_m: float) -> None:
    place = transform.translation
    place.x, place.y, place.z = float(pose.x), float(pose.y), float(z_m)
    transform.rotation.z, transform.rotation.w = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)


def write_motion(odometry: Any, motion: Motion) -> None:
    write_pose(odometry.pose.pose, motion.pose)
    twist = odometry.twist.twist
    twist.linear.x, twist.angular.z = float(motion.speed_mps), float(motion.yaw_rate)


def read_route(path: Any) -> tuple[float, str, Array]:
    return stamp_s(path), frame(path), read_points(path)


def read_origin(message: Any) -> tuple[float, str, str, Pose]:
    """From the router's odometry, which gives the origin of one frame within another."""
    return stamp_s(message), message.child_frame_id, frame(message), read_pose(message.pose.pose)


def to_path(path: Polyline, frame_id: str, stamp: Any) -> Any:
    """With a pose every metre, as CARLA's bridge has."""
    message = Path()
    message.header.frame_id, message.header.stamp = frame_id, stamp
    along = np.linspace(0.0, path.length, max(round(path.length), 1) + 1)
    for (x, y), yaw in zip(path.at(along).tolist(), path.heading_at(along).tolist(), strict=True):
        message.poses.append(PoseStamped(header=message.header))
        write_pose(message.poses[-1].pose, Pose(x, y, yaw))
    return message


def to_camera_info(lens: Lens) -> Any:
    info = CameraInfo(width=lens.width, height=lens.height, distortion_model=lens.distortion_model)
    projection = np.array([[lens.fx, 0, lens.cx, 0], [0, lens.fy, lens.cy, 0], [0, 0, 1, 0]])
    info.k, info.r, info.p = projection[:, :3].flatten(), np.eye(3).flatten(), projection.flatten()
    info.d = list(lens.distortion or (0.0,) * (5 if lens.distortion_model == "plumb_bob" else 0))
    return info


def write_control(message: Any, control: Control) -> None:
    plan = control.trajectory
    message.throttle, message.brake, message.steer = control.command
    message.x, message.y = plan.points.T.tolist()
    message.step_s, message.speed_limit_mps = plan.step_s, plan.speed_limit_mps
    message.tracked = control.tracked


def read_control(message: Any) -> Control:
    points = (
        np.array([message.x, message.y]).T if len(message.x) == len(message.y) else np.empty((0, 2))
    )
    plan = Trajectory(stamp_s(message), message.step_s, points, message.speed_limit_mps)
    return Control(read_command(message), plan, message.tracked)


def read_command(message: Any) -> Command:
    return Command(message.throttle, message.brake, message.steer)


def to_carla(command: Command) -> Any:
    """CARLA steers right for a positive value. Only this and `from_carla` know that."""
    return interfaces.CarlaEgoVehicleControl(
        throttle=command.throttle, brake=command.brake, steer=-command.steer
    )


def from_carla(message: Any) -> Command:
    return Command(message.throttle, message.brake, -message.steer)


def write_choice(message: Any, choice: Choice) -> None:
    message.genes = choice.subnet
    for name in Choice._fields[1:]:
        setattr(message, name, getattr(choice, name))


def read_choice(message: Any) -> Choice:
    return Choice(tuple(message.genes), *(getattr(message, name) for name in Choice._fields[1:]))


def read_feedback(timing: Any) -> Feedback | None:
    """None if no frame can have taken these times."""
    feedback = Feedback(*(getattr(timing, name) for name in Feedback._fields))
    return feedback if math.isfinite(sum(feedback)) and min(feedback) >= 0 else None
