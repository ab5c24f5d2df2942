"""Records the car's inputs and the graph's decisions as an MCAP bag."""

import itertools
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from timelynet_ros.nodes import topics  # isort: skip  # Before any of ROS.

from ament_index_python.packages import get_package_share_path
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import RecorderSettings
from timelynet_ros.recordings.bags.writer import BagWriter

# Deep, so that a slow disk loses nothing, and best effort, so that it holds no publisher up.
_PATIENT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class RecorderNode(TimelyNode[RecorderSettings]):
    def __init__(self) -> None:
        super().__init__("recorder", RecorderSettings)

    def load(self) -> None:
        """After a restart the folder is taken, and the drive goes on in the next free one."""
        stem = Path(self.settings.record)
        later = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(2))
        self._folder = next(path for path in itertools.chain([stem], later) if not path.exists())
        files = (get_package_share_path("timelynet") / "msg").glob("*.msg")
        definitions = {f"timelynet/msg/{file.stem}": file.read_text() for file in files}
        self._writer, self._failed = BagWriter(self._folder, definitions), False
        self._architecture = load_bundle(self.settings.model).manifest.architecture

    def unload(self) -> None:
        with suppress(OSError) if self._failed else nullcontext():
            self._writer.close()

    def start(self) -> None:
        recorded = [topics.ROUTE, topics.ODOMETRY, topics.TIMING, topics.GATE_STATE]
        recorded += map(topics.camera_info, self._architecture.cameras)
        # Messages that wait are written in this order, so a frame comes after its other sensors.
        for name, sensor in reversed(self._architecture.sensors.items()):
            recorded.append(topics.sensor(name, sensor, compressed=self.settings.compressed))
        for topic in recorded:
            latched = topic.subscribed.durability == DurabilityPolicy.TRANSIENT_LOCAL
            write = partial(
                self._write, self.resolve_topic_name(topic.name), topic.type_name, latched
            )
            patient = topic if latched else topic._replace(subscribed=_PATIENT)
            self.subscribe(patient, write, raw=True)

    def _write(self, name: str, kind: str, latched: bool, data: bytes) -> None:
        if self._failed:
            return
        try:
            self._writer.write(name, kind, self.get_clock().now().nanoseconds, data, latched)
        except OSError as error:  # A lost recording is no reason to stop the graph.
            self._failed = True
            self.get_logger().error(f"{self._folder} ends here: {error.strerror}.")
