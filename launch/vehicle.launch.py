"""The driving graph on a vehicle, in shadow mode. `--show-args` lists the arguments."""

from launch import Action, LaunchDescription
from launch.actions import LogInfo
from pydantic import Field

from timelynet_ros.driving.sensor_topics import all_compressed, read_rules
from timelynet_ros.nodes import topics
from timelynet_ros.nodes.graph import vehicle_graph
from timelynet_ros.nodes.launching import Request, Shared, description, shipped


class Arguments(Shared):
    params_file: str = Field(
        str(shipped("params/jetson_orin.yaml")), description="Or an edited copy of it."
    )
    namespace: str = Field("/", description="Where the nodes and their topics are.")
    actuate: bool = Field(False, description="Leave shadow mode. An operator must still engage.")
    use_sim_time: bool = Field(False, description="Take the time from /clock.")
    camera: str = Field("", description="The camera's topic. Default: rgb_front/image.")
    camera_info: str = Field("", description="Default: camera_info beside the camera's topic.")
    sensors: str = Field("", description="Other sensors' topics, as in 'lidar=/points'.")
    odometry: str = Field("", description="The nav_msgs/Odometry topic. Default: odometry.")
    route: str = Field("", description="The latched nav_msgs/Path topic. Default: waypoints.")
    command: str = Field("", description="The actuators' topic. The default depends on `output`.")
    takeover: str = Field("", description="What tells that the driver has control, or `none`.")


def build(request: Request) -> list[Action]:
    own, given = request.arguments, request.given
    given["use_sim_time"] = own.use_sim_time
    runtime = request.runtime()
    architecture = runtime.bundle.manifest.architecture
    named = read_rules(own.sensors.split(), architecture.sensors, own.camera, own.camera_info)
    cameras = [topic for name, topic in named.items() if name in architecture.cameras]
    if not given.get("compressed"):
        given["compressed"] = all_compressed(topic.endswith("/compressed") for topic in cameras)
    wanted = {
        **topics.sensor_remaps(architecture.sensors, named),
        topics.ODOMETRY.name: own.odometry,
        topics.ROUTE.name: own.route,
    }
    if own.actuate:
        output = given.get("output", "carla")
        wanted[topics.command(output).name] = own.command
        wanted[topics.takeover(output).name] = own.takeover
    request.remaps = {name: theirs for name, theirs in wanted.items() if theirs}

    graph = vehicle_graph(runtime, given, own.actuate)
    engage = f"/{own.namespace.strip('/')}/timelynet/engage".replace("//", "/")
    mode = f"The car is held until: ros2 service call {engage} std_srvs/srv/Trigger"
    shadow = "Shadow mode: nothing is sent to the actuators."
    return [*request.actions(graph), LogInfo(msg=mode if own.actuate else shadow)]


def generate_launch_description() -> LaunchDescription:
    parameters = {
        "output": "output",
        "wheelbase": "wheelbase_m",
        "max_steer": "max_steer_rad",
        "route_bag": "route_bag",
    }
    return description(Arguments, parameters, build)
