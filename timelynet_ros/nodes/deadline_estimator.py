"""Odometry in, Deadline out."""

from typing import Any

from timelynet_ros.driving.inputs import MotionCheck
from timelynet_ros.driving.readings import read_motion
from timelynet_ros.nodes import interfaces, topics
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import EstimatorSettings
from timelynet_ros.selection.deadline import DeadlineEstimator


class DeadlineEstimatorNode(TimelyNode[EstimatorSettings]):
    transport = "udp"

    def __init__(self) -> None:
        super().__init__("deadline_estimator", EstimatorSettings)

    def start(self) -> None:
        self._check, self._estimator = MotionCheck(), DeadlineEstimator(self.settings)
        self._deadlines = self.publisher(topics.DEADLINE)
        self.subscribe(topics.ODOMETRY, self._on_odometry)

    def _on_odometry(self, odometry: Any) -> None:
        motion, estimator = read_motion(odometry), self._estimator
        if self._check.fault(motion, self.now_s() - motion.stamp_s):
            return
        message = interfaces.Deadline(header=odometry.header)
        message.deadline_ms = estimator.update(motion.stamp_s, motion.speed_mps)
        message.speed_mps = estimator.speed_mps
        message.acceleration_mps2 = estimator.acceleration_mps2
        self._deadlines.publish(message)
