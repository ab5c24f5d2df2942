"""TensorRT's compiled networks, called plans: building them here, keeping and binding them."""

import logging
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path

import tensorrt as trt

from timelynet_ros.engine.backends.cuda_engine import Binding, Step
from timelynet_ros.engine.backends.cuda_stream import Stream
from timelynet_ros.engine.base import Device
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.cache import cache_folder, cached
from timelynet_ros.errors import InputError

_LOGGER = trt.Logger(trt.Logger.ERROR)  # TensorRT keeps the first logger for the whole process.


class Plan:
    def __init__(self, name: str, engine: trt.ICudaEngine) -> None:
        self._name, self._engine = name, engine
        self.scratch_bytes: int = engine.device_memory_size_v2

    def shape(self, tensor: str) -> tuple[int, ...]:
        return tuple(self._engine.get_tensor_shape(tensor))

    def bind(self, binding: Binding, stream: Stream, scratch: int) -> Step:
        """A function that queues the plan. A CUDA graph fixes its context, so each has its own."""
        strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = self._engine.create_execution_context(strategy)
        if context is None:
            raise _failure(f"make a context for {self._name}")
        context.set_device_memory(scratch, self.scratch_bytes)
        for name, tensor in {**binding.inputs, **binding.outputs}.items():
            if not context.set_tensor_address(name, tensor.address):
                raise _failure(f"bind {name} of {self._name}")

        def enqueue() -> None:
            if not context.execute_async_v3(stream.handle):
                raise _failure(f"run {self._name}")

        return stream.capture(enqueue)


def load_plans(
    bundle: Bundle, device: Device, names: Iterable[str], stream: Stream
) -> dict[str, Plan]:
    """Load units or proposers from the cache, building those that are missing or damaged."""
    folder = cache_folder(bundle, device)
    runtime, builder = trt.Runtime(_LOGGER), _Builder(bundle, folder / "timing.cache", stream)

    def load(name: str) -> Plan:
        for refresh in (False, True):
            content = cached(folder / f"{name}.plan", partial(builder.build, name), refresh)
            if (engine := runtime.deserialize_cuda_engine(content)) is not None:
                return Plan(name, engine)
        raise _failure(f"load {name}")

    return {name: load(name) for name in names}


class _Builder:
    def __init__(self, bundle: Bundle, timings: Path, stream: Stream) -> None:
        self._bundle, self._timings, self._stream = bundle, timings, stream

    @cached_property
    def _builder(self) -> trt.Builder:
        logging.getLogger(__name__).warning(
            "Building TensorRT plans for %s. This can take minutes, once.", self._bundle.label
        )
        return trt.Builder(_LOGGER)

    def build(self, name: str) -> bytes:
        from timelynet_ros.engine.backends.gpu_graphs import gpu_graph

        # TensorRT 11 has no FP16 flag. Types taken from the graph work in both versions.
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = self._builder.create_network(flags)
        # The parser holds the weights, so it has to outlive the build.
        parser, graph = trt.OnnxParser(network, _LOGGER), gpu_graph(self._bundle, name, half=True)
        if not parser.parse(graph):
            raise _failure(f"parse {name}")
        inputs = map(network.get_input, range(network.num_inputs))
        for tensor in (*inputs, *map(network.get_output, range(network.num_outputs))):
            # Tensor cores work with channels last. In NCHW, every unit would transpose twice.
            if tensor.dtype == trt.float16:
                tensor.allowed_formats = 1 << int(trt.TensorFormat.HWC8)

        config = self._builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)  # It would round the heads as FP16 does.
        config.max_aux_streams = 0
        config.profile_stream = self._stream.handle  # Kernels compete on our share of the GPU.
        timings = config.create_timing_cache(cached(self._timings, bytes))
        if timings is None or not config.set_timing_cache(timings, ignore_mismatch=False):
            timings = config.create_timing_cache(b"")
            config.set_timing_cache(timings, ignore_mismatch=False)
        plan = self._builder.build_serialized_network(network, config)
        if plan is None:
            raise _failure(f"build {name}")
        cached(self._timings, lambda: bytes(config.get_timing_cache().serialize()), refresh=True)
        return bytes(plan)


def _failure(action: str) -> InputError:
    return InputError(
        f"TensorRT {trt.__version__} could not {action}, for the reason that it printed above. "
        "Check that the GPU has free memory, or choose another --backend."
    )
