"""`timelynet doctor`."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from timelynet_ros.cli import options
from timelynet_ros.errors import InputError

if TYPE_CHECKING:
    from timelynet_ros.doctor.findings import Finding
    from timelynet_ros.nodes.graph import Graph
    from timelynet_ros.sensors import Sensor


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
    from timelynet_ros.nodes import graph as graphs

    bundle = load_bundle(model)
    if backend not in (AUTO, *BACKENDS):
        backend_class(backend)  # It refuses the name, and lists the known ones.
    graph = graphs.Graph(
        (),
        {"output": output, "shadow": shadow, "compressed": compressed},
        "/" + (graphs.NAMESPACE if namespace is None else namespace).strip("/"),
        _remaps(remap or []),
    )
    if localhost_only:
        for name in graphs.WIDER_DISCOVERY:
            os.environ.pop(name, None)
        os.environ.update(graphs.localhost_only())

    faults = 0
    for check in (
        inference.check_providers(),
        inference.check_backends(bundle, backend, model),
        machine.check_power_mode(),
        machine.check_clocks(),
        machine.check_priority() if sys.platform == "linux" else (),
        bridge.check_bridge(),
        _check_ros(graph, bundle.manifest.architecture.sensors, seconds, live),
    ):
        for finding in check:
            say(f"{finding.level.value:8}{finding.subject}: {finding.text}")
            if finding.fix:
                say(f"{'':8}Fix: {finding.fix}")
            faults += finding.level is Level.FAULT
    say(f"{faults or 'No'} fault{'s' * (faults != 1)}.")
    raise Exit(1 if faults else 0)


def _remaps(rules: list[str]) -> dict[str, str]:
    if any(rule.count(":=") != 1 for rule in rules):
        raise InputError("--remap takes a rule of the form FROM:=TO.")
    return dict(rule.split(":=") for rule in rules)


def _check_ros(
    graph: "Graph", sensors: "Mapping[str, Sensor]", seconds: float, live: bool
) -> Iterator["Finding"]:
    from timelynet_ros.doctor.findings import Finding, Level
    from timelynet_ros.doctor.topics import diagnose

    try:
        from timelynet_ros.nodes.probe import Probe

        probe = Probe(graph, sensors)
    except (InputError, ImportError) as error:
        wanted = live or "ROS_DISTRO" in os.environ or find_spec("rclpy")
        yield Finding(Level.FAULT if wanted else Level.NOTE, "ROS 2", str(error))
        return
    with closing(probe):
        yield probe.describe()
        findings, until = [], time.monotonic() + seconds
        while time.monotonic() < until:
            findings = [diagnose(seen) for seen in probe.look()]
            if all(finding.level is Level.OK for finding in findings):
                break
        if findings and probe.alone() and not live:
            fix = "Start the simulator or the car's drivers, and run this again with --live."
            findings = [Finding(Level.NOTE, "topics", "No other ROS node is in sight.", fix)]
    yield from findings
