"""Finding a pipeline by the name that a bundle gives."""

import pkgutil
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from timelynet_ros.driving.pipeline import Driving, Pipeline
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.errors import InputError

GROUP = "timelynet.pipelines"

# Ours are listed here and not in pyproject.toml, because colcon installs no entry points.
_OURS = {
    name: EntryPoint(name, value, GROUP)
    for name, value in (
        ("tcp", "timelynet_ros.driving.tcp.pipeline:TcpPipeline"),
        ("interfuser", "timelynet_ros.driving.interfuser.pipeline:InterFuserPipeline"),
    )
}


@cache
def pipeline_class(name: str) -> type[Pipeline]:
    entry = _OURS.get(name) or _installed().get(name)
    if entry is None:
        raise InputError(
            f"The model needs the pipeline '{name}'. Install the package that has it. "
            f"Installed: {', '.join(_installed())}."
        )
    try:
        found: type[Pipeline] = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"The pipeline '{name}' cannot load: {error}. Reinstall it.") from None
    return found


def make_pipeline(architecture: Architecture, driving: Driving | None = None) -> Pipeline:
    return pipeline_class(architecture.heads.pipeline)(architecture, driving or Driving())


def default_controller(architecture: Architecture) -> str:
    return pipeline_class(architecture.heads.pipeline).controllers[0]


def part(architecture: Architecture, role: str) -> Any:
    """The class that the pipeline names as its `heads`, `layout` or `lessons`."""
    name = architecture.heads.pipeline
    if (target := getattr(pipeline_class(name), role)) is None:
        raise InputError(f"The {name} pipeline has no {role}. Train it with its own tools.")
    return pkgutil.resolve_name(target)


def preset(name: str) -> Architecture:
    known: dict[str, Architecture] = {}
    for pipeline in _installed():
        known |= pipeline_class(pipeline).presets
        if name in known:
            return known[name]
    raise InputError(f"'{name}' is not a preset. Choose from {', '.join(known)}.")


def _installed() -> dict[str, EntryPoint]:
    return _OURS | {e.name: e for e in entry_points(group=GROUP) if e.name not in _OURS}
