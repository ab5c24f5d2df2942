"""ONNX Runtime in FP32 on the CPU."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from timelynet_ros.engine import host
from timelynet_ros.engine.base import Device, Engine, Proposer
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.cache import cache_folder, cached
from timelynet_ros.engine.edges import edge_shapes, overlaid, unit_edges
from timelynet_ros.engine.graphs import ENCODED, FEATURES, folded_graph
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import STEMS


class OnnxRuntimeCpu(Engine):
    """Stages use two buffers in turn, in the layout that the convolutions work in.

    After a stage's first block, each adds its result to its input in place, as it would inside
    one whole graph. Only a block's last operator writes, so nothing is overwritten too soon.
    """

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self._folder = cache_folder(bundle, "blocked", self.device.hardware, self.device.versions)
        group = int(cached(self._folder / "group", _probe_group))
        shapes = edge_shapes(bundle)
        self._groups = [1 if shape[1] % group else group for shape in shapes]
        sides = [overlaid(shapes, [np.float32] * len(shapes)) for _ in range(2)]
        self._edges = [sides[edge % 2][edge] for edge in range(len(shapes))]
        self._last = STEMS[0]
        self._units = {}
        for unit in bundle.manifest.units:
            path = self._folder / f"{unit}.onnx"
            cached(path, partial(self._compile, unit))
            session = _session(path, ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
            self._units[unit] = partial(session.run_with_iobinding, self._bind(session, unit))

    @classmethod
    def describe(cls) -> Device:
        return Device(
            backend="onnxruntime",
            precision="fp32",
            hardware=host.cpu_name(),
            power_mode=host.power_mode(),
            versions={"onnxruntime": ort.__version__},
        )

    @classmethod
    def load_proposer(cls, bundle: Bundle, name: str) -> Proposer:
        level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = _session(folded_graph(bundle, name), level)
        return lambda latency: session.run(None, {"latency": np.array([[latency]], "f")})[0][0]

    def begin(self) -> None:
        pass

    def launch(self, unit: str) -> None:
        self._units[unit]()
        self._last = unit

    def features(self) -> Array:
        _, edge = unit_edges(self.bundle.space, self._last)
        assert edge is not None
        values = self._edges[edge]
        batch, _, height, width = values.shape
        groups = values.reshape(batch, -1, height, width, self._groups[edge])
        return np.moveaxis(groups, -1, 2).copy().reshape(values.shape)

    def _compile(self, unit: str) -> bytes:
        from timelynet_ros.engine.blocked import blocked_graph  # A warm start is spared onnx.

        start, end = (
            edge is not None and self._groups[edge] > 1
            for edge in unit_edges(self.bundle.space, unit)
        )
        return blocked_graph(folded_graph(self.bundle, unit), start, end)

    def _bind(self, session: ort.InferenceSession, unit: str) -> ort.IOBinding:
        start, end = unit_edges(self.bundle.space, unit)
        (_, image), *head_inputs = self.inputs.items()
        inputs = {FEATURES: image if start is None else self._edges[start]}
        if end is None:
            inputs, outputs = inputs | dict(head_inputs), self.outputs
        else:
            outputs = {ENCODED: self._edges[end]}
        binding = session.io_binding()
        for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
            for name, array in arrays.items():
                bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        return binding


def _probe_group() -> bytes:
    from timelynet_ros.engine.blocked import group_size

    return str(group_size()).encode()


def _session(graph: bytes | Path, level: ort.GraphOptimizationLevel) -> ort.InferenceSession:
    """A session that is given bytes keeps them, so large graphs come as files."""
    _share_one_arena()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = level
    options.add_session_config_entry("session.use_env_allocators", "1")
    return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@cache
def _share_one_arena() -> None:
    """Units then reuse the same warm scratch memory, instead of keeping an arena each."""
    memory = ort.OrtMemoryInfo(
        "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
    )
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg(0, 1, -1, -1))
