"""One subnet compiled as one graph: the speed of a network that cannot change."""

from collections.abc import Iterable, Sequence
from functools import partial

import onnx
import onnxruntime as ort
from onnx import compose, helper

from timelynet_ros.benchmark.timing import Side
from timelynet_ros.engine.backends.openvino_int8 import OpenVinoInt8
from timelynet_ros.engine.base import Engine
from timelynet_ros.engine.graphs import folded_graph


def whole_graph(engine: Engine, units: Sequence[str], gpu: bool) -> Side:
    """In the engine's precision, on its inputs. FP32 is ONNX Runtime's, and INT8 is OpenVINO's."""
    inputs = list(engine.inputs.values())
    if isinstance(engine, OpenVinoInt8):
        request = engine.compile(joined(map(engine.graph, units))).create_infer_request()
        run = partial(request.infer, inputs, share_inputs=True, share_outputs=True)
        return Side("OpenVINO, one graph", "int8", run)
    graph = joined(folded_graph(engine.bundle, unit) for unit in units)
    if gpu:
        from timelynet_ros.engine.backends.onnxruntime_cuda import cuda_session

        session = cuda_session(graph)
    else:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return Side("ONNX Runtime, one graph", "fp32", partial(session.run, None, feed))


def joined(graphs: Iterable[bytes]) -> bytes:
    """Feed each graph's output to the first input of the next. Other inputs stay, in order."""
    first, *others = (
        compose.add_prefix(onnx.load_from_string(graph), f"unit{index}/")
        for index, graph in enumerate(graphs)
    )
    whole = first.graph
    for part in (other.graph for other in others):
        features, *more = part.input
        whole.node.append(helper.make_node("Identity", [whole.output.pop().name], [features.name]))
        whole.node.extend(part.node)
        whole.initializer.extend(part.initializer)
        whole.input.extend(more)
        whole.output.extend(part.output)
    content: bytes = first.SerializeToString()
    return content
