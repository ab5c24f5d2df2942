"""Everything that stands on the ground is made of upright boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from timelynet_ros.geometry import Array, Pose

_CORNERS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) / 2
_CLEARED_M = 0.15  # A car drives over anything lower.


class Box(NamedTuple):
    corners: Array
    heights: tuple[float, float]
    colour: ArrayLike
    glows: bool = False


class Boxes(NamedTuple):
    corners: Array  # Box, corner (anticlockwise), x and y.
    heights: Array  # Box, bottom and top.
    colours: Array  # Box, BGR.
    glows: Array  # A lamp keeps its colour in any light.
    centres: Array

    @classmethod
    def of(cls, boxes: Sequence[Box]) -> "Boxes":
        corners, heights, colours, glows = (
            np.array([box[part] for box in boxes], float).reshape(-1, *shape)
            for part, shape in enumerate([(4, 2), (2,), (3,), ()])
        )
        return cls(corners, heights, colours, glows > 0, corners.mean(axis=1))

    def beside(self, others: "Boxes") -> "Boxes":
        return Boxes(*map(np.concatenate, zip(self, others, strict=True)))

    def hit_by(self, footprint: Array, height_m: float) -> bool:
        """Whether a body with this outline and height touches any."""
        near = np.abs(self.centres - footprint.mean(axis=0)).max(axis=1) < 20.0
        near &= (self.heights[:, 0] < height_m) & (self.heights[:, 1] > _CLEARED_M)
        outline = (footprint - footprint[0]).astype(np.float32)
        return any(
            cv2.intersectConvexConvex(outline, corners.astype(np.float32))[0]
            for corners in self.corners[near] - footprint[0]
        )


def rectangle(pose: Pose, length_m: float, width_m: float) -> Array:
    return pose.to_world(_CORNERS * (length_m, width_m))
