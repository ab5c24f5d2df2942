"""What runs in the car, on either side of the network. It does not import torch."""

from collections.abc import Mapping

import cv2
import numpy as np

from timelynet_ros.driving.pipeline import Control, Observation, Pipeline
from timelynet_ros.driving.tracker import Trajectory, track
from timelynet_ros.engine.architecture import Architecture, HeadsShape
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sensors import Camera

SPEED_MPS, STEP_S, POINTS = 5.0, 0.5, 4

ARCHITECTURE = Architecture(
    sensors={"rgb_front": Camera(width=128, height=48)},
    space=SearchSpace(
        stem_channels=(8, 16),
        widths=(16, 32, 48),
        base_depths=(1, 1, 1),
        extra_depths=(0, 1, 2),
        expands=(0.5, 1.0, 2.0),
    ),
    heads=HeadsShape(pipeline="lane-keeper"),
)


class LaneKeeper(Pipeline):
    heads = "lane_keeper.heads:PathHeads"

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        camera = self.architecture.camera
        return {"image": (1, 3, camera.height, camera.width), "target": (1, 2)}

    def prepare(self, observation: Observation, inputs: Mapping[str, Array]) -> None:
        camera, image = self.architecture.camera, observation.sensors["rgb_front"]
        small = cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        inputs["image"][0] = small[..., :3].transpose(2, 0, 1) / 64 - 2
        inputs["target"][0] = np.tanh(np.divide(observation.guidance.target, 15))

    def control(self, outputs: Mapping[str, Array], observation: Observation) -> Control:
        motion = observation.motion
        points = motion.pose.to_world(np.vstack([(0.0, 0.0), outputs["path"][0]]))
        plan = Trajectory(motion.stamp_s, STEP_S, points, self.speed_limit_mps(observation))
        return Control(track(plan, motion, self.driving.vehicle), plan, tracked=True)
