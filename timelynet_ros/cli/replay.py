"""`timelynet replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from timelynet_ros.cli import bag_options, options
from timelynet_ros.cli.running import checked_policies, open_setup, run_experiment
from timelynet_ros.errors import InputError


def replay(
    path: Annotated[
        Path, Argument(help="A rosbag's folder or file (MCAP, SQLite, ROS 1), or a TCP-format run.")
    ],
    repeat: Annotated[int, Option(min=1, max=10_000, help="Play it this many times.")] = 1,
    load: Annotated[
        int, Option(min=0, max=16, help="Share the inference core with this many bursty processes.")
    ] = 0,
    fast: Annotated[
        bool, Option("--fast", help="Run frames back to back, as a TCP-format run always is.")
    ] = False,
    max_miss_rate: Annotated[
        float | None,
        Option(metavar="RATE", help="Exit with 1 unless the frames show a miss rate within this."),
    ] = None,
    camera: bag_options.Camera = None,
    camera_info: bag_options.CameraInfo = None,
    sensor_topics: bag_options.Sensors = None,
    speed: bag_options.Speed = None,
    route: bag_options.Route = None,
    model: options.Model = "nano",
    backend: options.Backend = "auto",
    policies: options.Policies = None,
    control_distance: options.ControlDistance = None,
    largest_deadline: options.LargestDeadline = None,
    controller: options.Controller = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure deadline misses on a recording, in open loop. No ROS is needed."""
    if max_miss_rate is not None and not 1e-9 <= max_miss_rate <= 1:
        raise InputError(
            "--max-miss-rate must be above 0, which no number of frames can show, and at most 1. "
            "For 1%, give 0.01."
        )
    from timelynet_ros.cli.console import say
    from timelynet_ros.engine.bundle import load_bundle
    from timelynet_ros.evaluation.confidence import judge
    from timelynet_ros.evaluation.footage import open_footage
    from timelynet_ros.evaluation.replay import Replay
    from timelynet_ros.recordings.bags.topics import Wishes

    names = checked_policies(policies)
    wishes = Wishes(camera, camera_info, speed, route, sensor_topics or ())
    with open_footage(path, wishes, load_bundle(model).manifest.architecture.sensors) as footage:
        setup = open_setup(
            model, backend, control_distance, largest_deadline, controller=controller
        )
        player = Replay(setup, footage, repeat, load, fast)
        runs = run_experiment("replay", player, names, out, overwrite, player.appendix)
    verdicts = [judge(run, max_miss_rate) for run in runs] if max_miss_rate else []
    for _, sentence in verdicts:
        say(sentence)
    if not all(passed for passed, _ in verdicts):
        raise Exit(1)
