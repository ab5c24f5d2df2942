"""`timelynet evaluate` and `experiments`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from timelynet_ros.cli import options
from timelynet_ros.cli.running import checked_policies, open_setup, run_experiment
from timelynet_ros.errors import InputError

if TYPE_CHECKING:
    from timelynet_ros.sim.trips import Trips

Map = Annotated[
    Path | None,
    Option("--map", help="An OpenDRIVE file. Default: a generated town for each route."),
]
Routes = Annotated[
    Path | None, Option(help="A CARLA leaderboard route file. Default: random routes.")
]
Length = Annotated[
    int | None,
    Option(
        metavar="METRES", min=30, max=20_000, help="A random route's least length. Default: 500."
    ),
]
Jobs = Annotated[
    int | None, Option(min=1, max=4096, help="Routes driven at once. Default: one for each core.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Drive the routes on this Ray cluster.")
]


def evaluate(
    map_file: Map = None,
    routes: Routes = None,
    length: Length = None,
    count: Annotated[
        int | None, Option(min=1, max=1000, help="How many routes. Default: all the file's, or 5.")
    ] = None,
    seed: options.Seed = 0,
    max_speed: options.MaxSpeed = 15.0,
    hazards: Annotated[
        Literal["off", "normal", "hard", "unseen"],
        Option(
            help="hard has pedestrians who need a quick stop, and unseen cars that need a LiDAR."
        ),
    ] = "normal",
    blind: Annotated[
        bool, Option("--blind", help="Repeat the first readings, with hazards off.")
    ] = False,
    period: Annotated[
        float | None,
        Option(metavar="MS", min=5, max=250, help="Give every frame this time, whatever ran."),
    ] = None,
    model: options.Model = "nano",
    backend: options.Backend = "auto",
    policies: options.Policies = None,
    control_distance: options.ControlDistance = None,
    largest_deadline: options.LargestDeadline = None,
    controller: options.Controller = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score driving on the embedded simulator, in closed loop and virtual time."""
    from timelynet_ros.evaluation.closed_loop import Evaluation
    from timelynet_ros.evaluation.virtual_drive import Conditions
    from timelynet_ros.evaluation.workers import Workers

    names, trips = checked_policies(policies), _trips(seed, map_file, routes, length)
    count = count or trips.available or 5
    conditions = Conditions(trips, "off" if blind else hazards, blind, period)
    driving = {"max_speed_mps": max_speed, "controller": controller}
    setup = open_setup(model, backend, control_distance, largest_deadline, **driving)
    evaluation = Evaluation(setup, conditions, count, Workers(jobs, cluster))
    run_experiment("evaluate", evaluation, names, out, overwrite)


def experiments(
    only: Annotated[
        list[str] | None,
        Option(help="period, size, search, baselines, distance or memory. Default: all."),
    ] = None,
    map_file: Map = None,
    routes: Routes = None,
    length: Length = None,
    count: Annotated[int, Option(min=1, max=1000, help="Routes for each point.")] = 3,
    seed: options.Seed = 0,
    model: options.Model = "nano",
    baselines: Annotated[
        list[str] | None,
        Option(
            "--baseline", metavar="BUNDLE", help="A trained fixed model to compare. Repeatable."
        ),
    ] = None,
    backend: options.Backend = "auto",
    controller: Annotated[
        Literal["tcp", "tracker"], Option(help="The paper uses TCP's PID and fusion.")
    ] = "tcp",
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Redraw the TimelyNet paper's experiments on the embedded simulator."""
    from timelynet_ros.cli.console import ProgressBar, print_table, say
    from timelynet_ros.evaluation.experiments import Laboratory, chosen
    from timelynet_ros.evaluation.workers import Workers
    from timelynet_ros.page import results_folder, write_results

    names, trips = chosen(only), _trips(seed, map_file, routes, length)
    setups = [
        open_setup(name, backend, None, None, controller=controller)
        for name in (model, *(baselines or ()))
    ]
    laboratory = Laboratory(setups, trips, count, Workers(jobs, cluster))
    folder = results_folder(out, "experiments", overwrite)
    for name in names:
        with ProgressBar(name) as progress:
            section = laboratory.run(name, progress)
        # Each finished experiment is kept, should the next be stopped.
        write_results(folder, "TimelyNet experiments", laboratory.summary, laboratory.sections)
        say(section.title)
        print_table(section.table)
    say(f"Report: {folder / 'report.html'}")


def _trips(seed: int, map_file: Path | None, routes: Path | None, length_m: int | None) -> "Trips":
    from timelynet_ros.sim.trips import ROUTE_M, Trips

    if routes and length_m:
        raise InputError("--length is for random routes. Leave it out with --routes.")
    map_file, routes = (path and path.expanduser().absolute() for path in (map_file, routes))
    return Trips(seed, map_file, routes, length_m or ROUTE_M)
