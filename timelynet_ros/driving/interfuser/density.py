"""Between objects and the density map's seven channels."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from timelynet_ros.driving.interfuser.presets import Grid, InterFuserShape
from timelynet_ros.geometry import Array, Pose

CHANNELS = 7
SMALL_M = 1.5  # With a shorter half-length, it is a pedestrian or a cyclist.

_OFFSET_M, _LENGTH_M, _WIDTH_M, _SPEED_MPS = 3.5, 3.5, 2.0, 8.0  # What a channel's 1 stands for.
_PEAK, _CERTAIN = 0.4, 0.9
_MOST_OBJECTS = 32
_SUBCELLS = np.stack(np.meshgrid(*[np.linspace(-0.4, 0.4, 5)] * 2), axis=-1).reshape(-1, 2)
_COVERED_SHARE = 0.05


class Body(NamedTuple):
    pose: Pose
    half_length_m: float
    half_width_m: float
    speed_mps: float


def encode(bodies: Iterable[Body], shape: InterFuserShape) -> Array:
    """Each cell that a body covers describes the nearest one. Bodies are in the car's frame."""
    grid, centres = shape.grid, _centres(shape.grid)
    cells, nearest = np.zeros((len(centres), CHANNELS), np.float32), np.full(len(centres), np.inf)
    for pose, length_m, width_m, speed_mps in bodies:
        halves = np.array([length_m, width_m]) * (1.5 if length_m < SMALL_M else 1.0)
        inside = np.abs(pose.to_body(centres[:, None] + grid.cell_m * _SUBCELLS)) <= halves
        offsets = pose[:2] - centres
        distances = np.hypot(*offsets.T) / grid.cell_m
        covered = inside.all(axis=2).mean(axis=1) >= _COVERED_SHARE
        covered |= np.abs(offsets).max(axis=1) <= grid.cell_m / 2
        own = covered & (distances < nearest)
        nearest[own] = distances[own]
        cells[own, 0] = np.sqrt(0.5 / np.maximum(distances[own], 0.5))
        cells[own, 1:3] = offsets[own, ::-1] * (-1, 1) / _offset_unit_m(shape) + _no_offset(shape)
        heading = (0.75 - pose.yaw / math.tau) % 1
        cells[own, 3:] = heading, length_m / _LENGTH_M, width_m / _WIDTH_M, speed_mps / _SPEED_MPS
    return cells


def decode(cells: Array, shape: InterFuserShape) -> list[Body]:
    """The bodies at the map's peaks, the most certain first, and each only once."""
    grid = shape.grid
    presence = np.ascontiguousarray(cells[:, 0]).reshape(grid.rows, grid.columns)
    peaks = (presence > _PEAK) & (presence == cv2.dilate(presence, np.ones((3, 3), np.uint8)))
    found = np.flatnonzero(peaks | (presence > _CERTAIN))
    bodies: list[Body] = []
    for index in found[np.argsort(-cells[found, 0])][:_MOST_OBJECTS]:
        _, right, ahead, heading, length, width, speed = cells[index].tolist()
        offset = (np.array([ahead, right]) - _no_offset(shape)) * (1, -1) * _offset_unit_m(shape)
        x, y = (_centres(grid)[index] + offset).tolist()
        if all(math.dist((x, y), b.pose[:2]) > max(b.half_width_m, 1.0) for b in bodies):
            pose = Pose(x, y, (0.75 - heading) * math.tau)
            bodies.append(Body(pose, length * _LENGTH_M, width * _WIDTH_M, speed * _SPEED_MPS))
    return bodies


def _centres(grid: Grid) -> Array:
    row, column = np.divmod(np.arange(grid.rows * grid.columns), grid.columns)
    left = ((grid.columns - 1) / 2 - column) * grid.cell_m
    return np.column_stack([grid.ahead_m - (row + 0.5) * grid.cell_m, left])


def _no_offset(shape: InterFuserShape) -> float:
    """The original's sigmoid cannot reach the negative offsets that it is taught."""
    return 0.5 if shape.extended else 0.0


def _offset_unit_m(shape: InterFuserShape) -> float:
    return 2 * _OFFSET_M if shape.extended else _OFFSET_M
