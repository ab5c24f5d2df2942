"""The TCP pipeline."""

from collections.abc import Mapping

import numpy as np

from timelynet_ros.driving.pipeline import Control, Driving, Observation, Pipeline
from timelynet_ros.driving.tcp import codec
from timelynet_ros.driving.tcp.controller import TcpController
from timelynet_ros.driving.tcp.presets import PRESETS
from timelynet_ros.driving.tracker import Trajectory, track
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.geometry import Array
from timelynet_ros.sensors import FRONT_CAMERA


class TcpPipeline(Pipeline):
    heads = "timelynet_ros.models.tcp:TcpHeads"
    presets = PRESETS
    controllers = ("tracker", "tcp")
    layout = "timelynet_ros.training.tcp_layout:TcpLayout"
    lessons = "timelynet_ros.training.tcp_lessons:TcpLessons"

    def __init__(self, architecture: Architecture, driving: Driving) -> None:
        super().__init__(architecture, driving)
        self._fusion = TcpController() if driving.controller == "tcp" else None

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        camera = self.architecture.camera
        return {"image": (1, 3, camera.height, camera.width), "state": (1, codec.STATE_SIZE)}

    def speed_mps(self, inputs: Mapping[str, Array]) -> float:
        return codec.decode_speed(inputs["state"][0])

    def prepare(self, observation: Observation, inputs: Mapping[str, Array]) -> None:
        codec.encode_image(observation.sensors[FRONT_CAMERA], inputs["image"][0])
        codec.encode_state(observation.motion.speed_mps, observation.guidance, inputs["state"][0])

    def control(self, outputs: Mapping[str, Array], observation: Observation) -> Control:
        trajectory, motion = self._trajectory(outputs, observation), observation.motion
        if self._fusion is None:
            return Control(track(trajectory, motion, self.driving.vehicle), trajectory, True)
        command = self._fusion.step(
            codec.swap_axes(outputs["waypoints"][0]),
            self.action(outputs, observation),
            observation.guidance.target,
            motion.speed_mps,
            trajectory.speed_limit_mps,
        )
        return Control(command, trajectory, False)

    def action(self, outputs: Mapping[str, Array], observation: Observation) -> Command:
        if self._fusion is None:
            return self.control(outputs, observation).command
        return codec.decode_action(outputs["alpha"][0], outputs["beta"][0])

    def _trajectory(self, outputs: Mapping[str, Array], observation: Observation) -> Trajectory:
        motion, waypoints = observation.motion, outputs["waypoints"][0]
        points = np.zeros((len(waypoints) + 1, 2))
        points[1:] = codec.swap_axes(waypoints)
        limit_mps = self.speed_limit_mps(observation)
        points = motion.pose.to_world(points)
        return Trajectory(motion.stamp_s, codec.WAYPOINT_STEP_S, points, limit_mps)
