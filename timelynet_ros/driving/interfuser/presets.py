"""The sizes of InterFuser's inputs and heads, and the models that use them."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from timelynet_ros.driving.tcp import presets as tcp_presets
from timelynet_ros.engine.architecture import Architecture, HeadsShape
from timelynet_ros.files import Record
from timelynet_ros.sensors import FRONT_CAMERA, Camera, Lidar

LEFT_CAMERA, RIGHT_CAMERA, LIDAR = "rgb_left", "rgb_right", "lidar"

_Size = tuple[PositiveInt, PositiveInt]


class Crop(Record):
    """A view is the middle of a camera's picture, after scaling. Sizes are width and height."""

    camera: str
    scaled: _Size
    size: _Size


class Histogram(Record):
    """Measured from the LiDAR. Rows run from right to left, and columns from far to near."""

    left_m: tuple[float, float] = (-28.0, 29.0)
    ahead_m: PositiveFloat = 28.0
    rows: int = Field(224, gt=0, le=1024)
    columns: int = Field(224, gt=0, le=1024)


class Grid(Record):
    """The density map. Rows run from far to near, and columns from left to right."""

    ahead_m: PositiveFloat = 18.0
    cell_m: PositiveFloat = 1.0
    rows: int = Field(20, gt=0, le=100)
    columns: int = Field(20, gt=0, le=100)


class InterFuserShape(HeadsShape):
    """The defaults are the original's. docs/pipelines.md says what `extended` adds."""

    pipeline: Literal["interfuser"] = "interfuser"
    views: tuple[Crop, ...] = Field(
        (
            Crop(camera=FRONT_CAMERA, scaled=(341, 256), size=(224, 224)),
            Crop(camera=LEFT_CAMERA, scaled=(195, 146), size=(128, 128)),
            Crop(camera=RIGHT_CAMERA, scaled=(195, 146), size=(128, 128)),
            Crop(camera=FRONT_CAMERA, scaled=(800, 600), size=(128, 128)),
        ),
        min_length=1,
        description="The first is the largest.",
    )
    histogram: Histogram = Histogram()
    lidar_widths: tuple[PositiveInt, ...] = (64, 128, 256, 512)
    lidar_blocks: int = Field(2, gt=0, le=8, description="In each stage.")
    grid: Grid = Grid()
    waypoints: int = Field(10, ge=4, le=50)
    waypoint_step: int = Field(1, gt=0, description="In route points, which are 1 m apart.")
    width: int = Field(256, gt=0, le=4096, multiple_of=4)
    attention_heads: PositiveInt = 8
    feed_forward: int = Field(2048, gt=0, le=16384)
    layers: tuple[PositiveInt, PositiveInt] = Field((6, 6), description="Encoder and decoder.")
    dropout: float = Field(0.1, ge=0, lt=1)
    extended: bool = False

    @model_validator(mode="after")
    def _check(self) -> "InterFuserShape":
        bins = self.histogram.columns, self.histogram.rows
        if self.extended and bins != (4 * self.grid.rows, 4 * self.grid.columns):
            raise ValueError("extended needs four of the histogram's bins to a side of each cell")
        if self.width % self.attention_heads:
            raise ValueError("width must be a multiple of attention_heads")
        return self


def _sensors(front: Camera, side: Camera, lidar: Lidar) -> dict[str, Camera | Lidar]:
    left, right = (side.model_copy(update={"yaw_deg": yaw}) for yaw in (60.0, -60.0))
    return {FRONT_CAMERA: front, LEFT_CAMERA: left, RIGHT_CAMERA: right, LIDAR: lidar}


_NANO = tcp_presets.PRESETS["nano"]
_NANO_VIEW = _NANO.camera.width, _NANO.camera.height

PRESETS = {
    "interfuser": Architecture(
        sensors=_sensors(
            Camera(width=800, height=600, x_m=1.3, z_m=2.3),
            Camera(width=400, height=300, x_m=1.3, z_m=2.3),
            Lidar(),
        ),
        space=tcp_presets.PRESETS["paper"].space,
        heads=InterFuserShape(),
    ),
    "interfuser-nano": Architecture(
        sensors=_sensors(
            Camera(width=448, height=128),
            _NANO.camera,
            Lidar(channels=32, range_m=50, points_per_second=230_400, upper_deg=5, lower_deg=-20),
        ),
        space=_NANO.space,
        heads=InterFuserShape(
            views=(
                *(
                    Crop(camera=camera, scaled=_NANO_VIEW, size=_NANO_VIEW)
                    for camera in (FRONT_CAMERA, LEFT_CAMERA, RIGHT_CAMERA)
                ),
                Crop(camera=FRONT_CAMERA, scaled=(448, 128), size=_NANO_VIEW),
            ),
            histogram=Histogram(left_m=(-8, 8), ahead_m=32, rows=32, columns=64),
            lidar_widths=(24, 32, 48),
            lidar_blocks=1,
            grid=Grid(ahead_m=33.3, cell_m=2, rows=16, columns=8),
            waypoints=16,
            waypoint_step=2,
            width=48,
            attention_heads=2,
            feed_forward=96,
            layers=(1, 1),
            dropout=0.0,
            extended=True,
        ),
    ),
}
