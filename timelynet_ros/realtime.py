"""Scheduling: keeping other work out of a timed frame, or putting it there on purpose."""

import ctypes
import gc
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class DeadMan:
    """Has the kernel kill this process unless it calls `postpone` in time.

    SIGKILL is the one signal that also ends a process that is stopped, or stuck in native code.
    """

    def __init__(self, patience_s: float) -> None:
        self._library, self._timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
        # struct sigevent: a value of two ints' size, the signal, and SIGEV_SIGNAL, which is 0.
        event = (ctypes.c_int * 16)(0, 0, signal.SIGKILL)
        if self._library.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(self._timer)):
            raise OSError("The system has no timer to spare. Raise `ulimit -i`.")
        # struct itimerspec: no interval, then seconds and nanoseconds. All zeros disarm.
        self._later = (ctypes.c_long * 4)(0, 0, *divmod(round(patience_s * 1e9), 10**9))

    def postpone(self) -> None:
        self._library.timer_settime(self._timer, 0, self._later, None)

    def disarm(self) -> None:
        self._library.timer_settime(self._timer, 0, (ctypes.c_long * 4)(), None)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reference counting still frees what a frame allocates."""
    gc.collect()
    gc.freeze()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.unfreeze()


def reuse_memory() -> None:
    """Have malloc keep what is freed. Fresh pages cost a 1080p image five times its copying."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # The most that glibc allows.
    mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0)


def run_normally(cores: set[int]) -> None:
    """Undo `pin`, `raise_priority` and `give_way`."""
    for thread in _threads():
        os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(thread, cores)


def pin(core_index: int, on_it: bool) -> None:
    """Move every thread on to one of the allowed cores, or off it."""
    allowed = sorted(os.sched_getaffinity(0))
    chosen = {allowed[core_index % len(allowed)]}
    cores = chosen if on_it else set(allowed) - chosen or chosen
    for thread in _threads():
        os.sched_setaffinity(thread, cores)


def raise_priority(priority: int) -> bool:
    """Give every thread real-time scheduling, and say whether the system let us.

    Fast DDS's resending thread spins while it waits for the others, and on one core would do so
    for ever. So it stands one step lower. On Humble it has no name, and round-robin ends its turn.
    """
    try:
        for thread in _threads():
            spins = Path(f"/proc/self/task/{thread}/comm").read_text().startswith("dds.asyn")
            os.sched_setscheduler(thread, os.SCHED_RR, os.sched_param(priority - spins))
    except PermissionError:
        return False
    return True


def give_way() -> None:
    """Keep every thread from taking the core from another process merely by waking up."""
    for thread in _threads():
        os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


def end_with_parent() -> None:
    """Have the kernel send this process SIGTERM when its parent dies, even by SIGKILL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


@contextmanager
def interrupts_kept_from_children() -> Iterator[None]:
    """Processes started inside this ignore Ctrl-C from birth, so only their parent handles it."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def work_in_bursts(work: Callable[[], object], seed: int) -> NoReturn:
    """Be a competitor: busy for 20 to 300 ms, then idle for 50 to 400 ms."""
    rng = random.Random(seed)
    while True:
        until = time.monotonic() + rng.uniform(0.02, 0.3)
        while time.monotonic() < until:
            work()
        time.sleep(rng.uniform(0.05, 0.4))


def _threads() -> list[int]:
    return [int(task.name) for task in Path("/proc/self/task").iterdir()]
