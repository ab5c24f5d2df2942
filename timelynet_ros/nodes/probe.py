"""Looking at the graph's inputs and output as the graph would, for `timelynet doctor`.

It creates no publisher: one on the actuators' topic would count as a rival to the gate.
"""

import os
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from timelynet_ros.nodes import messages, topics  # isort: skip  # Before any of ROS.

import rclpy
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSCompatibility, qos_check_compatible, qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import PointCloud2

from timelynet_ros.doctor.findings import Finding, Level
from timelynet_ros.doctor.topics import Peer, Sighting
from timelynet_ros.driving.clouds import read_cloud
from timelynet_ros.driving.readings import seconds
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.graph import Graph
from timelynet_ros.nodes.settings import PerceptionSettings, read_settings
from timelynet_ros.sensors import Camera, Sensor

_LISTENERS = ("recorder", "rosbag2_recorder", "_ros2cli", "foxglove_bridge")  # They move no car.
_LOOK_S = 0.2
_ENDLESS = Duration(seconds=2**31 - 1)


class Probe:
    def __init__(self, graph: Graph, sensors: Mapping[str, Sensor]) -> None:
        settings = read_settings(PerceptionSettings, graph.parameters)
        outputs = [] if settings.shadow else [topics.command(settings.output)]
        self._node = rclpy.create_node(
            "timelynet_doctor",
            cli_args=["--ros-args", *graph.names()],
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._watched: list[tuple[topics.Topic, Sighting]] = []
        self._clock_s: float | None = None

        self._node.create_subscription(
            topics.CLOCK.type, topics.CLOCK.name, self._on_clock, qos_profile_sensor_data
        )
        needed = settings.is_vehicle and not settings.shadow
        for name, sensor in sensors.items():
            self._listen(topics.sensor(name, sensor, compressed=settings.compressed), timed=True)
            if isinstance(sensor, Camera):
                self._listen(topics.camera_info(name), Level.FAULT if needed else Level.WARNING)
        self._listen(topics.ODOMETRY, timed=True)
        self._listen(topics.ROUTE)
        for topic in outputs:
            self._watch(topic, topic.published).output = True

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()

    def describe(self) -> Finding:
        distro = os.environ.get("ROS_DISTRO", "rclpy")
        rmw, domain = get_rmw_implementation_identifier(), self._node.context.get_domain_id()
        return Finding(Level.OK, "ROS 2", f"{distro} on {rmw}, in domain {domain}")

    def alone(self) -> bool:
        """Whether no other node runs. A name with an underscore first is a tool's."""
        others = [name for name in self._node.get_node_names() if not name.startswith("_")]
        return len(others) <= 1 and not any(seen.peers for _, seen in self._watched)

    def look(self) -> list[Sighting]:
        """Listen for a moment, and return all that is known so far."""
        until = time.monotonic() + _LOOK_S
        while (left := until - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)
        ours = {seen.resolved for _, seen in self._watched}
        listed = self._node.get_topic_names_and_types()
        for topic, seen in self._watched:
            seen.peers = self._peers(topic, seen)
            seen.same_type = [n for n, types in listed if seen.type in types and n not in ours]
        return [seen for _, seen in self._watched]

    def _watch(self, topic: topics.Topic, qos: Any) -> Sighting:
        policies = f"{qos.reliability.name} and {qos.durability.name}".lower().replace("_", " ")
        resolved = self._node.resolve_topic_name(topic.name)
        seen = Sighting(topic.name, resolved, topic.type_name, policies)
        self._watched.append((topic, seen))
        return seen

    def _listen(
        self, topic: topics.Topic, absent: Level = Level.FAULT, timed: bool = False
    ) -> None:
        seen = self._watch(topic, topic.subscribed)
        seen.absent = absent
        on_message = partial(self._on_message, seen, timed)
        self._node.create_subscription(topic.type, topic.name, on_message, topic.subscribed)

    def _on_clock(self, message: Any) -> None:
        self._clock_s = seconds(message.clock)

    def _on_message(self, seen: Sighting, timed: bool, message: Any) -> None:
        seen.messages += 1
        if timed:
            now_s = time.time() if self._clock_s is None else self._clock_s
            seen.age_s = now_s - messages.stamp_s(message)
        if isinstance(message, PointCloud2):
            try:
                read_cloud(message)
                seen.unreadable = ""
            except InputError as error:
                seen.unreadable = str(error)

    def _peers(self, topic: topics.Topic, seen: Sighting) -> list[Peer]:
        if seen.output:
            found = self._node.get_subscriptions_info_by_topic(seen.resolved)
            pairs = [
                (end, topic.published, _qos(end))
                for end in found
                if not end.node_name.startswith(_LISTENERS)
            ]
        else:
            found = self._node.get_publishers_info_by_topic(seen.resolved)
            pairs = [(end, _qos(end), topic.subscribed) for end in found]
        return [Peer(end.node_name, end.topic_type, _conflict(*qos)) for end, *qos in pairs]


def _qos(end: Any) -> Any:
    """Discovery reports an unset limit as an endless one, which ROS's check takes for a demand."""
    qos = end.qos_profile
    for limit in ("deadline", "liveliness_lease_duration"):
        if getattr(qos, limit) >= _ENDLESS:
            setattr(qos, limit, Duration())
    return qos


def _conflict(published: Any, subscribed: Any) -> str:
    verdict, reasons = qos_check_compatible(published, subscribed)
    if verdict != QoSCompatibility.ERROR:
        return ""
    errors = [part.strip() for part in reasons.split(";") if "ERROR" in part]
    return "; ".join(error.removeprefix("ERROR: ") for error in errors)
