"""Writing a training set from the simulator, labelled by its expert."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from timelynet_ros.driving.driver import Driver
from timelynet_ros.driving.manoeuvres import read_itinerary
from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.driving.registry import default_controller, part
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.pool import in_processes
from timelynet_ros.realtime import allowed_cores
from timelynet_ros.recordings.dataset import DatasetInfo, claim_dataset
from timelynet_ros.sim.town import FIRST_TRAINING_SEED, load_town
from timelynet_ros.sim.trips import Trip, random_trip
from timelynet_ros.sim.world import World
from timelynet_ros.training import moments
from timelynet_ros.training.layout import Layout

MAX_TOWNS = 10_000

_TRIP_M = 1200.0
_FRAMES_PER_TRIP = 400
_ON_MAPS = (0, 3, 6)  # Of every ten towns, these are one of the user's maps instead.
_MAP_CANDIDATES = 4

_loaded_town = cache(load_town)
_opened_runtime = cache(open_runtime)


class Collection(NamedTuple):
    architecture: Architecture
    seed: int
    frames_per_town: int
    maps: tuple[Path, ...] = ()
    driver: Path | None = None  # A bundle whose own drives are labelled, instead of staged moments.

    @property
    def layout(self) -> Layout:
        layout: Layout = part(self.architecture, "layout")(self.architecture)
        return layout

    def info(self) -> DatasetInfo:
        towns = " and ".join(["generated towns", *(path.stem for path in self.maps)])
        source = f"the embedded simulator, in {towns}" + ", by DAgger" * bool(self.driver)
        return DatasetInfo.of(
            self.architecture,
            source=source,
            seed=self.seed,
            frames_per_town=self.frames_per_town,
            driver=load_bundle(self.driver).digest if self.driver else None,
        )


def collect(root: Path, job: Collection, towns: int, progress: Callable[[float], None]) -> None:
    """Fill `root` with `towns` towns. Those that an earlier call finished are kept."""
    layout = job.layout
    for path in job.maps:
        load_town(path)  # Refuse a bad one before anything is written.
    claim_dataset(root, job.info())
    # DAgger has towns of its own, or it would hold out one that another dataset trains on.
    first = FIRST_TRAINING_SEED + (2 * job.seed + bool(job.driver)) * MAX_TOWNS
    seeds, cores = range(first, first + towns), len(allowed_cores())
    for count, _ in enumerate(in_processes(partial(_collect_town, root, job), seeds, cores), 1):
        progress(count / towns)
    layout.index(root)


def _collect_town(root: Path, job: Collection, seed: int) -> None:
    rng = np.random.default_rng([seed, 1])
    on_map = job.maps[rng.integers(len(job.maps))] if job.maps and seed % 10 in _ON_MAPS else None
    # Training holds out the last folders by name, which must not share a map with the others.
    name = f"{'map' if on_map else 'town'}{seed}"
    folder, unfinished = root / name, root / f".{name}"
    if folder.exists():
        return
    shutil.rmtree(unfinished, ignore_errors=True)
    cv2.setNumThreads(1)
    left, layout, sensors = job.frames_per_town, job.layout, job.architecture.sensors
    for run, trip in enumerate(_trips(seed, on_map, rng)):
        world = World(trip, sensors, moments.TOP_SPEED_MPS, "normal" if job.driver else "off")
        if job.driver:
            runtime = _opened_runtime(job.driver, "onnxruntime")
            driving = Driving(controller=default_controller(job.architecture))
            driver = Driver(runtime, driving, time.monotonic)
            found = moments.driven(world, driver, runtime.bundle.space, rng)
        else:
            found = moments.staged(world, min(left, _FRAMES_PER_TRIP), rng)
        for number, moment in enumerate(itertools.islice(found, left)):
            layout.write(unfinished, run, number, world, moment, rng)
            left -= 1
        if not left:
            break
    unfinished.rename(folder)


def _trips(seed: int, on_map: Path | None, rng: np.random.Generator) -> Iterator[Trip]:
    """A real map is mostly motorway, so of several trips there the one with most turns is taken."""
    trip = random_trip(seed, _TRIP_M, _loaded_town(on_map) if on_map else None)
    while True:
        seeds = rng.integers(2**31, size=_MAP_CANDIDATES if on_map else 1).tolist()
        candidates = [random_trip(other, _TRIP_M, trip.town) for other in seeds]
        yield max(candidates, key=lambda trip: len(read_itinerary(trip.course.path).turns))
