"""TCP's frames as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from timelynet_ros.driving.tcp import codec as tcp_codec
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.models.tcp import WAYPOINTS
from timelynet_ros.recordings.tcp_run import ROACH_FEATURES, Frame
from timelynet_ros.training.inputs import as_batch, make_inputs


class Batch(NamedTuple):
    """A label that a frame lacks is filled with a harmless value, and masked by `has_...`."""

    image: Tensor
    state: Tensor
    waypoints: Tensor
    actions: Tensor
    has_actions: Tensor
    roach_beliefs: Tensor
    roach_value: Tensor
    roach_features: Tensor
    has_roach: Tensor
    # The same pictures at other speeds: which frame each belongs to, its state and its waypoints.
    other_frames: Tensor
    other_states: Tensor
    other_waypoints: Tensor


def make_batch(frames: Sequence[Frame], architecture: Architecture) -> Batch:
    image, state = as_batch(make_inputs([f.observation() for f in frames], architecture).values())
    steps = len(frames), WAYPOINTS + 1
    actions, beliefs = np.full((*steps, 2), 0.5, np.float32), np.ones((*steps, 2, 2), np.float32)
    value, features = np.zeros(len(frames), np.float32), np.zeros((*steps, ROACH_FEATURES), "f")
    has_actions, has_roach = np.zeros((2, len(frames)), bool)
    waypoints, owners, others = [], [], [np.empty((0, 1 + 2 * WAYPOINTS), np.float32)]
    for index, labels in enumerate(frame.labels for frame in frames):
        assert labels is not None
        waypoints.append(labels.waypoints)
        if labels.commands is not None:
            actions[index] = [tcp_codec.encode_action(command) for command in labels.commands]
            has_actions[index] = True
        if labels.roach is not None:
            beliefs[index], value[index], features[index] = labels.roach
            has_roach[index] = True
        if labels.alternatives is not None:
            others.append(labels.alternatives)
            owners += [index] * len(others[-1])
    rows, other_states = np.concatenate(others), state.numpy()[owners]
    other_states[:, 0] = rows[:, 0] / tcp_codec.SPEED_SCALE_MPS
    recorded = actions, has_actions, beliefs, value, features, has_roach
    arrays = (
        tcp_codec.swap_axes(np.array(waypoints, np.float32)),
        *recorded,
        np.array(owners, np.int64),
        other_states,
        tcp_codec.swap_axes(rows[:, 1:].reshape(-1, WAYPOINTS, 2)),
    )
    return Batch(image, state, *map(torch.from_numpy, arrays))
