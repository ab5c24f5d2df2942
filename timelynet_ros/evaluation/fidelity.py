"""How much control quality an engine of lower precision gives up."""

import numpy as np

from timelynet_ros.driving.pipeline import Driving, Observation
from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.engine.base import Engine
from timelynet_ros.engine.int8 import HELD_OUT
from timelynet_ros.evaluation.quality import control_quality
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.selection.space import Subnet

_SUBNETS_PER_FRAME = 8


def quality_loss(engine: Engine, exact: Engine) -> float:
    """One less the control quality of `engine`, with the same subnet on `exact` as the supernet.

    Against the true supernet, the two engines' mean qualities differ by no more than this.
    The frames are those of the bundle's samples that calibration has not seen.
    """
    bundle, rng = engine.bundle, np.random.default_rng(1)
    manifest = bundle.manifest
    pipeline = make_pipeline(manifest.architecture, Driving(controller=manifest.controller))

    def action(runner: Engine, sample: dict[str, Array], subnet: Subnet) -> Command:
        runner.load(sample)
        outputs = runner.run(bundle.space.units(subnet))
        return pipeline.action(outputs, _observation(pipeline.speed_mps(sample)))

    samples = bundle.samples()[HELD_OUT]
    if not samples:
        return 1.0
    subnets = [bundle.space.sample(rng, size) for size in np.linspace(0, 1, _SUBNETS_PER_FRAME)]
    ours, theirs = (
        [action(runner, sample, subnet) for sample in samples for subnet in subnets]
        for runner in (engine, exact)
    )
    return 1 - float(control_quality(ours, theirs, manifest.action_range).mean())


def _observation(speed_mps: float) -> Observation:
    """An action depends on the car's speed, and otherwise on the network's outputs alone."""
    motion = Motion(0.0, Pose(0, 0, 0), speed_mps)
    return Observation({}, motion, Guidance((0.0, 0.0), Turn.FOLLOW))
