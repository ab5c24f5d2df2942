"""Writing a model as a bundle."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
import torch
from torch import Tensor, nn

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.registry import default_controller
from timelynet_ros.engine import bundle as layout
from timelynet_ros.engine.bundle import Manifest, Provenance, Unit, graph_file
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.engine.reference import PROBED_LATENCIES, covering_subnets, fingerprint
from timelynet_ros.errors import InputError
from timelynet_ros.files import require_empty, write_atomic
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.models.units import UnitModule
from timelynet_ros.selection.space import HEADS
from timelynet_ros.training.inputs import make_inputs
from timelynet_ros.training.proposers import fit_proposers
from timelynet_ros.training.quality import QualityModel, fit_quality
from timelynet_ros.training.survey import Survey

PROPOSER_STEPS, QUALITY_SUBNETS, SAMPLE_FRAMES = 2000, 240, 32

_OPSET = 17  # The newest that TensorRT 10.3 and ONNX Runtime 1.17 both handle in full.


def round_weights(model: Model) -> None:
    """Round matrices to half precision, which halves the bundle. Statistics need the range."""
    for value in model.state_dict().values():
        if value.ndim > 1:
            value.copy_(value.half())


def export(
    folder: Path,
    name: str,
    model: Model,
    observations: Sequence[Observation],
    source: str,
    effort: float = 1.0,
) -> None:
    """Make a bundle of a model that was trained elsewhere, on what `source` names.

    The quality model is fitted to the observations, so give about a hundred that it has not seen.
    """
    require_empty(folder)
    if not observations:
        raise InputError("A bundle needs observations to check itself on. Give at least one.")
    controller, origin = default_controller(model.architecture), Provenance(source=source)
    survey = Survey(model.eval(), observations, math.ceil(effort * QUALITY_SUBNETS))
    quality = fit_quality(survey, controller)
    samples, steps = observations[:SAMPLE_FRAMES], math.ceil(effort * PROPOSER_STEPS)
    write_bundle(folder, name, model.cpu(), samples, quality, origin, steps, controller)


@torch.no_grad()
def write_bundle(
    folder: Path,
    name: str,
    model: Model,
    samples: Sequence[Observation],
    quality: QualityModel,
    trained_on: Provenance | None,
    proposer_steps: int = PROPOSER_STEPS,
    controller: str = "tracker",
    fitted: bool = True,
) -> None:
    """The manifest is written last, so a folder that has one is complete."""
    model.eval()
    space, sizes = model.architecture.space, quality.sizes
    inputs = {
        key: rows.astype(np.float16)
        for key, rows in make_inputs(samples, model.architecture).items()
    }
    first = {key: torch.from_numpy(rows[0]).float() for key, rows in inputs.items()}
    (_, image), *head_inputs = first.items()
    files: dict[str, bytes] = {}
    reference: dict[str, Array] = {}
    units: dict[str, Unit] = {}

    for index, subnet in enumerate(covering_subnets(space)):
        features = image
        for unit in space.units(subnet):
            module = UnitModule(model, unit)
            arguments = {FEATURES: features} | (dict(head_inputs) if unit == HEADS else {})
            outputs = module(*arguments.values())
            names = model.heads.outputs if unit == HEADS else (ENCODED,)
            if unit not in units:
                files[graph_file(unit)] = _graph(module, arguments, names, with_weights=False)
            units[unit] = Unit(
                input_shape=features.shape,
                output_shape=None if unit == HEADS else outputs[0].shape,
                weights=sizes.weights[unit],
                gain=quality.gain[unit],
            )
            for output, values in zip(names, outputs, strict=True):
                key = f"{index}/{unit}.{output}" if unit == HEADS else f"{index}/{unit}"
                reference[key] = fingerprint(values.numpy())
            features = outputs[0]

    latencies = torch.tensor(PROBED_LATENCIES)[:, None]
    for proposer, network in fit_proposers(space, sizes.work, quality.gain, proposer_steps).items():
        graph = _graph(network, {"latency": latencies[:1]}, ["scores"], with_weights=True)
        files[graph_file(proposer)] = graph
        reference[proposer] = fingerprint(network(latencies).numpy())

    files[layout.REFERENCE] = safetensors.numpy.save(reference)
    files[layout.SAMPLES] = _archive(inputs)
    if trained_on:
        weights = {key: _stored(value).numpy() for key, value in model.state_dict().items()}
        files[layout.WEIGHTS] = safetensors.numpy.save(weights)
    for path, content in files.items():
        write_atomic(folder / path, content)
    manifest = Manifest(
        name=name,
        architecture=model.architecture,
        controller=controller,
        trained_on=trained_on,
        fitted=fitted,
        inputs={key: values.shape for key, values in first.items()},
        outputs={output: values.shape for output, values in zip(names, outputs, strict=True)},
        units={unit: units[unit] for unit in space.all_units},
        action_range=quality.action_range,
        sha256={path: layout.file_hash(folder / path) for path in sorted(files)},
    )
    write_atomic(folder / layout.MANIFEST, manifest.model_dump_json(indent=1) + "\n")


def _stored(value: Tensor) -> Tensor:
    """In half precision where that loses nothing."""
    half = value.half()
    return (half if value.ndim > 1 and torch.equal(half.float(), value) else value).contiguous()


def _archive(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _graph(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], with_weights: bool
) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns that shapes become constants, which is the intent, and that it is old.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            export_params=with_weights,
            do_constant_folding=with_weights,
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _shorten_names(model.graph)
    content: bytes = model.SerializeToString()
    return content


def _shorten_names(graph: onnx.GraphProto) -> None:
    """The tracer's names are most of a weightless graph, and its notes may hold source paths."""
    edges = {value.name for value in graph.output}
    inner = [name for node in graph.node for name in node.output if name not in edges]
    short = {name: f"t{index}" for index, name in enumerate(inner)}
    for index, node in enumerate(graph.node):
        node.name, node.doc_string = f"n{index}", ""
        for names in (node.input, node.output):
            names[:] = [short.get(name, name) for name in names]
