"""The shape of a model."""

from typing import Any, TypeVar

from pydantic import ConfigDict, field_validator, model_validator

from timelynet_ros.files import Record, validate
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sensors import Camera, Sensor, SensorName

_Shape = TypeVar("_Shape", bound="HeadsShape")


class HeadsShape(Record):
    """A pipeline's name. A subclass adds whatever settings that pipeline has."""

    pipeline: str

    @classmethod
    def of(cls: type[_Shape], architecture: "Architecture") -> _Shape:
        return validate(cls, architecture.heads.model_dump(), "The model's heads")


class _AnyShape(HeadsShape):
    """Holds the settings as they are stored, so that a bundle opens without its pipeline."""

    model_config = ConfigDict(extra="allow")


class Architecture(Record):
    """The first sensor is a camera, and each of its pictures starts a frame."""

    sensors: dict[SensorName, Sensor]
    space: SearchSpace
    heads: _AnyShape

    @field_validator("heads", mode="before")
    @classmethod
    def _as_stored(cls, heads: Any) -> Any:
        return heads.model_dump(mode="json") if isinstance(heads, HeadsShape) else heads

    @model_validator(mode="after")
    def _check(self) -> "Architecture":
        if not isinstance(next(iter(self.sensors.values()), None), Camera):
            raise ValueError("the first of the sensors must be a camera")
        return self

    @property
    def cameras(self) -> dict[str, Camera]:
        return {name: s for name, s in self.sensors.items() if isinstance(s, Camera)}

    @property
    def camera(self) -> Camera:
        """The one that starts a frame."""
        return next(iter(self.cameras.values()))
