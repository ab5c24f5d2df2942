"""A CUDA stream with its memory, events and graphs, through NVIDIA's driver bindings."""

import ctypes
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from cuda.bindings import driver
from numpy.typing import DTypeLike

from timelynet_ros.engine.backends.cuda_calls import call
from timelynet_ros.engine.backends.cuda_partition import Partition
from timelynet_ros.engine.backends.gpu import Event
from timelynet_ros.geometry import Array


class Stream:
    """Work queued here runs in order. What is allocated here lasts as long as the process."""

    def __init__(self, partition: Partition | None = None) -> None:
        call(driver.cuInit, 0)
        # TensorRT and ONNX Runtime use the primary context too.
        self._context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0))
        self.activate()
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        self._stream = partition.new_stream() if partition else call(driver.cuStreamCreate, flags)
        self.handle = int(self._stream)
        self._captured: list[object] = []  # A graph uses memory that these functions keep alive.

    def activate(self) -> None:
        """Let the calling thread use the stream."""
        call(driver.cuCtxSetCurrent, self._context)

    def allocate(self, size: int) -> int:
        """The address of `size` zeroed bytes on the GPU, aligned to 256."""
        size = max(size, 1)
        address = int(call(driver.cuMemAlloc, size))
        call(driver.cuMemsetD8Async, address, 0, size, self._stream)
        return address

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        """Zeros in page-locked host memory, the only kind that is copied without waiting."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = (ctypes.c_byte * size).from_address(int(call(driver.cuMemHostAlloc, size, 0)))
        array = np.ctypeslib.as_array(memory).view(dtype).reshape(shape)
        array.fill(0)
        return array

    def upload(self, array: Array, address: int) -> None:
        call(driver.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, self._stream)

    def download(self, array: Array, address: int) -> None:
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, self._stream)

    def wait(self) -> None:
        call(driver.cuStreamSynchronize, self._stream)

    def event(self) -> Event:
        event = call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        return Event(
            record=partial(call, driver.cuEventRecord, event, self._stream),
            wait=partial(call, driver.cuEventSynchronize, event),
        )

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Record what `enqueue` queues as a CUDA graph, and return a function that replays it."""
        enqueue()  # A first call may allocate, which a capture forbids.
        self.wait()
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(driver.cuStreamBeginCapture, self._stream, mode)
        try:
            enqueue()
        finally:
            graph = call(driver.cuStreamEndCapture, self._stream)
        self._captured.append(enqueue)
        executable = call(driver.cuGraphInstantiate, graph, 0)
        call(driver.cuGraphDestroy, graph)
        # Otherwise a rarely chosen unit pays for the upload inside a frame.
        call(driver.cuGraphUpload, executable, self._stream)
        return partial(call, driver.cuGraphLaunch, executable, self._stream)
