"""The comparisons by name, and running them on one backend."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from timelynet_ros.benchmark import contests
from timelynet_ros.benchmark.timing import Comparison, Contest
from timelynet_ros.engine.backends import AUTO, BACKENDS, backend_class
from timelynet_ros.engine.base import Device, Engine
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.choice import fastest, verdicts
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError, pip_install
from timelynet_ros.sizing import load_problem
from timelynet_ros.sizing.samples import random_loop

_EXAMPLES_IN = Path(__file__).parents[2], Path(sys.prefix, "share/timelynet")  # A clone, or pip's.


class Entry(NamedTuple):
    peers: tuple[str, ...]  # The packages that it needs beyond our own.
    contests: Callable[["Suite"], Iterator[tuple[str, Contest]]]  # Each with its name's ending.


class Suite:
    """Runs on the chosen backend and, unless that is FP32, beside it on one that is."""

    def __init__(self, backend: str, only: Sequence[str], seconds: float) -> None:
        self.names, self._seconds = _selected(only), seconds
        if backend == AUTO:
            nano = load_bundle("nano")
            backend = fastest(nano, verdicts(nano))
        device = backend_class(backend).describe()
        self.devices = [device] if device.precision == "fp32" else [device, *_fp32_beside(device)]
        self._runtimes: dict[str, list[Runtime]] = {}

    def run(self, name: str) -> list[Comparison]:
        if "torch" in ENTRIES[name].peers:
            import torch

            torch.set_num_threads(1)  # As our backends have.
        return [
            row
            for ending, contest in ENTRIES[name].contests(self)
            for row in contest.run(name + ending, self._seconds)
        ]

    def runtimes(self, model: str) -> list[Runtime]:
        if model not in self._runtimes:
            bundle = load_bundle(model)
            self._runtimes[model] = [Runtime(bundle, d.backend) for d in self.devices]
        return self._runtimes[model]

    def engines(self, model: str) -> list[Engine]:
        return [runtime.engine for runtime in self.runtimes(model)]


def _selection(suite: Suite) -> Iterator[tuple[str, Contest]]:
    yield "", contests.selection(suite.runtimes("paper")[0])


def _encoder(model: str, size: str, suite: Suite) -> Iterator[tuple[str, Contest]]:
    engines = suite.engines(model)
    contest = contests.encoder(engines, getattr(engines[0].bundle.space, size))
    yield "", contest
    if contests.on_gpu(suite.devices[0]):
        with _gpu_competitor():
            note = f"{contest.note} Beside a GPU workload, whose bursts only a mean shows."
            yield "_loaded", contest._replace(note=note, average=statistics.fmean)


def _pipeline(model: str, size: str, suite: Suite) -> Iterator[tuple[str, Contest]]:
    engines = suite.engines(model)
    yield "", contests.pipeline(engines, getattr(engines[0].bundle.space, size))


def _blocks(model: str, size: str, suite: Suite) -> Iterator[tuple[str, Contest]]:
    """A row for each precision that has a whole-graph peer."""
    for runtime in suite.runtimes(model):
        precision = runtime.device.precision
        if precision == "int8" or runtime.device.backend.startswith("onnxruntime"):
            ending = "" if precision == "fp32" else f"_{precision}"
            yield ending, contests.blocks(runtime.engine, getattr(runtime.bundle.space, size))


def _sizing(states: int, sizes: int, suite: Suite) -> Iterator[tuple[str, Contest]]:
    yield "", contests.sizing(random_loop(states, sizes, seed=0))


def _paper_sizing(suite: Suite) -> Iterator[tuple[str, Contest]]:
    paths = (root / "examples/sizing/efficientnet_5.yaml" for root in _EXAMPLES_IN)
    if path := next(filter(Path.exists, paths), None):
        yield "", contests.sizing(load_problem(path))


_OFA = ("torch", "ofa")
ENTRIES = {
    "selection": Entry(("torch", "FrEIA"), _selection),
    "encoder_paper_largest": Entry(_OFA, partial(_encoder, "paper", "largest")),
    "encoder_paper_smallest": Entry(_OFA, partial(_encoder, "paper", "smallest")),
    "encoder_nano": Entry(_OFA, partial(_encoder, "nano", "largest")),
    **{
        f"pipeline_{model}_{size}": Entry(_OFA, partial(_pipeline, model, size))
        for model in ("interfuser-nano", "interfuser")
        for size in ("largest", "smallest")
    },
    **{
        f"blocks_{model}_{size}": Entry((), partial(_blocks, model, size))
        for model in ("orin", "paper")
        for size in ("largest", "smallest")
    },
    "sizing_paper_5x5": Entry((), _paper_sizing),
    "sizing_10x8": Entry((), partial(_sizing, 10, 8)),
    "sizing_20x5": Entry((), partial(_sizing, 20, 5)),
}


def _selected(only: Sequence[str]) -> list[str]:
    for start in only:
        if not any(name.startswith(start) for name in ENTRIES):
            raise InputError(
                f"No comparison starts with '{start}'. Choose from {', '.join(ENTRIES)}."
            )
    names = [name for name in ENTRIES if not only or name.startswith(tuple(only))]
    if missing := sorted({p for name in names for p in ENTRIES[name].peers if not find_spec(p)}):
        raise InputError(
            f"The benchmark's peers are missing. Run: {pip_install(*missing)}, "
            "or choose comparisons that need none, with --only blocks --only sizing."
        )
    return names


def _fp32_beside(device: Device) -> list[Device]:
    """The first FP32 backend that works on the same hardware, if there is one."""
    for name in BACKENDS:
        with suppress(InputError):
            other = backend_class(name).describe()
            if other.precision == "fp32" and other.hardware == device.hardware:
                return [other]
    return []


@contextmanager
def _gpu_competitor() -> Iterator[None]:
    """Another process works on the GPU. It prints a line once it has started."""
    command = [sys.executable, "-m", "timelynet_ros.models.gpu_load"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise InputError("The competing GPU workload did not start. Its error is above.")
            yield
        finally:
            process.terminate()
