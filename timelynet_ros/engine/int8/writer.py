"""Rewriting an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from timelynet_ros.geometry import Array


class Writer:
    """Takes a graph's nodes out, to be put back one by one with new ones between them.

    `node` and `constant` return the name of what they added.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph, self.taken, self._count = graph, list(graph.node), 0
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        del graph.node[:], graph.value_info[:]

    def array(self, name: str) -> Array:
        return numpy_helper.to_array(self.weights[name])

    def node(self, operator: str, inputs: list[str], output: str = "", **attributes: Any) -> str:
        output = output or self._fresh_name()
        self.graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: ArrayLike) -> str:
        name = self._fresh_name()
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def drop_unused_weights(self) -> None:
        used = {name for node in self.graph.node for name in node.input}
        for index, tensor in reversed(list(enumerate(self.graph.initializer))):
            if tensor.name not in used:
                del self.graph.initializer[index]

    def _fresh_name(self) -> str:
        self._count += 1
        return f"int8_{self._count}"
