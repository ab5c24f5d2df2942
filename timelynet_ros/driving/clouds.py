"""From a `PointCloud2` to points. The message may be rclpy's or a bag's."""

from typing import Any

import numpy as np

from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array

FLOAT32, FLOAT64 = 7, 8  # As in PointField.

_SIZES = {FLOAT32: 4, FLOAT64: 8}
# Drivers write a ray that did not return as NaN, as infinity or as the origin.
_NEAREST_M, _FURTHEST_M = 0.05, 1000.0


def read_cloud(cloud: Any) -> Array:
    """The returns as three float32 rows, of x, y and z in the sensor's frame. There are some."""
    data, shape = np.frombuffer(cloud.data, np.uint8), (cloud.height, cloud.width)
    if not all(shape):
        raise InputError("The cloud is empty. Check the LiDAR and its driver.")
    row_bytes = cloud.width * cloud.point_step
    row_step = cloud.row_step if cloud.height > 1 else row_bytes  # With one row, some leave it 0.
    if not (0 < row_bytes <= row_step and len(data) >= row_step * (cloud.height - 1) + row_bytes):
        raise InputError(
            f"The cloud has {len(data)} bytes, which does not match {cloud.width}×{cloud.height} "
            f"points of {cloud.point_step} bytes in rows of {row_step}. Check the LiDAR's driver."
        )
    columns = [
        np.ndarray(shape, kind, data, offset, (row_step, cloud.point_step))
        for kind, offset in (_field(cloud, axis) for axis in "xyz")
    ]
    with np.errstate(over="ignore", invalid="ignore"):
        points = np.array(columns, np.float32).reshape(3, -1)
        squares = np.einsum("ij,ij->j", points, points)
    returned = (squares > _NEAREST_M**2) & (squares < _FURTHEST_M**2)
    if not returned.any():
        raise InputError("The cloud has no finite return. Check the LiDAR and its driver.")
    return points if returned.all() else points.compress(returned, axis=1)


def _field(cloud: Any, name: str) -> tuple[str, int]:
    """Its NumPy type and its offset."""
    for field in cloud.fields:
        size = _SIZES.get(field.datatype)
        if field.name == name and size and field.offset + size <= cloud.point_step:
            return f"{'>' if cloud.is_bigendian else '<'}f{size}", field.offset
    raise InputError(
        f"The cloud's points have no field {name} of float32 or float64. "
        "Have the driver send x, y and z in metres."
    )
