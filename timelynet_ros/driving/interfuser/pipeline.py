"""The InterFuser pipeline."""

from collections.abc import Mapping

import numpy as np

from timelynet_ros.driving.interfuser import codec
from timelynet_ros.driving.interfuser.controller import SafetyController
from timelynet_ros.driving.interfuser.presets import LIDAR, PRESETS, InterFuserShape
from timelynet_ros.driving.pipeline import Control, Driving, Observation, Pipeline
from timelynet_ros.driving.tcp import codec as tcp_codec
from timelynet_ros.driving.tracker import Trajectory, track
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array, arc_lengths
from timelynet_ros.sensors import Lidar

_SHORTEST_PATH_M = 0.01


class InterFuserPipeline(Pipeline):
    heads = "timelynet_ros.models.interfuser:InterFuserHeads"
    presets = PRESETS
    layout = "timelynet_ros.training.interfuser_layout:InterFuserLayout"
    lessons = "timelynet_ros.training.interfuser_lessons:InterFuserLessons"

    def __init__(self, architecture: Architecture, driving: Driving) -> None:
        super().__init__(architecture, driving)
        self._shape, lidar = InterFuserShape.of(architecture), architecture.sensors.get(LIDAR)
        cameras = {view.camera for view in self._shape.views}
        if not (isinstance(lidar, Lidar) and cameras <= architecture.cameras.keys()):
            raise InputError(f"The model's sensors must include {LIDAR} and each view's camera.")
        self._lidar, self._controller = lidar, SafetyController(self._shape, driving.vehicle)

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        views, histogram = self._shape.views, self._shape.histogram
        return {
            "image": (len(views), 3, *views[0].size[::-1]),
            "lidar": (1, 3, histogram.rows, histogram.columns),
            "state": (1, tcp_codec.STATE_SIZE),
        }

    def speed_mps(self, inputs: Mapping[str, Array]) -> float:
        return tcp_codec.decode_speed(inputs["state"][0])

    def prepare(self, observation: Observation, inputs: Mapping[str, Array]) -> None:
        sensors, motion, guidance = observation
        for crop, out in zip(self._shape.views, inputs["image"], strict=True):
            codec.encode_view(sensors[crop.camera], crop, out)
        codec.encode_points(sensors[LIDAR], self._lidar, self._shape, inputs["lidar"][0])
        tcp_codec.encode_state(motion.speed_mps, guidance, inputs["state"][0])

    def control(self, outputs: Mapping[str, Array], observation: Observation) -> Control:
        motion = observation.motion
        finite = all(np.isfinite(output).all() for output in outputs.values())
        if not (finite and arc_lengths(outputs["waypoints"][0])[-1] > _SHORTEST_PATH_M):
            # A comparison would read NaN as a clear road. The gate refuses this instead.
            lost = Trajectory(motion.stamp_s, 1.0, np.full((3, 2), np.nan))
            return Control(Command(np.nan, np.nan, np.nan), lost, False)
        plan = self._controller.plan(outputs, observation, self.speed_limit_mps(observation))
        return Control(track(plan, motion, self.driving.vehicle), plan, True)
