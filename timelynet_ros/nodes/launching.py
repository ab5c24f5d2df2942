"""A graph as actions for ROS's launch system. Only the launch files import this."""

import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_path
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
    UnsetEnvironmentVariable,
)
from launch.event_handlers import OnProcessIO, OnShutdown
from pydantic import Field

from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.files import Record, validate
from timelynet_ros.nodes.carla import NAMESPACE
from timelynet_ros.nodes.graph import LAST_NODE, Graph, read_remaps
from timelynet_ros.nodes.network import on_localhost, with_transport
from timelynet_ros.nodes.parameter_file import read_parameter_file
from timelynet_ros.nodes.restarts import DRIVE_IS_OVER, Restarts, finishes_graph
from timelynet_ros.nodes.rviz_view import view_for
from timelynet_ros.nodes.settings import (
    MonitorSettings,
    check_arguments,
    describe,
    read_settings,
    typed,
)
from timelynet_ros.page import results_folder

# Launch arguments that set a parameter. Left empty, they leave it to the file or the default.
_PARAMETERS = {
    "model": "model",
    "backend": "backend",
    "policy": "policy",
    "control_distance": "control_distance_m",
    "largest_deadline": "largest_deadline_ms",
    "max_speed": "max_speed_mps",
    "seconds": "seconds",
    "record": "record",
    "out": "out",
    "overwrite": "overwrite",
}
_REPORT_S = "600"


class Shared(Record):
    """The other arguments that every launch file has."""

    params_file: str = Field("", description="An edited copy of params/timelynet.yaml.")
    namespace: str = Field(NAMESPACE, description="Where the nodes and their topics are.")
    remap: str = Field("", description="Rules as in 'odometry:=/odom waypoints:=/route'.")
    rviz: bool = Field(False, description="Open RViz.")
    # A Jazzy install sets the discovery range to SUBNET unasked, so only this argument widens it.
    localhost_only: bool = Field(True, description="false lets other machines reach the graph.")


@dataclass
class Request:
    """What the user asked of a launch file."""

    arguments: Any  # A `Shared`, with the file's own arguments.
    given: dict[str, Any]  # Parameters.
    remaps: dict[str, str] = field(default_factory=dict)

    def runtime(self) -> Runtime:
        settings = read_settings(MonitorSettings, self.given)
        return open_runtime(settings.model, settings.backend, settings.gpu_share)

    def actions(self, graph: Graph) -> list[Action]:
        rules = read_remaps(self.arguments.remap.replace(",", " ").split())
        namespace = "/" + self.arguments.namespace.strip("/")
        graph = replace(graph, namespace=namespace, remaps=self.remaps | rules)
        viewer = _rviz(graph) if self.arguments.rviz else []
        settings = read_settings(MonitorSettings, graph.parameters)
        out = Path(settings.out) if settings.out else None
        folder = results_folder(out, "drive", settings.overwrite, "overwrite:=true")
        graph, restarts = graph.changed(out=str(folder.absolute())), Restarts()
        ending = RegisterEventHandler(OnProcessIO(on_stdout=_end, on_stderr=_end))
        return [ending, *(_process(graph, node, restarts) for node in graph.nodes), *viewer]


def description(
    arguments: type[Shared],
    parameters: Mapping[str, str],
    build: Callable[[Request], list[Action]],
) -> LaunchDescription:
    """`parameters` names the launch file's further arguments that set a parameter."""
    parameters = {**_PARAMETERS, **parameters}
    declared = {argument: ("", describe(name)) for argument, name in parameters.items()}
    for name, about in arguments.model_fields.items():
        default = str(about.default).lower() if isinstance(about.default, bool) else about.default
        declared[name] = str(default), about.description or ""

    def start(context: LaunchContext) -> list[Action]:
        values = context.launch_configurations
        check_arguments(values, declared, parameters)
        own = validate(arguments, {n: values[n] for n in arguments.model_fields}, "Launch argument")
        given = read_parameter_file(Path(own.params_file)) if own.params_file else {}
        named = {
            name: values[argument] for argument, name in parameters.items() if values[argument]
        }
        given |= typed(named, "Launch argument")
        if not own.localhost_only:
            given.setdefault("latency_from", "arrival")
        return [
            SetEnvironmentVariable("OPENBLAS_NUM_THREADS", "1"),
            _change_environment(on_localhost if own.localhost_only else dict),
            *build(Request(own, given)),
        ]

    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=about)
                for name, (default, about) in declared.items()
            ),
            OpaqueFunction(function=start),
        ]
    )


def sending_images() -> Action:
    """Has the rest of a group's processes send through enough shared memory for large images."""

    def change(environment: Mapping[str, str]) -> dict[str, str]:
        rmw = environment.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
        return with_transport(environment, rmw, "send_images", ours=False)

    return _change_environment(change)


def shipped(name: str) -> Path:
    return Path(get_package_share_path("timelynet"), name)


def temporary(text: str, suffix: str) -> tuple[str, Action]:
    """The path of a file with this text, and the action that removes it when the launch ends."""
    with tempfile.NamedTemporaryFile("w", suffix=suffix, delete=False) as file:
        file.write(text)
    removal = OnShutdown(on_shutdown=lambda *_: Path(file.name).unlink(missing_ok=True))
    return file.name, RegisterEventHandler(removal)


def _change_environment(change: Callable[[Mapping[str, str]], dict[str, str]]) -> Action:
    def actions(context: LaunchContext) -> list[Action]:
        before = dict(context.environment)
        after = change(before)
        return [
            *map(UnsetEnvironmentVariable, before.keys() - after.keys()),
            *(SetEnvironmentVariable(*item) for item in after.items() - before.items()),
        ]

    return OpaqueFunction(function=actions)


def _process(graph: Graph, node: str, restarts: Restarts, again: bool = False) -> Action:
    def on_exit(event: Any, context: LaunchContext) -> list[Action]:
        if context.is_shutdown:
            return []
        if finishes_graph(node, event.returncode):
            return [Shutdown(reason=f"the {node} has finished")]
        if refusal := restarts.refusal(node, event.returncode, time.monotonic()):
            return [OpaqueFunction(function=lambda _: _fail(refusal))]
        return [LogInfo(msg=f"Starting {node} again."), _process(graph, node, restarts, True)]

    return ExecuteProcess(
        cmd=graph.command(node, again),
        name=node,
        output="screen",
        on_exit=on_exit,
        **({"sigterm_timeout": _REPORT_S} if node in (LAST_NODE, "recorder") else {}),
    )


def _end(output: Any) -> Action | None:
    return Shutdown(reason=DRIVE_IS_OVER) if DRIVE_IS_OVER.encode() in output.text else None


def _fail(message: str) -> None:
    """An exception is the one thing that gives `ros2 launch` a failing exit status."""
    raise InputError(message)


def _rviz(graph: Graph) -> list[Action]:
    if not shutil.which("rviz2"):
        raise InputError("RViz is not installed. Run: sudo apt install ros-$ROS_DISTRO-rviz2")
    sensors = load_bundle(graph.parameters["model"]).manifest.architecture.sensors
    view, removal = temporary(
        yaml.safe_dump(view_for(shipped("resource/timelynet.rviz"), sensors)), ".rviz"
    )
    clock = f"use_sim_time:={str(bool(graph.parameters.get('use_sim_time'))).lower()}"
    command = ["rviz2", "-d", view, "--ros-args", *graph.names(), "-p", clock]
    return [removal, ExecuteProcess(cmd=command)]
