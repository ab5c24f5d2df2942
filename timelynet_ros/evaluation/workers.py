"""Spreading independent drives over this machine's cores, or over a Ray cluster."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import joblib

from timelynet_ros.errors import InputError
from timelynet_ros.pool import follow_parent

Result = TypeVar("Result")


class Workers(NamedTuple):
    jobs: int | None = None  # None: one for each core.
    cluster: str | None = None  # The address of a Ray cluster.

    def map(self, task: Callable[[int], Result], items: Sequence[int]) -> Iterator[Result]:
        """The results in order, each as soon as those before it are in."""
        if self.cluster:
            _join(self.cluster)
            config = joblib.parallel_config("ray", n_jobs=self.jobs or -1)
        else:
            jobs = min(self.jobs or joblib.cpu_count(), len(items))
            config = joblib.parallel_config(
                "loky", n_jobs=jobs, initializer=_prepare_worker, initargs=(os.getpid(),)
            )
        with config:
            # Ray's backend cannot hand results over one at a time.
            parallel = joblib.Parallel(
                return_as="list" if self.cluster else "generator", batch_size=1
            )
            yield from parallel(joblib.delayed(task)(item) for item in items)


def _prepare_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    follow_parent(parent)


def _join(address: str) -> None:
    try:
        import ray
        from ray.util.joblib import register_ray
    except ImportError:
        raise InputError('--cluster needs Ray. Run `pip install ".[cluster]"`.') from None
    try:
        ray.init(address, ignore_reinit_error=True, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from None
    register_ray()
