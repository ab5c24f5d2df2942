"""A subnet built from the `ofa` package's own layers, as the paper runs it: in eager PyTorch."""

import copy
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from timelynet_ros.benchmark.timing import Side
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Heads
from timelynet_ros.models.supernet import Bottleneck, ElasticConv, Stem
from timelynet_ros.models.units import load_model
from timelynet_ros.selection.space import STEMS

_DATA_LOADER = "ofa.utils.my_dataloader"


def import_ofa(module: str) -> Any:
    """`ofa` imports torchvision for its ImageNet loader alone, so that one module is left empty."""
    sys.modules.setdefault(_DATA_LOADER, ModuleType(_DATA_LOADER))
    return importlib.import_module(f"ofa.{module}")


def static_subnet(bundle: Bundle, units: Sequence[str]) -> Any:
    """What `OFAResNets.get_active_subnet` extracts, with the bundle's widths and weights.

    It ends at the feature map, like our encoder.
    """
    layers, encoder = import_ofa("utils.layers"), load_model(bundle).encoder

    def convolution(source: ElasticConv, variant: int = 0) -> nn.Module:
        layer: nn.Module = layers.ConvLayer(
            source.weight.shape[1], source.outputs[variant], 3, source.stride
        )
        _copy_weights(source, variant, layer)
        return layer

    def bottleneck(source: Bottleneck, variant: int) -> Any:
        inputs, outputs = source.reduce.weight.shape[1], source.restore.outputs[variant]
        middle = source.reduce.outputs[variant]
        block = layers.ResNetBottleneckBlock(inputs, outputs, 3, source.stride, mid_channels=middle)
        _copy_weights(source.reduce, variant, block.conv1)
        _copy_weights(source.spatial, variant, block.conv2)
        _copy_weights(source.restore, variant, block.conv3)
        if source.shortcut is not None:
            _copy_weights(source.shortcut, 0, block.downsample)
        return block

    assert isinstance(encoder.stem, Stem)
    full = STEMS.index(units[0])
    stem = [convolution(encoder.stem.first), convolution(encoder.stem.last, full)]
    if full:
        width = bundle.space.stem_channels[0]
        shortcut = layers.IdentityLayer(width, width)
        stem.insert(1, layers.ResidualBlock(convolution(encoder.stem.residual), shortcut))
    blocks = []
    for stage, position, variant in map(bundle.space.blocks.__getitem__, units[1:]):
        source = encoder.blocks[f"{stage}_{position}"]
        assert isinstance(source, Bottleneck)
        blocks.append(bottleneck(source, variant))
    network = import_ofa("imagenet_classification.networks").ResNets(stem, blocks, nn.Identity())
    network.global_avg_pool = nn.Identity()
    return network.eval()


def eager_forms(
    network: nn.Module, inputs: Sequence[Array], gpu: bool, heads: Heads | None = None
) -> list[Side]:
    """The network as extracted, and with each thing that speeds up eager inference in FP32.

    On a GPU, PyTorch's convolutions round to TF32 by default, so each form runs with and without.
    """
    device = "cuda" if gpu else "cpu"
    torch.backends.cudnn.benchmark = True
    pixels, *others = (
        torch.from_numpy(x).pin_memory() if gpu else torch.from_numpy(x) for x in inputs
    )
    if heads:
        heads.to(device)

    def form(label: str, module: nn.Module, layout: torch.memory_format, tf32: bool) -> Side:
        module.to(device, memory_format=layout)  # type: ignore[call-overload]

        @torch.inference_mode()
        def run() -> Tensor | list[Tensor]:
            torch.backends.cudnn.allow_tf32 = tf32
            features: Tensor = module(pixels.to(device, non_blocking=True, memory_format=layout))
            if heads:
                outputs = heads.drive(features, *(x.to(device, non_blocking=True) for x in others))
                return [output.cpu() for output in outputs]
            if gpu:
                torch.cuda.synchronize()
            return features

        return Side(
            f"ofa, eager PyTorch, {label}{', TF32' * tf32}", "tf32" if tf32 else "fp32", run
        )

    forms = [
        ("as extracted", network, torch.contiguous_format),
        ("batch norm folded", _folded(network), torch.contiguous_format),
        ("batch norm folded, channels last", _folded(network), torch.channels_last),
    ]
    return [form(*each, tf32) for each in forms for tf32 in (False, True)[: 1 + gpu]]


def _copy_weights(source: ElasticConv, variant: int, layer: Any) -> None:
    outputs, inputs, _, _ = layer.conv.weight.shape
    layer.conv.load_state_dict({"weight": source.weight[:outputs, :inputs]})
    statistics = source.statistics[variant]
    layer.bn.weight.data, layer.bn.bias.data = source.scale[:outputs], source.shift[:outputs]
    layer.bn.running_mean, layer.bn.running_var = statistics.mean, statistics.var


def _folded(network: nn.Module) -> nn.Module:
    network = copy.deepcopy(network)
    layer: Any
    for layer in [module for module in network.modules() if hasattr(module, "bn")]:
        layer.conv = fuse_conv_bn_eval(layer.conv, layer.bn)
        del layer.bn
    return network
