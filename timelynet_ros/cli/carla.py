"""`timelynet carla`."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from timelynet_ros.cli import options
from timelynet_ros.cli.running import checked_policies


def carla(
    routes: Annotated[Path, Argument(help="A file of CARLA leaderboard routes.")],
    arguments: Annotated[
        list[str] | None, Argument(help="For carla_sim.launch.py, as in host:=carla model:=orin.")
    ] = None,
    count: Annotated[int, Option(min=1, help="How many of the file's routes, from the first.")] = 1,
    repeat: Annotated[int, Option(min=1, help="How often each route is driven.")] = 1,
    policies: options.Policies = None,
    speeds: Annotated[
        list[float] | None,
        Option("--max-speed", min=1, max=30, help="In m/s. Repeat it to compare. Default: 15."),
    ] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Drive routes in CARLA with each policy at each speed. The server must be running.

    Each drive has its own folder and report. Run it again with the same --out to carry on.
    """
    from timelynet_ros.cli.console import print_table, say
    from timelynet_ros.nodes.carla import find_route
    from timelynet_ros.nodes.series import Drive, Series

    find_route(routes, count - 1)
    plan = itertools.product(
        range(repeat), range(count), speeds or [15.0], checked_policies(policies)
    )
    drives = list(dict.fromkeys(itertools.starmap(Drive, plan)))
    series = Series(routes, arguments or [], out, overwrite)
    try:
        for number, drive in enumerate(drives, start=1):
            say(f"Drive {number} of {len(drives)}: {drive.name}")
            series.run(drive)
    except KeyboardInterrupt:
        raise Exit(130) from None
    finally:
        if table := series.report():
            print_table(table)
            say(f"Report: {series.folder / 'report.html'}")
