"""Work in fresh processes, which end at once when their parent is interrupted or dies."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import active_children, get_context
from typing import TypeVar

from timelynet_ros.errors import InputError
from timelynet_ros.realtime import end_with_parent, interrupts_kept_from_children

Item = TypeVar("Item")
Result = TypeVar("Result")


def follow_parent(parent: int) -> None:
    """End with the process of this id, even if it died while this one was still starting."""
    end_with_parent()
    if os.getppid() != parent:
        os._exit(1)


def in_processes(
    task: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[Result]:
    others = set(active_children())
    pool = ProcessPoolExecutor(count, get_context("spawn"), follow_parent, (os.getpid(),))
    try:
        with interrupts_kept_from_children():
            futures = [pool.submit(task, item) for item in items]
        yield from (future.result() for future in futures)
    except BrokenExecutor:
        raise InputError("A worker was killed, perhaps for lack of memory. Free some.") from None
    finally:
        for worker in set(active_children()) - others:
            worker.terminate()
        pool.shutdown()
