import numpy as np
import pytest

from timelynet_ros.driving.tcp.presets import PRESETS
from timelynet_ros.engine.profiler import reconcile


def test_whole_frames_correct_biased_unit_times_despite_stalls():
    space, rng = PRESETS["nano"].space, np.random.default_rng(0)
    truth = {unit: rng.uniform(0.1, 1) for unit in space.all_units}
    biased = {unit: ms * rng.uniform(1.3, 1.7) for unit, ms in truth.items()}
    subnets = [space.sample(rng) for _ in range(300)]
    stalls = [5.0 * (index % 20 == 0) for index in range(250)]
    frames = [
        (space.units(subnet), space.total(truth, subnet) + stall)
        for subnet, stall in zip(subnets, stalls, strict=False)
    ]
    unit_ms = reconcile(biased, frames)
    for unseen in subnets[250:]:
        assert space.total(unit_ms, unseen) == pytest.approx(space.total(truth, unseen), rel=0.02)
