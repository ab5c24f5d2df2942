"""`timelynet size --model`."""

import math
from collections.abc import Sequence
from pathlib import Path

from timelynet_ros.cli.console import ProgressBar, print_table, say
from timelynet_ros.cli.running import open_setup
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import lane_report
from timelynet_ros.evaluation.lane_study import LaneStudy
from timelynet_ros.page import results_folder, write_results
from timelynet_ros.sim.trips import Trips


def size_lane(
    model: str,
    out: Path | None,
    overwrite: bool,
    backend: str = "auto",
    speed: Sequence[float] = (5.0, 10.0, 15.0),
    largest_latency: float | None = None,
    largest_deadline: float | None = None,
    quantile: float = 0.95,
    map_file: Path | None = None,
    count: int = 10,
    seed: int = 0,
    check: int = 0,
) -> None:
    # Older releases of typer let nan through a range.
    if any(map(math.isnan, (*speed, quantile, largest_latency or 0))):
        raise InputError("--speed, --quantile and --largest-latency take numbers, and nan is none.")
    setup = open_setup(model, backend, None, largest_deadline, controller="tracker")
    trips = Trips(seed, map_file and map_file.expanduser().absolute())
    study = LaneStudy(setup, trips, count, largest_latency)
    folder = results_folder(out, "size", overwrite)
    with ProgressBar("errors") as progress:
        advice = study.advise(speed, quantile, progress)
    checks = []
    for bound in advice.recommended.bounds if check else ():
        with ProgressBar(f"{bound.speed_mps:g} m/s") as progress:
            checks.append(study.check(bound, check, progress))

    sections = lane_report.sections(advice, checks, study.notes)
    summary = lane_report.summarise(advice, checks, study.notes)
    write_results(folder, f"Sizing {setup.runtime.bundle.label} for its lane", summary, sections)
    for section in sections[:-1]:  # The list of subnets is left to the report.
        print_table(section.table)
        for note in (*section.verdict, *section.notes):
            say(note)
    say(f"Report: {folder / 'report.html'}")
