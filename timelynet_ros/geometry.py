"""Poses and paths in the plane, in REP-103 axes: x ahead or east, y left or north."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def wrap(angle: float) -> float:
    return math.remainder(angle, math.tau)


def direction(heading: ArrayLike) -> Array:
    return np.stack([np.cos(heading), np.sin(heading)], axis=-1)


class Pose(NamedTuple):
    x: float
    y: float
    yaw: float

    def to_body(self, points: ArrayLike) -> Array:
        return np.subtract(points, (self.x, self.y)) @ self._axes()

    def to_world(self, points: ArrayLike) -> Array:
        return np.asarray(points) @ self._axes().T + (self.x, self.y)

    def moved(self, ahead: float, left: float = 0.0, turn: float = 0.0) -> "Pose":
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + ahead * cos - left * sin, self.y + ahead * sin + left * cos, self.yaw + turn
        )

    def sees(self, other: "Pose") -> "Pose":
        """`other` in this pose's frame. `moved` leads back."""
        ahead, left = self.to_body(other[:2]).tolist()
        return Pose(ahead, left, other.yaw - self.yaw)

    def _axes(self) -> Array:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return np.array(((cos, -sin), (sin, cos)))


def arc_lengths(points: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


class Polyline:
    """A path, resampled at even steps and addressed by the distance `s` along it."""

    def __init__(self, points: Array, step_m: float = 0.5) -> None:
        along = arc_lengths(points[:, :2])
        self.length = float(along[-1])
        self.s = np.linspace(0.0, self.length, max(2, round(self.length / step_m) + 1))
        self.points = np.stack([np.interp(self.s, along, points[:, k]) for k in (0, 1)], axis=1)

    @cached_property
    def heading(self) -> Array:
        tangent = np.gradient(self.points, axis=0)
        return np.unwrap(np.arctan2(tangent[:, 1], tangent[:, 0]))

    @cached_property
    def curvature(self) -> Array:
        """Measured over 3 m, so that the corners of a path with 1 m spacing do not show."""
        return (self.heading_at(self.s + 1.5) - self.heading_at(self.s - 1.5)) / 3.0

    def index_at(self, s: float) -> int:
        """The first point at or beyond `s`, or the last."""
        return min(int(np.searchsorted(self.s, s)), len(self.s) - 1)

    def heading_at(self, s: ArrayLike) -> Array:
        return np.interp(np.asarray(s), self.s, self.heading)

    def at(self, s: ArrayLike, left: ArrayLike = 0.0) -> Array:
        s = np.asarray(s)
        centre = np.stack([np.interp(s, self.s, self.points[:, k]) for k in (0, 1)], axis=-1)
        return centre + np.asarray(left)[..., None] * direction(self.heading_at(s) + math.pi / 2)

    def pose_at(self, s: float) -> Pose:
        x, y = self.at(s)
        return Pose(float(x), float(y), float(self.heading_at(s)))

    def locate(self, pose: Pose) -> float:
        """Find a pose anywhere along the path. Where the path repeats, take its first pass."""
        gap_m = np.linalg.norm(self.points - (pose.x, pose.y), axis=1)
        gap_m += 10.0 * (direction(self.heading) @ direction(pose.yaw) < 0.5)
        return self.project(pose, float(self.s[np.argmax(gap_m < gap_m.min() + 1.0)]))[0]

    def project(self, pose: Pose, near_s: float, window_m: float = 12.0) -> tuple[float, float]:
        """Return the distance along the path, and to its left.

        Only the stretch around `near_s` is searched, because a route may cross itself.
        """
        first, last = np.searchsorted(self.s, (near_s - window_m, near_s + window_m))
        first = min(first, len(self.s) - 1)
        offsets = self.points[first : last + 1] - (pose.x, pose.y)
        index = first + int(np.argmin(np.einsum("ij,ij->i", offsets, offsets)))
        x, y = self.points[index]
        ahead, left = Pose(x, y, self.heading[index]).to_body((pose.x, pose.y))
        return float(self.s[index] + ahead), float(left)
