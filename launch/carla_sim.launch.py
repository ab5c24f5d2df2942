"""The driving graph in CARLA, through carla-ros-bridge. `--show-args` lists the arguments."""

import json
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_path
from launch import Action, LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription, LogInfo
from launch.launch_description_sources import PythonLaunchDescriptionSource

from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.carla import Bridge, find_route, role_in
from timelynet_ros.nodes.graph import carla_graph
from timelynet_ros.nodes.launching import Request, Shared, description, sending_images, temporary
from timelynet_ros.nodes.settings import SimulatorSettings, read_settings

PACKAGES = ("carla_msgs", "carla_ros_bridge", "carla_spawn_objects", "carla_waypoint_publisher")


class Arguments(Bridge, Shared):
    pass


def build(request: Request) -> list[Action]:
    own, given = request.arguments, request.given
    given.setdefault("lock_step", own.start_bridge and not given.get("shadow"))
    if file := given.get("route_file"):
        start = find_route(Path(file), given.get("route_index", 0))
        place = {
            "town": own.town or start.town,
            "spawn_point": own.spawn_point or start.spawn_point,
        }
        own = own.model_copy(update=place)
        given.setdefault("one_route", True)
    if own.start_bridge:
        check_packages()
        own.check_server()
    runtime = request.runtime()
    trained_on = runtime.bundle.manifest.trained_on
    advice = (
        f"{runtime.bundle.label} was trained on {trained_on.source if trained_on else 'nothing'}. "
        "For a model that has seen CARLA, record a drive and use `timelynet collect --from-bag`."
    )
    nodes = request.actions(carla_graph(runtime, given))
    return [LogInfo(msg=advice), *(bridge(own, given) if own.start_bridge else []), *nodes]


def check_packages() -> None:
    for package in PACKAGES:
        try:
            get_package_share_path(package)
        except PackageNotFoundError:
            raise InputError(
                f"{package} is not in this environment. Build carla-ros-bridge with its submodules "
                "and source it, as in docs/carla.md. embedded_sim.launch.py needs no CARLA."
            ) from None


def bridge(own: Arguments, given: dict) -> list[Action]:
    role, settings = (
        role_in("/" + own.namespace.strip("/")),
        read_settings(SimulatorSettings, given),
    )
    sensors = load_bundle(settings.model).manifest.architecture.sensors
    objects, removal = temporary(json.dumps(own.spawn_objects(role, sensors)), ".json")
    actions = [removal]
    launches = own.arguments(role, settings.lock_step, settings.step_s, objects)
    if given.get("route_file"):
        del launches["carla_waypoint_publisher"]
    for package, arguments in launches.items():
        file = get_package_share_path(package) / f"{package}.launch.py"
        source = PythonLaunchDescriptionSource(str(file))
        include = IncludeLaunchDescription(source, launch_arguments=arguments.items())
        transport = [sending_images()] if package == "carla_ros_bridge" else []
        actions.append(GroupAction([*transport, include]))
    return actions


def generate_launch_description() -> LaunchDescription:
    parameters = {"shadow": "shadow", "lock_step": "lock_step", "step": "step_s"}
    routes = {"route": "route_file", "route_index": "route_index", "one_route": "one_route"}
    return description(Arguments, parameters | routes, build)
