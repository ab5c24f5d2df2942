"""`timelynet doctor`."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from timelynet_ros.cli import options
from timelynet_ros.errors import InputError

if TYPE_CHECKING:
    from timelynet_ros.doctor.findings import Finding
    from timelynet_ros.nodes.graph import Graph
    from timelynet_ros.sensors import Sensor

_DISCOVERY_S = 1.5  # A node that runs has answered by then.
_QUIET = ["--ros-args", "--disable-external-lib-logs", "--log-level", "error"]


def doctor(
    model: options.Model = "nano",
    backend: options.Backend = "auto",
    live: Annotated[
        bool, Option("--live", help="Count it as a fault if there is no ROS, or nothing runs.")
    ] = False,
    seconds: Annotated[
        float, Option(min=0, max=600, help="The longest wait for the topics. 0 leaves them out.")
    ] = 5.0,
    namespace: Annotated[
        str | None, Option(help="Where the topics are. Default: CARLA's car. On a vehicle: /")
    ] = None,
    remap: Annotated[
        list[str] | None, Option(metavar="FROM:=TO", help="As in odometry:=/odom. Repeatable.")
    ] = None,
    output: Annotated[
        Literal["carla", "ackermann", "autoware"], Option(help="The actuators' message.")
    ] = "carla",
    shadow: Annotated[bool, Option("--shadow", help="Leave the actuators' topic out.")] = False,
    compressed: Annotated[
        bool, Option("--compressed", help="The camera sends sensor_msgs/CompressedImage.")
    ] = False,
    localhost_only: Annotated[
        bool, Option(help="Look on this machine alone, as the launch files do.")
    ] = True,
) -> None:
    """Check this computer and the live topics, and say how to fix what is wrong."""
    from timelynet_ros.cli.console import say
    from timelynet_ros.doctor import bridge, inference, machine
    from timelynet_ros.doctor.findings import Level
    from timelynet_ros.engine.backends import AUTO, BACKENDS, backend_class
    from timelynet_ros.engine.bundle import load_bundle
    from timelynet_ros.nodes.carla import NAMESPACE
    from timelynet_ros.nodes.graph import Graph, read_remaps
    from timelynet_ros.nodes.network import on_localhost

    bundle = load_bundle(model)
    if backend not in (AUTO, *BACKENDS):
        backend_class(backend)  # It refuses the name, and lists the known ones.
    graph = Graph(
        (),
        {"output": output, "shadow": shadow, "compressed": compressed},
        "/" + (NAMESPACE if namespace is None else namespace).strip("/"),
        read_remaps(remap or []),
    )
    environment = on_localhost(os.environ) if localhost_only else dict(os.environ)

    faults = 0
    for check in (
        inference.check_providers(),
        inference.check_backends(bundle, backend, model),
        machine.check_power_mode(),
        machine.check_clocks(),
        machine.check_priority() if sys.platform == "linux" else (),
        bridge.check_bridge(),
        _check_ros(graph, bundle.manifest.architecture.sensors, environment, seconds, live),
    ):
        for finding in check:
            say(f"{finding.level.value:8}{finding.subject}: {finding.text}")
            if finding.fix:
                say(f"{'':8}Fix: {finding.fix}")
            faults += finding.level is Level.FAULT
    say(f"{faults or 'No'} fault{'s' * (faults != 1)}.")
    raise Exit(1 if faults else 0)


def _check_ros(
    graph: "Graph",
    sensors: "Mapping[str, Sensor]",
    environment: Mapping[str, str],
    seconds: float,
    live: bool,
) -> Iterator["Finding"]:
    from timelynet_ros.doctor.findings import Finding, Level
    from timelynet_ros.doctor.topics import diagnose

    with ExitStack() as stack:
        try:
            from timelynet_ros.nodes.probe import Probe
            from timelynet_ros.nodes.session import ros_session

            stack.enter_context(ros_session(_QUIET, environment, "shared_memory"))
            probe = stack.enter_context(closing(Probe(graph, sensors)))
        except (InputError, ImportError) as error:
            wanted = live or "ROS_DISTRO" in os.environ or find_spec("rclpy")
            yield Finding(Level.FAULT if wanted else Level.NOTE, "ROS 2", str(error))
            return
        yield probe.describe()
        findings, began_s = [], time.monotonic()
        while (waited_s := time.monotonic() - began_s) < seconds:
            findings = [diagnose(seen) for seen in probe.look()]
            deserted = waited_s > _DISCOVERY_S and probe.alone() and not live
            if deserted or all(finding.level is Level.OK for finding in findings):
                break
        if findings and probe.alone() and not live:
            fix = "Start the simulator or the car's drivers, and run this again with --live."
            findings = [Finding(Level.NOTE, "topics", "No other ROS node is in sight.", fix)]
    yield from findings
