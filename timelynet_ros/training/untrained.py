"""Bundles made without data, such as those of the presets that ship without weights.

Run `python -m timelynet_ros.training.untrained PRESET...` after changing one.
"""

import sys
from pathlib import Path

import torch

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.registry import preset
from timelynet_ros.driving.route import Route
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import SHIPPED, random_weight
from timelynet_ros.models.model import Model
from timelynet_ros.sim.trips import random_trip
from timelynet_ros.sim.world import World
from timelynet_ros.training.export import PROPOSER_STEPS, write_bundle
from timelynet_ros.training.quality import arithmetic_quality


def stand_in_samples(architecture: Architecture) -> list[Observation]:
    """Two of the simulator's frames: enough to warm an engine up and to check it."""
    worlds = (World(random_trip(seed, 100.0), architecture.sensors, 15.0) for seed in range(2))
    return [Observation(w.sense(), w.motion, Route(w.path).guide(w.motion.pose)) for w in worlds]


def write_untrained(folder: Path, name: str, architecture: Architecture) -> None:
    model = Model(architecture).eval()
    for key, value in model.state_dict().items():
        value.copy_(torch.from_numpy(random_weight(key, tuple(value.shape))))
    samples, quality = stand_in_samples(architecture), arithmetic_quality(model)
    write_bundle(folder, name, model, samples, quality, None, PROPOSER_STEPS, fitted=False)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        write_untrained(SHIPPED / name, name, preset(name))
