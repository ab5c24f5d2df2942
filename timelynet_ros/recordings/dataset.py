"""A training set: `<town>/<run>/` folders in TCP's layout. Ours have a `dataset.json` above."""

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import Field

from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.errors import InputError
from timelynet_ros.files import Record, read_json, require_empty, validate, write_atomic
from timelynet_ros.recordings.packed import PACKED, PackedTown, write_packed
from timelynet_ros.recordings.supervision import label_drive
from timelynet_ros.recordings.tcp_run import Frame, Run
from timelynet_ros.sensors import Camera, Lens, Sensor, SensorName

INDEX = "dataset.json"
PIPELINE = "tcp"

_TCP_SOURCE = "recordings in TCP's format"
_TCP_HELD_OUT = "_val"  # How TCP names its validation towns.
_TOWNS_PER_HELD_OUT, _FRAMES_PER_HELD_OUT = 50, 10


class DatasetInfo(Record):
    format_version: Literal[1] = 1
    source: str
    pipeline: str = Field(PIPELINE, description="Whose layout the folders have.")
    camera: Camera
    others: dict[SensorName, Sensor] = Field({}, description="The sensors besides that camera.")
    lens: Lens | None = Field(None, description="The real camera, if the frames are recorded.")
    seed: int = 0
    frames_per_town: int | None = None
    driver: str | None = Field(None, description="The digest of the bundle that drove, in DAgger.")

    @classmethod
    def of(cls, architecture: Architecture, **fields: Any) -> "DatasetInfo":
        _, *others = architecture.sensors.items()
        pipeline = architecture.heads.pipeline
        return cls(pipeline=pipeline, camera=architecture.camera, others=dict(others), **fields)


class Town(Protocol):
    """Frames of any pipeline. Each has an `observation()`."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


class _LabelledRun:
    """One that `collect` wrote. All its frames have the same kinds of label."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __len__(self) -> int:
        return len(self._run)

    def __getitem__(self, index: int) -> Frame:
        frame = self._run[index]
        if frame.labels is None:
            raise InputError(f"{frame.image_path} has no expert labels. Restore its measurements.")
        return frame


class Frames:
    """Several towns' frames in a row, or those of them that `kept` numbers."""

    def __init__(self, towns: Iterable[Town], kept: range | None = None) -> None:
        self._towns = list(towns)
        self._starts = list(itertools.accumulate(map(len, self._towns), initial=0))
        self._kept = range(self._starts[-1]) if kept is None else kept

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> Any:
        number = self._kept[index]
        town = bisect_right(self._starts, number) - 1
        return self._towns[town][number - self._starts[town]]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def examples(self) -> Iterator[Any]:
        """Enough frames to show every kind of label that there is, without reading them all."""
        if len(self) < self._starts[-1]:  # Only a lone town is ever cut.
            yield from self
            return
        for town in self._towns:
            if isinstance(town, Frames):
                yield from town.examples()
            else:
                yield from [town[0]] if isinstance(town, _LabelledRun) else Frames([town])


class Split(NamedTuple):
    info: DatasetInfo
    towns: int  # That are trained on.
    training: Frames
    held_out: Frames


def claim_dataset(root: Path, info: DatasetInfo) -> None:
    """Start a dataset in `root`, or make sure that the one there is of this kind."""
    if not (root / INDEX).exists():
        require_empty(root)
    elif read_json(DatasetInfo, root / INDEX) != info:
        raise InputError(
            f"{root} holds a dataset with other settings or another camera. Choose another --out."
        )
    write_atomic(root / INDEX, info.model_dump_json(indent=2))


def read_info(root: Path, pipeline: str) -> DatasetInfo | None:
    """None for a dataset that other tools wrote."""
    info = read_json(DatasetInfo, root / INDEX) if (root / INDEX).is_file() else None
    if info and info.pipeline != pipeline:
        raise InputError(
            f"{root} is for {info.pipeline} models, not {pipeline}. Choose another --preset."
        )
    return info


def pack_dataset(root: Path) -> None:
    """Give each of our towns the index that TCP's own loader reads."""
    for town in _folders(root):
        if not (town / PACKED).exists():
            write_packed(town, _read_runs(town))


def read_dataset(root: Path) -> tuple[DatasetInfo, list[Town]]:
    """Return the description, and the frames of each town.

    `root` may also be a single town or run of TCP's.
    """
    if info := read_info(root, PIPELINE):  # Our runs hold more than TCP's index has room for.
        return info, [_read_runs(town) for town in _towns(root)]
    towns: list[Town] = [
        PackedTown(t) if (t / PACKED).is_file() else _read_runs(t) for t in _towns(root)
    ]
    if not (frames := Frames(towns)):
        raise InputError(
            f"{root} has no frames to learn from. Give a dataset from `timelynet collect`, "
            "or TCP's: TOWN/RUN/{rgb,measurements,supervision}, with five frames a run or more."
        )
    height, width, _ = frames[0].image().shape
    camera = validate(Camera, {"width": width, "height": height}, frames[0].image_path)
    return DatasetInfo(source=_TCP_SOURCE, camera=camera), towns


def split_dataset(root: Path) -> Split:
    info, towns = read_dataset(root)
    return split(root, info, towns, [town.name.endswith(_TCP_HELD_OUT) for town in _towns(root)])


def split(root: Path, info: DatasetInfo, towns: Sequence[Town], held: list[bool]) -> Split:
    """Hold out the validation towns, or else the last towns, or else the only town's end."""
    if len(set(held)) < 2:
        first_held = len(towns) - max(1, len(towns) // _TOWNS_PER_HELD_OUT)
        held = [number >= first_held for number in range(len(towns))]
    training = Frames(itertools.compress(towns, (not out for out in held)))
    held_out = Frames(itertools.compress(towns, held))
    if training and held_out:
        return Split(info, held.count(False), training, held_out)
    numbers = range(len(training) + len(held_out))
    if len(numbers) < 2:
        raise InputError(f"{root} needs at least 2 frames, as one is held out. Collect more.")
    cut = len(numbers) - max(1, len(numbers) // _FRAMES_PER_HELD_OUT)
    return Split(info, 1, Frames(towns, numbers[:cut]), Frames(towns, numbers[cut:]))


def _towns(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Make a dataset with `timelynet collect`.")
    alone = (root / PACKED).is_file() or any(map(_is_run, [root, *_folders(root)]))
    return [root] if alone else _folders(root)


def _is_run(folder: Path) -> bool:
    return (folder / "rgb").is_dir()


def _read_runs(town: Path) -> Frames:
    return Frames(map(_read_run, [town] if _is_run(town) else _folders(town)))


def _read_run(folder: Path) -> Town:
    """TCP's runs are read at once, since a frame's labels come from the frames after it."""
    run = Run(folder)
    frames = list(itertools.takewhile(lambda frame: frame.labels is None, run))
    return label_drive(frames) if len(frames) == len(run) else _LabelledRun(run)


def _folders(parent: Path) -> list[Path]:
    """Hidden folders are left out: `collect` keeps an unfinished town in one."""
    return sorted(p for p in parent.iterdir() if p.is_dir() and not p.name.startswith("."))
