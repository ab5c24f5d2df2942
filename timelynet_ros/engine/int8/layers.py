"""Which layers run in INT8: the encoder's convolutions, and the heavy layers of the heads."""

import math
from typing import Any

import onnx
from onnx import helper

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.edges import unit_edges
from timelynet_ros.engine.graphs import FEATURES, folded_graph
from timelynet_ros.engine.int8.grid import byte_edges
from timelynet_ros.selection.space import HEADS

# Multiplications. In the heads, a lighter layer would gain less time than rounding its input takes.
_HEAVY = 4_000_000
_PLAIN = {"group": 1, "alpha": 1, "beta": 1, "transA": 0}


def int8_layers(bundle: Bundle, unit: str) -> tuple[onnx.ModelProto, dict[str, str]]:
    """The unit, still in FP32, and the input of each layer to quantise, by its output.

    A layer that reads a sensor stays in FP32, and so does a shortcut from an FP32 edge.
    """
    model = onnx.load_from_string(folded_graph(bundle, unit))
    graph, (start, _) = model.graph, unit_edges(bundle.space, unit)
    if unit == HEADS:
        padded = _padded_with_zeros(graph)
        layers = [node for node in _heavy_layers(model) if node.input[0] not in padded]
    else:
        _pool_last(graph)
        layers = [node for node in graph.node if node.op_type == "Conv"]
    sensors = {value.name for value in graph.input[start is not None :]}
    spared = set() if start in byte_edges(bundle) else _shortcuts(graph)
    pairs = ((node.output[0], node.input[0]) for node in layers)
    return model, {out: read for out, read in pairs if read not in sensors and out not in spared}


def _heavy_layers(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Convolutions of maps and linear layers of rows, with constant weights and biases."""
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in inferred}
    constants = {tensor.name: tensor.dims for tensor in model.graph.initializer}

    def work(node: onnx.NodeProto) -> int:
        shape = shapes.get(node.output[0], [])
        ranks = [len(constants.get(name, ())) for name in node.input[1:]]
        settings = _settings(node)
        if any(settings.get(name, usual) != usual for name, usual in _PLAIN.items()):
            return 0
        if node.op_type == "Conv" and len(shape) == 4 and ranks in ([4], [4, 1]):
            places = math.prod(shape[:1] + shape[2:])
        elif node.op_type in ("Gemm", "MatMul") and len(shape) < 4 and ranks in ([2], [2, 1]):
            places = math.prod(shape[:-1]) if shape else 0
        else:
            return 0
        return places * math.prod(constants[node.input[1]])

    return [node for node in model.graph.node if work(node) >= _HEAVY]


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def _padded_with_zeros(graph: onnx.GraphProto) -> set[str]:
    """What reaches a padding, or a mean that counts one, with no layer in between.

    It must not become bytes: OpenVINO would pad with the byte 0, and not the value 0.
    """
    names: set[str] = set()
    for node in reversed(graph.node):
        settings = _settings(node)
        pads = any(settings.get("pads", ())) or b"SAME" in settings.get("auto_pad", b"")
        counts_padding = pads and settings.get("count_include_pad")
        passes_on = node.op_type not in ("Conv", "Gemm", "MatMul") and names & set(node.output)
        if node.op_type == "Pad" or counts_padding or passes_on:
            names.update(node.input)
    return names


def _shortcuts(graph: onnx.GraphProto) -> set[str]:
    """The outputs of the layers that lead straight from a unit's input to a sum."""
    pools = (node for node in graph.node if node.op_type == "AveragePool")
    sources = {FEATURES} | {node.output[0] for node in pools if node.input[0] == FEATURES}
    summed = {name for node in graph.node if node.op_type == "Add" for name in node.input}
    return summed & {node.output[0] for node in graph.node if sources & set(node.input)}


def _pool_last(graph: onnx.GraphProto) -> None:
    """Swap a stem's pooling and ReLU, which commute, so that the pooling can work on bytes."""
    pool, relu = graph.node[-2:]
    if (pool.op_type, relu.op_type) == ("MaxPool", "Relu"):
        pool.op_type, relu.op_type = "Relu", "MaxPool"
        relu.attribute.extend(pool.attribute)
        del pool.attribute[:], graph.value_info[:]
