"""`timelynet size`."""

import atexit
import gc
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from timelynet_ros.cli.console import print_table, say
from timelynet_ros.cli.options import LargestDeadline, Out, Overwrite, given
from timelynet_ros.errors import InputError

_PRINTED_POINTS = 60  # A longer front would take more time to print than to find.


def _lane(text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=f"With --model: {text}", **settings)


def size(
    problem: Annotated[
        Path | None,
        Argument(
            help="A YAML or JSON file, like those in examples/sizing. "
            "An install has that folder under share/timelynet."
        ),
    ] = None,
    budget: Annotated[
        float | None, Option(help="The most all networks may cost. Default: the whole front.")
    ] = None,
    metric: Annotated[
        str | None, Option(help="The diameter: inf (the default), box2 or euclid.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            help="exact (the default), exhaustive, dp, greedy or sensitivity. "
            "Repeat it to compare methods; the first gives the answer."
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(help="In place of PROBLEM: nano or a trained bundle's folder, to size for a lane."),
    ] = None,
    backend: Annotated[str | None, _lane("what runs the network. Default: auto.")] = None,
    speed: Annotated[
        list[float] | None,
        _lane("a speed to hold. Repeatable. Default: 5, 10 and 15.", metavar="M/S", min=2, max=30),
    ] = None,
    largest_latency: Annotated[
        float | None,
        _lane(
            "scale the largest subnet's latency to this. Default: as measured.",
            metavar="MS",
            min=1,
            max=1000,
        ),
    ] = None,
    largest_deadline: LargestDeadline = None,
    quantile: Annotated[
        float | None,
        _lane("which of the measured errors is the limit. Default: 0.95.", min=0.5, max=1),
    ] = None,
    map_file: Annotated[
        Path | None, _lane("an OpenDRIVE file. Default: generated towns.", "--map")
    ] = None,
    count: Annotated[
        int | None, _lane("routes on which errors are measured. Default: 10.", min=1, max=1000)
    ] = None,
    seed: Annotated[
        int | None, _lane("chooses the routes. Default: 0.", min=0, max=900_000)
    ] = None,
    check: Annotated[
        int | None,
        _lane(
            "drive this many other routes against each bound.", metavar="ROUTES", min=1, max=1000
        ),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Choose networks, or a bundle's control distance, so that the reachable set stays smallest."""
    for_problem = given(budget=budget, metric=metric, method=method or None)
    for_model = given(
        backend=backend,
        speed=speed or None,
        largest_latency=largest_latency,
        largest_deadline=largest_deadline,
        quantile=quantile,
        map_file=map_file,
        count=count,
        seed=seed,
        check=check,
    )
    if problem is not None and model is None:
        _refuse(for_model, "--model")
        # Most of the time goes on imports, which the collector would scan over and over.
        gc.disable()
        atexit.register(gc.freeze)
        try:
            _size_problem(problem, out, overwrite, **for_problem)
        finally:
            gc.enable()
    elif model is not None and problem is None:
        _refuse(for_problem, "a PROBLEM file")
        from timelynet_ros.cli.size_lane import size_lane

        size_lane(model, out, overwrite, **for_model)
    else:
        raise InputError("Give either a PROBLEM file or --model. See `timelynet size --help`.")


def _refuse(options: dict[str, Any], needed: str) -> None:
    if options:
        flag = next(iter(options)).removesuffix("_file").replace("_", "-")
        raise InputError(f"--{flag} applies only with {needed}. Leave it out.")


def _size_problem(
    problem: Path,
    out: Path | None,
    overwrite: bool,
    budget: float | None = None,
    metric: str = "inf",
    method: Sequence[str] = ("exact",),
) -> None:
    from timelynet_ros.page import results_folder, write_results
    from timelynet_ros.sizing import Sizer, load_problem, summary

    sizer = Sizer(load_problem(problem), metric)
    results = [sizer.solve(budget, name) for name in dict.fromkeys(method)]
    folder = results_folder(out, "size", overwrite)

    front = results[0].front
    shown = (*front[: -1 : math.ceil(len(front) / _PRINTED_POINTS)], front[-1])
    print_table(summary.answer_table(sizer.problem, replace(results[0], front=shown)))
    if len(shown) < len(front):
        say(f"These are {len(shown)} of {len(front):,} points. The report lists them all.")
    if len(results) > 1:
        print_table(summary.method_table(results))
    for line in summary.notes(sizer, results[0]):
        say(line)

    from timelynet_ros.sizing.report import sections

    fields = summary.summarize(sizer.problem, results)
    write_results(folder, f"Sizing {problem.name}", fields, sections(sizer, results))
    say(f"Report: {folder / 'report.html'}")
