"""A recorded drive as a route to follow."""

from pathlib import Path

from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Polyline
from timelynet_ros.recordings.bags.bag import Bag
from timelynet_ros.recordings.bags.topics import find_speed
from timelynet_ros.recordings.bags.track import Track
from timelynet_ros.recordings.bags.types import SPEEDS


def recorded_route(path: Path, odometry_topic: str | None) -> tuple[Polyline, str]:
    """The path that was driven, up to the first gap or jump after it moved, and its frame."""
    with Bag(path, SPEEDS) as bag:
        topic = find_speed(bag, odometry_topic)
        track = Track(bag, topic, topic)
    route = next(filter(None, map(track.path, range(track.stretches))), None)
    if not (route and track.frame):
        raise InputError(
            f"{path} has no drive to follow. Record the odometry of a moving car, "
            "with its pose in a frame that lasts, such as map."
        )
    return route, track.frame
