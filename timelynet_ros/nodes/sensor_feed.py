"""A node's view through the bundle's sensors."""

import time
from functools import partial
from typing import Any

import cv2

from timelynet_ros.driving.matcher import Matcher
from timelynet_ros.driving.view import View, first_mismatch, read_lens
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.nodes import messages, topics
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.sensors import Lens

_IMAGE_DEPTH = 4  # A frame's own picture must outlast the next one's arrival.
_POLL_S = 0.0001


class SensorFeed:
    """The node itself subscribes to the `first` sensor, and `matcher` gets the others.

    CameraInfo comes just before each frame and would delay it, so it is read only until the
    view matches, and again if the images stop matching.
    """

    def __init__(self, node: TimelyNode[Any], bundle: Bundle, decode_early: bool = False) -> None:
        cv2.setNumThreads(1)  # A pool would only take turns on the node's one core.
        architecture = bundle.manifest.architecture
        self._sensors, self._cameras = architecture.sensors, architecture.cameras
        self.first = next(iter(self._sensors))
        self.lenses: dict[str, Lens | None] = dict.fromkeys(self._cameras)
        self.views = {name: View(camera, None) for name, camera in self._cameras.items()}
        self._node, self._decode_early = node, decode_early
        self._listening: dict[str, Any] = {}

    @property
    def mismatch(self) -> str:
        return first_mismatch(self.views)

    def start(self) -> None:
        """Call this on activation."""
        node, self.matcher = self._node, Matcher(self._sensors, self.views)
        self._listening = {name: self._ask_for_info(name) for name in self._cameras}
        self._subscriptions = {}
        for name in self.matcher.names:
            topic = topics.sensor(name, self._sensors[name], _IMAGE_DEPTH, node.settings.compressed)
            self._subscriptions[name] = node.subscribe(topic, partial(self._on_message, name))

    def recalibrate(self) -> None:
        """Call this after reading a frame."""
        for name, view in self.views.items():
            if view.mismatch and name not in self._listening:
                self._listening[name] = self._ask_for_info(name)

    def gather(self, stamp_s: float, until_s: float = 0.0) -> None:
        """Take what the other sensors have sent, and wait for what is due, on the steady clock.

        The executor hands over one message of each topic in turn, so it may still hold some.
        """
        while self._subscriptions:
            late = time.monotonic() >= until_s
            for name, subscription in self._subscriptions.items():
                with subscription.handle:
                    while taken := subscription.handle.take_message(subscription.msg_type, False):
                        self._on_message(name, taken[0])
            if late or not self.matcher.awaits(stamp_s):
                self.matcher.stop_waiting(stamp_s)
                return
            time.sleep(_POLL_S)

    def _on_message(self, name: str, message: Any) -> None:
        self.matcher.add(name, messages.stamp_s(message), message, self._decode_early)

    def _ask_for_info(self, name: str) -> Any:
        return self._node.subscribe(topics.camera_info(name), partial(self._on_info, name))

    def _on_info(self, name: str, info: Any) -> None:
        images = self._node.resolve_topic_name(topics.image(name).name)
        lens = read_lens(info, rectified="image_rect" in images)
        if lens != self.lenses[name]:
            self.lenses[name], self.views[name] = lens, View(self._cameras[name], lens)
        if not self.views[name].mismatch and name in self._listening:
            self._node.destroy_subscription(self._listening.pop(name))
