"""What carla-ros-bridge needs to know to spawn a bundle's car and to tick."""

import math
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from timelynet_ros.errors import InputError
from timelynet_ros.files import Record, read_xml, xml_number
from timelynet_ros.sensors import Camera, Sensor

NAMESPACE = "/carla/ego_vehicle"
CAMERA_PERIOD_S = 0.05

_PLACE = ("x", "y", "z", "roll", "pitch", "yaw")
_DROP_M = 0.5  # A car that is spawned at the road's own height collides with it.


class Bridge(Record):
    """The launch arguments that only CARLA has."""

    start_bridge: bool = Field(
        True, description="false joins a bridge, a car and a route that are already running."
    )
    host: str = Field("localhost", description="The CARLA server's address.")
    port: int = Field(2000, ge=1, le=65535, description="The CARLA server's port.")
    timeout: int = Field(20, ge=1, description="Seconds to wait for the server to load a town.")
    town: str = Field(
        "", description="A town or an OpenDRIVE file. Default: the route's, or Town01."
    )
    vehicle: str = Field("vehicle.lincoln.mkz*2017", description="A blueprint, or a pattern.")
    spawn_point: str = Field(
        "", description="x,y,z,roll,pitch,yaw in ROS axes and degrees. Default: the route's start."
    )

    @field_validator("spawn_point")
    @classmethod
    def _six_numbers(cls, text: str) -> str:
        numbers = [float(part) for part in text.split(",")] if text else [0.0] * 6
        if len(numbers) != len(_PLACE) or not math.isfinite(sum(numbers)):
            raise ValueError(f"give six numbers, as {','.join(_PLACE)}")
        return text

    def check_server(self) -> None:
        try:
            socket.create_connection((self.host, self.port), timeout=5).close()
        except OSError as error:
            raise InputError(
                f"No CARLA server answers at {self.host}:{self.port} ({error.strerror or error}). "
                "Start it with ./CarlaUE4.sh, or name yours with host:= and port:=."
            ) from None

    def arguments(
        self, role: str, lock_step: bool, step_s: float, objects_file: str
    ) -> dict[str, dict[str, str]]:
        """For each of the bridge's packages, the arguments of the launch file named after it.

        Nothing paces a synchronous CARLA, so running free takes a variable step, which is 0.
        """
        server = {"host": self.host, "port": str(self.port), "timeout": str(self.timeout)}
        return {
            "carla_ros_bridge": {
                **server,
                "town": self.town or "Town01",
                "ego_vehicle_role_name": role,
                "synchronous_mode": str(lock_step),
                "synchronous_mode_wait_for_vehicle_control_command": str(lock_step),
                "fixed_delta_seconds": f"{step_s * lock_step:.6f}",
            },
            "carla_spawn_objects": {"objects_definition_file": objects_file},
            "carla_waypoint_publisher": {**server, "role_name": role},
        }

    def spawn_objects(self, role: str, sensors: Mapping[str, Sensor]) -> dict[str, Any]:
        """The content of `carla_spawn_objects`' definition file, in ROS axes and degrees."""
        own = [
            {
                "id": name,
                "spawn_point": {"x": s.x_m, "y": s.y_m, "z": s.z_m, "yaw": s.yaw_deg},
                **_blueprint(s),
            }
            for name, s in sensors.items()
        ]
        others = [
            {"type": "sensor.pseudo.odom", "id": "odometry"},
            {"type": "sensor.pseudo.tf", "id": "tf"},
            {"type": "sensor.other.collision", "id": "collision"},
            {"type": "sensor.other.lane_invasion", "id": "lane_invasion"},
        ]
        car: dict[str, Any] = {"type": self.vehicle, "id": role, "sensors": [*own, *others]}
        if self.spawn_point:
            numbers = map(float, self.spawn_point.split(","))
            car["spawn_point"] = dict(zip(_PLACE, numbers, strict=True))
        return {"objects": [car]}


def _blueprint(sensor: Sensor) -> dict[str, Any]:
    if isinstance(sensor, Camera):
        return {
            "type": "sensor.camera.rgb",
            "image_size_x": sensor.width,
            "image_size_y": sensor.height,
            "fov": sensor.fov_deg,
            "sensor_tick": CAMERA_PERIOD_S,
        }
    return {  # With no sensor_tick, every step brings the slice that was swept in it.
        "type": "sensor.lidar.ray_cast",
        "range": sensor.range_m,
        "channels": sensor.channels,
        "points_per_second": sensor.points_per_second,
        "upper_fov": sensor.upper_deg,
        "lower_fov": sensor.lower_deg,
        "rotation_frequency": sensor.rotation_hz,
    }


class RouteStart(NamedTuple):
    town: str
    index_in_town: int
    spawn_point: str


def find_route(file: Path, index: int) -> RouteStart:
    """The file is in CARLA's axes, where y points south and yaw is clockwise."""
    routes = read_xml(file, "routes").findall("route")
    if index >= len(routes):
        raise InputError(f"{file} has {len(routes)} routes, counted from 0, so none is {index}.")
    route, towns = routes[index], [route.get("town", "") for route in routes]
    points = [*route.iter("waypoint"), *route.findall("waypoints/position")]
    if len(points) < 2 or not re.fullmatch(r"\w+", towns[index]):
        raise InputError(f"{file}: route {index} needs a town's name, and two waypoints or more.")
    (x, y), (next_x, next_y) = ([xml_number(p, axis) for axis in "xy"] for p in points[:2])
    yaw = xml_number(points[0], "yaw", math.degrees(math.atan2(next_y - y, next_x - x)))
    place = x, -y, xml_number(points[0], "z", 0.0) + _DROP_M, 0.0, 0.0, -yaw
    return RouteStart(towns[index], towns[:index].count(towns[index]), ",".join(map(str, place)))


def role_in(namespace: str) -> str:
    if not (found := re.fullmatch(r"/carla/(\w+)", namespace)):
        raise InputError(
            f"The bridge puts a car's topics under /carla/NAME, and {namespace} is not that. "
            f"Use one such as {NAMESPACE}."
        )
    return found[1]
