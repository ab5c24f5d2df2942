"""A bundle's units in PyTorch, with folded weights and fixed buffers, as CUDA graphs need them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.models.fused import FusedConvolution
from timelynet_ros.models.supernet import ElasticConv
from timelynet_ros.models.units import UnitModule, load_model
from timelynet_ros.selection.space import HEADS, STEMS


class FoldedUnits:
    """The encoder runs in `dtype` with channels last, and the heads in FP32.

    Features of one shape share one buffer, so a unit's addresses do not depend on its path.
    """

    def __init__(self, bundle: Bundle, device: str, dtype: torch.dtype, fused: bool) -> None:
        manifest, model = bundle.manifest, load_model(bundle).requires_grad_(False)
        for parent in list(model.encoder.modules()):
            for name, child in list(parent.named_children()):
                if isinstance(child, ElasticConv):
                    setattr(parent, name, _FoldedConv(child, fused))
        model.heads.to(device)
        self._units, self._dtype = manifest.units, dtype
        self._modules = {unit: UnitModule(model, unit) for unit in manifest.units}
        self.inputs, self.outputs = (
            {name: torch.zeros(shape, device=device) for name, shape in shapes.items()}
            for shapes in (manifest.inputs, manifest.outputs)
        )
        self._buffers = {
            shape: self._for_encoder(torch.zeros(shape, device=device))
            for shape in {unit.output_shape for unit in manifest.units.values()}
            if shape
        }

    def run(self, unit: str) -> None:
        """A unit's first run folds its weights. Later runs only launch kernels."""
        image, *head_inputs = self.inputs.values()
        shape, module = self._units[unit].input_shape, self._modules[unit]
        features = self._for_encoder(image) if unit in STEMS else self._buffers[shape]
        if unit == HEADS:
            results = module(features.float(), *head_inputs)
            for output, result in zip(self.outputs.values(), results, strict=True):
                output.copy_(result)
        else:
            self.features(unit).copy_(module(features)[0])

    def features(self, unit: str) -> Tensor:
        """The buffer that a stem or a block writes."""
        return self._buffers[self._units[unit].output_shape or ()]

    def _for_encoder(self, features: Tensor) -> Tensor:
        return features.to(self._dtype, memory_format=torch.channels_last)


class _FoldedConv(nn.Module):
    """Keeps the weights that an elastic convolution slices and folds anew at every call."""

    def __init__(self, elastic: ElasticConv, fused: bool) -> None:
        super().__init__()
        self._elastic, self._fused = elastic, fused
        self._operator = FusedConvolution if fused else functional.conv2d
        self._arguments: dict[int, tuple[Any, ...]] = {}

    def forward(self, x: Tensor, variant: int = 0) -> Tensor | FusedConvolution:
        if variant not in self._arguments:
            with _ConvolutionSpy() as spy:
                self._elastic(torch.zeros(1, x.shape[1], 1, 1), variant)
            _, weight, bias, *geometry = spy.arguments
            arguments = (weight.to(x, memory_format=torch.channels_last), bias.to(x), *geometry)
            zeros = [functional.conv2d(x, *arguments).zero_()] if self._fused else []
            self._arguments[variant] = (*arguments, *zeros)
        return self._operator(x, *self._arguments[variant])


class _ConvolutionSpy(TorchFunctionMode):
    """Notes the arguments of a convolution, so that folding is written in the model alone."""

    arguments: tuple[Any, ...]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is functional.conv2d:
            self.arguments = args
        return func(*args, **(kwargs or {}))
