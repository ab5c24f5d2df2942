"""Cars, pedestrians and traffic lights: how they look, and where they make the car stop.

Each is placed by its distance `s` along the line that the car should drive. What it asks of the
car follows from one picture, with no need to know how fast it moves.
"""

import math
from dataclasses import dataclass

import numpy as np

from timelynet_ros.geometry import Array, Polyline
from timelynet_ros.sim import car
from timelynet_ros.sim.boxes import Box, rectangle

KERB_M = 3.2  # Pedestrians step into view this far from the lane's centre.
CLEAR_M = 6.0  # They come to rest this far from it.

_IN_THE_WAY_M = 4.0
_GAP_M = 3.0  # What the car leaves in front of its bumper.
_LIGHT_BEYOND_M = 6.0  # A camera that waits at the line must still see the light.
_DARK, _RED, _GREEN = (35, 35, 35), (30, 30, 255), (110, 255, 30)


@dataclass(eq=False)
class OtherCar:
    s: float
    colour: Array
    unseen: bool = False  # By cameras. A LiDAR still finds it.

    @property
    def stop_s(self) -> float:
        return self.s - car.LENGTH_M - _GAP_M

    def boxes(self, line: Polyline) -> list[Box]:
        pose = line.pose_at(self.s)
        lamps = [pose.moved(-car.LENGTH_M / 2, side * 0.65) for side in (1, -1)]
        return [
            Box(rectangle(pose, car.LENGTH_M, car.WIDTH_M), (0.3, 1.0), self.colour),
            Box(rectangle(pose.moved(0.1), 4.2, 1.7), (0.0, 0.35), _DARK),
            Box(rectangle(pose.moved(-0.2), 3.0, 1.6), (1.0, car.HEIGHT_M), 0.35 * self.colour),
            *(Box(rectangle(lamp, 0.1, 0.45), (0.7, 0.95), _RED, glows=True) for lamp in lamps),
        ]


@dataclass(eq=False)
class Pedestrian:
    s: float
    left_m: float
    colour: Array

    @property
    def stop_s(self) -> float:
        in_the_way = abs(self.left_m) < _IN_THE_WAY_M
        return self.s - car.LENGTH_M / 2 - _GAP_M - 0.3 if in_the_way else math.inf

    def boxes(self, line: Polyline) -> list[Box]:
        pose = line.pose_at(self.s).moved(0, self.left_m)
        return [
            Box(rectangle(pose, 0.4, 0.5), (0.0, 0.85), (70, 45, 35)),
            Box(rectangle(pose, 0.45, 0.65), (0.85, 1.55), self.colour, glows=True),
            Box(rectangle(pose, 0.25, 0.25), (1.55, 1.85), (130, 160, 210)),
        ]


@dataclass(eq=False)
class TrafficLight:
    s: float  # The stop line.
    red: bool

    @property
    def stop_s(self) -> float:
        return self.s - car.LENGTH_M / 2 - _GAP_M if self.red else math.inf

    def boxes(self, line: Polyline) -> list[Box]:
        stop_line = line.pose_at(self.s)
        housing = stop_line.moved(_LIGHT_BEYOND_M)
        lamp = rectangle(housing.moved(-0.3), 0.1, 0.8)
        return [
            Box(rectangle(stop_line, 0.4, 3.2), (0.0, 0.08), (235, 235, 235)),
            Box(rectangle(housing, 0.4, 1.1), (3.4, 5.3), _DARK),
            Box(lamp, *(((4.4, 5.2), _RED) if self.red else ((3.5, 4.3), _GREEN)), glows=True),
        ]


Actor = OtherCar | Pedestrian | TrafficLight


def paint(rng: np.random.Generator) -> Array:
    """A colour for a car: grey as often as not."""
    grey = np.full(3, rng.uniform(30, 240))
    return grey if rng.random() < 0.5 else rng.uniform(20, 240, 3)


def clothes(rng: np.random.Generator) -> Array:
    """A high-visibility colour, from orange to yellow. At 35 m, `nano` sees two pixels of it."""
    return np.array([rng.uniform(0, 50), rng.uniform(110, 255), rng.uniform(220, 255)])
