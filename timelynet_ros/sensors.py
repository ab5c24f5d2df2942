"""What a model expects of its sensors."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from timelynet_ros.files import Record
from timelynet_ros.geometry import Array, Pose


class Camera(Record):
    """A level pinhole camera, mounted relative to the point on the ground below the car's centre.

    The defaults are TCP's.
    """

    kind: Literal["camera"] = "camera"
    width: int = Field(900, ge=32, le=4096)
    height: int = Field(256, ge=32, le=4096)
    fov_deg: float = Field(100.0, gt=0, lt=180, description="Horizontal field of view.")
    x_m: float = -1.5
    y_m: float = 0.0
    z_m: float = Field(2.0, gt=0)
    yaw_deg: float = 0.0

    @property
    def focal_px(self) -> float:
        return self.width / (2 * math.tan(math.radians(self.fov_deg) / 2))

    def blank(self) -> Array:
        return np.zeros((self.height, self.width, 4), np.uint8)


class Lidar(Record):
    """A level, spinning LiDAR, mounted as a camera is. The defaults are InterFuser's.

    A reading of it is rows of x, y and z in the car's frame, so that z is the height above ground.
    """

    kind: Literal["lidar"] = "lidar"
    channels: int = Field(64, ge=2, le=256)
    range_m: float = Field(85.0, gt=0, le=500)
    points_per_second: int = Field(600_000, ge=10_000, le=10_000_000)
    rotation_hz: float = Field(10.0, ge=5, le=50)
    upper_deg: float = Field(10.0, gt=-90, lt=90)
    lower_deg: float = Field(-30.0, gt=-90, lt=90)
    x_m: float = 1.3
    y_m: float = 0.0
    z_m: float = Field(2.5, gt=0)
    yaw_deg: float = 90.0

    @property
    def mounting(self) -> Pose:
        return Pose(self.x_m, self.y_m, math.radians(self.yaw_deg))

    @property
    def points_per_turn(self) -> int:
        return round(self.points_per_second / self.rotation_hz)

    def blank(self) -> Array:
        """As many points as a real turn has, because they take time."""
        reach = self.range_m / 2
        corner = np.array([reach, reach, 0.0])
        shape = self.points_per_turn, 3
        return np.random.default_rng(0).uniform(-corner, corner, shape).astype(np.float32)

    def to_car(self, points: Array) -> Array:
        """From the sensor's own frame. Columns after the third are dropped."""
        flat = self.mounting.to_world(points[:, :2])
        return np.column_stack([flat, points[:, 2] + self.z_m]).astype(np.float32)

    def from_car(self, points: Array) -> Array:
        flat = self.mounting.to_body(points[:, :2])
        return np.column_stack([flat, points[:, 2] - self.z_m]).astype(np.float32)


Sensor = Annotated[Camera | Lidar, Field(discriminator="kind")]
SensorName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]  # It is part of a topic.


class Lens(Record):
    """A real camera's calibration, as its `CameraInfo` gives it."""

    width: int = Field(gt=0)
    height: int = Field(gt=0)
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()


FRONT_CAMERA = "rgb_front"
