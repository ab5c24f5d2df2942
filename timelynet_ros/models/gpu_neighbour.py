"""What a share of the GPU buys: `python -m timelynet_ros.models.gpu_neighbour`.

It times the largest subnet on the whole GPU and on its share, alone and beside a thread that
multiplies matrices without pause. That thread gets the whole GPU too, or what the share leaves.
The last line of output is the figures, as JSON. The neighbour's pace shows that it was busy.
"""

import argparse
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from timelynet_ros.engine.base import Engine
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.engine.profiler import time_frame
from timelynet_ros.errors import InputError
from timelynet_ros.models.cuda_graphs import TorchCuda, torch_stream
from timelynet_ros.models.gpu_load import QUEUED_STEADILY, matrix_products


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="paper")
    parser.add_argument("--backend", default="torch-cuda")
    parser.add_argument("--share", type=float, default=0.5, help="of the GPU, below 1")
    parser.add_argument("--seconds", type=float, default=3.0, help="for each of the four cases")
    parser.add_argument("--no-thread", action="store_true", help="the neighbour runs already")
    options = parser.parse_args()
    if not 0 < options.share < 1:
        parser.error("--share must lie between 0 and 1")
    figures: dict[str, dict[str, object]] = {}
    try:
        TorchCuda.describe()  # The neighbour runs on it.
        for name, share in (("whole", 1.0), ("partition", options.share)):
            runtime = open_runtime(options.model, options.backend, share)
            measure = partial(latency_ms, runtime.engine, options.seconds)
            case = "beside_process" if options.no_thread else "alone"
            figures[name] = {"device": runtime.device.label, case: measure()}
            if not options.no_thread:
                with busy(partial(_neighbour, share)) as rounds_per_s:
                    figures[name]["beside_thread"] = measure()
                    figures[name]["neighbour_products_per_s"] = QUEUED_STEADILY * rounds_per_s()
    except InputError as error:
        sys.exit(f"Error: {error}")
    print(json.dumps(figures))


def latency_ms(engine: Engine, seconds: float) -> dict[str, float]:
    subnet, until_s = engine.bundle.space.largest, time.monotonic() + seconds
    times = [time_frame(engine, subnet)]
    while time.monotonic() < until_s:
        times.append(time_frame(engine, subnet))
    p50, p99 = np.percentile(times, (50, 99)).tolist()
    return {"frames": len(times), "p50": p50, "p99": p99, "max": max(times)}


@contextmanager
def busy(prepare: Callable[[], Callable[[], None]]) -> Iterator[Callable[[], float]]:
    """Repeat the work that `prepare` returns, in a thread. If that fails, so does the block.

    It yields a function that says how often the work has been done in a second.
    """
    stop, rounds = threading.Event(), 0

    def repeat(work: Callable[[], None]) -> None:
        nonlocal rounds
        while not stop.is_set():
            work()
            rounds += 1

    with ThreadPoolExecutor(1) as thread:
        work, started_s = thread.submit(prepare).result(), time.monotonic()
        working = thread.submit(repeat, work)
        try:
            yield lambda: rounds / (time.monotonic() - started_s)
        finally:
            stop.set()
        working.result()


def _neighbour(our_share: float) -> Callable[[], None]:
    import torch

    from timelynet_ros.engine.backends.cuda_partition import split_gpu

    torch.cuda.set_stream(torch_stream(split_gpu(our_share).rest if our_share < 1 else None))
    work = matrix_products(QUEUED_STEADILY)
    work()
    return work


if __name__ == "__main__":
    main()
