"""What a tensor's bytes stand for."""

import math
from typing import NamedTuple

import numpy as np

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.edges import edge_shapes
from timelynet_ros.geometry import Array

_LEVELS = 255
_NARROWEST = 1 / 64  # Of the widest channel's range.
_CACHED_VALUES = 128 * 1024  # So many floats fit a core's own cache.


def byte_edges(bundle: Bundle) -> set[int]:
    """The edges whose features are kept as bytes, because floats would be slow to move.

    The others, and always the last, stay in FP32. Rounding them would add up along the shortcuts,
    whereas a block's own rounding touches only the little that it adds.
    """
    shapes = edge_shapes(bundle)[:-1]
    return {edge for edge, shape in enumerate(shapes) if math.prod(shape) > _CACHED_VALUES}


class Grid(NamedTuple):
    """A byte `b` in channel `c` stands for `(b - zero) * step * gains[c]`."""

    step: float
    gains: list[float]
    zero: int

    @classmethod
    def covering(cls, lows: Array, highs: Array) -> "Grid":
        """Each channel's range is the geometric mean of its own and the widest channel's.

        One range for all would round the faint channels away. With its own, a channel that the
        few calibration frames hardly woke would be clipped on the first frame that does.
        """
        low, high = min(float(lows.min()), 0.0), max(float(highs.max()), 0.0)
        if low == high:
            return cls(1 / _LEVELS, [1.0] * len(lows), 0)
        shares = np.maximum(lows / (low or -1.0), highs / (high or 1.0)).clip(_NARROWEST)
        step = (high - low) / _LEVELS
        return cls(step, np.sqrt(shares).tolist(), round(-low / step))

    @property
    def column(self) -> Array:
        """The gains, to multiply an NCHW tensor or a convolution's weights by."""
        return np.array(self.gains, np.float32).reshape(1, -1, 1, 1)


# By unit, then by tensor: what its INT8 convolutions read, and its edges that are bytes.
Grids = dict[str, dict[str, Grid]]
