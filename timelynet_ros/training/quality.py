"""The additive quality model: how much closer each unit brings a subnet to the supernet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.evaluation.quality import control_quality
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.selection.space import HEADS, STEMS, SearchSpace, Subnet, block_unit
from timelynet_ros.training.size import Sizes, measure_sizes
from timelynet_ros.training.survey import Survey

# Where the fit finds no gain, more arithmetic is still preferred by this much.
_TIE_BREAK = 1e-4


class QualityModel(NamedTuple):
    gain: dict[str, float]
    action_range: tuple[float, float, float]
    sizes: Sizes  # What each unit costs for its gain.


def arithmetic_quality(model: Model) -> QualityModel:
    """Where there is nothing to fit: more work is better, and actions span their whole range."""
    sizes = measure_sizes(model)
    return QualityModel(sizes.work, (1.0, 1.0, 2.0), sizes)


def fit_quality(survey: Survey, controller: str) -> QualityModel:
    """Fit to how each subnet would drive with `controller`, beside the largest."""
    model, subnets, space = survey.model, survey.subnets, survey.model.architecture.space
    if space.smallest == space.largest:
        return arithmetic_quality(model)
    pipeline = make_pipeline(model.architecture, Driving(controller=controller))
    rows = [
        [
            pipeline.action({name: values[[i]] for name, values in outputs.items()}, observation)
            for i, observation in enumerate(survey.observations)
        ]
        for outputs in (survey.outputs[subnet] for subnet in subnets)
    ]
    actions = np.array(rows)
    throttle, brake, steer = np.abs(actions - actions[0]).max(axis=(0, 1)).clip(1e-3).tolist()
    quality = control_quality(actions, actions[0], (throttle, brake, steer)).mean(axis=1)
    gain, sizes = fit_gains(space, subnets, quality), measure_sizes(model)
    gain = {unit: gain[unit] + _TIE_BREAK * sizes.work[unit] for unit in gain}
    return QualityModel(gain, (throttle, brake, steer), sizes)


def fit_gains(space: SearchSpace, subnets: Sequence[Subnet], quality: Array) -> dict[str, float]:
    """Least squares in which a unit's gain is a sum of non-negative steps, one for each size.

    Quality therefore never falls with depth or width.
    """
    steps = {HEADS: [HEADS], STEMS[0]: [], STEMS[1]: [STEMS[1]]} | {
        unit: [block_unit(stage, block, smaller) for smaller in range(variant + 1)]
        for unit, (stage, block, variant) in space.blocks.items()
    }
    columns = {unit: index for index, unit in enumerate(space.all_units)}
    design = np.zeros((len(subnets), len(columns)))
    for row, subnet in zip(design, subnets, strict=True):
        row[[columns[step] for unit in space.units(subnet) for step in steps[unit]]] = 1.0
    heights = nnls(design, quality, maxiter=100 * len(columns))[0]
    return {unit: float(sum(heights[columns[step]] for step in steps[unit])) for unit in columns}
