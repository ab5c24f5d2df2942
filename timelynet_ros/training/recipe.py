"""What each step of training does, as a function of its number alone.

Most steps take a batch through one random subnet, at first a small one: those cost a fifth as
much, and the larger ones contain them. The last steps follow the sandwich rule (Yu et al., 2020):
the largest subnet, a random one and the smallest, which both learn from the largest as well.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.files import Record
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import Subnet
from timelynet_ros.training.team import Precision

_PEAK_RATE = 1.5e-3
_WARM_UP = 0.02
_CALIBRATION_BATCHES = 150

# A batch's own statistics hide how much a block's input depends on the path before it. After this
# share of the steps they are calibrated and frozen, and the weights learn to live with them.
_FREEZE_AT = 0.35
_GROW_AT, _SANDWICH_AT = 0.55, 0.96
_YOUNG, _GROWN = (0.45, 1.8), (0.45, 0.55)  # The Beta distributions of a subnet's size.
_FINE_TUNING_RATE = 0.25  # Of the peak.


class Plan(NamedTuple):
    seed: int  # For dropout.
    calibration: list[tuple[Array, Subnet]]  # Batches that set the statistics before the step.
    frames: Array
    subnets: list[Subnet]  # The same in every process. The first teaches the others.
    key: int | None = None  # With a fixed encoder, the number of a batch that comes again.


class Recipe(Record):
    """Everything that decides the result. A checkpoint continues only the same recipe."""

    format_version: Literal[1] = 1
    architecture: Architecture
    steps: int
    seed: int
    frames: int
    init: str | None = Field(None, description="The digest of the bundle that is fine-tuned.")
    encoder: str | None = Field(None, description="The digest of the one that lends its encoder.")
    imagenet: bool = False
    batch_size: int = Field(32, description="In each process.")
    processes: int = 1
    precision: Precision = "fp32"
    learning_rate: float | None = Field(None, description="The peak, if not the usual one.")
    roach: bool = Field(False, description="Whether any frame has that expert's labels.")

    @property
    def freeze_step(self) -> int:
        """A bundle's statistics are frozen already, and its weights have grown used to them."""
        return 0 if self.init or self.encoder else int(_FREEZE_AT * self.steps)

    @property
    def epoch_steps(self) -> int:
        return math.ceil(self.frames / (self.processes * self.batch_size))

    def plan(self, step: int, rank: int = 0) -> Plan:
        rng, space = np.random.default_rng([self.seed, step]), self.architecture.space

        def draw() -> Array:
            return rng.integers(self.frames, size=(self.processes, self.batch_size))[rank]

        seed = int(rng.integers(2**63)) + rank
        if self.encoder:
            return self._recurring(step, rank, seed)
        calibrates = step == self.freeze_step and not self.init
        batches = min(_CALIBRATION_BATCHES, self.steps) * calibrates
        calibration = [(draw(), space.sample(rng)) for _ in range(batches)]
        return Plan(seed, calibration, draw(), self._subnets(step, rng))

    def rate(self, step: int) -> float:
        frozen = step >= self.freeze_step
        warmth = min((step - frozen * self.freeze_step + 1) / (_WARM_UP * self.steps), 1.0)
        ceiling = 0.6 if frozen else 1.0  # Frozen statistics no longer damp large steps.
        if self.encoder:
            ceiling = 1.0
        elif self.init:
            ceiling = 1.0 if self.learning_rate else _FINE_TUNING_RATE
        peak = self.learning_rate or _PEAK_RATE
        return peak * warmth * ceiling * (1 + math.cos(math.pi * step / self.steps)) / 2

    def _recurring(self, step: int, rank: int, seed: int) -> Plan:
        """The frames are dealt into batches once, and each batch keeps one subnet's features."""
        epoch, turn = divmod(step, self.epoch_steps)
        key = int(_shuffled(self.epoch_steps, self.seed, epoch)[turn])
        places = (key * self.processes + rank) * self.batch_size + np.arange(self.batch_size)
        rng = np.random.default_rng([self.seed, key, 1])
        subnet = self.architecture.space.sample(rng, size=rng.beta(*_GROWN))
        return Plan(
            seed, [], _shuffled(self.frames, self.seed, 0)[places % self.frames], [subnet], key
        )

    def _subnets(self, step: int, rng: np.random.Generator) -> list[Subnet]:
        space, done = self.architecture.space, (step + 1) / self.steps
        if done > _SANDWICH_AT:
            return list(dict.fromkeys([space.largest, space.sample(rng), space.smallest]))
        young = done < _GROW_AT and not (self.init or self.imagenet)
        return [space.sample(rng, size=rng.beta(*(_YOUNG if young else _GROWN)))]


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, epoch, 2]).permutation(count)
