"""Several datasets as one model's training data."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from timelynet_ros.driving.registry import part
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.errors import InputError
from timelynet_ros.recordings.dataset import DatasetInfo, Frames
from timelynet_ros.sensors import Camera, Sensor

_ASPECT_TOLERANCE = 0.01


class TrainingData(NamedTuple):
    infos: list[DatasetInfo]
    architecture: Architecture  # With the field of view that was recorded.
    towns: int  # That are trained on.
    frames: Frames
    held_out: Frames


def read_datasets(data: Sequence[Path], architecture: Architecture, name: str) -> TrainingData:
    """Refuse any whose sensors are not those of the model, which `name` names."""
    (first, camera), *others = architecture.sensors.items()
    layout = part(architecture, "layout")(architecture)
    infos: list[DatasetInfo] = []
    kept, held_out, towns = [], [], 0
    for root in data:
        split = layout.read(root)
        if split.info.lens and not infos:  # A real lens may be narrower. The model takes its view.
            camera = camera.model_copy(update={"fov_deg": split.info.camera.fov_deg})
        if not _shrinks_to(split.info.camera, camera):
            raise InputError(f"{root} has another camera than {name}. Collect it for {name}.")
        for sensor, wanted in others:
            if not _shrinks_to(split.info.others.get(sensor), wanted):
                raise InputError(f"{root} has another {sensor} than {name}. Collect it for {name}.")
        infos.append(split.info)
        kept.append(split.training)
        held_out.append(split.held_out)
        towns += split.towns
    if len({info.lens for info in infos if info.lens}) > 1:
        raise InputError("The datasets were recorded with different cameras. Train on one's.")
    seeing = architecture.model_copy(update={"sensors": architecture.sensors | {first: camera}})
    return TrainingData(infos, seeing, towns, Frames(kept), Frames(held_out))


def _shrinks_to(recorded: Sensor | None, wanted: Sensor) -> bool:
    """Whether it is the same view, in as many pixels or more."""
    if not (isinstance(recorded, Camera) and isinstance(wanted, Camera)):
        return recorded == wanted
    stretch = (recorded.width / recorded.height) / (wanted.width / wanted.height)
    shrunk = recorded.model_copy(update={"width": wanted.width, "height": wanted.height})
    return (
        shrunk == wanted and recorded.width >= wanted.width and abs(stretch - 1) < _ASPECT_TOLERANCE
    )
