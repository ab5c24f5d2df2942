"""The one error that reaches users as a message instead of a traceback."""

import shlex
import sys


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the cause and the fix."""


def pip_install(*packages: str) -> str:
    """A command that installs into this Python from any folder, whichever pip is on PATH."""
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])
