"""Calling NVIDIA's driver bindings, which return a status before their results."""

from collections.abc import Callable
from typing import Any

from timelynet_ros.errors import InputError


def call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Return the function's first result, if it has any."""
    status, *results = function(*arguments)
    check(function, status)
    return results[0] if results else None


def check(function: Callable[..., object], status: Any) -> None:
    if status.name != "CUDA_SUCCESS":
        raise InputError(
            f"The GPU failed in {function.__name__} with {status.name}. Check that it has free "
            "memory and a working driver, or choose another --backend."
        )
