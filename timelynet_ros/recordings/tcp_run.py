"""Runs in TCP's dataset layout: `rgb/NNNN.png` beside `measurements/NNNN.json`.

The files hold north, east, a compass angle and steering that is positive to the right.
Everything leaves this module in REP-103.
"""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.errors import InputError
from timelynet_ros.files import read_bytes, read_json
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.recordings.pickles import npy_bytes
from timelynet_ros.sensors import FRONT_CAMERA

FRAME_PERIOD_S = 0.5
FUTURE_FRAMES = 4
ROACH_FEATURES = 256
VOID_COMMAND = -1  # CARLA's, which TCP reads as following the lane.

_LARGEST_IMAGE_BYTES = 256 * 2**20

_Pair = tuple[FiniteFloat, FiniteFloat]
_Triple = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_Alternative = Annotated[list[FiniteFloat], Field(min_length=9, max_length=9)]


class _Measurement(BaseModel):
    x: FiniteFloat
    y: FiniteFloat
    theta: float  # CARLA's compass is sometimes NaN, which TCP reads as zero.
    speed: FiniteFloat
    x_target: FiniteFloat
    y_target: FiniteFloat
    target_command: Literal[-1, 1, 2, 3, 4, 5, 6]
    expert_waypoints: list[_Pair] | None = Field(None, min_length=4, max_length=4)
    expert_actions: list[_Triple] | None = Field(None, min_length=5, max_length=5)
    # Rows of a speed, then the four waypoints that the expert would plan at it: ahead, left.
    expert_alternatives: list[_Alternative] | None = Field(None, min_length=1, max_length=64)


class Roach(NamedTuple):
    """What TCP's reinforcement-learning expert thought, in the network's own terms."""

    beliefs: Array  # Now and at each waypoint; acceleration and steering; alpha and beta.
    value: Array
    features: Array  # Now, and at each waypoint.


class Labels(NamedTuple):
    waypoints: Array  # Metres ahead and to the left, every half second.
    commands: list[Command] | None = None  # Now, and at each waypoint.
    alternatives: Array | None = None  # Rows of another speed, then its flattened waypoints.
    roach: Roach | None = None


@dataclass(frozen=True)
class Frame:
    image_path: Path
    pose: Pose
    speed_mps: float
    guidance: Guidance
    labels: Labels | None = None

    def labelled(self, labels: Labels) -> "Frame":
        return replace(self, labels=labels)

    def image(self) -> Array:
        return read_image(self.image_path)

    def observation(self) -> Observation:
        motion = Motion(0.0, self.pose, self.speed_mps)
        return Observation({FRONT_CAMERA: self.image()}, motion, self.guidance)


def read_image(path: Path) -> Array:
    """Decode a picture, as BGR."""
    encoded = np.frombuffer(read_bytes(path, _LARGEST_IMAGE_BYTES), np.uint8)
    image = cv2.imdecode(encoded, cv2.IMREAD_COLOR) if len(encoded) else None
    if image is None:
        raise InputError(f"{path} is not a readable image. Restore or remove it.")
    return image


class Run:
    """A folder's frames. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        if not folder.exists():
            raise InputError(f"{folder} does not exist. Give a run's folder.")
        images = _numbered(folder, "rgb", "png")
        measurements = _numbered(folder, "measurements", "json")
        if not images or not measurements:
            raise InputError(
                f"{folder} is not a TCP-format run. "
                "Give the folder that holds rgb/NNNN.png and measurements/NNNN.json."
            )
        if unpaired := images.keys() ^ measurements.keys():
            number = min(unpaired)
            lack = "measurements" if number in images else "image"
            path = folder / (images | measurements)[number]
            raise InputError(
                f"{path} has no matching {lack} file. Restore that, or remove this one."
            )
        self._folder = folder
        self._files = [(images[number], measurements[number]) for number in sorted(images)]

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Frame:
        return _read_frame(*(self._folder / file for file in self._files[index]))

    def __iter__(self) -> Iterator[Frame]:
        return map(self.__getitem__, range(len(self)))


def read_run(folder: Path) -> list[Frame]:
    return list(Run(folder))


def write_frame(
    folder: Path,
    number: int,
    image: Array,
    pose: Pose,
    speed_mps: float,
    guidance: Guidance,
    labels: Labels,
) -> None:
    east, north = pose.to_world(guidance.target)
    measurement = {
        "x": pose.y,
        "y": pose.x,
        "theta": compass(pose),
        "speed": speed_mps,
        "x_target": north,
        "y_target": east,
        "target_command": guidance.turn,
        "expert_waypoints": pose.to_world(labels.waypoints)[:, ::-1].round(4).tolist(),
    }
    supervision: dict[str, object] = {"speed": float(speed_mps), "only_ap_brake": False}
    if labels.commands is not None:
        actions = stored_actions(labels.commands)
        supervision["action"] = actions[0].astype(np.float32)
        measurement["expert_actions"] = actions.round(5).tolist()
    if labels.alternatives is not None:
        measurement["expert_alternatives"] = labels.alternatives.round(3).tolist()
    for part, suffix, content in (
        ("rgb", "png", cv2.imencode(".png", image)[1].tobytes()),
        ("measurements", "json", json.dumps(measurement).encode()),
        ("supervision", "npy", npy_bytes(supervision)),
    ):
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / f"{number:04d}.{suffix}").write_bytes(content)


def compass(pose: Pose) -> float:
    return (math.pi / 2 - pose.yaw) % math.tau


def stored_actions(commands: Iterable[Command]) -> Array:
    return np.array([(command.throttle, -command.steer, command.brake) for command in commands])


def read_commands(actions: Iterable[Sequence[float]]) -> list[Command]:
    return [Command(throttle, brake, -steer) for throttle, steer, brake in actions]


def make_frame(
    image_path: Path,
    place: Sequence[float],
    theta: float,
    speed_mps: float,
    target: Sequence[float],
    command: int,
) -> Frame:
    pose, guidance = read_place(place, theta, target, command)
    return Frame(image_path, pose, speed_mps, guidance)


def read_place(
    place: Sequence[float], theta: float, target: Sequence[float], command: int
) -> tuple[Pose, Guidance]:
    """From TCP's values, with `place` and `target` as east and north."""
    pose = Pose(place[0], place[1], math.pi / 2 - (theta if math.isfinite(theta) else 0.0))
    ahead, left = pose.to_body(target).tolist()
    turn = Turn.FOLLOW if command == VOID_COMMAND else Turn(command)
    return pose, Guidance((ahead, left), turn)


def _numbered(run: Path, part: str, suffix: str) -> dict[int, str]:
    """Each file's path inside the run, as text: a `Path` for each is slow to make."""
    names = os.listdir(run / part) if (run / part).is_dir() else []  # noqa: PTH208
    stems = (name.removesuffix(f".{suffix}") for name in names if name.endswith(f".{suffix}"))
    return {int(stem): f"{part}/{stem}.{suffix}" for stem in stems if stem.isdecimal()}


def _read_frame(image_path: Path, measurement_path: Path) -> Frame:
    data = read_json(_Measurement, measurement_path)
    place, target = (data.y, data.x), (data.y_target, data.x_target)
    frame = make_frame(image_path, place, data.theta, data.speed, target, data.target_command)
    if not data.expert_waypoints:
        return frame
    labels = Labels(
        frame.pose.to_body(np.array(data.expert_waypoints)[:, ::-1]),
        read_commands(data.expert_actions or []) or None,
        np.array(data.expert_alternatives, np.float32) if data.expert_alternatives else None,
    )
    return frame.labelled(labels)
