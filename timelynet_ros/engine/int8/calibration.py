"""How far each activation ranges on a bundle's training frames, whatever ran before it."""

import itertools
from collections.abc import Iterator

import numpy as np
import onnx
import onnxruntime as ort

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.edges import unit_edges
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.engine.int8 import CALIBRATING
from timelynet_ros.engine.int8.grid import Grid, Grids, byte_edges
from timelynet_ros.engine.int8.layers import int8_layers
from timelynet_ros.geometry import Array

_PATHS_PER_FRAME = 2


def calibrate(bundle: Bundle) -> Grids:
    """Carry the frames down the network together, each along a subnet of its own.

    At each step every variant sees every frame, so that only one unit is compiled at a time.
    """
    space, rng = bundle.space, np.random.default_rng(0)
    image = next(iter(bundle.manifest.inputs))
    samples = bundle.samples()[CALIBRATING] * _PATHS_PER_FRAME
    frames = [sample | {FEATURES: sample[image]} for sample in samples]
    paths = [space.units(space.sample(rng, size)) for size in np.linspace(1, 0, len(frames))]

    # Tensors that must share a grid share a list, of each channel's lows and highs. A unit may
    # follow any of several others, so that holds for all that write to one edge.
    as_bytes = byte_edges(bundle)
    at_edges: dict[int | None, list[Array]] = {}
    extremes: dict[str, dict[str, list[Array]]] = {}
    for _, variants in itertools.groupby(space.all_units, lambda u: space.blocks.get(u, ())[:2]):
        arriving = list(frames)
        for unit in variants:
            model, layers = int8_layers(bundle, unit)
            start, end = unit_edges(space, unit)
            own = extremes[unit] = {name: [] for name in layers.values()}
            own |= {FEATURES: at_edges[start]} if start in as_bytes else {}
            own |= {ENCODED: []} if end in as_bytes else {}
            _share_along_shortcuts(model.graph, own)
            if end in as_bytes:
                own[ENCODED] = at_edges.setdefault(end, own[ENCODED])
            names = {*own, *[ENCODED] * (end is not None)}
            for index, tensors in enumerate(_observe(model, names, arriving)):
                for name, rows in own.items():
                    rows.extend(_lows_and_highs(tensors[name]))
                if end is not None and unit in paths[index]:
                    frames[index] = frames[index] | {FEATURES: tensors[ENCODED]}
    return {
        unit: {name: Grid.covering(np.min(rows, 0), np.max(rows, 0)) for name, rows in own.items()}
        for unit, own in extremes.items()
    }


def _share_along_shortcuts(graph: onnx.GraphProto, extremes: dict[str, list[Array]]) -> None:
    """On one grid, a shortcut's bytes can be added inside the convolution."""
    rectified = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Relu"}
    maps = {ENCODED, *(node.input[0] for node in graph.node if node.op_type == "Conv")}
    for node in graph.node:
        total = rectified.get(node.output[0], node.output[0])
        if node.op_type == "Add" and total in maps & extremes.keys():
            for shortcut in (name for name in node.input if name in extremes):
                extremes[total] = extremes[shortcut]


def _observe(
    model: onnx.ModelProto, names: set[str], frames: list[dict[str, Array]]
) -> Iterator[dict[str, Array]]:
    """Each frame's inputs, and the named tensors."""
    if not (outputs := sorted(names - {FEATURES})):
        yield from frames
        return
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    for frame in frames:
        feed = {value.name: frame[value.name] for value in model.graph.input}
        yield feed | dict(zip(outputs, session.run(outputs, feed), strict=True))


def _lows_and_highs(tensor: Array) -> tuple[Array, Array]:
    """For each channel of a convolution's maps, or each column of a linear layer's rows."""
    axes = (0, 2, 3) if tensor.ndim == 4 else tuple(range(tensor.ndim - 1))
    return tensor.min(axes), tensor.max(axes)
