"""From a checkpoint of TimelyNet's authors, or of TCP, to a bundle."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch

from timelynet_ros.driving.tcp.presets import BASELINES, PRESETS, TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import Provenance, file_hash
from timelynet_ros.errors import InputError
from timelynet_ros.files import require_empty
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.models.tcp import RoachHeads
from timelynet_ros.recordings.pickles import read_state_dict
from timelynet_ros.recordings.tcp_run import read_run
from timelynet_ros.training.export import PROPOSER_STEPS, write_bundle
from timelynet_ros.training.foreign import Layer, Shapes, check_weights, ofa_layers, resnet_layers
from timelynet_ros.training.quality import arithmetic_quality, fit_quality
from timelynet_ros.training.survey import Survey
from timelynet_ros.training.untrained import stand_in_samples

_ENCODER = "perception."
_CLASSIFIERS = (f"{_ENCODER}fc.", f"{_ENCODER}classifier.")
_CLASSES = 1000
_EMBEDDING_READERS = ("join_traj.0", "speed_branch.0")
_FITTED_FRAMES, _FITTED_SUBNETS = 16, 120


def import_checkpoint(
    checkpoint: Path, folder: Path, run: Path | None, progress: Callable[[float], None]
) -> str:
    """Write the bundle and return its preset. With `run`, fit the quality model to its frames."""
    require_empty(folder)
    frames = read_run(run) if run else []
    weights = read_weights(checkpoint)
    preset = recognise(weights, checkpoint)
    model = load_weights(weights, PRESETS[preset], f"{checkpoint} does not fit {preset}.")
    del weights  # As large as the model.
    if frames:
        samples = [frame.observation() for frame in frames[:: -(-len(frames) // _FITTED_FRAMES)]]
        quality = fit_quality(Survey(model, samples, _FITTED_SUBNETS, progress), "tcp")
    else:
        samples, quality = stand_in_samples(model.architecture), arithmetic_quality(model)
    origin = Provenance(source=f"the data of {checkpoint.name} ({file_hash(checkpoint)[:12]})")
    write_bundle(
        folder, preset, model, samples, quality, origin, PROPOSER_STEPS, "tcp", bool(frames)
    )
    progress(1.0)
    return preset


def read_weights(checkpoint: Path) -> dict[str, Array]:
    """The weights by their names in TCP's model, without Lightning's or DataParallel's prefix."""
    if not checkpoint.is_file():
        raise InputError(f"{checkpoint} is not a file. Give the checkpoint, such as model.ckpt.")
    return {
        name.removeprefix("module.").removeprefix("model.").removeprefix("module."): values
        for name, values in read_state_dict(checkpoint).items()
        if not name.endswith(".num_batches_tracked")
    }


def recognise(weights: Mapping[str, Array], checkpoint: Path) -> str:
    """The preset whose encoder's names differ least from the checkpoint's."""
    theirs = {name for name in weights if name.startswith(_ENCODER)}
    if not theirs:
        raise InputError(
            f"{checkpoint} has no image encoder: model.{_ENCODER}* is missing. Give a checkpoint "
            "from training TimelyNet or TCP. Roach's, which TCP's repository holds, is not one."
        )

    def difference(preset: str) -> int:
        with torch.device("meta"):
            layers = _layers(Model(PRESETS[preset]))
        return len(theirs ^ {name for layer in layers for name in layer.shapes})

    return min(["paper", *BASELINES], key=difference)


def load_weights(weights: Mapping[str, Array], architecture: Architecture, what: str) -> Model:
    """Every variant of a block gets its slice of the checkpoint's one set of statistics."""
    model, hidden = Model(architecture).eval(), TcpShape.of(architecture).hidden
    layers, heads = _layers(model), dict(model.heads.named_parameters())
    expected: Shapes = {name: shape for layer in layers for name, shape in layer.shapes.items()}
    for name, value in (*heads.items(), *RoachHeads(hidden, hidden).named_parameters()):
        expected[name] = tuple(value.shape)

    # TCP's heads read the ResNet's class scores. The authors' read the features before them.
    speed_reader = weights.get("speed_branch.0.weight", np.empty(0))
    reads_classes = speed_reader.shape[1:] == (_CLASSES,)
    if reads_classes:
        channels = architecture.space.widths[-1]
        expected[f"{_ENCODER}fc.weight"] = _CLASSES, channels
        expected[f"{_ENCODER}fc.bias"] = (_CLASSES,)
        for reader in _EMBEDDING_READERS:
            outputs, inputs = expected[f"{reader}.weight"]
            expected[f"{reader}.weight"] = outputs, inputs - channels + _CLASSES
    used = {n: v for n, v in weights.items() if n in expected or not n.startswith(_CLASSIFIERS)}
    check_weights(used, expected, what, "Give a whole checkpoint of an unchanged model.")
    if reads_classes:
        _fold_classifier(used)

    for layer in layers:
        layer.load(used)
    for name, parameter in heads.items():
        parameter.data.copy_(torch.from_numpy(used[name]))
    return model


def _layers(model: Model) -> list[Layer]:
    name = ofa_layers if model.architecture.space.family == "ofa" else resnet_layers
    return name(model.encoder, _ENCODER)


def _fold_classifier(weights: dict[str, Array]) -> None:
    """No ReLU follows the classifier, so it merges into each layer that reads it."""
    matrix, bias = (weights[f"{_ENCODER}fc.{part}"].astype(float) for part in ("weight", "bias"))
    for reader in _EMBEDDING_READERS:
        of_classes, of_state = np.hsplit(weights[f"{reader}.weight"], [_CLASSES])
        weights[f"{reader}.weight"] = np.hstack([of_classes @ matrix, of_state])
        weights[f"{reader}.bias"] = weights[f"{reader}.bias"] + of_classes @ bias
