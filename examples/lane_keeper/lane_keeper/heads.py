"""The network after the encoder."""

import math

import torch
from torch import Tensor, nn

from lane_keeper import POINTS, SPEED_MPS, STEP_S
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.models.model import Heads
from timelynet_ros.models.supernet import map_size


class PathHeads(Heads):
    outputs = ("path",)

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        space, camera = architecture.space, architecture.camera
        size = space.widths[-1] * math.prod(map_size(space, camera.height, camera.width))
        self.seen, self.target = nn.Linear(size, 128), nn.Linear(2, 128)
        self.turns = nn.Sequential(nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, POINTS))

    def drive(self, features: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        (target,) = others
        headings = self.turns(self.seen(features.flatten(1)) / 8 + self.target(target)).cumsum(1)
        steps = SPEED_MPS * STEP_S * torch.stack([headings.cos(), headings.sin()], 2)
        return (steps.cumsum(1),)
