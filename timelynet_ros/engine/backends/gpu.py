"""What the NVIDIA backends share: finding the GPU, and keeping two units in flight."""

import ctypes
import importlib
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from timelynet_ros.engine import host
from timelynet_ros.engine.backends.onnxruntime_cpu import OnnxRuntimeCpu
from timelynet_ros.engine.base import Device, Engine, Proposer
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.errors import InputError

if TYPE_CHECKING:
    from timelynet_ros.engine.backends.cuda_partition import Partition, Split

_PARTITIONS_SINCE = (12, 5)  # The first CUDA with streams in a green context.
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


class Gpu(NamedTuple):
    name: str
    cuda: tuple[int, int]  # The newest CUDA that its driver runs.


class Event(NamedTuple):
    """A mark in the GPU's queue. Waiting for one that was never recorded returns at once."""

    record: Callable[[], object]
    wait: Callable[[], object]


class GpuEngine(Engine):
    """Queues a unit, then waits for the one before it, so the GPU works while we decide."""

    in_flight = 1
    name: ClassVar[str]
    precision: ClassVar[Literal["fp32", "fp16"]]
    gpu_share: ClassVar[float] = 1.0
    _events: Sequence[Event]  # Two, which units take in turn.
    _side = 0  # The parity of the number of units launched in this frame.
    _last = ""

    @classmethod
    def describe(cls) -> Device:
        # The driver comes first: the libraries are slow to load, and TensorRT crashes without it.
        try:
            gpu = find_gpu()
        except OSError as error:
            raise cls.refusal(
                f"there is no usable NVIDIA GPU ({error})", "Check the driver"
            ) from None
        hardware = gpu.name
        if split := cls._split():
            hardware += f", {split.ours.multiprocessors} of {split.multiprocessors} SMs"
        return Device(
            backend=cls.name,
            precision=cls.precision,
            hardware=hardware,
            power_mode=host.power_mode(),
            versions={"cuda_driver": ".".join(map(str, gpu.cuda)), **cls.libraries(gpu)},
        )

    @classmethod
    def confined(cls, gpu_share: float) -> type[Engine]:
        return type(cls.__name__, (cls,), {"gpu_share": gpu_share})

    @classmethod
    def partition(cls) -> "Partition | None":
        """Where the backend's kernels run. None is the whole GPU."""
        split = cls._split()
        return split.ours if split else None

    @classmethod
    def _split(cls) -> "Split | None":
        if cls.gpu_share == 1:
            return None
        gpu = find_gpu()
        if gpu.cuda < _PARTITIONS_SINCE:
            raise InputError(
                f"gpu_share needs a driver for CUDA 12.5 or later, and this one runs "
                f"{gpu.cuda[0]}.{gpu.cuda[1]}. Update the driver, or set gpu_share to 1."
            )
        cls.require_bindings(gpu)
        from timelynet_ros.engine.backends.cuda_partition import split_gpu

        return split_gpu(cls.gpu_share)

    @classmethod
    @abstractmethod
    def libraries(cls, gpu: Gpu) -> dict[str, str]:
        """The versions of the backend's libraries. Raise a `refusal` if they cannot use `gpu`."""

    @classmethod
    def refusal(cls, cause: str, fix: str) -> InputError:
        return InputError(
            f"The {cls.name} backend cannot run: {cause}. {fix}, or use --backend onnxruntime."
        )

    @classmethod
    def require(cls, module: str, fix: str) -> ModuleType:
        try:
            return importlib.import_module(module)
        except (ImportError, OSError) as error:
            raise cls.refusal(f"{module} does not load ({error})", fix) from None

    @classmethod
    def require_bindings(cls, gpu: Gpu) -> None:
        fix = f"Run pip install 'cuda-bindings=={gpu.cuda[0]}.*'"
        version = cls.require("cuda.bindings", fix).__version__
        if int(version.split(".")[0]) > gpu.cuda[0]:
            raise cls.refusal(f"cuda-bindings {version} is too new for the driver", fix)

    @classmethod
    def load_proposer(cls, bundle: Bundle, name: str) -> Proposer:
        """On the CPU, where so small a network never queues behind the encoder."""
        return OnnxRuntimeCpu.load_proposer(bundle, name)

    def begin(self) -> None:
        self._side = 0
        self._upload()

    def launch(self, unit: str) -> None:
        self._enqueue(unit)
        self._events[self._side].record()
        self._side, self._last = 1 - self._side, unit
        self._events[self._side].wait()

    def drain(self) -> None:
        self._events[self._side].record()
        self._events[self._side].wait()

    def finish(self) -> None:
        self._download()
        self.drain()

    @abstractmethod
    def _upload(self) -> None:
        """Queue the copy of `inputs` to the GPU."""

    @abstractmethod
    def _enqueue(self, unit: str) -> None: ...

    @abstractmethod
    def _download(self) -> None:
        """Queue the copy of the heads' results to `outputs`."""


@cache
def find_gpu() -> Gpu:
    """Ask the driver for the first visible GPU, with no Python package. Raise OSError if none."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            text = ctypes.c_char_p()
            driver.cuGetErrorString(status, ctypes.byref(text))
            raise OSError(text.value.decode() if text.value else f"CUDA error {status}")

    def number(function: str, *arguments: object) -> int:
        value = ctypes.c_int()
        call(function, ctypes.byref(value), *arguments)
        return value.value

    call("cuInit", 0)
    device, name = number("cuDeviceGet", 0), ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), device)
    major, minor = (number("cuDeviceGetAttribute", key, device) for key in _CAPABILITY_ATTRIBUTES)
    version = number("cuDriverGetVersion")
    return Gpu(f"{name.value.decode()} sm_{major}{minor}", divmod(version // 10, 100))
