"""Options that several commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from timelynet_ros.errors import InputError

if TYPE_CHECKING:
    from timelynet_ros.selection.deadline import DeadlineRule

Out = Annotated[Path | None, Option(help="Folder for the results. Default: a new one under runs/.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results already in --out.")]
Model = Annotated[
    str,
    Option(
        help="A folder, or nano, orin, paper, resnet34/50/101/152, interfuser-nano, interfuser."
    ),
]
Backend = Annotated[str, Option(help="What runs the network. auto takes the fastest that works.")]
Policies = Annotated[
    list[str] | None,
    Option("--policy", help="How subnets are chosen. Repeat it to compare. Default: adaptive."),
]
ControlDistance = Annotated[
    float | None, Option(metavar="METRES", help="The car should act once in this distance.")
]
LargestDeadline = Annotated[
    float | None, Option(metavar="MS", help="The deadline at rest and at low speed.")
]
MaxSpeed = Annotated[float, Option(metavar="M/S", min=1, max=30, help="The car's top speed.")]
Seed = Annotated[
    int, Option(min=0, max=900_000, help="Chooses the town and route. None was trained on.")
]
Controller = Annotated[
    str | None,
    Option(help="tracker, or one of the pipeline's own, such as tcp. Default: the bundle's."),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def require_training(job: str) -> None:
    if not (find_spec("torch") and find_spec("FrEIA")):
        raise InputError(f'{job} needs PyTorch and FrEIA. Run `pip install ".[train]"`.')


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
