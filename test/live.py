"""Joining a live graph from a test. Every wait is for a condition, and with long patience."""

import os
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("rclpy")

from timelynet_ros.nodes import topics  # isort: skip  # Before any of ROS.

import rclpy
from rclpy.executors import SingleThreadedExecutor

from timelynet_ros.nodes import services
from timelynet_ros.nodes.carla import NAMESPACE
from timelynet_ros.nodes.network import on_localhost
from timelynet_ros.nodes.processes import Processes, private_domain

PATIENCE_S = 300
ON_HUMBLE = os.environ.get("ROS_DISTRO") == "humble"  # Its Fast DDS is set up differently.


def on_loopback_alone(pid):
    """Whether the process has UDP sockets, and all are bound to 127.0.0.1."""
    process, held = Path(f"/proc/{pid}"), set()
    for file in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            held.add(file.readlink().name)
    rows = [row.split() for row in (process / "net/udp").read_text().splitlines()[1:]]
    return {row[1][:8] for row in rows if f"socket:[{row[9]}]" in held} == {"0100007F"}


def uses_shared_memory(pid):
    return "/dev/shm/fast" in Path(f"/proc/{pid}/maps").read_text()


class Probe:
    """A user's own node."""

    def __init__(self, node):
        self.domain = node.context.get_domain_id()
        self.node, self.heard, self._publishers = node, defaultdict(list), {}
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def listen(self, *wanted):
        for topic in wanted:
            keep = self.heard[topic.name].append
            self.node.create_subscription(
                topic.type, topic.name, lambda m, k=keep: k(m), topic.subscribed
            )

    def last(self, topic):
        return self.heard[topic.name][-1] if self.heard[topic.name] else None

    def publisher(self, topic):
        if topic.name not in self._publishers:
            made = self.node.create_publisher(topic.type, topic.name, topic.published)
            self._publishers[topic.name] = made
        return self._publishers[topic.name]

    def spin(self, timeout_s=0.05):
        self._executor.spin_once(timeout_sec=timeout_s)

    def until(self, condition, meanwhile=None):
        give_up = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < give_up, f"last gate state: {self.last(topics.GATE_STATE)}"
            (meanwhile or self.spin)()
        return result

    def call(self, kind, name, request=None):
        return services.call(self.node, kind, name, request, self.until)

    def publishers_of(self, topic):
        name = self.node.resolve_topic_name(topic.name)
        return sorted(info.node_name for info in self.node.get_publishers_info_by_topic(name))


@contextmanager
def join(domain, namespace=NAMESPACE):
    with mock.patch.dict(os.environ, on_localhost(os.environ), clear=True):
        context = rclpy.Context()
        context.init(args=["--ros-args", "--disable-external-lib-logs"], domain_id=int(domain))
        node = rclpy.create_node("probe", namespace=namespace, context=context)
    try:
        yield Probe(node)
    finally:
        node.destroy_node()
        context.shutdown()


@contextmanager
def running(graph):
    """Yield the graph's processes and a probe."""
    with private_domain() as environment:
        processes = Processes(graph, environment)
        try:
            for node in graph.nodes:
                processes.start(node)
            with join(environment["ROS_DOMAIN_ID"], graph.namespace) as probe:
                yield processes, probe
        finally:
            processes.stop()
