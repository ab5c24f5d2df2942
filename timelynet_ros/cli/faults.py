"""`timelynet faults`."""

from typing import Annotated

from typer import Exit, Option

from timelynet_ros.cli import options
from timelynet_ros.errors import InputError

_QUICK = (
    "kill perception_control",
    "kill safety_gate",
    "kill selector",
    "NaN speed",
    "freeze camera, with new stamps",
)


def faults(
    quick: Annotated[
        bool, Option("--quick", help="Five cases, judged by behaviour and not by time.")
    ] = False,
    only: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Only cases with this in their name.")
    ] = None,
    seed: options.Seed = 0,
    model: options.Model = "nano",
    backend: options.Backend = "onnxruntime",
    out: options.Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Break the live graph while it drives the embedded simulator, and see that the car stops.

    All the cases take 10 to 20 minutes. The exit status is 1 if any fails.
    """
    from timelynet_ros.cli.console import ProgressBar, print_table, say
    from timelynet_ros.engine.bundle import load_bundle
    from timelynet_ros.engine.choice import open_runtime
    from timelynet_ros.evaluation.notes import EMBEDDED
    from timelynet_ros.nodes.faults.campaign import PROMISE_S, Campaign
    from timelynet_ros.nodes.faults.cases import cases
    from timelynet_ros.page import Section, results_folder, write_results

    known = cases(load_bundle(model).manifest.architecture.sensors)
    chosen = [case for case in known if not only or any(words in case.name for words in only)]
    if quick:
        chosen = list({case.name: case for case in chosen if only or case.name in _QUICK}.values())
    if not chosen:
        raise InputError("No case has that in its name. Try --only odometry, or --only kill.")
    runtime = open_runtime(model, backend)
    folder, results, interrupted = results_folder(out, "faults", overwrite), [], False
    try:
        with ProgressBar("Starting") as progress:
            for result in Campaign(runtime, seed, timed=not quick).run(chosen):
                results.append(result)
                progress(len(results) / len(chosen), f"{result.case}: {result.failure or 'passed'}")
    except KeyboardInterrupt:
        interrupted = True
    finally:
        measures = "Brakes, ms", "From fault, ms", "Off centre, m"
        table = [["Case", "Place", "m/s", "Expected", *measures, "Verdict"]]
        for case, place, expected, speed_mps, *times_ms, widest_m, failure in results:
            times = ("-" if time_ms is None else f"{time_ms:.0f}" for time_ms in times_ms)
            figures = f"{speed_mps:.1f}", expected, *times, f"{widest_m:.2f}"
            table.append([case, place, *figures, failure or "passed"])
        passed = sum(not result.failure for result in results)
        promise = f"Braking must begin within {1e3 * PROMISE_S:.0f} ms of the last valid command."
        notes = [
            f"{passed} of {len(chosen)} cases passed.",
            f"{runtime.label}. {EMBEDDED}",
            "Times were not judged." if quick else promise,
        ]
        summary = {"notes": notes, "cases": [result._asdict() for result in results]}
        failures = [f"{r.case} ({r.place}): {r.failure}" for r in results if r.failure]
        section = Section("", notes[1:], table, verdict=[notes[0], *failures])
        write_results(folder, "TimelyNet fault campaign", summary, [section])
        print_table(table)
        say(f"{' '.join(notes)}\nReport: {folder / 'report.html'}")
    if interrupted or passed < len(chosen):
        raise Exit(130 if interrupted else 1)
