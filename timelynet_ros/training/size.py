"""How much arithmetic and how many weights each unit has."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.engine.reference import covering_subnets
from timelynet_ros.models.model import Model
from timelynet_ros.models.supernet import ElasticConv
from timelynet_ros.models.units import UnitModule
from timelynet_ros.selection.space import HEADS


class Sizes(NamedTuple):
    work: dict[str, float]  # As a share of the largest subnet's.
    weights: dict[str, int]


def measure_sizes(model: Model) -> Sizes:
    model = copy.deepcopy(model).requires_grad_(False)
    space, shapes = model.architecture.space, make_pipeline(model.architecture).inputs
    image, *head_inputs = (torch.zeros(shape, device=model.device) for shape in shapes.values())
    flops, weights, used = {}, {}, []

    def count(conv: ElasticConv, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        used.append(output.shape[1] * (inputs[0].shape[1] * conv.weight[0, 0].numel() + 2))

    for module in model.encoder.modules():
        if isinstance(module, ElasticConv):
            module.register_forward_hook(count)
    for subnet in covering_subnets(space):
        features = image
        for unit in space.units(subnet):
            used.clear()
            others = head_inputs * (unit == HEADS)
            with FlopCounterMode(display=False) as counter:
                features = UnitModule(model, unit).eval()(features, *others)[0]
            flops[unit], weights[unit] = counter.get_total_flops(), sum(used)
    weights[HEADS] = sum(parameter.numel() for parameter in model.heads.parameters())
    total = space.total(flops, space.largest)
    return Sizes({unit: count / total for unit, count in flops.items()}, weights)
