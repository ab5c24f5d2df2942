"""InterFuser's labels and losses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from timelynet_ros.driving.interfuser import density
from timelynet_ros.driving.interfuser.presets import InterFuserShape
from timelynet_ros.driving.tcp.codec import swap_axes
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.geometry import Array
from timelynet_ros.models.interfuser import InterFuserHeads
from timelynet_ros.recordings.dataset import Town
from timelynet_ros.recordings.interfuser_run import InterFuserFrame, Scene
from timelynet_ros.training.inputs import as_batch, make_inputs
from timelynet_ros.training.lessons import Lessons, waypoint_error

# The original's weights.
_DENSITY, _WAYPOINTS, _OBJECT_SPEED = 0.5, 0.2, 0.05
_JUNCTION, _LIGHT, _STOP = 0.05, 0.1, 0.01
_FIRST_WAYPOINT, _LAST_WAYPOINT = 0.141, 0.045
# The extension's. The car steers by the first few metres of the path, and slows by the rest.
_NEAR_M, _NEAR_PATH, _SIDEWAYS = 5.0, 3.0, (1.0, 0.4)
_PRESENCE, _LIGHT_M = 20.0, 0.02


class Batch(NamedTuple):
    image: Tensor
    histogram: Tensor
    state: Tensor
    waypoints: Tensor  # NaN beyond the route's end.
    density: Tensor
    classes: Tensor  # In a junction; no red light; a stop sign.
    light_m: Tensor


class InterFuserLessons(Lessons):
    def __init__(self, architecture: Architecture, frames: Town) -> None:
        super().__init__(architecture, frames)
        self._shape = InterFuserShape.of(architecture)

    def batch(self, frames: Sequence[InterFuserFrame]) -> Batch:
        inputs = make_inputs([frame.observation() for frame in frames], self.architecture)
        scenes = [frame.scene() for frame in frames]
        labels = (
            self._routes(scenes),
            np.array([density.encode(scene.bodies, self._shape) for scene in scenes]),
            np.array([(s.in_junction, not s.red_light, s.stop_sign) for s in scenes], np.int64),
            np.array([[s.red_light.x if s.red_light else 0] for s in scenes], np.float32),
        )
        return Batch(*as_batch(inputs.values()), *map(torch.from_numpy, labels))

    def waypoints(self, frames: Sequence[InterFuserFrame]) -> Array:
        return self._routes([frame.scene() for frame in frames])

    def loss(
        self, heads: InterFuserHeads, features: Tensor, batch: Batch, teacher: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        waypoints, logits, *scene = heads(features, batch.histogram, batch.state)
        error = waypoint_error(waypoints, batch.waypoints.nan_to_num(), teacher)
        error = error * batch.waypoints.isfinite()
        order = torch.arange(error.shape[1], device=error.device)[:, None]
        # This curve is within 0.006 of the original's table.
        fall = 1 - (1 - (_LAST_WAYPOINT / _FIRST_WAYPOINT) ** 2) * order / order[-1]
        loss = _WAYPOINTS * (error * _FIRST_WAYPOINT * fall.sqrt()).mean()
        loss = loss + _map_loss(logits.sigmoid(), batch.density)
        for index, weight in enumerate((_JUNCTION, _LIGHT, _STOP)):
            loss = loss + weight * functional.cross_entropy(scene[index], batch.classes[:, index])

        if self._shape.extended:
            nearness = 1 / (1 + (order * self._shape.waypoint_step / _NEAR_M) ** 2)
            loss = loss + _NEAR_PATH * (error * nearness * error.new_tensor(_SIDEWAYS)).mean()
            # The original's term counts a phantom in one of its many empty cells as nearly nothing.
            presence = logits[..., 0], batch.density[..., 0]
            loss = loss + _PRESENCE * functional.binary_cross_entropy_with_logits(*presence)
            red = batch.classes[:, 1] == 0
            loss = loss + _LIGHT_M * _mean_where(red, (scene[3] - batch.light_m).abs())
        return loss, waypoints.detach()

    def _routes(self, scenes: Sequence[Scene]) -> Array:
        routes = np.full((len(scenes), self._shape.waypoints, 2), np.nan, np.float32)
        for route, scene in zip(routes, scenes, strict=True):
            known = scene.route[:: self._shape.waypoint_step][: len(route)]
            route[: len(known)] = swap_axes(known)
        return routes


def _map_loss(cells: Tensor, labels: Tensor) -> Tensor:
    error, occupied = (cells - labels).abs(), labels[..., 0] > 0
    presence = (_mean_where(occupied, error[..., :1]) + _mean_where(~occupied, error[..., :1])) / 2
    loss = _DENSITY * (presence + _mean_where(occupied, error[..., 1:6])) / 2
    return loss + _OBJECT_SPEED * _mean_where(occupied, error[..., 6:])


def _mean_where(chosen: Tensor, values: Tensor) -> Tensor:
    """Zero if none is chosen, and yet with a gradient, which every process must have."""
    return (values.mean(-1) * chosen).sum() / chosen.sum().clamp(min=1)
