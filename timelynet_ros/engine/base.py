"""What every backend provides."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, Literal

import numpy as np

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.errors import InputError
from timelynet_ros.files import Record
from timelynet_ros.geometry import Array

# From a latency, relative to the largest subnet's, to a score for each value of each gene.
Proposer = Callable[[float], Array]


class Device(Record):
    """Everything besides the bundle that a latency depends on. It keys the cache."""

    backend: str
    precision: Literal["fp32", "fp16", "int8"]
    hardware: str  # With a share of a GPU, its number of multiprocessors too.
    threads: int = 1
    power_mode: str
    versions: dict[str, str]

    @property
    def label(self) -> str:
        return f"{self.backend} ({self.precision.upper()}) on {self.hardware}"


class Engine(ABC):
    """Every unit of one bundle, compiled once and bound to fixed buffers.

    A frame is: fill `inputs`, `begin`, `launch` each unit of a subnet in order, `finish`, and
    read `outputs`. The next unit may be chosen at the last moment.
    """

    # How many launched units may still be running when `launch` returns.
    in_flight: ClassVar[int] = 0
    inputs: dict[str, Array]
    outputs: dict[str, Array]

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.device = self.describe()
        manifest = bundle.manifest
        self.inputs = {name: np.zeros(shape, np.float32) for name, shape in manifest.inputs.items()}
        self.outputs = {n: np.zeros(shape, np.float32) for n, shape in manifest.outputs.items()}

    @classmethod
    @abstractmethod
    def describe(cls) -> Device:
        """Raise InputError, with the cause and the fix, if the backend cannot run here."""

    @classmethod
    def confined(cls, gpu_share: float) -> "type[Engine]":
        """This backend, kept to a share of the GPU."""
        raise InputError(
            f"gpu_share is {gpu_share:g}, but the {cls.describe().backend} backend runs on the "
            "CPU. Choose a GPU backend, or set gpu_share to 1."
        )

    @classmethod
    @abstractmethod
    def load_proposer(cls, bundle: Bundle, name: str) -> Proposer:
        """Compile the INN or the DNN alone, for a process that runs no subnet."""

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def launch(self, unit: str) -> None: ...

    @abstractmethod
    def features(self) -> Array:
        """The output of the last stem or block launched, as NCHW floats. Not for the hot path."""

    def drain(self) -> None:  # noqa: B027 - a synchronous backend has nothing to wait for
        """Wait for every launched unit."""

    def finish(self) -> None:
        """Wait for the heads, and make `outputs` hold their results."""
        self.drain()

    @property
    def work_clock(self) -> Callable[[], float]:
        """Seconds that the work itself takes, where possible without the scheduler's share."""
        return time.perf_counter if self.in_flight else time.thread_time

    def load(self, inputs: Mapping[str, Array]) -> None:
        for name, buffer in self.inputs.items():
            buffer[...] = inputs[name]

    def run(self, units: Iterable[str]) -> dict[str, Array]:
        self.begin()
        for unit in units:
            self.launch(unit)
        self.finish()
        return self.outputs
