"""Following the density map's objects from frame to frame, for their velocities."""

from dataclasses import dataclass

import numpy as np

from timelynet_ros.driving.interfuser.density import Body
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.geometry import Array, Pose, direction

_MATCH_M = 2.0
_KEPT_S = 0.3  # An object that the network overlooks for a frame is still there.
_POSITION_GAIN = 0.7
_VELOCITY_LAG_S = 0.5


@dataclass
class Track:
    """In the odometry's frame."""

    body: Body
    velocity: Array
    seen_s: float

    def place(self, stamp_s: float) -> Array:
        place: Array = self.body.pose[:2] + self.velocity * (stamp_s - self.seen_s)
        return place


class Tracks:
    def __init__(self) -> None:
        self._tracks: list[Track] = []

    def update(self, bodies: list[Body], motion: Motion) -> list[Track]:
        """`bodies` are in the car's frame."""
        now_s, car = motion.stamp_s, motion.pose
        waiting = [track for track in self._tracks if 0 < now_s - track.seen_s <= _KEPT_S]
        self._tracks = []
        for body in bodies:
            pose = car.moved(*body.pose)
            place, velocity = np.array(pose[:2]), body.speed_mps * direction(pose.yaw)
            gaps = [float(np.hypot(*(place - track.place(now_s)))) for track in waiting]
            if gaps and min(gaps) < _MATCH_M:
                known = waiting.pop(gaps.index(min(gaps)))
                surprise = place - known.place(now_s)
                place -= (1 - _POSITION_GAIN) * surprise
                velocity = known.velocity + surprise / _VELOCITY_LAG_S
            placed = body._replace(pose=Pose(place[0], place[1], pose.yaw))
            self._tracks.append(Track(placed, velocity, now_s))
        self._tracks += waiting
        return self._tracks
