"""`python -m lane_keeper.train FOLDER [STEPS]`: a training loop of one's own, then a bundle."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from rich.progress import track

from lane_keeper import ARCHITECTURE, POINTS, SPEED_MPS, STEP_S
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.sim.trips import random_trip
from timelynet_ros.sim.world import World
from timelynet_ros.training.export import export
from timelynet_ros.training.inputs import as_batch, make_inputs
from timelynet_ros.training.moments import staged

FULL_STEPS, BATCH, FRAMES_PER_TOWN = 2000, 32, 100


def simulate(towns: range, rng: np.random.Generator) -> tuple[list[Observation], Array]:
    """Stands for your own data."""
    observations, paths = [], []
    for town in towns:
        world = World(random_trip(town), ARCHITECTURE.sensors, SPEED_MPS)
        for moment in staged(world, FRAMES_PER_TOWN, rng):
            observations.append(Observation(moment.sensors, moment.motion, moment.guidance))
            lane = world.itinerary.line.at(moment.s + SPEED_MPS * STEP_S * np.arange(1, POINTS + 1))
            paths.append(moment.motion.pose.to_body(lane))
    return observations, np.array(paths, np.float32)


def main(folder: Path, steps: Annotated[int, typer.Argument(min=10)] = FULL_STEPS) -> None:
    """Train the lane keeper, and write its bundle to a new folder."""
    if folder.exists() and any(folder.iterdir()):  # `export` would refuse it after the training.
        raise typer.BadParameter(f"{folder} is not empty. Choose another folder.")
    rng, model = np.random.default_rng(0), Model(ARCHITECTURE)
    observations, paths = simulate(range(1000, 1000 + math.ceil(steps / 25)), rng)
    inputs = make_inputs(observations, ARCHITECTURE)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps)
    for step in track(range(steps), "Training"):
        model.train(step < steps / 2)  # Then the weights learn to live with fixed statistics.
        rows = rng.integers(len(paths), size=BATCH)
        subnet = ARCHITECTURE.space.sample(rng)  # Every subnet must drive, so draw one each step.
        (path,) = model(subnet, *as_batch(values[rows] for values in inputs.values()))
        optimizer.zero_grad()
        (path - torch.from_numpy(paths[rows])).abs().mean().backward()
        optimizer.step()
        schedule.step()
    unseen, _ = simulate(range(999, 1000), rng)
    export(folder, "lane-keeper", model, unseen, "generated towns", effort=steps / FULL_STEPS)
    print(f"The bundle is in {folder}.")


if __name__ == "__main__":
    typer.run(main)
