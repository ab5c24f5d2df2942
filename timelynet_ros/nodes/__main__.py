"""Runs one node: `python -m timelynet_ros.nodes NAME [--ros-args ...]`."""

import gc
import os
import pkgutil
import signal
import sys

from timelynet_ros.errors import InputError
from timelynet_ros.nodes.restarts import REFUSED


def main(arguments: list[str]) -> None:
    gc.disable()  # It would slow the imports. The node collects when it has time.
    signals = _note_endings()
    from timelynet_ros.nodes.settings import SETTINGS

    if not arguments or arguments[0] not in SETTINGS:
        raise InputError(f"Name a node: {', '.join(SETTINGS)}.")
    from timelynet_ros.nodes.session import ros_session

    name = arguments[0]
    class_name = f"{name.title().replace('_', '')}Node"
    node_class = pkgutil.resolve_name(f"timelynet_ros.nodes.{name}:{class_name}")
    with ros_session(arguments, os.environ, node_class.transport):
        node_class().run(until=lambda: bool(signals))


def _note_endings() -> list[int]:
    """The signals that have come. They raise nothing: a launch sends SIGINT twice, and the second
    must not cut the monitor's report short.
    """
    received: list[int] = []
    # A terminal signals all the nodes at once, so each of these must end in the parting brake.
    endings = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGTSTP]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        endings.append(signal.SIGHUP)
    for number in endings:
        signal.signal(number, lambda which, _: received.append(which))
    return received


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (InputError, OSError) as problem:
        print(f"Error: {problem}", file=sys.stderr)
        sys.exit(REFUSED)
