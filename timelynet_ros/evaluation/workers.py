"""Spreading independent drives over this machine's cores, or over a Ray cluster."""

import os
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import joblib

from timelynet_ros.errors import InputError, pip_install
from timelynet_ros.pool import follow_parent

Result = TypeVar("Result")

_ANSWER_S = 10.0


class Workers(NamedTuple):
    jobs: int | None = None  # None: one for each core.
    cluster: str | None = None  # The address of a Ray cluster.

    def check(self) -> None:
        """Refuse a cluster that cannot be used."""
        if self.cluster:
            _cluster_jobs(self.cluster, self.jobs)

    def map(self, task: Callable[[int], Result], items: Sequence[int]) -> Iterator[Result]:
        """The results in order, each as soon as those before it are in."""
        if self.cluster:
            jobs = min(_cluster_jobs(self.cluster, self.jobs), max(len(items), 2))
            config = joblib.parallel_config("ray", n_jobs=jobs)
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


def _cluster_jobs(address: str, wanted: int | None) -> int:
    """Join the cluster, and return how many jobs it is to run at once."""
    try:
        import ray
        from ray.util.joblib import register_ray
    except ImportError:
        raise InputError(f"--cluster needs Ray. Run: {pip_install('ray')}") from None
    if not ray.is_initialized():
        try:
            _knock(address)
            ray.init(address, logging_level="ERROR")
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from None
    register_ray()
    cores = int(ray.cluster_resources().get("CPU", 0))
    if (jobs := min(wanted or cores, cores)) < 2:  # joblib would run it in this process.
        raise InputError(
            f"--cluster needs two jobs or more, and has {jobs}. "
            "Raise --jobs or the cluster's CPUs, or leave --cluster out."
        )
    return jobs


def _knock(address: str) -> None:
    """Ray itself retries a wrong address for minutes, in silence."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port:  # "auto" has none.
        try:
            socket.create_connection((parts.hostname, parts.port), _ANSWER_S).close()
        except OSError:
            raise ConnectionError(
                "nothing answers there. Give the address that `ray start --head` printed."
            ) from None
