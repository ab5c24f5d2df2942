"""A node's view through the camera, made from its CameraInfo."""

from typing import Any

from timelynet_ros.driving.view import View, read_lens
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.nodes import topics
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.sensors import Lens


class CameraFeed:
    """CameraInfo comes just before each frame and would delay it, so it is read only until the
    view matches, and again if the images stop matching.
    """

    def __init__(self, node: TimelyNode[Any], bundle: Bundle) -> None:
        ((self.sensor, self._camera),) = bundle.manifest.architecture.cameras.items()
        self.lens: Lens | None = None
        self.view = View(self._camera, None)
        self._node, self._listening = node, None

    def listen(self) -> None:
        """Call this on activation, and after a frame whose view did not match."""
        if self._listening not in self._node.subscriptions:
            self._listening = self._node.subscribe(topics.camera_info(self.sensor), self._on_info)

    def _on_info(self, info: Any) -> None:
        images = self._node.resolve_topic_name(topics.image(self.sensor).name)
        lens = read_lens(info, rectified="image_rect" in images)
        if lens != self.lens:
            self.lens, self.view = lens, View(self._camera, lens)
        if not self.view.mismatch:
            self._node.destroy_subscription(self._listening)
