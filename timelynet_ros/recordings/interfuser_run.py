"""Runs in InterFuser's dataset layout.

The files hold north and east, a compass angle, and CARLA's left-handed axes for actors and LiDAR
points. Everything leaves this module in REP-103.
"""

import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, RootModel

from timelynet_ros.driving.interfuser.density import SMALL_M, Body
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.errors import InputError
from timelynet_ros.files import read_bytes, read_json
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.recordings.pickles import npy_bytes, read_npy_dict
from timelynet_ros.recordings.tcp_run import compass, read_image, read_place
from timelynet_ros.sensors import Lidar, Sensor

ROUTE_POINTS = 50

_VEHICLE, _PEDESTRIAN, _LIGHT = range(3)
_LIGHT_ID = 0
_OURSELVES_M = 1.0
_KEPT_M = 45.0  # Ahead and to each side. No histogram reads further, or behind.
_MIRROR = np.array([1, -1, 1], np.float32)
_JPEG = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]

_Vector = Annotated[list[FiniteFloat], Field(min_length=2)]


class _Measurement(BaseModel):
    gps_x: FiniteFloat
    gps_y: FiniteFloat
    x: FiniteFloat
    y: FiniteFloat
    theta: float
    speed: FiniteFloat
    x_command: FiniteFloat
    y_command: FiniteFloat
    command: Literal[-1, 1, 2, 3, 4, 5, 6]
    future_waypoints: list[_Vector]
    is_junction: bool
    is_red_light_present: list[int]


class _Actor(BaseModel):
    loc: _Vector
    ori: _Vector
    tpe: int
    box: _Vector = [0.0, 0.0]
    vel: _Vector = [0.0, 0.0]
    taigger_loc: _Vector = [0.0, 0.0]  # Of a light's stop line, spelt as the format has it.


class _Actors(RootModel[dict[int, _Actor]]):
    pass


class Scene(NamedTuple):
    """A frame's labels, in the car's frame."""

    route: Array  # Points 1 m apart.
    bodies: list[Body]
    red_light: Pose | None  # The stop line.
    in_junction: bool
    stop_sign: bool = False


@dataclass(frozen=True)
class InterFuserFrame:
    run: Path
    number: int
    sensors: Mapping[str, Sensor]

    def observation(self) -> Observation:
        data = self._measurement
        place, target = (data.gps_y, data.gps_x), (data.y_command, data.x_command)
        pose, guidance = read_place(place, data.theta, target, data.command)
        readings = {
            name: _read_points(self._path(name, "npy"), sensor)
            if isinstance(sensor, Lidar)
            else read_image(self._path(name, "jpg"))
            for name, sensor in self.sensors.items()
        }
        return Observation(readings, Motion(0.0, pose, data.speed), guidance)

    def scene(self) -> Scene:
        data = self._measurement
        by_gps, _ = read_place((data.gps_y, data.gps_x), data.theta, (0, 0), data.command)
        route = np.array([point[1::-1] for point in data.future_waypoints]).reshape(-1, 2)
        car, bodies, red_light = Pose(data.x, -data.y, by_gps.yaw), [], None
        for number, actor in read_json(_Actors, self._path("actors_data", "json")).root.items():
            yaw = math.atan2(-actor.ori[1], actor.ori[0])
            pose = car.sees(Pose(actor.loc[0], -actor.loc[1], yaw))
            if number in data.is_red_light_present:
                red_light = pose.moved(actor.taigger_loc[0], -actor.taigger_loc[1])
            elif actor.tpe != _LIGHT and math.hypot(pose.x, pose.y) > _OURSELVES_M:
                bodies.append(Body(pose, actor.box[0], actor.box[1], math.hypot(*actor.vel)))
        if data.is_red_light_present and red_light is None:
            red_light = Pose(0.0, 0.0, 0.0)
        stop_sign = bool(read_npy_dict(self._path("affordances", "npy")).get("stop_sign"))
        return Scene(by_gps.to_body(route), bodies, red_light, data.is_junction, stop_sign)

    def write(self, observation: Observation, scene: Scene) -> None:
        readings, (_, car, speed_mps, _), guidance = observation
        actors = {
            number: _stored_actor(car, body.pose, _kind(body), body.speed_mps)
            | {"box": [body.half_length_m, body.half_width_m]}
            for number, body in enumerate(scene.bodies, _LIGHT_ID + 1)
        }
        if scene.red_light:
            trigger = {"sta": 0, "taigger_loc": [0.0, 0.0, 0.0], "trigger_box": [0.2, 1.6]}
            actors[_LIGHT_ID] = _stored_actor(car, scene.red_light, _LIGHT, 0.0) | trigger
        east, north = car.to_world(guidance.target)
        route = car.to_world(scene.route)[:, ::-1].round(3).tolist()
        measurement = {
            "gps_x": car.y,
            "gps_y": car.x,
            "x": car.x,
            "y": -car.y,
            "theta": compass(car),
            "speed": speed_mps,
            "x_command": north,
            "y_command": east,
            "command": guidance.turn,
            "future_waypoints": [[*point, guidance.turn] for point in route],
            "is_junction": scene.in_junction,
            "is_red_light_present": [_LIGHT_ID] * bool(scene.red_light),
            "affected_light_id": _LIGHT_ID if scene.red_light else -1,
            # The original's loader looks these up, and its labels do not depend on them.
            **{
                f"is_{k}_present": [] for k in ("vehicle", "bike", "junction_vehicle", "pedestrian")
            },
        }
        files = {
            self._path("measurements", "json"): json.dumps(measurement).encode(),
            self._path("actors_data", "json"): json.dumps(actors).encode(),
            self._path("affordances", "npy"): npy_bytes({"stop_sign": scene.stop_sign}),
        }
        for name, sensor in self.sensors.items():
            if isinstance(sensor, Lidar):
                files[self._path(name, "npy")] = _stored_points(readings[name], sensor)
            else:
                picture = cv2.imencode(".jpg", readings[name], _JPEG)[1]
                files[self._path(name, "jpg")] = picture.tobytes()
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    @cached_property
    def _measurement(self) -> _Measurement:
        return read_json(_Measurement, self._path("measurements", "json"))

    def _path(self, part: str, suffix: str) -> Path:
        return self.run / part / f"{self.number:04d}.{suffix}"


class InterFuserRun:
    def __init__(self, folder: Path, count: int, sensors: Mapping[str, Sensor]) -> None:
        self._folder, self._count, self._sensors = folder, count, sensors

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> InterFuserFrame:
        return InterFuserFrame(self._folder, number, self._sensors)


def _kind(body: Body) -> int:
    return _PEDESTRIAN if body.half_length_m < SMALL_M else _VEHICLE


def _stored_actor(car: Pose, pose: Pose, kind: int, speed_mps: float) -> dict[str, Any]:
    x, y, yaw = car.moved(*pose)
    heading = [math.cos(yaw), -math.sin(yaw), 0.0]
    velocity = [speed_mps * part for part in heading]
    return {"loc": [x, -y, 0.0], "ori": heading, "vel": velocity, "tpe": kind}


def _stored_points(points: Array, lidar: Lidar) -> bytes:
    """In half precision, which is as fine as the sensor's noise."""
    kept = (points[:, 0] > 0) & (points[:, 0] < _KEPT_M) & (np.abs(points[:, 1]) < _KEPT_M)
    buffer = io.BytesIO()
    np.save(buffer, (lidar.from_car(points[kept]) * _MIRROR).astype(np.float16))
    return buffer.getvalue()


def _read_points(path: Path, lidar: Lidar) -> Array:
    content = read_bytes(path)
    try:
        points = np.load(io.BytesIO(content), allow_pickle=False)[:, :3] * _MIRROR
    except (ValueError, IndexError, EOFError, TypeError, MemoryError):
        raise InputError(f"{path} does not hold rows of x, y and z. Restore it.") from None
    return lidar.to_car(points)
