"""InterFuser's LiDAR encoder, transformer and heads (Shao et al., CoRL 2022).

They keep its axes, right and backward, and its order of tokens and queries.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from timelynet_ros.driving.interfuser.density import CHANNELS
from timelynet_ros.driving.interfuser.presets import InterFuserShape
from timelynet_ros.driving.tcp.codec import SPEED_SCALE_MPS, STATE_SIZE
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.models.layers import TransformerLayer, sine_code, stack
from timelynet_ros.models.model import Heads
from timelynet_ros.models.supernet import BasicBlock, ElasticConv, map_size

_HIDDEN, _SPEED_COPIES = 64, 32
_SUMMARY = 256
_LENGTH_M = 10.0  # The unit of the extension's lengths.


class LidarEncoder(nn.Module):
    """ResNet-D (He et al., 2019): three small convolutions first, and shortcuts that average."""

    def __init__(self, widths: tuple[int, ...], blocks: int) -> None:
        super().__init__()
        inputs, half = widths[0], widths[0] // 2
        self.stem = nn.ModuleList(
            ElasticConv(*sizes)
            for sizes in ((3, [half], 3, 2), (half, [half], 3, 1), (half, [inputs], 3, 1))
        )
        self.blocks, self._per_stage = nn.ModuleList(), blocks
        for stage, width in enumerate(widths):
            for block in range(blocks):
                stride = 2 if stage and not block else 1
                self.blocks.append(BasicBlock(inputs, [width], width, stride, pooled=True))
                inputs = width

    def forward(self, x: Tensor) -> list[Tensor]:
        """The output of each stage."""
        for conv in self.stem:
            x = conv(x).relu_()
        maps = [functional.max_pool2d(x, 3, 2, 1)]
        for block in self.blocks:
            maps.append(block(maps[-1], 0))
        return maps[self._per_stage :: self._per_stage]


class Extension(nn.Module):
    """Short cuts past attention, which takes long to learn where to look.

    A cell's query starts from the LiDAR's features in that cell. The other queries start from a
    summary of all the views, the target and the turn command, which also gives a first path.
    """

    def __init__(self, shape: InterFuserShape, view_tokens: int) -> None:
        super().__init__()
        self._width = width = shape.width
        self.cells = nn.Conv2d(shape.lidar_widths[0], width, 1)
        self.route = stack(STATE_SIZE + 3, _HIDDEN, _HIDDEN, last=nn.ReLU())
        sizes = view_tokens * width + _HIDDEN, _SUMMARY, _SUMMARY, _SUMMARY
        self.summary = stack(*sizes, last=nn.ReLU())
        self.queries = nn.Linear(_SUMMARY, (1 + shape.waypoints) * width)
        self.steps = nn.Linear(_SUMMARY, shape.waypoints * 2)
        self.light_m = nn.Linear(width, 1)

    def forward(self, views: Tensor, lidar: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """What is added to the queries, and to the waypoints."""
        target = state[:, 1:3]
        bearing = target / (target.square().sum(1, keepdim=True) + 1.0).sqrt()
        route = [target / _LENGTH_M, bearing, (target / 4).tanh(), state[:, 3:]]
        summary = self.summary(torch.cat([views.flatten(1), self.route(torch.cat(route, 1))], 1))
        cells = self.cells(lidar).flip(2).permute(0, 3, 2, 1).flatten(1, 2)
        count = int(cells.shape[0])
        queries = torch.cat([cells, self.queries(summary).reshape(count, -1, self._width)], 1)
        return queries, self.steps(summary).reshape(count, -1, 2).cumsum(1)


class InterFuserHeads(Heads):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.shape = shape = InterFuserShape.of(architecture)
        space, width, sources = architecture.space, shape.width, len(shape.views) + 1
        self.outputs = ("waypoints", "density", "junction", "light", "stop")
        self.outputs += ("light_m",) * shape.extended
        self._sizes = [map_size(space, *view.size[::-1]) for view in shape.views]
        self._cells = shape.grid.rows * shape.grid.columns

        self.lidar = LidarEncoder(shape.lidar_widths, shape.lidar_blocks)
        self.view_tokens = nn.Conv2d(space.widths[-1], width, 1)
        self.lidar_tokens = nn.Conv2d(shape.lidar_widths[-1], width, 1)
        self.source_codes = nn.Parameter(torch.rand(sources, width))
        self.mean_codes = nn.Parameter(torch.rand(sources, width))
        self.queries = nn.Parameter(torch.rand(self._cells + 1 + shape.waypoints, width))
        self.query_codes = nn.Parameter(torch.rand(1 + shape.waypoints, width))
        layer = width, shape.attention_heads, shape.feed_forward, shape.dropout
        self.encoder, self.decoder = (
            nn.ModuleList(TransformerLayer(*layer, decodes) for _ in range(count))
            for count, decodes in zip(shape.layers, (False, True), strict=True)
        )
        self.norm = nn.LayerNorm(width)
        self.target, self.step = nn.Linear(2, _HIDDEN), nn.Linear(_HIDDEN, 2)
        self.gru = nn.GRU(width, _HIDDEN, batch_first=True)
        self.density = stack(width + _SPEED_COPIES * (not shape.extended), _HIDDEN, CHANNELS)
        self.junction, self.light, self.stop = (nn.Linear(width, 2) for _ in range(3))
        tokens = sum(map(math.prod, self._sizes))
        self.extension = Extension(shape, tokens) if shape.extended else None

    def drive(self, features: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        waypoints, density, *rest = self(features, *others)
        return waypoints, density.sigmoid(), *rest

    def forward(self, features: Tensor, histogram: Tensor, state: Tensor) -> list[Tensor]:
        """As `drive`, but with the density map before its sigmoid."""
        shape, count, lidar = self.shape, len(self._sizes), self.lidar(histogram)
        batch = self.view_tokens(features)
        views = [
            batch[i::count, :, :rows, :columns] for i, (rows, columns) in enumerate(self._sizes)
        ]
        memory = self._tokens([*views, self.lidar_tokens(lidar[-1])])
        for layer in self.encoder:
            memory = layer(memory)

        x = self.queries.expand(int(state.shape[0]), -1, -1)
        if self.extension:
            seen = torch.cat([view.flatten(1) for view in views], 1)
            starts, first_path = self.extension(seen, lidar[0], state)
            x = x + starts
        grid = sine_code(shape.grid.rows, shape.grid.columns, shape.width, x.device)
        places = torch.cat([grid, self.query_codes])
        for layer in self.decoder:
            x = layer(x, places, memory)
        cells, scene, path = self.norm(x).split([self._cells, 1, shape.waypoints], 1)

        classes = [head(scene[:, 0]) for head in (self.junction, self.light, self.stop)]
        if self.extension:  # It is not told the speed, which in an expert's data betrays a hazard.
            light_m = self.extension.light_m(scene[:, 0]) * _LENGTH_M
            waypoints = first_path + self._waypoints(path, state[:, 1:3] / _LENGTH_M)
            return [waypoints, self.density(cells), *classes, light_m]
        speed = (SPEED_SCALE_MPS * state[:, None, :1]).expand(-1, self._cells, _SPEED_COPIES)
        density = self.density(torch.cat([cells, speed], 2))
        return [self._waypoints(path, state[:, 1:3]), density, *classes]

    def _tokens(self, maps: list[Tensor]) -> Tensor:
        """Each map's cells, and then its mean."""
        tokens = []
        for source, cells in enumerate(maps):
            rows, columns = map(int, cells.shape[2:])
            code = sine_code(rows, columns, self.shape.width, cells.device)
            own = cells.flatten(2).transpose(1, 2) + self.source_codes[source]
            tokens += [own + code, own.mean(1, keepdim=True) + self.mean_codes[source]]
        return torch.cat(tokens, 1)

    def _waypoints(self, path: Tensor, target: Tensor) -> Tensor:
        steps: Tensor = self.step(self.gru(path, self.target(target)[None])[0])
        return steps.cumsum(1)
