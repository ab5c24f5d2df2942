"""Options for bags. A topic must be named only where the types leave a choice."""

from pathlib import Path
from typing import Annotated

from typer import Option

FromBag = Annotated[
    list[Path] | None,
    Option(metavar="BAG", help="Learn from a recorded drive, not from towns. Repeat it for more."),
]
Camera = Annotated[str | None, Option("--camera", metavar="TOPIC", help="The bag's images.")]
CameraInfo = Annotated[str | None, Option(metavar="TOPIC", help="Their calibration.")]
Sensors = Annotated[
    list[str] | None,
    Option("--sensor", metavar="NAME=TOPIC", help="One of the model's sensors. Repeatable."),
]
Speed = Annotated[
    str | None,
    Option(metavar="TOPIC", help="Odometry, a twist, a VelocityReport, or a number in m/s."),
]
Route = Annotated[
    str | None, Option(metavar="TOPIC", help="A Path, or `driven` for the path that was driven.")
]
