"""TCP's losses, each where the data has its labels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.distributions import Beta, kl_divergence

from timelynet_ros.driving.tcp.codec import swap_axes
from timelynet_ros.driving.tcp.presets import TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.geometry import Array
from timelynet_ros.models.tcp import Prediction, RoachHeads, TcpHeads
from timelynet_ros.recordings.dataset import Frames, Town
from timelynet_ros.recordings.tcp_run import ROACH_FEATURES, Frame
from timelynet_ros.training.lessons import Lessons, waypoint_error
from timelynet_ros.training.tcp_batches import Batch, make_batch

# Waypoint by axis (right, backward). The car steers by the near waypoints, and a sideways error
# matters more than one in timing. Far waypoints are the least certain and would drown them out.
_WAYPOINT_WEIGHTS = ((4.0, 1.0), (2.0, 1.0), (0.7, 0.4), (0.3, 0.15))
_ACTION_WEIGHT = 0.02
_SPEED_WEIGHT, _VALUE_WEIGHT, _FEATURE_WEIGHT = 0.05, 0.001, 0.05  # TCP's.


class TcpLessons(Lessons):
    """Without actions in the data, the control branch is left as it is."""

    def __init__(self, architecture: Architecture, frames: Town) -> None:
        super().__init__(architecture, frames)
        self.actions = any(frame.labels.commands for frame in Frames([frames]).examples())
        self.roach = any(frame.labels.roach for frame in Frames([frames]).examples())
        self._roach: RoachHeads | None = None

    def make_aides(self) -> dict[str, nn.Module]:
        if not self.roach:
            return {}
        self._roach = RoachHeads(TcpShape.of(self.architecture).hidden, ROACH_FEATURES)
        return {"roach": self._roach}

    def batch(self, frames: Sequence[Frame]) -> Batch:
        return make_batch(frames, self.architecture)

    def waypoints(self, frames: Sequence[Frame]) -> Array:
        return swap_axes([frame.labels.waypoints for frame in frames if frame.labels])

    def loss(
        self, heads: TcpHeads, features: Tensor, batch: Batch, teacher: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        prediction = heads(features, batch.state)
        waypoints = prediction.waypoints
        if len(batch.other_frames):
            others = heads.plan(features[batch.other_frames], batch.other_states)[0]
            waypoints = torch.cat([waypoints, others])
        labels = torch.cat([batch.waypoints, batch.other_waypoints])
        error = waypoint_error(waypoints, labels, teacher)
        loss = (error * error.new_tensor(_WAYPOINT_WEIGHTS)).mean()
        if self.actions:
            surprise = -_belief(prediction).log_prob(batch.actions.clamp(0.01, 0.99))
            surprise = surprise * (batch.has_actions & ~batch.has_roach)[:, None, None]
            loss = loss + _ACTION_WEIGHT * (surprise[:, 0].mean() + surprise[:, 1:].mean())
        if self._roach:
            loss = loss + (roach_loss(self._roach, prediction, batch) * batch.has_roach).mean()
        speed = (prediction.speed - batch.state[:, 0]).abs().mean()
        return loss + _SPEED_WEIGHT * speed, waypoints.detach()


def roach_loss(roach: RoachHeads, prediction: Prediction, batch: Batch) -> Tensor:
    """For each frame: how far its actions, values and features are from the expert's."""
    expert = Beta(batch.roach_beliefs[..., 0], batch.roach_beliefs[..., 1], validate_args=False)
    actions = kl_divergence(expert, _belief(prediction)).mean(2)
    trajectory, control = prediction.trajectory_features, prediction.control_features
    values = torch.cat(
        [roach.value_branch_traj(trajectory), roach.value_branch_ctrl(control[:, 0])], 1
    )
    value = (values - batch.roach_value[:, None]).square().sum(1)
    of_trajectory = (roach.to_expert(trajectory) - batch.roach_features[:, 0]).square().mean(1)
    of_control = (roach.to_expert(control) - batch.roach_features).square().mean(2)
    steps = actions + _FEATURE_WEIGHT * of_control
    loss: Tensor = steps[:, 0] + steps[:, 1:].mean(1)
    return loss + _VALUE_WEIGHT * value + _FEATURE_WEIGHT * of_trajectory


def _belief(prediction: Prediction) -> Beta:
    return Beta(prediction.alpha + 1e-4, prediction.beta + 1e-4, validate_args=False)
