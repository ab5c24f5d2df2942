"""The GPU buffers of the backends whose library takes plain device addresses."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from timelynet_ros.engine.backends.gpu import Gpu, GpuEngine
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import HEADS, STEMS

Step = Callable[[], None]


class Tensor(NamedTuple):
    address: int
    shape: tuple[int, ...]


class Binding(NamedTuple):
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]


class CudaEngine(GpuEngine):
    """Units write to two buffers in turn, so each is bound once for either direction."""

    # None keeps features as NCHW. A number keeps them as NHWC, with C padded to a multiple of it.
    channel_multiple: ClassVar[int | None] = None

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        from timelynet_ros.engine.backends.cuda_stream import Stream

        manifest, self._stream = bundle.manifest, Stream(self.partition())
        self._events = self._stream.event(), self._stream.event()
        self.inputs = {name: self._stream.pinned(shape) for name, shape in manifest.inputs.items()}
        self.outputs = {n: self._stream.pinned(shape) for n, shape in manifest.outputs.items()}
        self._inputs, self._outputs = (
            {name: Tensor(self._stream.allocate(a.nbytes), a.shape) for name, a in arrays.items()}
            for arrays in (self.inputs, self.outputs)
        )
        self._dtype = np.dtype(np.float16 if self.precision == "fp16" else np.float32)
        shapes = [unit.output_shape for unit in manifest.units.values() if unit.output_shape]
        size = max(math.prod(self._stored_shape(shape)) for shape in shapes) * self._dtype.itemsize
        self._buffers = self._stream.allocate(size), self._stream.allocate(size)
        self._steps = self._compile(
            {unit: [self._binding(unit, side) for side in (0, 1)] for unit in manifest.units}
        )

    @classmethod
    def libraries(cls, gpu: Gpu) -> dict[str, str]:
        cls.require_bindings(gpu)
        return {}  # The bindings have no effect on a result or a latency.

    @abstractmethod
    def _compile(self, bindings: Mapping[str, Sequence[Binding]]) -> Mapping[str, Sequence[Step]]:
        """For each binding of each unit, a function that queues the unit on the stream."""

    def features(self) -> Array:
        shape = self.bundle.manifest.units[self._last].output_shape
        assert shape is not None
        stored = np.empty(self._stored_shape(shape), self._dtype)
        self._stream.download(stored, self._buffers[self._side])
        self._stream.wait()
        if self.channel_multiple:
            stored = stored[..., : shape[1]].transpose(0, 3, 1, 2)
        return np.ascontiguousarray(stored, np.float32)

    def _upload(self) -> None:
        self._stream.activate()
        for name, array in self.inputs.items():
            self._stream.upload(array, self._inputs[name].address)

    def _enqueue(self, unit: str) -> None:
        self._steps[unit][self._side]()

    def _download(self) -> None:
        for name, array in self.outputs.items():
            self._stream.download(array, self._outputs[name].address)

    def _stored_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if not self.channel_multiple:
            return shape
        batch, channels, height, width = shape
        return batch, height, width, channels + -channels % self.channel_multiple

    def _binding(self, unit: str, side: int) -> Binding:
        info = self.bundle.manifest.units[unit]
        (_, image), *head_inputs = self._inputs.items()
        inputs = {
            FEATURES: image if unit in STEMS else Tensor(self._buffers[side], info.input_shape)
        }
        if unit == HEADS:
            return Binding(inputs | dict(head_inputs), self._outputs)
        return Binding(inputs, {ENCODED: Tensor(self._buffers[1 - side], info.output_shape or ())})
