"""The RViz view and the Foxglove layout show topics and fields that the graph has."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from timelynet_ros.driving.registry import preset
from timelynet_ros.nodes.carla import NAMESPACE

RESOURCE = Path(__file__).parents[1] / "resource"

DESCRIBE_TOPICS = """
import json
from timelynet_ros.nodes import topics
from timelynet_ros.sensors import FRONT_CAMERA

def numbers(message, path=""):
    for name in message.get_fields_and_field_types():
        value = getattr(message, name)
        if hasattr(value, "get_fields_and_field_types"):
            yield from numbers(value, f"{path}{name}.")
        elif isinstance(value, (int, float)):
            yield path + name

found = [topic for topic in vars(topics).values() if isinstance(topic, topics.Topic)]
print(json.dumps({
    topic.name: {
        "type": topic.type.__name__,
        "numbers": list(numbers(topic.type())),
        "qos": [topic.subscribed.reliability.name, topic.subscribed.durability.name],
    }
    for topic in [*found, topics.image(FRONT_CAMERA)]
}))
"""


@pytest.fixture(scope="module")
def graph():
    pytest.importorskip("rclpy")
    return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE_TOPICS]))


def test_rviz_subscribes_as_the_graph_does(graph):
    view = yaml.safe_load((RESOURCE / "timelynet.rviz").read_text())
    shown = {
        d["Topic"]["Value"]: d for d in view["Visualization Manager"]["Displays"] if "Topic" in d
    }
    assert shown.keys() == {"rgb_front/image", "odometry", "waypoints", "timelynet/plan"}
    for name, display in shown.items():
        assert display["Class"] == f"rviz_default_plugins/{graph[name]['type']}"
        qos = [display["Topic"][f"{policy} Policy"] for policy in ("Reliability", "Durability")]
        assert [words.upper().replace(" ", "_") for words in qos] == graph[name]["qos"]


def test_rviz_shows_each_of_a_bundles_sensors(graph):
    from timelynet_ros.nodes.rviz_view import view_for

    view = view_for(RESOURCE / "timelynet.rviz", preset("interfuser").sensors)
    displays = yaml.safe_load(yaml.safe_dump(view))["Visualization Manager"]["Displays"]
    shown = {d["Topic"]["Value"]: d["Class"].partition("/")[2] for d in displays if "Topic" in d}
    assert len(shown) == len(displays) - 1 == 7
    assert (shown["rgb_left/image"], shown["lidar"]) == ("Image", "PointCloud2")


def test_foxglove_places_each_panel_and_shows_real_fields(graph):
    layout = json.loads((RESOURCE / "timelynet.foxglove.json").read_text())
    panels = layout["configById"]
    topics = {(name if name[0] == "/" else f"{NAMESPACE}/{name}"): t for name, t in graph.items()}

    def placed(tile):
        return [tile] if isinstance(tile, str) else placed(tile["first"]) + placed(tile["second"])

    assert sorted(placed(layout["layout"])) == sorted(panels)
    assert topics[panels["Image!camera"]["imageMode"]["imageTopic"]]["type"] == "Image"
    assert [topics[name]["type"] for name in panels["3D!map"]["topics"]] == ["Path", "Path"]
    assert topics[panels["DiagnosticSummary!health"]["topicToRender"]]["type"] == "DiagnosticArray"
    plotted = [path["value"].split(".", 1) for p in panels.values() for path in p.get("paths", [])]
    assert {"deadline_ms", "latency_ms"} <= {field for _, field in plotted}
    for name, field in plotted:
        assert {field, "header.stamp.sec"} <= {*topics[name]["numbers"]}
