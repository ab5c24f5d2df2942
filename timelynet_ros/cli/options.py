"""Options that several commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from timelynet_ros.errors import InputError, pip_install

if TYPE_CHECKING:
    from timelynet_ros.selection.deadline import DeadlineRule

_POLICY = "How subnets are chosen: adaptive, or a baseline such as min, largest or smallest."

Out = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where the results go. Default: a new folder under runs/."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results already in --out.")]
Model = Annotated[
    str,
    Option(
        metavar="BUNDLE",
        help="A bundle's folder, or a name. nano and interfuser-nano are trained. "
        "orin, paper, interfuser and resnet34/50/101/152 are not, and serve for timing.",
    ),
]
Backend = Annotated[
    str,
    Option(
        metavar="NAME",
        help="What runs the network, such as onnxruntime, openvino-int8 or tensorrt. "
        "auto takes the fastest that works.",
    ),
]
Policy = Annotated[str, Option(metavar="NAME", help=_POLICY)]
Policies = Annotated[
    list[str] | None,
    Option("--policy", metavar="NAME", help=f"{_POLICY} Repeat it to compare. Default: adaptive."),
]
ControlDistance = Annotated[
    float | None,
    Option(metavar="METRES", help="The deadline is the car's time over this distance. Default: 1."),
]
LargestDeadline = Annotated[
    float | None, Option(metavar="MS", help="The deadline at rest and at low speed. Default: 100.")
]
MaxSpeed = Annotated[float, Option(metavar="M/S", min=1, max=30, help="The car's top speed.")]
Seed = Annotated[
    int, Option(min=0, max=900_000, help="Chooses the town and route. None was trained on.")
]
Controller = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="tracker, or one of the pipeline's own, such as tcp. Default: the bundle's.",
    ),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def require_training(job: str) -> None:
    if not (find_spec("torch") and find_spec("FrEIA")):
        command = pip_install("torch", "FrEIA", "huggingface-hub")
        raise InputError(f"{job} needs the train extra. Run: {command}")


def deadline_rule(control_distance: float | None, largest_deadline: float | None) -> "DeadlineRule":
    from timelynet_ros.files import validate
    from timelynet_ros.selection.deadline import DeadlineRule

    for flag, value in (
        ("--control-distance", given(control_distance_m=control_distance)),
        ("--largest-deadline", given(largest_deadline_ms=largest_deadline)),
    ):
        validate(DeadlineRule, value, flag)
    return DeadlineRule(
        **given(control_distance_m=control_distance, largest_deadline_ms=largest_deadline)
    )
