"""Where units meet. Edge 0 follows the stem, and edge n carries every output of the n-th stage."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import HEADS, STEMS, SearchSpace

_CACHE_LINE = 64


def unit_edges(space: SearchSpace, unit: str) -> tuple[int | None, int | None]:
    """The edge that a unit reads and the one that it writes. A stem and the heads have one each."""
    if unit in STEMS:
        return None, 0
    if unit == HEADS:
        return len(space.widths), None
    stage, block, _ = space.blocks[unit]
    return stage + (block > 0), stage + 1


def edge_shapes(bundle: Bundle) -> list[tuple[int, ...]]:
    units = bundle.manifest.units
    read = {unit_edges(bundle.space, name)[0]: unit.input_shape for name, unit in units.items()}
    return [read[edge] for edge in range(len(bundle.space.widths) + 1)]


def overlaid(shapes: Sequence[tuple[int, ...]], types: Sequence[DTypeLike]) -> list[Array]:
    """An array of each shape and type, all on the same memory, which starts on a cache line."""
    size = max(math.prod(s) * np.dtype(t).itemsize for s, t in zip(shapes, types, strict=True))
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return [np.ndarray(*own, memory, start) for own in zip(shapes, types, strict=True)]
