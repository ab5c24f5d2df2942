"""What a spinning LiDAR measures: the flat ground, and the boxes that stand on it."""

import math

import numpy as np

from timelynet_ros.geometry import Array, Pose, direction
from timelynet_ros.sensors import Lidar
from timelynet_ros.sim.boxes import Boxes

WHOLE_TURN = (0.0, 1.0)

_NOISE_M = 0.02
_LOST_SHARE = 0.2
_LARGEST_BOX_M = 10.0  # From its centre to a corner.


class Scanner:
    def __init__(self, lidar: Lidar) -> None:
        self._lidar, self._rng = lidar, np.random.default_rng(0)
        elevations = np.radians(np.linspace(lidar.upper_deg, lidar.lower_deg, lidar.channels))
        self._slopes = np.tan(elevations)
        self._reach_m = lidar.range_m * np.cos(elevations)
        self._ground_m = lidar.z_m / np.maximum(-self._slopes, 1e-9)
        self._columns = lidar.points_per_turn // lidar.channels

    def scan(self, car: Pose, boxes: Boxes, part: tuple[float, float] = WHOLE_TURN) -> Array:
        """Points in the car's frame, from this `part` of a turn.

        As in CARLA, a turn starts along the sensor's x axis and runs clockwise.
        """
        lidar, (first, last) = self._lidar, (round(share * self._columns) for share in part)
        columns = np.arange(first, last) + self._rng.random()
        rays = direction(math.radians(lidar.yaw_deg) - math.tau * columns / self._columns)
        distances = np.tile(self._ground_m, (len(rays), 1))
        self._shorten(distances, rays, car.moved(lidar.x_m, lidar.y_m), boxes)

        returned = (distances < self._reach_m) & (self._rng.random(distances.shape) > _LOST_SHARE)
        column, channel = np.nonzero(returned)
        along = distances[returned] + self._rng.normal(0.0, _NOISE_M, len(column))
        points = np.column_stack([rays[column], self._slopes[channel]]) * along[:, None]
        return np.add(points, (lidar.x_m, lidar.y_m, lidar.z_m), dtype=np.float32)

    def _shorten(self, distances: Array, rays: Array, eye: Pose, boxes: Boxes) -> None:
        """Cross each column with each outline, and then its channels with that box's height."""
        near = np.hypot(*(boxes.centres - eye[:2]).T) < self._lidar.range_m + _LARGEST_BOX_M
        corners = eye.to_body(boxes.corners[near])
        entry, leave = (np.full((len(rays), len(corners)), bound) for bound in (0.0, np.inf))
        for side in (1, 3):
            edge = corners[:, side] - corners[:, 0]
            start = np.einsum("ij,ij->i", corners[:, 0], edge)
            end = start + np.einsum("ij,ij->i", edge, edge)
            pace = rays @ edge.T + 1e-12
            one, other = start / pace, end / pace
            entry = np.maximum(entry, np.minimum(one, other))
            leave = np.minimum(leave, np.maximum(one, other))
        column, box = np.nonzero(entry < leave)
        levels = (boxes.heights[near][box] - self._lidar.z_m)[..., None] / (self._slopes + 1e-12)
        hit = np.maximum(entry[column, box, None], levels.min(axis=1))
        hit[hit >= np.minimum(leave[column, box, None], levels.max(axis=1))] = np.inf
        np.minimum.at(distances, column, hit)
