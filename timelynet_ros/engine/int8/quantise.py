"""From a unit's FP32 graph to one with 8-bit convolutions, whose edges are in NHWC order.

The channels' gains cost nothing at run time: a convolution's weights are multiplied by the gains
of what it reads, and divided by those of what it writes.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.edges import unit_edges
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.engine.int8.grid import Grid, byte_edges
from timelynet_ros.engine.int8.layers import int8_layers
from timelynet_ros.engine.int8.writer import Writer
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import HEADS, STEMS

# Without VNNI, x86 adds two products in 16 bits, which larger weights would overflow.
_WEIGHT_LEVELS = 64
_TO_NCHW, _TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)
_ONE = np.ones(1, np.float32)


def quantised_graph(bundle: Bundle, unit: str, grids: Mapping[str, Grid]) -> bytes:
    model, layers = int8_layers(bundle, unit)
    start, _ = unit_edges(bundle.space, unit)
    # These stay in FP32 for their other readers, and an INT8 layer rounds a copy.
    copied = {
        node.input[0]
        for node in model.graph.node
        if node.output[0] in layers and node.op_type != "Conv"
    }
    copied |= set() if start in byte_edges(bundle) else {FEATURES}
    quantiser = _Quantiser(model.graph, grids, copied)
    if unit not in STEMS:
        quantiser.read_edge()
    for node in quantiser.taken:
        quantiser.put_back(node, as_int8=node.output[0] in layers)
    if unit != HEADS:
        quantiser.write_edge()
    quantiser.drop_unused_weights()
    content: bytes = model.SerializeToString()
    return content


def round_keeping_sums(weights: Array) -> Array:
    """Round up or down so that each kernel keeps its sum; for 1×1 kernels, each output channel.

    Neighbouring inputs are alike and never negative, so errors that cancel do the least harm.
    """
    outputs, inputs, height, width = weights.shape
    groups = weights.reshape(outputs, -1, height * width if height * width > 1 else inputs)
    floors = np.floor(groups)
    fractions = groups - floors
    raised = np.arange(groups.shape[-1]) < np.rint(fractions.sum(axis=-1, keepdims=True))
    ups = np.empty(groups.shape, np.int8)
    np.put_along_axis(ups, np.argsort(-fractions), raised, axis=-1)
    return (floors.astype(np.int8) + ups).reshape(weights.shape)


class _Quantiser(Writer):
    def __init__(self, graph: onnx.GraphProto, grids: Mapping[str, Grid], copied: set[str]) -> None:
        super().__init__(graph)
        self._copies = grids
        kept = {name: grid for name, grid in grids.items() if name not in copied}
        self._answers = {value.name for value in graph.output} - {ENCODED}  # These stay plain FP32.
        readers = Counter(name for node in self.taken for name in node.input)
        self._read_once = {name for name, count in readers.items() if count == 1}
        # What goes only into a max-pool takes the grid of what comes out.
        pools = (n for n in self.taken if n.op_type == "MaxPool" and n.output[0] in kept)
        pooled = {node.input[0]: kept[node.output[0]] for node in pools}
        self._grids = {name: pooled[name] for name in pooled.keys() & self._read_once - {FEATURES}}
        self._grids |= kept
        self._divisors = self._foldable_gains()
        self._bytes: dict[str, tuple[str, Grid]] = {}
        self._renamed = {ENCODED: f"{ENCODED}_nchw"}

    def read_edge(self) -> None:
        self._make_channels_last(self.graph.input[0])
        self._renamed[FEATURES] = name = self.node("Transpose", [FEATURES], perm=_TO_NCHW)
        if grid := self._grids.get(FEATURES):
            self._bytes[FEATURES] = name, grid

    def write_edge(self) -> None:
        self._make_channels_last(self.graph.output[0])
        name = self._bytes[ENCODED][0] if ENCODED in self._bytes else self._renamed[ENCODED]
        self.node("Transpose", [name], ENCODED, perm=_TO_NHWC)

    def put_back(self, node: onnx.NodeProto, as_int8: bool) -> None:
        source, result, results = next(iter(node.input), ""), node.output[0], list(node.output)
        divisors = self._divisors.get(result, _ONE)
        node.output[0] = self._renamed.get(result, result)
        pools = node.op_type in ("MaxPool", "AveragePool")
        if pools and source in self._bytes and result not in self._answers:
            node.input[0], own = self._bytes[source]
            self._bytes[result] = node.output[0], own
        elif node.op_type == "Conv" and (as_int8 or result in self._divisors):
            self._convolution(node, as_int8, divisors)
        elif as_int8:
            node = self._linear(node)
        else:
            node.input[:] = [self._values(name, divisors) for name in node.input]
        self.graph.node.append(node)
        for name, written in zip(results, node.output, strict=True):
            if (grid := self._grids.get(name)) and name not in self._bytes:
                values = self._times(written, divisors / grid.column)
                self._bytes[name] = self._rounded(values, grid), grid

    def _convolution(self, node: onnx.NodeProto, as_int8: bool, divisors: Array) -> None:
        source, (weights, *bias) = node.input[0], map(self.array, node.input[1:])
        weights = weights / divisors.reshape(-1, 1, 1, 1)
        node.input[2:] = [self.constant(values / divisors.ravel()) for values in bias]
        if not as_int8:
            node.input[:2] = self._values(source), self.constant(weights)
        elif source in self._bytes:
            name, grid = self._bytes[source]
            node.input[:2] = self._decoded(name, grid), self._int8(weights * grid.column)
        else:
            grid = self._copies[FEATURES]
            maps = self.node("Transpose", [self._rounded_copy(FEATURES, grid)], perm=_TO_NCHW)
            node.input[:2] = maps, self._int8(weights * grid.column)

    def _linear(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """As a convolution, the only layer that gains from INT8 on a CPU without VNNI."""
        (source, weight, *bias), grid = node.input, self._copies[node.input[0]]
        transposed = any(a.name == "transB" and a.i for a in node.attribute)
        matrix = self.array(weight) if transposed else self.array(weight).T
        (outputs, inputs), values = matrix.shape, self._values(source)
        rows = [self._rounded_copy(values, grid), self.constant([1, -1, 1, inputs])]
        maps = self.node("Transpose", [self.node("Reshape", rows)], perm=_TO_NCHW)
        maps = self.node("Conv", [maps, self._int8(matrix[..., None, None] * grid.column), *bias])
        sizes = [self.node("Shape", [values], end=-1), self.constant([outputs])]
        rows = [self.node("Transpose", [maps], perm=_TO_NHWC), self.node("Concat", sizes, axis=0)]
        return helper.make_node("Reshape", rows, node.output)

    def _rounded_copy(self, channels_last: str, grid: Grid) -> str:
        """Round first: OpenVINO transposes for nothing only straight into a convolution."""
        values = self._times(channels_last, 1 / grid.column.ravel())
        return self._decoded(self._rounded(values, grid), grid)

    def _foldable_gains(self) -> dict[str, Array]:
        """The tensors that can be computed already divided by the gains of the grid they reach."""
        wanted, folded = {name: grid.column for name, grid in self._grids.items()}, {}
        for node in reversed(self.taken):
            if (gains := wanted.get(node.output[0])) is None or node.output[0] in self._answers:
                continue
            if node.op_type in ("Relu", "Add"):
                wanted = {name: gains for name in node.input if name in self._read_once} | wanted
                folded[node.output[0]] = gains
            elif node.op_type == "Conv" and set(node.input[1:]) <= set(self.weights):
                folded[node.output[0]] = gains
        return folded

    def _values(self, name: str, divisors: Array = _ONE) -> str:
        """One of the FP32 graph's tensors, with each channel divided."""
        if name in self._bytes:
            stored, grid = self._bytes[name]
            return self._times(self._decoded(stored, grid), grid.column / divisors)
        return self._times(self._renamed.get(name, name), self._divisors.get(name, _ONE) / divisors)

    def _times(self, name: str, factors: Array) -> str:
        return name if (factors == 1).all() else self.node("Mul", [name, self.constant(factors)])

    def _rounded(self, values: str, grid: Grid) -> str:
        return self.node("QuantizeLinear", [values, *self._step_and_zero(grid)])

    def _decoded(self, stored: str, grid: Grid) -> str:
        """Still without the gains."""
        return self.node("DequantizeLinear", [stored, *self._step_and_zero(grid)])

    def _step_and_zero(self, grid: Grid) -> list[str]:
        return [self.constant(np.float32(grid.step)), self.constant(np.uint8(grid.zero))]

    def _int8(self, weights: Array) -> str:
        """Each output channel has a scale of its own."""
        peaks = np.abs(weights).max(axis=(1, 2, 3))
        scales = np.where(peaks > 0, peaks / _WEIGHT_LEVELS, 1).astype(np.float32)
        levels = round_keeping_sums(weights / scales[:, None, None, None])
        inputs = [self.constant(v) for v in (levels, scales, np.zeros(len(scales), np.int8))]
        return self.node("DequantizeLinear", inputs, axis=0)

    def _make_channels_last(self, edge: onnx.ValueInfoProto) -> None:
        shape = [edge.type.tensor_type.shape.dim[axis].dim_value for axis in _TO_NHWC]
        element = onnx.TensorProto.UINT8 if edge.name in self._grids else onnx.TensorProto.FLOAT
        edge.CopyFrom(helper.make_tensor_value_info(edge.name, element, shape))
