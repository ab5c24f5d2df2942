"""Finding a drive's topics in a bag by their names and types."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from timelynet_ros.driving.clouds import read_cloud
from timelynet_ros.driving.images import decode
from timelynet_ros.driving.sensor_topics import info_of, read_rules
from timelynet_ros.errors import InputError
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.bag import Bag, printable
from timelynet_ros.recordings.bags.storage import Topic
from timelynet_ros.sensors import Camera, Sensor

DRIVEN = "driven"  # In place of a route's topic: take the path that the car drove.

_TRIED_MESSAGES = 5


class Wishes(NamedTuple):
    """The topics that the user named."""

    camera: str | None = None
    camera_info: str | None = None
    speed: str | None = None
    route: str | None = None
    sensors: Sequence[str] = ()  # As NAME=TOPIC.


class Source(NamedTuple):
    topic: Topic
    info: Topic | None  # A camera's calibration.


def find_sensors(bag: Bag, sensors: Mapping[str, Sensor], wishes: Wishes) -> dict[str, Source]:
    """Each sensor has the topic that the user named, else one with its name, else the one left."""
    named = read_rules(wishes.sensors, sensors, wishes.camera, wishes.camera_info)
    first, sources = next(iter(sensors)), {}
    cameras = [name for name, sensor in sensors.items() if isinstance(sensor, Camera)]
    flags = {name: f"--sensor {name}=TOPIC" for name in (*sensors, *map(info_of, cameras))}
    flags |= {first: "--camera", info_of(first): "--camera-info"}
    found = _share_out(bag, _CAMERAS, cameras, named, flags)
    found |= _share_out(bag, _LIDARS, [n for n in sensors if n not in cameras], named, flags)
    for name in sensors:
        wish, flag = named.get(info_of(name)), flags.get(info_of(name))
        info = _find_camera_info(bag, found[name], wish, flag) if flag else None
        sources[name] = Source(found[name], info)
    return sources


class _Kind(NamedTuple):
    word: str
    types: Sequence[str]
    advice: str


_CAMERAS = _Kind("camera", types.IMAGES, "Record an Image or CompressedImage topic of sensor_msgs.")
_LIDARS = _Kind("LiDAR", (types.CLOUD,), "Record a PointCloud2 topic of sensor_msgs.")


def _share_out(
    bag: Bag, kind: _Kind, names: list[str], named: Mapping[str, str], flags: Mapping[str, str]
) -> dict[str, Topic]:
    found = {n: _named(bag, named[n], kind.types, flags[n]) for n in names if n in named}
    tried = found.values() if len(found) == len(names) else _of(bag, kind.types)
    faults = {topic: fault for topic in tried if (fault := _fault(bag, topic))}
    usable = [topic for topic in tried if topic not in faults]
    # image_transport offers one camera both raw and compressed.
    twins = {f"{topic.name}/compressed" for topic in usable}
    taken = {topic.name.removesuffix("/compressed") for topic in found.values()}
    free = [t for t in usable if t.name not in twins | taken and t not in found.values()]
    for name in (name for name in names if name not in found):
        if alike := [topic for topic in free if name in topic.name.split("/")]:
            found[name] = _only(bag, alike, f"{kind.word}s", flags[name])
            free.remove(found[name])

    left = [name for name in names if name not in found]
    # A sensor whose own topic is unusable must not be given another's.
    broken = [n for n in left if len(names) > 1 and any(n in t.name.split("/") for t in faults)]
    broken += [name for name, topic in found.items() if topic in faults]
    if broken or len(free) < len(left):
        cause = " ".join(f"{printable(t.name)}: {fault}" for t, fault in faults.items())
        lack = f"no {kind.word}"
        if len(names) > 1 or kind is _LIDARS:
            lack = f"too few {kind.word}s for the model's {', '.join(broken or left)}"
            cause = f"{cause or kind.advice} Or choose a model with other sensors."
        raise InputError(f"{bag.path} has {lack}. {cause or kind.advice} {bag.contents()}")
    if len(left) > 1:
        raise InputError(
            f"{bag.path} has several {kind.word}s: {', '.join(printable(t.name) for t in free)}. "
            f"Say which is which, with {' '.join(f'--sensor {name}=TOPIC' for name in left)}."
        )
    return found | {name: _only(bag, free, f"{kind.word}s", flags[name]) for name in left}


def _find_camera_info(bag: Bag, camera: Topic, wish: str | None, flag: str) -> Topic | None:
    """The one beside the camera's topic, else the one in its frame, else that of a lone camera."""
    if wish:
        return _named(bag, wish, [types.CAMERA_INFO], flag)
    topics, frame = _of(bag, [types.CAMERA_INFO]), frame_of(bag, camera)
    folder = camera.name.removesuffix("/compressed").rpartition("/")[0]
    beside = [topic for topic in topics if topic.name.rpartition("/")[0] == folder]
    framed = [topic for topic in beside or topics if frame and frame_of(bag, topic) == frame]
    alone = len({t.name.removesuffix("/compressed") for t in _of(bag, types.IMAGES)}) == 1
    found = framed or beside or (topics if alone else [])
    return _only(bag, found, "calibrations", flag) if found else None


def find_speed(bag: Bag, wish: str | None) -> Topic:
    if wish:
        return _named(bag, wish, types.SPEEDS, "--speed")
    # A twist such as cmd_vel is what the car was asked to do, not what it did.
    twists = [t for t in _of(bag, types.TWISTS) if "cmd" not in t.name and "command" not in t.name]
    found = _of(bag, [types.ODOMETRY]) or _of(bag, types.VELOCITY_REPORTS) or twists
    if not found:
        raise InputError(
            f"{bag.path} has no speed. Record odometry, a measured twist or Autoware's "
            f"VelocityReport, or name a topic in m/s with --speed. {bag.contents()}"
        )
    return _only(bag, found, "speeds", "--speed")


def find_route(bag: Bag, frame: str | None, wish: str | None) -> tuple[Topic | None, list[str]]:
    """The route in the odometry's `frame`, and why any other path was passed over.

    The frame is None when the speed comes without a pose.
    """
    if wish == DRIVEN:
        return None, []
    usable, reasons = [], []
    for topic in [_named(bag, wish, [types.PATH], "--route")] if wish else _of(bag, [types.PATH]):
        name, its_frame = printable(topic.name), frame_of(bag, topic)
        if frame is None:
            reasons.append(f"The path on {name} is of no use without the car's pose.")
        elif frame and its_frame and frame != its_frame:
            reasons.append(
                f"The path on {name} is in the frame {its_frame!r}, and odometry in {frame!r}."
            )
        else:
            usable.append(topic)
    if wish and reasons:
        raise InputError(f"{reasons[0]} Choose other odometry with --speed, or --route {DRIVEN}.")
    return (_only(bag, usable, "paths", "--route"), []) if usable else (None, reasons)


def frame_of(bag: Bag, topic: Topic) -> str:
    header = getattr(bag.first(topic), "header", None)
    return header.frame_id.lstrip("/") if header else ""


def _of(bag: Bag, wanted: Collection[str]) -> list[Topic]:
    return sorted(t for t in bag.counts if t.type in wanted and t.encoding in types.STORES)


def _named(bag: Bag, name: str, wanted: Collection[str], flag: str) -> Topic:
    for topic in _of(bag, wanted):
        if topic.name.lstrip("/") == name.lstrip("/"):
            return topic
    kinds = ", ".join(dict.fromkeys(kind.rpartition("/")[2] for kind in wanted))
    raise InputError(
        f"{flag}: {bag.path} has no topic {name} of the type {kinds}. {bag.contents()}"
    )


def _only(bag: Bag, topics: Sequence[Topic], what: str, flag: str) -> Topic:
    if len(topics) > 1:
        names = ", ".join(printable(topic.name) for topic in topics)
        raise InputError(f"{bag.path} has several {what}: {names}. Choose one with {flag}.")
    return topics[0]


def _fault(bag: Bag, topic: Topic) -> str | None:
    """Why a topic's messages cannot be used, as those of a depth camera cannot."""
    fault = "Its messages are damaged."
    read = read_cloud if topic.type == types.CLOUD else decode
    for message in itertools.islice(bag.messages([topic]), _TRIED_MESSAGES):
        try:
            if reading := message.decoded():
                read(reading)
                return None
        except InputError as error:
            fault = str(error)
    return fault
