"""The elastic image encoder, after Once-for-All's ResNet (Cai et al., ICLR 2020).

The fixed baselines are made of the original ResNet's units (He et al., CVPR 2016).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from timelynet_ros.selection.space import STEMS, SearchSpace

_EPSILON = 1e-5


class Statistics(nn.Module):
    mean: Tensor
    var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("var", torch.ones(channels))


class ElasticConv(nn.Module):
    """A convolution with batch norm whose variants use leading slices of one set of weights.

    Each variant has its own statistics. In eval mode they are folded into the weights, which
    stay trainable.
    """

    def __init__(self, inputs: int, outputs: Sequence[int], kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.outputs, self.stride, self.padding = tuple(outputs), stride, kernel // 2
        self.momentum = 0.1
        self.weight = nn.Parameter(torch.empty(max(outputs), inputs, kernel, kernel))
        self.scale = nn.Parameter(torch.ones(max(outputs)))
        self.shift = nn.Parameter(torch.zeros(max(outputs)))
        self.statistics = nn.ModuleList(Statistics(count) for count in outputs)
        nn.init.kaiming_normal_(self.weight)

    @torch.no_grad()
    def assign(
        self, weight: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, var: Tensor
    ) -> None:
        """Set the leading channels, for every variant. They then read only the leading inputs."""
        count, inputs = weight.shape[:2]
        self.weight[:count, :inputs], self.weight[:count, inputs:] = weight, 0.0
        self.scale[:count], self.shift[:count] = scale, shift
        for statistics, kept in zip(self.statistics, self.outputs, strict=True):
            assert isinstance(statistics, Statistics)
            statistics.mean[:count], statistics.var[:count] = mean[:kept], var[:kept]

    def forward(self, x: Tensor, variant: int = 0) -> Tensor:
        count, statistics = self.outputs[variant], self.statistics[variant]
        assert isinstance(statistics, Statistics)
        weight = self.weight[:count, : int(x.shape[1])]
        scale, shift = self.scale[:count], self.shift[:count]
        if self.training:
            x = functional.conv2d(x, weight, None, self.stride, self.padding)
            return functional.batch_norm(
                x, statistics.mean, statistics.var, scale, shift, True, self.momentum, _EPSILON
            )
        scale = scale / torch.sqrt(statistics.var + _EPSILON)
        weight, shift = weight * scale.view(-1, 1, 1, 1), shift - statistics.mean * scale
        return functional.conv2d(x, weight, shift, self.stride, self.padding)


class Stem(nn.Module):
    def __init__(self, middle: int, outputs: int) -> None:
        super().__init__()
        self.first = ElasticConv(3, [middle], 3, stride=2)
        self.residual = ElasticConv(middle, [middle], 3)
        self.last = ElasticConv(middle, [outputs, outputs], 3)

    def forward(self, x: Tensor, variant: int) -> Tensor:
        x = self.first(x).relu_()
        if variant:
            x = x + self.residual(x).relu_()
        return functional.max_pool2d(self.last(x, variant), 3, 2, 1).relu_()


class PlainStem(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.first = ElasticConv(3, [outputs], 7, stride=2)

    def forward(self, x: Tensor, variant: int) -> Tensor:
        return functional.max_pool2d(self.first(x), 3, 2, 1).relu_()


class BasicBlock(nn.Module):
    def __init__(
        self, inputs: int, middles: list[int], outputs: int, stride: int, pooled: bool = False
    ) -> None:
        super().__init__()
        self.stride, self._pools = stride, pooled and stride > 1
        self.spatial = ElasticConv(inputs, middles, 3, stride)
        self.restore = ElasticConv(max(middles), [outputs] * len(middles), 3)
        reshapes = stride > 1 or inputs != outputs
        self.shortcut = (
            ElasticConv(inputs, [outputs], 1, 1 if pooled else stride) if reshapes else None
        )

    def forward(self, x: Tensor, variant: int) -> Tensor:
        y = self.restore(self.spatial(x, variant).relu_(), variant)
        if self._pools:
            x = pool(x, self.stride)
        return (y + (x if self.shortcut is None else self.shortcut(x))).relu_()


class Bottleneck(nn.Module):
    """A `pooled` shortcut averages where the original ResNet's skips pixels."""

    def __init__(
        self, inputs: int, middles: list[int], outputs: int, stride: int, first: bool, pooled: bool
    ) -> None:
        super().__init__()
        self.stride, self._pools = stride, pooled and stride > 1
        self.reduce = ElasticConv(inputs, middles, 1)
        self.spatial = ElasticConv(max(middles), middles, 3, stride)
        self.restore = ElasticConv(max(middles), [outputs] * len(middles), 1)
        self.shortcut = (
            ElasticConv(inputs, [outputs], 1, 1 if pooled else stride) if first else None
        )
        if not first:
            # A block that starts close to the identity can be dropped without a shock.
            nn.init.constant_(self.restore.scale, 0.1)

    def forward(self, x: Tensor, variant: int) -> Tensor:
        y = self.spatial(self.reduce(x, variant).relu_(), variant).relu_()
        if self._pools:
            x = pool(x, self.stride)
        if self.shortcut is not None:
            x = self.shortcut(x)
        return (self.restore(y, variant) + x).relu_()


def map_size(space: SearchSpace, height: int, width: int) -> tuple[int, int]:
    """The rows and columns of the feature map of an image of this size."""
    stride: int = 2 ** (len(space.widths) + 1)
    return -(-height // stride), -(-width // stride)


def pool(x: Tensor, stride: int) -> Tensor:
    # On a map of odd size the last window overhangs, which some runtimes count as padding.
    return functional.avg_pool2d(x, stride, ceil_mode=True, count_include_pad=False)


class Supernet(nn.Module):
    def __init__(self, space: SearchSpace) -> None:
        super().__init__()
        self.space = space
        ofa = space.family == "ofa"
        self.stem = Stem(*space.stem_channels) if ofa else PlainStem(space.stem_channels[1])
        self.blocks = nn.ModuleDict()
        inputs = space.stem_channels[1]
        for stage, (genes, width) in enumerate(zip(space.stage_genes, space.widths, strict=True)):
            for block in range(len(genes)):
                stride = 2 if stage > 0 and block == 0 else 1
                shape = inputs, space.middle_channels(stage), width, stride
                self.blocks[f"{stage}_{block}"] = (
                    BasicBlock(*shape)
                    if space.family == "resnet-basic"
                    else Bottleneck(*shape, first=block == 0, pooled=ofa)
                )
                inputs = width

    def forward(self, x: Tensor, units: Sequence[str]) -> Tensor:
        """Run a chain of stem and block units."""
        for unit in units:
            if unit in STEMS:
                x = self.stem(x, STEMS.index(unit))
            else:
                stage, block, variant = self.space.blocks[unit]
                x = self.blocks[f"{stage}_{block}"](x, variant)
        return x
