"""Matching a model's other sensors to the camera that starts each frame, live and in bags."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from timelynet_ros.driving import sweeps
from timelynet_ros.driving.clouds import read_cloud
from timelynet_ros.driving.inputs import FreezeCheck
from timelynet_ros.driving.streams import Piece, Stream
from timelynet_ros.driving.view import View
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.sensors import Lidar, Sensor

WAIT_S = 0.01  # The longest that a frame waits for the messages of its own tick.

_CAMERA_SKEW_S = 0.15  # A free-running camera at 10 Hz, whose pictures take longer to arrive.
_LIDAR_SKEW_S = 0.25  # A turn at 10 Hz may be stamped at its start, and is sent after its end.
_RECENT_FRAMES = 4


class Match(NamedTuple):
    """One sensor's messages for a frame, newest first and not yet decoded."""

    pieces: list[Piece]
    places: list[Pose]  # For a LiDAR: where the car was for each, seen from where it is now.
    fault: str


class Matcher:
    """It reads no clock. `views` has one for each camera, and its owner may replace them."""

    def __init__(self, sensors: Mapping[str, Sensor], views: Mapping[str, View]) -> None:
        _, *self.names = sensors
        self._views = views
        self._lidars = {name: s for name, s in sensors.items() if isinstance(s, Lidar)}
        self._streams = {
            name: Stream(_LIDAR_SKEW_S if name in self._lidars else _CAMERA_SKEW_S)
            for name in self.names
        }
        self._freezes = {name: FreezeCheck() for name in self.names}
        self._frames_s: deque[float] = deque(maxlen=_RECENT_FRAMES)

    def add(self, name: str, stamp_s: float, message: Any, decode: bool = False) -> None:
        """With `decode`, a cloud is read now, so that no frame has to wait for that."""
        piece = Piece(stamp_s, message)
        self._streams[name].add(piece)
        if decode and name in self._lidars:
            with suppress(InputError):  # The frame that needs it will say so.
                _sweep(piece)

    def awaits(self, stamp_s: float) -> bool:
        """Whether the frame should wait, for `WAIT_S` at most."""
        return any(stream.is_due(stamp_s, self._frames_s) for stream in self._streams.values())

    def stop_waiting(self, stamp_s: float) -> None:
        """A sensor that is still due is not awaited again for a while."""
        if stamp_s not in self._frames_s:
            for stream in self._streams.values():
                if stream.is_due(stamp_s, self._frames_s):
                    stream.snub(stamp_s)
            self._frames_s.append(stamp_s)

    def match(self, stamp_s: float, pose_at: Callable[[float], Pose]) -> dict[str, Match]:
        """Choose among the messages that have come. `pose_at` is the odometry."""
        self.stop_waiting(stamp_s)
        matches = {}
        for name, stream in self._streams.items():
            lidar, places = self._lidars.get(name), []
            span_s = sweeps.SEARCHED_TURNS / lidar.rotation_hz if lidar else 0.0
            pieces, fault = stream.pick(stamp_s, span_s)
            if lidar and pieces:
                here = pose_at(stamp_s)
                places = [here.sees(pose_at(piece.stamp_s)) for piece in pieces]
            matches[name] = Match(pieces, places, fault)
        return matches

    def read(self, matches: Mapping[str, Match], speed_mps: float) -> dict[str, Array]:
        """What the network is to see. Raises `InputError` with the name of a sensor at fault."""
        readings = {}
        for name, match in matches.items():
            if match.fault:
                raise InputError(f"{name} {match.fault}")
            try:
                read = self._turn if name in self._lidars else self._picture
                readings[name], content = read(name, match)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            if self._freezes[name].is_frozen(match.pieces[0].stamp_s, content, speed_mps):
                raise InputError(f"{name} is frozen")
        return readings

    def _picture(self, name: str, match: Match) -> tuple[Array, Array]:
        """The reading, and what must change in it as the car moves."""
        piece = match.pieces[0]
        if piece.decoded is None:
            piece.decoded = self._views[name].read(piece.message)
        return piece.decoded, piece.decoded

    def _turn(self, name: str, match: Match) -> tuple[Array, Array]:
        """The newest sweep must be sound. An older one that is not counts as lost."""
        lidar, newest = self._lidars[name], match.pieces[0]
        found, ages_s, places = [_sweep(newest)], [0.0], match.places[:1]
        for piece, place in zip(match.pieces[1:], match.places[1:], strict=True):
            with suppress(InputError):
                found.append(_sweep(piece))
                ages_s.append(newest.stamp_s - piece.stamp_s)
                places.append(place)
        chosen = sweeps.choose_turn(lidar, found, ages_s)
        turn = sweeps.join(lidar, [found[i] for i in chosen], [places[i] for i in chosen])
        return turn, np.array([sorted({found[i].checksum for i in chosen})])


def _sweep(piece: Piece) -> sweeps.Sweep:
    if piece.decoded is None:
        piece.decoded = sweeps.Sweep.of(read_cloud(piece.message))
    return piece.decoded
