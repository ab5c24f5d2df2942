"""`timelynet demo`."""

import json
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from timelynet_ros.cli import options
from timelynet_ros.errors import InputError


def demo(
    seconds: Annotated[
        float | None,
        Option(min=0.1, max=6000, help="Stop this long after the first command. Default: 500 m."),
    ] = None,
    seed: options.Seed = 0,
    shadow: Annotated[
        bool, Option("--shadow", help="The expert drives, and the network is only timed.")
    ] = False,
    lock_step: Annotated[
        bool, Option("--lock-step", help="The simulator waits for a command on every 10 ms tick.")
    ] = False,
    record: Annotated[
        Path | None, Option(metavar="FOLDER", help="Record the drive as a bag, in a new folder.")
    ] = None,
    model: options.Model = "nano",
    backend: options.Backend = "onnxruntime",
    policy: options.Policy = "adaptive",
    control_distance: options.ControlDistance = None,
    largest_deadline: options.LargestDeadline = None,
    max_speed: options.MaxSpeed = 15.0,
    controller: options.Controller = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Drive the embedded simulator with the ROS 2 graph, in real time.

    Here the defaults of --control-distance and --largest-deadline are scaled to this device.
    """
    from timelynet_ros.cli.console import ProgressBar, print_table, say
    from timelynet_ros.engine.choice import open_runtime
    from timelynet_ros.evaluation.notes import deadline_notes
    from timelynet_ros.evaluation.report import figure_table
    from timelynet_ros.nodes.graph import embedded_graph
    from timelynet_ros.nodes.processes import private_domain
    from timelynet_ros.nodes.settings import MonitorSettings, read_settings
    from timelynet_ros.nodes.supervisor import Supervisor
    from timelynet_ros.page import results_folder
    from timelynet_ros.selection.policies import check_policy

    import_module("timelynet_ros.nodes.interfaces")  # One message if ROS is missing, not seven.
    parameters = options.given(
        seconds=seconds,
        town_seed=seed,
        shadow=shadow,
        lock_step=lock_step,
        record=record and str(record.absolute()),
        policy=check_policy(policy),
        control_distance_m=control_distance,
        largest_deadline_ms=largest_deadline,
        max_speed_mps=max_speed,
        controller=controller,
    )
    options.deadline_rule(control_distance, largest_deadline)
    runtime = open_runtime(model, backend)
    graph = embedded_graph(runtime, parameters)
    folder = results_folder(out, "demo", overwrite)
    settings = read_settings(MonitorSettings, graph.parameters)
    say(f"{runtime.label}.")
    for note in deadline_notes(settings, runtime.costs(settings.overhead_ms)):
        say(note)

    summary = folder / "summary.json"
    stale = summary.stat().st_mtime_ns if summary.exists() else None
    with private_domain() as environment:
        domain = int(environment["ROS_DOMAIN_ID"])
        say(f"Starting {len(graph.nodes)} ROS 2 nodes in domain {domain}, on this machine only.")
        graph = graph.changed(out=str(folder), overwrite=True, print_progress=True)
        # Domains count down from 101, so demos that run together take different cores.
        supervisor = Supervisor(graph.changed(inference_core=domain - 102), environment)
        with ProgressBar("Starting") as progress:
            problem = supervisor.run(progress, say)

    if summary.exists() and summary.stat().st_mtime_ns != stale:
        print_table(figure_table(json.loads(summary.read_text())["runs"]))
        say(f"Report: {folder / 'report.html'}")
    if record and record.exists():
        say(f"Bag: {record}")
    if problem:
        raise InputError(problem)
    if supervisor.interrupted:
        raise Exit(130)
