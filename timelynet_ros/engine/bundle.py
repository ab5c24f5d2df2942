"""A model on disk: a manifest, weights, weightless graphs and reference outputs. No pickles."""

import hashlib
import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from safetensors import safe_open

from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.errors import InputError
from timelynet_ros.files import Record, read_json
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sensors import Lens

MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
SAMPLES = "samples.npz"
REFERENCE = "reference.safetensors"
PROPOSERS = ("inn", "dnn")
SHIPPED = Path(__file__).parents[1] / "bundles"

Shape = tuple[PositiveInt, ...]


def graph_file(name: str) -> str:
    return f"graphs/{name}.onnx"


class Unit(Record):
    input_shape: Shape
    output_shape: Shape | None = Field(description="None for the heads, which have named outputs.")
    weights: int
    gain: float = Field(description="This unit's term in the additive quality model.")


class Provenance(Record):
    """Of an imported checkpoint, only the source is known."""

    source: str
    towns: int | None = None
    frames: int | None = None
    steps: int | None = None
    seed: int | None = None
    waypoint_error_m: dict[str, float] = Field({}, description="Mean, on held-out towns.")
    lens: Lens | None = Field(None, description="The camera whose recordings it learnt from.")


class Manifest(Record):
    format_version: Literal[1] = 1
    name: str
    architecture: Architecture
    controller: str = Field("tracker", description="Which of the pipeline's controllers drives.")
    trained_on: Provenance | None
    fitted: bool = Field(
        True, description="False if the samples are stand-ins and quality is arithmetic cost."
    )
    inputs: dict[str, Shape] = Field(description="The encoder's input first, then the heads'.")
    outputs: dict[str, Shape]
    units: dict[str, Unit]
    action_range: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = Field(
        description="The largest difference from the supernet in throttle, brake and steering."
    )
    sha256: dict[Annotated[str, Field(pattern=r"^(graphs/)?\w+\.\w+$")], str]

    @model_validator(mode="after")
    def _check(self) -> "Manifest":
        units = self.architecture.space.all_units
        if set(self.units) != set(units):
            raise ValueError("units do not match the search space")
        needed = {SAMPLES, REFERENCE, *map(graph_file, [*units, *PROPOSERS])}
        if missing := (needed | ({WEIGHTS} if self.trained_on else set())) - set(self.sha256):
            raise ValueError(f"sha256 has no entry for {min(missing)}")
        return self


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @property
    def space(self) -> SearchSpace:
        return self.manifest.architecture.space

    @property
    def trained(self) -> bool:
        return self.manifest.trained_on is not None

    @property
    def label(self) -> str:
        return self.manifest.name + ("" if self.trained else " (untrained)")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.manifest.model_dump_json().encode()).hexdigest()

    def weight(self, name: str, shape: tuple[int, ...]) -> Array:
        if not self.trained:
            return random_weight(name, shape)
        with safe_open(self.folder / WEIGHTS, "np") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def samples(self, limit: int | None = None) -> list[dict[str, Array]]:
        """Network inputs from the training data, for warming up and calibrating."""
        with np.load(self.folder / SAMPLES, allow_pickle=False) as file:
            columns = [file[name][:limit].astype(np.float32) for name in self.manifest.inputs]
        return [
            dict(zip(self.manifest.inputs, row, strict=True)) for row in zip(*columns, strict=True)
        ]


def load_bundle(model: str | Path) -> Bundle:
    """Open a preset by its name, or a bundle by its folder, and check every file's hash."""
    presets = sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))
    folder = SHIPPED / model if model in presets else Path(model).expanduser().absolute()
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"'{model}' is not a model. Give one of {', '.join(presets)}, "
            f"or a folder that holds {MANIFEST}."
        )
    manifest = read_json(Manifest, folder / MANIFEST)
    for name, expected in manifest.sha256.items():
        if not (folder / name).is_file() or file_hash(folder / name) != expected:
            raise InputError(f"{folder / name} is missing or damaged. Copy the bundle again.")
    return Bundle(folder, manifest)


def file_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def random_weight(name: str, shape: tuple[int, ...]) -> Array:
    """The weights of an untrained bundle, which are the same everywhere and so need no file."""
    # NumPy guarantees the stream of RandomState alone.
    noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        noise *= math.sqrt(4 / math.prod(shape[1:]))
    elif name.endswith("restore.scale"):  # Or fifty blocks in a row would saturate the heads.
        noise = 0.3 + 0.1 * noise
    elif name.endswith(("scale", "var")):
        noise = 0.9 + 0.1 * noise
    else:
        noise *= 0.1
    return np.asarray(noise, np.float32)
