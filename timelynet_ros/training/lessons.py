"""What a pipeline's heads are taught."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.geometry import Array
from timelynet_ros.recordings.dataset import Town


class Lessons(ABC):
    roach = False  # Whether any frame has that expert's labels.
    actions = False  # Whether the heads learn pedals and steering, and not only waypoints.

    def __init__(self, architecture: Architecture, frames: Town) -> None:
        self.architecture, self.frames = architecture, frames

    def make_aides(self) -> dict[str, nn.Module]:
        """Modules that only the loss needs. They learn too, but no bundle holds them."""
        return {}

    @abstractmethod
    def batch(self, frames: Sequence[Any]) -> Any:
        """A named tuple of tensors. Its `image` is the encoder's input."""

    @abstractmethod
    def loss(
        self, heads: Any, features: Tensor, batch: Any, teacher: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The loss of one subnet, and its waypoints, which another may take as its `teacher`."""

    @abstractmethod
    def waypoints(self, frames: Sequence[Any]) -> Array:
        """What the output of that name should be. NaN where it is not known."""


def waypoint_error(waypoints: Tensor, labels: Tensor, teacher: Tensor | None) -> Tensor:
    """The labels stay the larger part: they are exact, and a teacher is not."""
    error = (waypoints - labels).abs()
    return error if teacher is None else error.lerp((waypoints - teacher).abs(), 0.3)
