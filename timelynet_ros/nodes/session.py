"""Starting and ending ROS in this process."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from timelynet_ros.nodes import interfaces  # noqa: F401  # isort: skip  # It explains a missing ROS.

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import get_rmw_implementation_identifier

from timelynet_ros.errors import InputError
from timelynet_ros.nodes.network import Transport, with_transport


@contextmanager
def ros_session(
    arguments: list[str], environment: Mapping[str, str], transport: Transport
) -> Iterator[None]:
    """ROS takes its settings from the process's variables, so they are `environment` meanwhile."""
    before = dict(os.environ)
    _become(with_transport(environment, get_rmw_implementation_identifier(), transport))
    try:
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(f"ROS cannot read the arguments or parameter file: {error}") from None
        yield
    finally:
        rclpy.try_shutdown()
        _become(before)


def _become(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
