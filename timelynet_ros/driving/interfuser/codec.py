"""From pictures and points to the network's views and histogram."""

import numpy as np

from timelynet_ros.driving.interfuser.presets import Crop, InterFuserShape
from timelynet_ros.driving.tcp.codec import encode_image
from timelynet_ros.geometry import Array
from timelynet_ros.sensors import Lidar

_GROUND_M = 0.5
_OVERHEAD_M = 2.5
_FULL_BIN = 5


def encode_view(image: Array, crop: Crop, out: Array) -> None:
    """A smaller view fills the top left of `out`, so that all views make one batch."""
    kept = [
        slice(round(now * margin), round(now * (1 - margin)))
        for now, margin in (
            (now, (1 - size / scaled) / 2)
            for now, size, scaled in zip(image.shape[1::-1], crop.size, crop.scaled, strict=True)
        )
    ]
    width, height = crop.size
    out[:, height:] = out[:, :, width:] = 0.0
    encode_image(image[kept[1], kept[0]], out[:, :height, :width])


def encode_points(points: Array, lidar: Lidar, shape: InterFuserShape, out: Array) -> None:
    """Count the points on the ground and above it. The third plane is the sum of those two.

    When `extended`, it counts those overhead instead, which tells a pole from a pedestrian.
    """
    histogram, (right_m, left_m) = shape.histogram, shape.histogram.left_m
    rows, columns = histogram.rows, histogram.columns
    row = (points[:, 1] - lidar.y_m - right_m) * (rows / (left_m - right_m))
    column = (lidar.x_m + histogram.ahead_m - points[:, 0]) * (columns / histogram.ahead_m)
    inside = np.flatnonzero((row >= 0) & (row < rows) & (column >= 0) & (column < columns))
    heights = points[inside, 2]
    plane = (heights > _GROUND_M).astype(int) + (shape.extended & (heights > _OVERHEAD_M))
    bins = (plane * rows + row[inside].astype(int)) * columns + column[inside].astype(int)
    counts = np.bincount(bins, minlength=out.size).reshape(out.shape)
    np.divide(np.minimum(counts, _FULL_BIN), _FULL_BIN, out=out, casting="same_kind")
    if not shape.extended:
        np.add(out[0], out[1], out=out[2])
