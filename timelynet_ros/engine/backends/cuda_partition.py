"""A share of the GPU's multiprocessors (SMs), as a CUDA green context.

Only kernels on a partition's streams are confined to it. Memory, modules and events stay those of
the primary context, so libraries need to be told nothing but the stream.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from cuda.bindings import driver

from timelynet_ros.engine.backends.cuda_calls import call, check
from timelynet_ros.errors import InputError


class Partition:
    """It takes no memory until its first stream is made, and then lasts as long as the process."""

    def __init__(self, device: Any, resource: Any) -> None:
        self._device, self._resource = device, resource
        self.multiprocessors = int(resource.sm.smCount)

    def new_stream(self) -> Any:
        """A `CUstream`. `int()` of it is the handle that other libraries take."""
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        return call(driver.cuGreenCtxStreamCreate, self._context, flags, 0)

    @cached_property
    def _context(self) -> Any:
        description = call(driver.cuDevResourceGenerateDesc, [self._resource], 1)
        flags = driver.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
        return call(driver.cuGreenCtxCreate, description, self._device, flags)


class Split(NamedTuple):
    """Two partitions with no SM in common. Those of different splits may overlap."""

    ours: Partition
    rest: Partition
    multiprocessors: int  # Of the whole GPU.


@cache
def split_gpu(share: float) -> Split:
    """Set apart the largest partition that the driver offers within `share` of the first GPU."""
    call(driver.cuInit, 0)
    device = call(driver.cuDeviceGet, 0)
    kind = driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
    offers = list(_offers(device, call(driver.cuDeviceGetDevResource, device, kind), share))
    if not offers:
        raise InputError("This GPU is too small to be shared. Set gpu_share to 1.")
    total = offers[0].multiprocessors
    if fitting := [offer for offer in offers if offer.ours.multiprocessors / total <= share]:
        return fitting[-1]
    least = offers[0].ours.multiprocessors
    raise InputError(
        f"A gpu_share of {share:g} is less than this GPU's smallest partition, {least} of its "
        f"{total} SMs. Give at least {math.ceil(1000 * least / total) / 1000:g}."
    )


def _offers(device: Any, whole: Any, share: float) -> Iterator[Split]:
    """Splits by rising size, as far as `share`. The driver rounds up, in steps that vary by GPU."""
    results = driver.CUresult
    refusals = results.CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, results.CUDA_ERROR_INVALID_VALUE
    count, total = 1, int(whole.sm.smCount)
    while count == 1 or count / total <= share:
        status, groups, made, rest = driver.cuDevSmResourceSplitByCount(1, whole, 0, count)
        if status in refusals:
            return
        check(driver.cuDevSmResourceSplitByCount, status)
        if not made or not count <= groups[0].sm.smCount < total:
            return
        yield Split(Partition(device, groups[0]), Partition(device, rest), total)
        count = groups[0].sm.smCount + 1
