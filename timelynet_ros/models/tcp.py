"""TCP's heads (Wu et al., NeurIPS 2022) on the elastic encoder.

The heads keep TCP's layer names and its axes, right and backward, so that its checkpoints map on
to them one to one.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from timelynet_ros.driving.tcp.codec import STATE_SIZE
from timelynet_ros.driving.tcp.presets import TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.models.layers import stack
from timelynet_ros.models.model import Heads
from timelynet_ros.models.supernet import map_size

WAYPOINTS = 4


class Prediction(NamedTuple):
    waypoints: Tensor
    alpha: Tensor  # Batch, step (now and at each waypoint), then acceleration and steering.
    beta: Tensor
    speed: Tensor
    trajectory_features: Tensor
    control_features: Tensor  # Batch, step, then features.


class TcpHeads(Heads):
    outputs = ("waypoints", "alpha", "beta")
    state_scale: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.shape = shape = TcpShape.of(architecture)
        space, camera = architecture.space, architecture.camera
        channels, cells = space.widths[-1], math.prod(map_size(space, camera.height, camera.width))
        hidden, wide, measured = shape.hidden, shape.hidden * 2, shape.hidden // 2
        embedding = channels if shape.embedding == "pooled" else channels * cells
        scale = torch.ones(STATE_SIZE)
        scale[1:3] /= shape.length_scale_m
        self.register_buffer("state_scale", scale)

        self.measurements = stack(STATE_SIZE, measured, measured, last=nn.ReLU())
        self.speed_branch = stack(embedding, hidden, hidden, 1, dropout=True)
        self.join_traj = stack(embedding + measured, wide, wide, hidden, last=nn.ReLU())
        self.decoder_traj = nn.GRUCell(4, hidden)
        self.output_traj = nn.Linear(hidden, 2)
        self.init_att = stack(measured, hidden, cells, last=nn.Softmax(1))
        self.join_ctrl = stack(channels + measured, wide, wide, hidden, last=nn.ReLU())
        self.policy_head = stack(hidden, hidden, hidden, dropout=True, last=nn.ReLU())
        self.dist_mu = stack(hidden, 2, last=nn.Softplus())
        self.dist_sigma = stack(hidden, 2, last=nn.Softplus())
        self.decoder_ctrl = nn.GRUCell(hidden + 4, hidden)
        self.wp_att = stack(2 * hidden, hidden, cells, last=nn.Softmax(1))
        self.merge = stack(hidden + channels, wide, hidden)
        self.output_ctrl = stack(hidden, hidden, hidden, last=nn.ReLU())

    def drive(self, features: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        """Waypoints, and the Beta parameters of this action."""
        (state,) = others
        waypoints, measured, _ = self.plan(features, state)
        return waypoints, *self._policy(self._control(features, measured))

    def forward(self, features: Tensor, state: Tensor) -> Prediction:
        waypoints, measured, (joined, *trajectory_states) = self.plan(features, state)
        control = self._control(features, measured)
        controls, actions = [control], [self._policy(control)]
        hidden = torch.zeros_like(control)
        for trajectory_state in trajectory_states:
            hidden = self.decoder_ctrl(torch.cat([control, *actions[-1]], 1), hidden)
            seen = _attend(features, self.wp_att(torch.cat([hidden, trajectory_state], 1)))
            control = control + self.output_ctrl(self.merge(torch.cat([hidden, seen], 1)))
            controls.append(control)
            actions.append(self._policy(control))
        alpha, beta = (torch.stack(steps, 1) for steps in zip(*actions, strict=True))
        speed = self.speed_branch(self._embed(features))[:, 0]
        return Prediction(waypoints, alpha, beta, speed, joined, torch.stack(controls, 1))

    def plan(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The trajectory branch: the waypoints, the encoded state, and each step's features."""
        state = state * self.state_scale
        measured, target = self.measurements(state), state[:, 1:3]
        hidden = self.join_traj(torch.cat([self._embed(features), measured], 1))
        position = torch.zeros_like(target)
        positions, states = [], [hidden]
        for _ in range(WAYPOINTS):
            hidden = self.decoder_traj(torch.cat([position, target], 1), hidden)
            position = position + self.output_traj(hidden)
            positions.append(position)
            states.append(hidden)
        return torch.stack(positions, 1) * self.shape.length_scale_m, measured, states

    def _control(self, features: Tensor, measured: Tensor) -> Tensor:
        seen = _attend(features, self.init_att(measured))
        control: Tensor = self.join_ctrl(torch.cat([seen, measured], 1))
        return control

    def _embed(self, features: Tensor) -> Tensor:
        return features.mean((2, 3)) if self.shape.embedding == "pooled" else features.flatten(1)

    def _policy(self, control: Tensor) -> tuple[Tensor, Tensor]:
        policy = self.policy_head(control)
        return self.dist_mu(policy), self.dist_sigma(policy)


class RoachHeads(nn.Module):
    """What only training on the Roach expert's labels needs. No bundle holds it."""

    def __init__(self, hidden: int, expert_features: int) -> None:
        super().__init__()
        self.value_branch_traj = stack(hidden, hidden, hidden, 1, dropout=True)
        self.value_branch_ctrl = stack(hidden, hidden, hidden, 1, dropout=True)
        same = hidden == expert_features
        self.to_expert = nn.Identity() if same else nn.Linear(hidden, expert_features)


def _attend(features: Tensor, weights: Tensor) -> Tensor:
    return (features.flatten(2) @ weights.unsqueeze(2)).squeeze(2)
