"""PyTorch on an NVIDIA GPU, with one CUDA graph for each unit.

torch is imported only once a GPU is found, because `--backend auto` asks every backend.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

from timelynet_ros.engine.backends.gpu import Event, Gpu, GpuEngine
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.geometry import Array

if TYPE_CHECKING:
    from torch import Tensor
    from torch.cuda import Stream

    from timelynet_ros.engine.backends.cuda_partition import Partition

_WARM_UP_RUNS = 2  # They fold the weights, and let cuDNN and cuBLAS allocate before the capture.


class TorchCuda(GpuEngine):
    name = "torch-cuda"
    precision: ClassVar[Literal["fp32", "fp16"]] = "fp16"
    fused: ClassVar[bool] = False

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        import torch

        from timelynet_ros.models.folded import FoldedUnits

        dtype = torch.float16 if self.precision == "fp16" else torch.float32
        try:
            self._units = FoldedUnits(bundle, "cuda", dtype, self.fused)
            self._stream = torch_stream(self.partition())
            self._on_stream = partial(torch.cuda.stream, self._stream)
            self._replays = self._capture()
        except RuntimeError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise self.refusal(
                cause, "Check that torch supports this GPU and has memory"
            ) from error
        self._host_inputs, self._host_outputs = map(
            _pinned_like, (self._units.inputs, self._units.outputs)
        )
        self.inputs = {name: tensor.numpy() for name, tensor in self._host_inputs.items()}
        self.outputs = {name: tensor.numpy() for name, tensor in self._host_outputs.items()}
        events = torch.cuda.Event(), torch.cuda.Event()
        self._events = [Event(partial(e.record, self._stream), e.synchronize) for e in events]

    @classmethod
    def libraries(cls, gpu: Gpu) -> dict[str, str]:
        fix = f"Install a build of torch for CUDA {gpu.cuda[0]}"
        torch = cls.require("torch", fix)
        if not torch.cuda.is_available():
            raise cls.refusal(f"torch {torch.__version__} cannot use {gpu.name}", fix)
        return {"torch": str(torch.__version__), "cudnn": str(torch.backends.cudnn.version())}

    def features(self) -> Array:
        with self._on_stream():
            return self._units.features(self._last).float().contiguous().cpu().numpy()

    def _upload(self) -> None:
        with self._on_stream():
            for name, tensor in self._host_inputs.items():
                self._units.inputs[name].copy_(tensor, non_blocking=True)

    def _enqueue(self, unit: str) -> None:
        with self._on_stream():
            self._replays[unit]()

    def _download(self) -> None:
        with self._on_stream():
            for name, tensor in self._host_outputs.items():
                tensor.copy_(self._units.outputs[name], non_blocking=True)

    def _capture(self) -> dict[str, Callable[[], None]]:
        import torch

        # The graphs share one pool in any order, because no result of theirs lives in it.
        pool, stream, replays = torch.cuda.graph_pool_handle(), self._stream, {}
        stream.wait_stream(torch.cuda.current_stream())
        # A search could pick other kernels at each start than those that were profiled.
        kernels = torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False)
        with kernels, self._on_stream():
            for unit in self.bundle.manifest.units:
                for _ in range(_WARM_UP_RUNS):
                    self._units.run(unit)
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    self._units.run(unit)
                replays[unit] = graph.replay
        torch.cuda.synchronize()
        return replays


class TorchCudaFused(TorchCuda):
    """It launches under half the kernels, but cuDNN has fewer of this kind to choose from."""

    name, fused = "torch-cuda-fused", True


class TorchCudaFp32(TorchCuda):
    name, precision = "torch-cuda-fp32", "fp32"


def torch_stream(partition: "Partition | None") -> "Stream":
    """A new stream. A graph that is captured on it keeps to the partition too."""
    import torch

    if partition is None:
        return torch.cuda.Stream()
    return torch.cuda.ExternalStream(int(partition.new_stream()))


def _pinned_like(tensors: "dict[str, Tensor]") -> "dict[str, Tensor]":
    return {name: tensor.cpu().pin_memory() for name, tensor in tensors.items()}
