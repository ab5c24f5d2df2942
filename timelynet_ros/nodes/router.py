"""Supplies a route, and ties the route's frame to the odometry's."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any

from timelynet_ros.nodes import messages, topics  # isort: skip  # Before any of ROS.

from timelynet_ros.driving.frames import FrameTree
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import RouterSettings
from timelynet_ros.recordings.bags.route import recorded_route

_PERIOD_S = 0.1


class RouterNode(TimelyNode[RouterSettings]):
    """/tf can be busy, so it is read here and not on the hot path, and only if frames differ."""

    def __init__(self) -> None:
        super().__init__("router", RouterSettings)

    def load(self) -> None:
        bag = self.settings.route_bag
        self._recorded = recorded_route(Path(bag), self.settings.bag_speed or None) if bag else None

    def start(self) -> None:
        self._tree: FrameTree | None = None
        self._route_frame, self._odometry = "", None
        self._origins = self.publisher(topics.ROUTE_ORIGIN)
        self.subscribe(topics.ROUTE, self._on_route)
        self.subscribe(topics.ODOMETRY, self._on_odometry)
        self.every(_PERIOD_S, self._publish_origin)
        if self._recorded:
            self.get_logger().info(f"The route is {self._recorded[0].length:.0f} m long.")
            path = messages.to_path(*self._recorded, messages.to_stamp(0.0))
            self.publisher(topics.ROUTE).publish(path)

    def _on_route(self, path: Any) -> None:
        self._route_frame = messages.frame(path)

    def _on_odometry(self, odometry: Any) -> None:
        self._odometry = odometry

    def _publish_origin(self) -> None:
        odometry, within = self._odometry, self._route_frame
        if not (odometry and within) or (frame := messages.frame(odometry)) == within:
            return
        if origin := self._listen().origin(frame, within, time.monotonic()):
            message = topics.ROUTE_ORIGIN.type(child_frame_id=frame)
            message.header.stamp, message.header.frame_id = odometry.header.stamp, within
            messages.write_pose(message.pose.pose, origin)
            self._origins.publish(message)

    def _listen(self) -> FrameTree:
        if self._tree is None:
            self._tree = FrameTree()
            try:
                for static in (True, False):
                    self.subscribe(topics.transforms(static), partial(_add, self._tree, static))
            except InputError as error:
                self.get_logger().error(f"The route cannot be transformed. {error}")
        return self._tree


def _add(tree: FrameTree, static: bool, message: Any) -> None:
    for link in message.transforms:
        t, q = link.transform.translation, link.transform.rotation
        tree.add(
            messages.frame(link),
            link.child_frame_id.lstrip("/"),
            (t.x, t.y, t.z, q.x, q.y, q.z, q.w),
            math.inf if static else time.monotonic(),
        )
