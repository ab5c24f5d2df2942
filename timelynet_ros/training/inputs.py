"""What the network reads of a row of frames."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.geometry import Array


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
