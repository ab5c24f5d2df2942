"""Layers that heads are built from. Parameters have the names that PyTorch's own would have."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def stack(*sizes: int, dropout: bool = False, last: nn.Module | None = None) -> nn.Sequential:
    """Linear layers with a ReLU between them, and dropout after the second if asked."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        layers += [nn.ReLU()] * (index > 0) + [nn.Linear(inputs, outputs)]
        layers += [nn.Dropout(0.5)] * (dropout and index == 1)
    return nn.Sequential(*layers, *([last] if last else []))


def sine_code(rows: int, columns: int, width: int, device: torch.device) -> Tensor:
    """DETR's code for each cell's place (Carion et al., 2020): half for rows, half for columns."""
    periods = 10_000 ** (torch.arange(0, width // 2, 2, device=device) / (width // 2))

    def waves(count: int) -> Tensor:
        phases = torch.arange(1, count + 1, device=device)[:, None] * (math.tau / count) / periods
        return torch.stack([phases.sin(), phases.cos()], 2).flatten(1)

    down, across = waves(rows)[:, None].expand(-1, columns, -1), waves(columns).expand(rows, -1, -1)
    return torch.cat([down, across], 2).flatten(0, 1)


class Attention(nn.Module):
    """`nn.MultiheadAttention` takes a fused path at inference, which cannot be exported."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self._heads, self._dropout = heads, dropout
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * width, width)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * width))
        self.out_proj = nn.Linear(width, width)

    def forward(self, *query_key_value: Tensor) -> Tensor:
        parts = query_key_value, self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3)
        query, key, value = (
            functional.linear(x, weight, bias)
            .reshape(int(x.shape[0]), int(x.shape[1]), self._heads, -1)
            .transpose(1, 2)
            for x, weight, bias in zip(*parts, strict=True)
        )
        seen = functional.scaled_dot_product_attention(
            query, key, value, dropout_p=self._dropout * self.training
        )
        joined: Tensor = self.out_proj(seen.transpose(1, 2).flatten(2))
        return joined


class TransformerLayer(nn.Module):
    """Each step is added to its input and then normalised. A decoder's also reads a memory."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float, decodes: bool) -> None:
        super().__init__()
        self.self_attn = Attention(width, heads, dropout)
        self.multihead_attn = Attention(width, heads, dropout) if decodes else None
        self.linear1, self.linear2 = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + decodes))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, places: Tensor | float = 0, memory: Tensor | None = None
    ) -> Tensor:
        placed = x + places
        x = self.norms[0](x + self.dropout(self.self_attn(placed, placed, x)))
        if self.multihead_attn:
            x = self.norms[1](x + self.dropout(self.multihead_attn(x + places, memory, memory)))
        hidden = self.dropout(functional.gelu(self.linear1(x)))
        result: Tensor = self.norms[-1](x + self.dropout(self.linear2(hidden)))
        return result
