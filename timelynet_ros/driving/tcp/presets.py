"""The sizes of TCP's heads, and the models that use them."""

from typing import Literal

from pydantic import Field

from timelynet_ros.engine.architecture import Architecture, HeadsShape
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sensors import FRONT_CAMERA, Camera


class TcpShape(HeadsShape):
    """The sizes of TCP's heads. The defaults are the original's."""

    pipeline: Literal["tcp"] = "tcp"
    hidden: int = Field(256, gt=0, le=4096)
    embedding: Literal["pooled", "flattened"] = Field(
        "pooled", description="A small encoder keeps the position of things only if flattened."
    )
    length_scale_m: float = Field(1.0, gt=0, description="The unit of length inside the heads.")


def _resnet(depths: tuple[int, ...], basic: bool = False) -> Architecture:
    """TCP on a fixed ResNet, as the paper's baselines are."""
    space = SearchSpace(
        family="resnet-basic" if basic else "resnet-bottleneck",
        stem_channels=(64, 64),
        widths=(64, 128, 256, 512) if basic else (256, 512, 1024, 2048),
        base_depths=depths,
        extra_depths=(0,),
        expands=(1.0 if basic else 0.25,),
    )
    return Architecture(sensors={FRONT_CAMERA: Camera()}, space=space, heads=TcpShape())


BASELINES = {
    "resnet34": _resnet((3, 4, 6, 3), basic=True),
    "resnet50": _resnet((3, 4, 6, 3)),
    "resnet101": _resnet((3, 4, 23, 3)),
    "resnet152": _resnet((3, 8, 36, 3)),
}

PRESETS = {
    "paper": Architecture(
        sensors={FRONT_CAMERA: Camera()},
        space=SearchSpace(
            stem_channels=(32, 64),
            widths=(256, 512, 1024, 2048),
            base_depths=(2, 2, 4, 2),
            extra_depths=(0, 1, 2),
            expands=(0.2, 0.25, 0.35),
        ),
        heads=TcpShape(),
    ),
    "orin": Architecture(
        sensors={FRONT_CAMERA: Camera(width=448, height=128)},
        space=SearchSpace(
            stem_channels=(16, 32),
            widths=(96, 192, 384, 768),
            base_depths=(1, 1, 2, 1),
            extra_depths=(0, 1, 2),
            expands=(0.16, 0.33, 0.5),
        ),
        heads=TcpShape(length_scale_m=10.0),
    ),
    "nano": Architecture(
        sensors={FRONT_CAMERA: Camera(width=224, height=64)},
        space=SearchSpace(
            stem_channels=(16, 16),
            widths=(32, 64, 128, 96),
            base_depths=(1, 1, 1, 1),
            extra_depths=(0, 1, 2),
            expands=(0.5, 1.0, 1.5),
        ),
        heads=TcpShape(hidden=128, embedding="flattened", length_scale_m=10.0),
    ),
    **BASELINES,
}
