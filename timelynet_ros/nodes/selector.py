"""Deadline and Timing in, Subnet out."""

import math
import statistics
from typing import Any

from timelynet_ros.driving.inputs import StampCheck
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.nodes import interfaces, messages, topics
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import SelectorSettings
from timelynet_ros.selection.adaptive import AdaptivePolicy
from timelynet_ros.selection.policies import make_policy

_MEASURED_FRAMES = 20


class SelectorNode(TimelyNode[SelectorSettings]):
    transport = "udp"

    def __init__(self) -> None:
        super().__init__("selector", SelectorSettings)

    def load(self) -> None:
        self._runtime = open_runtime(
            self.settings.model, self.settings.backend, self.settings.gpu_share
        )
        self._make_policy(self.settings.overhead_ms)
        self._stamps = StampCheck()
        self._overheads_ms: list[float] = []

    def unload(self) -> None:
        del self._runtime, self._policy

    def start(self) -> None:
        self._subnets = self.publisher(topics.SUBNET)
        self.subscribe(topics.TIMING, self._on_timing)
        self.subscribe(topics.DEADLINE, self._on_deadline)

    def _make_policy(self, overhead_ms: float) -> None:
        costs, proposer = self._runtime.costs(overhead_ms), self._runtime.proposer
        self._policy = make_policy(self.settings.policy, costs, proposer, inside_frame=False)

    def _on_timing(self, timing: Any) -> None:
        feedback = messages.read_feedback(timing)
        if not (feedback and self._stamps.is_new(messages.stamp_s(timing))):
            return
        self._policy.observe(feedback)
        # A policy without feedback is told this graph's overhead once, as `replay` tells it.
        if len(self._overheads_ms) < _MEASURED_FRAMES and not self._learns:
            self._overheads_ms.append(max(feedback.latency_ms - feedback.network_ms, 0.0))
            if len(self._overheads_ms) == _MEASURED_FRAMES:
                self._make_policy(statistics.median(self._overheads_ms))

    @property
    def _learns(self) -> bool:
        return (
            isinstance(self._policy, AdaptivePolicy) and "no-feedback" not in self.settings.policy
        )

    def _on_deadline(self, deadline: Any) -> None:
        if 0 < deadline.deadline_ms < math.inf:
            message = interfaces.Subnet(header=deadline.header, policy=self.settings.policy)
            messages.write_choice(message, self._policy.choose(deadline.deadline_ms))
            self._subnets.publish(message)
