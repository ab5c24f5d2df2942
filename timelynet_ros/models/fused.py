"""A convolution that waits to see what follows it, so that cuDNN can do it all in one kernel.

PyTorch would launch four: the convolution, its bias, the shortcut's sum and the ReLU.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class FusedConvolution:
    """It takes `conv2d`'s arguments, and stands for the result in the encoder's `forward`."""

    x: Tensor
    weight: Tensor
    bias: Tensor
    stride: int
    padding: int
    zeros: Tensor  # Shaped like the result.
    shortcut: Tensor | None = None

    def __add__(self, other: "Tensor | FusedConvolution") -> "FusedConvolution":
        shortcut = _plain(other)
        return replace(
            self, shortcut=shortcut if self.shortcut is None else self.shortcut + shortcut
        )

    def relu_(self) -> Tensor:
        # cudnn_convolution_relu would add 0 times uninitialised memory, which may hold a NaN.
        addend = self.zeros if self.shortcut is None else self.shortcut
        geometry = [self.stride] * 2, [self.padding] * 2, [1, 1]
        return torch.cudnn_convolution_add_relu(
            self.x, self.weight, addend, 1.0, self.bias, *geometry, 1
        )

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        """Any other operator gets the plain result."""
        return func(*map(_plain, args), **(kwargs or {}))


def _plain(value: Any) -> Any:
    if not isinstance(value, FusedConvolution):
        return value
    result = functional.conv2d(value.x, value.weight, value.bias, value.stride, value.padding)
    return result if value.shortcut is None else result + value.shortcut
