"""`timelynet bench`."""

from typing import Annotated

from typer import Option

from timelynet_ros.cli import options


def bench(
    only: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Run the comparisons whose names start like this: selection, encoder, pipeline, "
            "blocks, sizing, or a whole name. Repeat it for several.",
        ),
    ] = None,
    seconds: Annotated[
        int, Option(min=0, max=600, help="Time each comparison for at least this long.")
    ] = 3,
    backend: options.Backend = "auto",
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Time selection, the networks and sizing against their peers, in turns."""
    from timelynet_ros.benchmark.report import build_report
    from timelynet_ros.benchmark.suite import Suite
    from timelynet_ros.cli.console import ProgressBar, print_table, say
    from timelynet_ros.page import results_folder, write_results

    suite = Suite(backend, only or [], seconds)
    folder = results_folder(out, "bench", overwrite)
    results = {}
    with ProgressBar("Starting") as progress:
        for index, name in enumerate(suite.names):
            progress(index / len(suite.names), name)
            results[name] = suite.run(name)
        progress(1.0, "Done")
    summary, sections = build_report(results, suite.devices)
    write_results(folder, "TimelyNet benchmark", summary, sections)
    for note in sections[0].notes:
        say(note)
    print_table(sections[0].table)
    say(f"Report: {folder / 'report.html'}")
