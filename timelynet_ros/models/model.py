"""Any pipeline's heads on the elastic encoder."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from timelynet_ros.driving import registry
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.models.supernet import Supernet
from timelynet_ros.selection.space import Subnet


class Heads(nn.Module, ABC):
    """All of the network after the encoder. It is made from the `Architecture` alone."""

    outputs: tuple[str, ...]  # The names of what `drive` returns.

    @abstractmethod
    def drive(self, features: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        """The part that runs in the car. `features` holds each frame's views in a row."""


class Model(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = Supernet(architecture.space)
        self.heads: Heads = registry.part(architecture, "heads")(architecture)

    @property
    def device(self) -> torch.device:
        return next(self.encoder.parameters()).device

    def encode(self, image: Tensor, subnet: Subnet) -> Tensor:
        features: Tensor = self.encoder(image, self.architecture.space.units(subnet)[:-1])
        return features

    def forward(self, subnet: Subnet, image: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        return self.heads.drive(self.encode(image, subnet), *others)
