"""A model seen as the engine sees it: one unit at a time, with a bundle's weights."""

import torch
from torch import Tensor, nn

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.models.model import Model
from timelynet_ros.selection.space import HEADS


class UnitModule(nn.Module):
    def __init__(self, model: Model, unit: str) -> None:
        super().__init__()
        self.model, self.unit = model, unit

    def forward(self, features: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        if self.unit == HEADS:
            return self.model.heads.drive(features, *others)
        return (self.model.encoder(features, [self.unit]),)


def load_model(bundle: Bundle) -> Model:
    model = Model(bundle.manifest.architecture)
    model.load_state_dict(
        {
            name: torch.from_numpy(bundle.weight(name, tuple(value.shape)))
            for name, value in model.state_dict().items()
        }
    )
    return model.eval()
