"""A bag through the live graph, in shadow mode. `--show-args` lists the arguments."""

from launch import Action, LaunchDescription

from timelynet_ros.nodes.graph import replay_graph
from timelynet_ros.nodes.launching import Request, Shared, description


def build(request: Request) -> list[Action]:
    return request.actions(replay_graph(request.runtime(), request.given))


def generate_launch_description() -> LaunchDescription:
    names = ("camera", "camera_info", "sensors", "speed", "route")
    topics = {name: f"bag_{name}" for name in names}
    return description(Shared, {"bag": "bag", **topics}, build)
