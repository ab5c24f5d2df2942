"""What the network reads of a row of frames, and what it answers."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.selection.space import Subnet

_FRAMES_AT_ONCE = 16


def make_inputs(
    observations: Sequence[Observation], architecture: Architecture
) -> dict[str, Array]:
    """Each of the pipeline's inputs, with one row for each frame."""
    pipeline = make_pipeline(architecture)
    inputs = {
        name: np.zeros((len(observations), *shape), np.float32)
        for name, shape in pipeline.inputs.items()
    }
    for index, observation in enumerate(observations):
        pipeline.prepare(observation, {name: rows[index] for name, rows in inputs.items()})
    return inputs


def as_batch(inputs: Iterable[Array]) -> list[Tensor]:
    """The frames' inputs joined end to end, as a `Model` takes them."""
    joined = (torch.from_numpy(rows).flatten(0, 1) for rows in inputs)
    return [x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x for x in joined]


@torch.no_grad()
def predict(model: Model, inputs: dict[str, Array], subnet: Subnet) -> dict[str, Array]:
    """The outputs that drive the car, computed on whichever device holds the model."""
    parts = []
    for first in range(0, len(next(iter(inputs.values()))), _FRAMES_AT_ONCE):
        batch = as_batch(rows[first : first + _FRAMES_AT_ONCE] for rows in inputs.values())
        parts.append(model(subnet, *(values.to(model.device) for values in batch)))
    outputs = (torch.cat(output).cpu().numpy() for output in zip(*parts, strict=True))
    return dict(zip(model.heads.outputs, outputs, strict=True))
