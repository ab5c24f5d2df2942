"""Joining a LiDAR's sweeps into one turn around the car."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.sensors import Lidar

SEARCHED_TURNS = 1.95  # The turn before stands in for a sweep that was lost.

_SECTORS = 36
_WHOLE_SECTORS, _LEAST_SECTORS = 33, 27  # A mast or a roof rack may hide some.
_TURN_SHARE = 0.95  # Stamps jitter, and a sweep from one turn ago must not count twice.
_SAMPLED_POINTS = 512
_SPREAD = np.random.default_rng(0).random(_SAMPLED_POINTS)  # A stride could hit one direction.


class Sweep(NamedTuple):
    """One message's points, which may be any part of a turn."""

    points: Array  # Three rows, in the sensor's frame.
    sectors: frozenset[int]  # The directions that they lie in.
    checksum: float

    @classmethod
    def of(cls, points: Array) -> "Sweep":
        count = points.shape[1]
        sample = points[:, (_SPREAD * count).astype(int)] if count > _SAMPLED_POINTS else points
        turns = np.arctan2(sample[1], sample[0]) / math.tau % 1
        sectors = frozenset(((turns * _SECTORS).astype(int) % _SECTORS).tolist())
        return cls(points, sectors, float(sample.sum(dtype=float)))


def choose_turn(lidar: Lidar, sweeps: Sequence[Sweep], ages_s: Sequence[float]) -> list[int]:
    """Which of the sweeps make a turn. The first is the newest, and ages count from it."""
    chosen, seen = [0], sweeps[0].sectors
    if len(seen) >= _WHOLE_SECTORS:
        return chosen
    for index in range(1, len(sweeps)):
        sectors = sweeps[index].sectors
        this_turn = ages_s[index] * lidar.rotation_hz < _TURN_SHARE
        if this_turn or 2 * len(sectors - seen) >= len(sectors):
            chosen.append(index)
            seen |= sectors
    if len(seen) < _LEAST_SECTORS:
        raise InputError(
            "Over a quarter of the turn has no points. Check that no cloud is lost or cropped."
        )
    return chosen


def join(lidar: Lidar, sweeps: Sequence[Sweep], places: Sequence[Pose]) -> Array:
    """Rows of x, y and z around the car. `places` says where it was for each sweep."""
    joined, start = np.empty((3, sum(sweep.points.shape[1] for sweep in sweeps)), np.float32), 0
    for (points, *_), place in zip(sweeps, places, strict=True):
        x, y, yaw = place.moved(*lidar.mounting)
        cos, sin = math.cos(yaw), math.sin(yaw)
        part = joined[:, start : (start := start + points.shape[1])]
        part[0] = cos * points[0] - sin * points[1] + x
        part[1] = sin * points[0] + cos * points[1] + y
        part[2] = points[2] + lidar.z_m
    return joined.T
