"""Timing units instead of subnets. Their times add up, so a device is profiled in seconds."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from timelynet_ros.engine.base import Device, Engine
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.cache import cache_folder, cached
from timelynet_ros.engine.reference import covering_subnets
from timelynet_ros.files import Record
from timelynet_ros.selection.space import Subnet

_MIN_UNIT_ROUNDS, _MIN_FRAMES, _MIN_PHASE_S = 7, 40, 1.5
_FRAME_NOISE, _UNIT_BIAS = 0.03, 0.1  # As shares of the time.


class Profile(Record):
    format_version: Literal[1] = 1
    device: Device
    unit_ms: dict[str, PositiveFloat]


def profile_path(bundle: Bundle, device: Device) -> Path:
    return cache_folder(bundle, device) / "profile.json"


def stored_profile(
    bundle: Bundle, device: Device, engine: Callable[[], Engine], refresh: bool = False
) -> Profile:
    """The cached profile. `engine` is called only if one has to be measured."""
    path = profile_path(bundle, device)
    text = cached(path, lambda: measure(engine()).model_dump_json(indent=2).encode(), refresh)
    return Profile.model_validate_json(text)


def measure(engine: Engine) -> Profile:
    """Time each unit among the others, and then whole frames of random subnets."""
    space, clock = engine.bundle.space, engine.work_clock
    rng = np.random.default_rng(0)
    engine.load(engine.bundle.samples(limit=1)[0])
    unit_times: dict[str, list[float]] = defaultdict(list)
    for _ in rounds(clock, _MIN_UNIT_ROUNDS):
        for subnet in covering_subnets(space):
            engine.begin()
            for unit in space.units(subnet):
                before = clock()
                engine.launch(unit)
                engine.drain()
                unit_times[unit].append(1e3 * (clock() - before))
    unit_ms = {unit: max(statistics.median(times), 1e-4) for unit, times in unit_times.items()}

    subnets = (space.sample(rng) for _ in rounds(clock, _MIN_FRAMES))
    frames = [(space.units(subnet), time_frame(engine, subnet)) for subnet in subnets]
    return Profile(device=engine.device, unit_ms=reconcile(unit_ms, frames))


def rounds(clock: Callable[[], float], least: int) -> Iterator[int]:
    """At least so many, and enough to outlast a machine's brief changes of speed."""
    until = clock() + _MIN_PHASE_S
    return itertools.takewhile(lambda done: done < least or clock() < until, itertools.count())


def reconcile(unit_ms: dict[str, float], frames: list[tuple[list[str], float]]) -> dict[str, float]:
    """Adjust the units' times so that they add up to those of whole frames.

    Stopping the clock after each unit costs a GPU its overlap, and a CPU some of its caches. The
    frames set one common factor, and then a small one for each unit by robust ridge regression.
    """
    shares = np.array(
        [[ms * (u in units) / total for u, ms in unit_ms.items()] for units, total in frames]
    )
    common = 1 / np.median(shares.sum(axis=1))
    shares *= common
    excess, own = 1 - shares.sum(axis=1), np.zeros(len(unit_ms))
    for _ in range(5):
        weighted = shares.T / (1 + ((excess - shares @ own) / _FRAME_NOISE) ** 2)
        ridge = (_FRAME_NOISE / _UNIT_BIAS) ** 2 * np.eye(len(own))
        own = np.linalg.solve(weighted @ shares + ridge, weighted @ excess)
    factors = common * (1 + own.clip(-0.5, 0.5))
    return {unit: ms * factor for (unit, ms), factor in zip(unit_ms.items(), factors, strict=True)}


def time_frame(engine: Engine, subnet: Subnet) -> float:
    units, clock = engine.bundle.space.units(subnet), engine.work_clock
    before = clock()
    engine.run(units)
    return 1e3 * (clock() - before)
