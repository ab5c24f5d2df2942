"""The user's own topics for a model's sensors, as in `lidar=/points`."""

from collections.abc import Iterable, Mapping

from timelynet_ros.errors import InputError
from timelynet_ros.sensors import Camera, Sensor


def info_of(camera: str) -> str:
    """The name that stands for a camera's calibration."""
    return f"{camera}/camera_info"


def read_rules(
    rules: Iterable[str], sensors: Mapping[str, Sensor], camera: str | None, info: str | None
) -> dict[str, str]:
    """Topics by name. `camera` and `info` are short for the first sensor's."""
    first, infos = next(iter(sensors)), (n for n, s in sensors.items() if isinstance(s, Camera))
    known = [*sensors, *map(info_of, infos)]
    named = {name: topic for name, topic in ((first, camera), (info_of(first), info)) if topic}
    for rule in rules:
        name, _, topic = rule.replace(":=", "=").partition("=")
        if name not in known or not topic:
            raise InputError(
                f"'{rule}' does not give a topic to one of the model's sensors. "
                f"Write NAME=TOPIC, where NAME is one of {', '.join(known)}."
            )
        if named.setdefault(name, topic) != topic:
            raise InputError(f"{name} is given both {named[name]} and {topic}. Leave one out.")
    if len({topic.lstrip("/") for name, topic in named.items() if name in sensors}) < len(
        named.keys() & sensors.keys()
    ):
        raise InputError("Two sensors are given the same topic. Give each its own.")
    return named


def all_compressed(cameras: Iterable[bool]) -> bool:
    """The graph has one setting for all its cameras."""
    kinds = set(cameras)
    if len(kinds) > 1:
        raise InputError(
            "Some cameras are raw and some compressed, and the graph takes one kind. "
            'Name topics of one kind with sensors:="NAME=TOPIC ...".'
        )
    return any(kinds)
