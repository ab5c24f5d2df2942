"""A competitor for the GPU, which works in bursts: `python -m timelynet_ros.models.gpu_load`.

It prints one line once it is working, and runs until it is stopped or its parent ends.
"""

import argparse
import signal
import sys
from collections.abc import Callable

from timelynet_ros.errors import InputError
from timelynet_ros.models.cuda_graphs import TorchCuda
from timelynet_ros.realtime import end_with_parent, work_in_bursts

_MATRIX_SIZE = 4096  # A product fills the largest GPU, and is still far shorter than a burst.
_QUEUED_IN_BURSTS, QUEUED_STEADILY = 2, 16  # The GPU rests a moment after so many products.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steady", action="store_true", help="work without rests")
    steady = parser.parse_args().steady
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        gpu = TorchCuda.describe().hardware
    except InputError as error:
        sys.exit(f"Error: The competing workload runs on torch-cuda. {error}")
    work = matrix_products(QUEUED_STEADILY if steady else _QUEUED_IN_BURSTS)
    work()
    print(f"Competing for {gpu}.", flush=True)
    while steady:
        work()
    work_in_bursts(work, seed=0)


def matrix_products(count: int) -> Callable[[], None]:
    """A function that keeps the calling thread's current stream busy for a moment."""
    import torch

    matrix = torch.randn(_MATRIX_SIZE, _MATRIX_SIZE, dtype=torch.float16, device="cuda")
    product = torch.empty_like(matrix)
    done = torch.cuda.Event(blocking=True)  # A spinning wait would compete for a core as well.

    def work() -> None:
        for _ in range(count):
            torch.mm(matrix, matrix, out=product)
        done.record()
        done.synchronize()

    return work


if __name__ == "__main__":
    main()
