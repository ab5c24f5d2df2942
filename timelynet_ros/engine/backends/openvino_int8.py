"""OpenVINO on the CPU, with the encoder and the heads' heavy layers in INT8."""

import importlib
import platform
import sys
from collections.abc import Callable
from functools import cache, cached_property, partial
from importlib import metadata
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from timelynet_ros.engine import host
from timelynet_ros.engine.backends.onnxruntime_cpu import OnnxRuntimeCpu
from timelynet_ros.engine.base import Device, Engine, Proposer
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.cache import cache_folder, cached
from timelynet_ros.engine.edges import edge_shapes, overlaid, unit_edges
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.engine.int8 import METHOD
from timelynet_ros.engine.int8.grid import Grids, byte_edges
from timelynet_ros.errors import InputError, pip_install
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import STEMS

_CONVERTER = "openvino.tools.ovc"
_GRIDS = TypeAdapter(Grids)


class OpenVinoInt8(Engine):
    """Features stay in NHWC order from the stem to the heads, in two buffers by turns."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        shapes = [(n, h, w, c) for n, c, h, w in edge_shapes(bundle)]
        as_bytes = byte_edges(bundle)
        types = [np.uint8 if edge in as_bytes else np.float32 for edge in range(len(shapes))]
        self._sides = overlaid(shapes, types), overlaid(shapes, types)
        self._side, self._last = 0, STEMS[0]
        self._folder = cache_folder(bundle, "compiled", self.device)
        self._core = _openvino().Core()
        self._settings = {
            "INFERENCE_NUM_THREADS": 1,
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,  # Where this process runs is its own choice.
            "INFERENCE_PRECISION_HINT": "f32",  # Newer CPUs would run the heads in BF16.
        }
        self._units = {}
        for unit in bundle.manifest.units:
            blob = cached(self._folder / f"{unit}.blob", partial(self._blob, unit))
            model = self._core.import_model(blob, "CPU", self._settings)
            self._units[unit] = [self._bind(model, unit, side) for side in (0, 1)]

    @classmethod
    def describe(cls) -> Device:
        if platform.machine() != "x86_64":
            raise InputError("The openvino-int8 backend needs x86-64. Use --backend onnxruntime.")
        try:
            version = metadata.version("openvino")
        except metadata.PackageNotFoundError:
            raise InputError(
                f"The openvino-int8 backend needs OpenVINO. Run: {pip_install('openvino')}"
            ) from None
        return Device(
            backend="openvino-int8",
            precision="int8",
            hardware=host.cpu_name(),
            power_mode=host.power_mode(),
            versions={"openvino": version, "quantisation": METHOD},
        )

    @classmethod
    def load_proposer(cls, bundle: Bundle, name: str) -> Proposer:
        return OnnxRuntimeCpu.load_proposer(bundle, name)

    def begin(self) -> None:
        self._side = 0

    def launch(self, unit: str) -> None:
        self._units[unit][self._side]()
        self._side, self._last = 1 - self._side, unit

    def features(self) -> Array:
        _, edge = unit_edges(self.bundle.space, self._last)
        assert edge is not None
        grid = self._grids[self._last].get(ENCODED)
        values = self._sides[self._side][edge].transpose(0, 3, 1, 2)
        return values * (grid.step * grid.column) if grid else values.copy()

    def graph(self, unit: str) -> bytes:
        from timelynet_ros.engine.int8.quantise import quantised_graph

        return quantised_graph(self.bundle, unit, self._grids[unit])

    def compile(self, graph: bytes) -> Any:
        return self._core.compile_model(self._core.read_model(graph), "CPU", self._settings)

    @cached_property
    def _grids(self) -> Grids:
        def make() -> bytes:
            from timelynet_ros.engine.int8.calibration import calibrate  # Only now: it loads onnx.

            return _GRIDS.dump_json(calibrate(self.bundle))

        return _GRIDS.validate_json(cached(cache_folder(self.bundle, METHOD) / "grids.json", make))

    def _blob(self, unit: str) -> bytes:
        return bytes(self.compile(self.graph(unit)).export_model().getvalue())

    def _bind(self, model: Any, unit: str, side: int) -> Callable[[], object]:
        start, end = unit_edges(self.bundle.space, unit)
        (_, image), *head_inputs = self.inputs.items()
        arrays = {FEATURES: image if start is None else self._sides[side][start]}
        if end is None:
            arrays |= dict(head_inputs) | self.outputs
        else:
            arrays[ENCODED] = self._sides[1 - side][end]
        openvino, request = _openvino(), model.create_infer_request()
        for name, array in arrays.items():
            request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
        # The base class's call skips a Python wrapper that costs as much as a small block.
        base: Any = super(openvino.InferRequest, request)
        return partial(base.infer, {}, True, False)


@cache
def _openvino() -> Any:
    """Import the runtime without its model converter, which sends telemetry when imported."""
    hidden = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        return importlib.import_module("openvino")
    finally:
        if hidden:
            del sys.modules[_CONVERTER]
