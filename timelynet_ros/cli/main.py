"""The `timelynet` command. Each subcommand imports its machinery only when it runs."""

import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from timelynet_ros import __version__
from timelynet_ros.cli import (
    bench,
    carla,
    demo,
    doctor,
    evaluate,
    faults,
    importing,
    measure,
    replay,
    size,
    training,
)
from timelynet_ros.errors import InputError

app = typer.Typer(
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "doctor": doctor.doctor,
    "replay": replay.replay,
    "evaluate": evaluate.evaluate,
    "collect": training.collect,
    "train": training.train,
    "import": importing.import_checkpoint,
    "size": size.size,
    "profile": measure.profile,
    "carla": carla.carla,
    "faults": faults.faults,
    "experiments": evaluate.experiments,
    "bench": bench.bench,
}
for name, command in _COMMANDS.items():
    # Without `short_help`, the list of commands cuts each sentence short.
    app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"timelynet {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Drive with a network that meets a deadline which shrinks as the car speeds up."""


def main() -> None:
    # NumPy's idle BLAS threads would spin on the core that inference needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
