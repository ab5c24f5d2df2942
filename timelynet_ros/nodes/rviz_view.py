"""The RViz view for a bundle's sensors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from timelynet_ros.files import read_yaml
from timelynet_ros.nodes import topics
from timelynet_ros.sensors import Lidar, Sensor

_IMAGE = "rviz_default_plugins/Image"
_CLOUD = {
    "Class": "rviz_default_plugins/PointCloud2",
    "Style": "Points",
    "Size (Pixels)": 2,
    "Color Transformer": "AxisColor",
    "Axis": "Z",
}


def view_for(shipped: Path, sensors: Mapping[str, Sensor]) -> dict[str, Any]:
    """The shipped view, with a display for each sensor in the place of its camera's."""
    view = dict(read_yaml(shipped))
    displays = view["Visualization Manager"]["Displays"]
    index = next(i for i, display in enumerate(displays) if display["Class"] == _IMAGE)
    camera, shown = displays[index], []
    for name, sensor in sensors.items():
        topic = camera["Topic"] | {"Value": topics.sensor(name, sensor).name}
        shown.append(camera | {"Name": name, "Topic": topic})
        if isinstance(sensor, Lidar):  # Each sweep stays for a turn.
            shown[-1] |= _CLOUD | {"Decay Time": 1 / sensor.rotation_hz}
    displays[index : index + 1] = shown
    return view
