"""Starting an encoder from the ImageNet weights that timm publishes.

The files are read directly. Importing timm would bring in torchvision, whose build has to match
torch's, only to make a network whose weights are then copied out.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from timelynet_ros.driving.tcp.presets import BASELINES, PRESETS
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array
from timelynet_ros.models.sorting import sort_channels
from timelynet_ros.models.supernet import Stem, Supernet
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.training.foreign import check_weights, resnet_layers

# The ResNet that each preset starts from. The others are narrower than any published one.
SOURCES = {"paper": "resnet50", "interfuser": "resnet50"} | {name: name for name in BASELINES}

_LIFT = 3.0  # More than the darkest normalised pixel lacks to zero, so that a ReLU passes all.
_FAINT = 1e-8  # A scale of zero before a ReLU would never get a gradient.


def download(resnet: str) -> Path:
    """From the Hugging Face hub, or its cache."""
    repository = f"timm/{resnet}.a1_in1k"
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # noqa: BLE001 - the hub's errors vary with its HTTP library
        raise InputError(
            f"Cannot get {repository} from the Hugging Face hub ({type(error).__name__}). Give "
            "its model.safetensors as --imagenet FILE, or train without it by --imagenet none."
        ) from None


def start_from_imagenet(encoder: Supernet, resnet: str, path: Path | None = None) -> None:
    path = path or download(resnet)
    try:
        tensors = safetensors.torch.load_file(path)
    except (SafetensorError, OSError):
        raise InputError(
            f"Cannot read {path}. Give timm's model.safetensors of {resnet}."
        ) from None
    weights = {
        name: values.float().numpy()
        for name, values in tensors.items()
        if not (name.startswith("fc.") or name.endswith(".num_batches_tracked"))
    }
    load_resnet(encoder, PRESETS[resnet].space, weights, f"{path} is not a {resnet}.")


@torch.no_grad()
def load_resnet(
    encoder: Supernet, resnet: SearchSpace, weights: Mapping[str, Array], what: str
) -> None:
    """Make the largest subnet compute that ResNet, but for the supernet's averaging shortcuts.

    Channels and blocks that the ResNet lacks keep their random weights, but start unheard.
    """
    with torch.device("meta"):
        known = resnet_layers(Supernet(resnet))
    expected = {name: shape for layer in known for name, shape in layer.shapes.items()}
    check_weights(weights, expected, what, "Give timm's model.safetensors of that network.")

    stem, *layers = resnet_layers(encoder)
    if isinstance(encoder.stem, Stem):
        _spread_stem(encoder.stem, *stem.read(weights))
    else:
        stem.load(weights)
    for layer in layers:
        if f"{layer.conv_name}.weight" in weights:
            layer.load(weights)
        elif layer.conv_name.endswith("conv3"):
            layer.conv.scale.zero_()
    if len(encoder.space.expands) > 1:
        sort_channels(encoder)


def _spread_stem(stem: Stem, kernel: Tensor, *norm: Tensor) -> None:
    """Write a 7×7 convolution of stride 2 as the stem's two 3×3, which see just as far.

    The first copies each pixel of its window to a channel of its own, lifted clear of the ReLU.
    The last applies the kernel to those, and takes the lift off again through a constant channel,
    which the padding cuts off at the same places.
    """
    copies = 3 * 3 * 3
    picks = torch.eye(copies + 1)[:, :copies].reshape(-1, 3, 3, 3)
    scale, shift = picks.sum((1, 2, 3)), torch.full([copies + 1], _LIFT)
    stem.first.assign(picks, scale, shift, torch.zeros(copies + 1), torch.ones(copies + 1))
    stem.residual.scale.fill_(_FAINT)

    # For each of the kernel's rows or columns: its place in the last window, and in the first.
    outer, inner = np.array([0, 0, 1, 1, 1, 2, 2]), np.array([0, 1, 0, 1, 2, 1, 2])
    spread = torch.zeros(len(kernel), 3, 3, 3, 3, 3)
    spread[:, :, inner[:, None], inner, outer[:, None], outer] = kernel
    spread = spread.flatten(1, 3)
    stem.last.assign(torch.cat([spread, -spread.sum(1, keepdim=True)], 1), *norm)
