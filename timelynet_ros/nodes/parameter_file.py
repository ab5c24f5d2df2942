"""Reading a parameter file before any node starts, so that a mistake in it is one message."""

from pathlib import Path
from typing import Any

from timelynet_ros.errors import InputError
from timelynet_ros.files import read_yaml
from timelynet_ros.nodes.settings import DEFAULTS, typed


def read_parameter_file(path: Path) -> dict[str, Any]:
    """Return the parameters that the file sets, each converted to its declared type.

    A file that names most of them is a copy of the complete one. There a value left at its default
    counts as unset, so that the copy means the same as a file with the edits alone.
    """
    match document := read_yaml(path):
        case {"/**": {"ros__parameters": dict(given)}} if len(document) == 1:
            _refuse_switches_for_numbers(given, path)
            is_copy = len(given) > len(DEFAULTS) / 2
            return {k: v for k, v in typed(given, path).items() if not is_copy or v != DEFAULTS[k]}
    raise InputError(
        f"{path} must have one section, '/**', with 'ros__parameters' under it, and under that "
        "lines of 'name: value', with a space after the colon."
    )


def _refuse_switches_for_numbers(given: dict[str, Any], path: Path) -> None:
    """YAML reads yes and on as true, which would pass for the number 1."""
    for name, value in given.items():
        if isinstance(value, bool) and type(DEFAULTS.get(name)) in (int, float):
            raise InputError(f"{path}: {name} takes a number, such as {DEFAULTS[name]}.")
