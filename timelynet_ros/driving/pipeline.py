"""What a driving model must supply. Selection, engine, nodes and gate know nothing more of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from pydantic import Field

from timelynet_ros.driving.route import Guidance
from timelynet_ros.driving.tracker import Trajectory
from timelynet_ros.driving.vehicle import Command, Motion, Vehicle
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.errors import InputError
from timelynet_ros.files import Record
from timelynet_ros.geometry import Array

_ARRIVAL_MPS2 = 2.8
_ARRIVAL_LAG_S = 0.5  # How long the controller takes to follow the limit.


class Observation(NamedTuple):
    # By the names in the bundle. Images are BGR or BGRA, and a LiDAR's points are one whole turn.
    sensors: Mapping[str, Array]
    motion: Motion  # At the moment that they were captured.
    guidance: Guidance


class Control(NamedTuple):
    command: Command
    trajectory: Trajectory
    tracked: bool  # The command follows from the trajectory, so the gate may refresh it.


class Driving(Record):
    max_speed_mps: float = Field(15.0, gt=0, le=100)
    vehicle: Vehicle = Vehicle()
    controller: str | None = Field(None, description="None: the bundle's own.")


class Pipeline(ABC):
    """The work on either side of the network. It runs in the car, so it must not import torch.

    The parts that do are therefore named, as "module:Class", and imported only when needed.
    """

    heads: ClassVar[str]  # A `models.model.Heads`.
    presets: ClassVar[Mapping[str, Architecture]] = {}
    controllers: ClassVar[tuple[str, ...]] = ("tracker",)  # The first is the default.
    # Only for `collect` and `train`: a `training.layout.Layout` and a `training.lessons.Lessons`.
    layout: ClassVar[str | None] = None
    lessons: ClassVar[str | None] = None

    def __init__(self, architecture: Architecture, driving: Driving) -> None:
        if driving.controller not in (None, *self.controllers):
            raise InputError(
                f"The {architecture.heads.pipeline} pipeline has no {driving.controller} "
                f"controller. Choose {' or '.join(self.controllers)}."
            )
        self.architecture, self.driving = architecture, driving

    @property
    @abstractmethod
    def inputs(self) -> dict[str, tuple[int, ...]]:
        """One frame's shapes: first the encoder's (views, 3, height, width), then the heads'."""

    @abstractmethod
    def prepare(self, observation: Observation, inputs: Mapping[str, Array]) -> None:
        """Fill the network's input buffers."""

    @abstractmethod
    def control(self, outputs: Mapping[str, Array], observation: Observation) -> Control:
        """Turn the network's outputs into the next control. This may keep state."""

    def action(self, outputs: Mapping[str, Array], observation: Observation) -> Command:
        """What these outputs alone ask for, with no history. Control quality compares these."""
        return type(self)(self.architecture, self.driving).control(outputs, observation).command

    def speed_limit_mps(self, observation: Observation) -> float:
        """A network cannot tell the route's last target from any other, so this stops the car."""
        motion, guidance = observation.motion, observation.guidance
        remaining_m = guidance.remaining_m - _ARRIVAL_LAG_S * abs(motion.speed_mps)
        return min(self.driving.max_speed_mps, math.sqrt(2 * _ARRIVAL_MPS2 * max(remaining_m, 0.0)))

    def speed_mps(self, inputs: Mapping[str, Array]) -> float:
        """The speed at which to judge a frame of which only the network's inputs are kept."""
        return self.driving.max_speed_mps / 2
