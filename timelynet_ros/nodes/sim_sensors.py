"""The embedded simulator's sensors, as carla-ros-bridge publishes them."""

import array
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from timelynet_ros.nodes import messages, topics  # isort: skip  # Before any of ROS.

from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import Image, PointCloud2, PointField

from timelynet_ros.driving.view import pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.carla import CAMERA_PERIOD_S
from timelynet_ros.sensors import Camera, Lidar
from timelynet_ros.sim.world import World

VEHICLE_FRAME, WORLD_FRAME = "ego_vehicle", "map"

_FIELDS = ("x", "y", "z", "intensity")


class SimCamera:
    def __init__(
        self, name: str, camera: Camera, world: World, publisher: Callable[[topics.Topic], Any]
    ) -> None:
        self._name, self._world, width, height = name, world, camera.width, camera.height
        self._image = Image(width=width, height=height, step=4 * width, encoding="bgra8")
        self._image.header.frame_id = f"{VEHICLE_FRAME}/{name}"
        self._image.data = array.array("B", bytes(4 * width * height))
        self._pixels = np.frombuffer(self._image.data, np.uint8).reshape(height, width, 4)
        self._info = messages.to_camera_info(pinhole(camera))
        self._info.header = self._image.header
        self._images = publisher(topics.image(name))
        self._infos = publisher(topics.camera_info(name))

    def draw(self, ahead_s: float) -> None:
        cv2.cvtColor(self._world.read(self._name, ahead_s), cv2.COLOR_BGR2BGRA, self._pixels)

    def send(self, stamp: Any) -> None:
        self._image.header.stamp = stamp
        self._images.publish(self._image)

    def describe(self, stamp: Any) -> None:
        self._info.header.stamp = stamp
        self._infos.publish(self._info)


class SimLidar:
    """Each cloud is what the LiDAR sweeps in one camera period: half a turn at 10 Hz."""

    def __init__(
        self, name: str, lidar: Lidar, world: World, publisher: Callable[[topics.Topic], Any]
    ) -> None:
        self._name, self._lidar, self._world = name, lidar, world
        self._share, self._turned = min(CAMERA_PERIOD_S * lidar.rotation_hz, 1.0), 0.0
        self._cloud = PointCloud2(height=1, point_step=4 * len(_FIELDS))
        self._cloud.header.frame_id = f"{VEHICLE_FRAME}/{name}"
        self._cloud.fields = [
            PointField(name=field, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, field in enumerate(_FIELDS)
        ]
        self._clouds, self._transforms = publisher(topics.cloud(name)), None
        with suppress(InputError):  # Only a viewer needs them, and a ROS with one has tf2_msgs.
            self._tf = topics.transforms(static=False)
            self._transforms = publisher(self._tf)

    def draw(self, ahead_s: float) -> None:
        part = self._turned, self._turned + self._share
        self._turned = part[1] % 1
        points = self._lidar.from_car(self._world.read(self._name, ahead_s, part))
        rows = np.ones((len(points), len(_FIELDS)), "<f4")
        rows[:, :3] = points
        self._cloud.width, self._cloud.row_step = len(rows), rows.nbytes
        self._cloud.data = array.array("B", rows.tobytes())

    def send(self, stamp: Any) -> None:
        self._cloud.header.stamp = stamp
        self._clouds.publish(self._cloud)

    def describe(self, stamp: Any) -> None:
        """Where the LiDAR is."""
        if self._transforms:
            link = TransformStamped(child_frame_id=self._cloud.header.frame_id)
            link.header.stamp, link.header.frame_id = stamp, WORLD_FRAME
            pose = self._world.motion.pose.moved(*self._lidar.mounting)
            messages.write_transform(link.transform, pose, self._lidar.z_m)
            self._transforms.publish(self._tf.type(transforms=[link]))
