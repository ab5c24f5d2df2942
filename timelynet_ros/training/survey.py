"""What many subnets answer to the same frames."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.selection.space import Subnet
from timelynet_ros.training.inputs import as_batch, make_inputs

_VALUES_AT_ONCE = 2**20  # Of the encoder's input. Every unit's output for them stays in memory.


class Survey:
    """`subnets` are the largest, the smallest, and `count` random ones."""

    def __init__(
        self,
        model: Model,
        observations: Sequence[Observation],
        count: int,
        progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        self.model, self.observations, self._progress = model, observations, progress
        space, rng = model.architecture.space, np.random.default_rng(0)
        self.subnets = [space.largest, space.smallest, *(space.sample(rng) for _ in range(count))]

    @cached_property
    def outputs(self) -> dict[Subnet, dict[str, Array]]:
        """Those that drive the car, with a row for each frame."""
        architecture = self.model.architecture
        image_shape, *_ = make_pipeline(architecture).inputs.values()
        size = math.ceil(_VALUES_AT_ONCE / math.prod(image_shape))
        starts, done = range(0, len(self.observations), size), itertools.count(1)
        parts: dict[Subnet, list[list[Array]]] = {subnet: [] for subnet in self.subnets}
        for start in starts:
            inputs = make_inputs(self.observations[start : start + size], architecture)
            for subnet, outputs in self._run(*as_batch(inputs.values())):
                parts[subnet].append([output.cpu().numpy() for output in outputs])
                self._progress(next(done) / (len(starts) * len(parts)))
        return {
            subnet: {
                name: np.concatenate([part[index] for part in found])
                for index, name in enumerate(self.model.heads.outputs)
            }
            for subnet, found in parts.items()
        }

    @torch.no_grad()
    def _run(self, *inputs: Tensor) -> Iterator[tuple[Subnet, tuple[Tensor, ...]]]:
        """In sorted order, each subnet carries on from the units it shares with the one before."""
        model, units_of = self.model, self.model.architecture.space.units
        image, *others = (values.to(model.device) for values in inputs)
        path: list[str] = []
        features = [image]  # Before the path, and after each of its units.
        for subnet in sorted(set(self.subnets), key=units_of):
            *units, _ = units_of(subnet)
            while path != units[: len(path)]:
                del path[-1], features[-1]
            for unit in units[len(path) :]:
                path.append(unit)
                features.append(model.encoder(features[-1], [unit]))
            yield subnet, model.heads.drive(features[-1], *others)
