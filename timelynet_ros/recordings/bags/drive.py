"""A bag as a drive: each camera frame, with the other sensors, motion and guidance of its time."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from timelynet_ros.driving.matcher import WAIT_S, Match, Matcher
from timelynet_ros.driving.readings import nanoseconds, read_path, seconds
from timelynet_ros.driving.route import Guidance, Route, Turn
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.driving.view import View, read_lens
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Polyline, Pose
from timelynet_ros.recordings.bags.bag import Bag, Message, printable
from timelynet_ros.recordings.bags.topics import (
    Source,
    Wishes,
    find_route,
    find_sensors,
    find_speed,
)
from timelynet_ros.recordings.bags.track import MAX_GAP_S, Track
from timelynet_ros.sensors import FRONT_CAMERA, Camera, Lens, Sensor

_ONE_CAMERA: Mapping[str, Sensor] = MappingProxyType({FRONT_CAMERA: Camera()})

_STRAIGHT_ON = Guidance((30.0, 0.0), Turn.FOLLOW)


class TimedFrame(NamedTuple):
    recorded_s: float  # Since the first frame.
    image: Any  # Not yet decoded.
    motion: Motion
    acceleration_mps2: float
    guidance: Guidance
    others: Mapping[str, Match] = MappingProxyType({})  # Stamped with times on the track.
    wait_s: float = 0.0  # How long after the image they were complete.


class BagDrive:
    def __init__(
        self, bag: Bag, wishes: Wishes, sensors: Mapping[str, Sensor] = _ONE_CAMERA
    ) -> None:
        self._bag, self._sensors = bag, sensors
        sources = find_sensors(bag, sensors, wishes)
        self.topics = {name: source.topic for name, source in sources.items()}
        self._camera = camera = next(iter(self.topics.values()))
        self._others = {topic: name for name, topic in self.topics.items() if topic != camera}
        self._speed = speed = find_speed(bag, wishes.speed)
        self.track = Track(bag, speed, *self.topics.values())
        self._route, self._passed_over = find_route(bag, self.track.frame, wishes.route)
        self.lenses = {name: _lens(bag, source) for name, source in sources.items()}
        self.lens = next(iter(self.lenses.values()))
        self.count = bag.counts[camera]
        self._unusable = self._unrouted = 0
        if next(self.frames(), None) is None:
            raise InputError(
                f"No image on {printable(camera.name)} has a speed on {printable(speed.name)} "
                f"within {MAX_GAP_S} s. Record both at the same time. {bag.contents()}"
            )
        self._unusable = self._unrouted = 0

    @property
    def notes(self) -> list[str]:
        """What was taken from where. After a pass through the frames, also what was left out."""
        route = "No route is used, so targets and turns come from the path that was driven."
        if self._route:
            route = f"Route: {printable(self._route.name)}."
        counted = (
            ("Frames left out for a damaged message or no speed at their time", self._unusable),
            ("Frames before or without a route, guided by the path driven", self._unrouted),
        )
        return [
            f"Camera: {printable(self._camera.name)}, {self.count:,} frames. "
            f"Speed: {printable(self._speed.name)}. {route}",
            *self._sensor_notes(),
            *self._passed_over,
            *self.track.notes,
            *self._bag.losses(),
            *(f"{what}: {count:,}." for what, count in counted if count),
        ]

    def views(self) -> dict[str, View]:
        cameras = ((name, s) for name, s in self._sensors.items() if isinstance(s, Camera))
        return {name: View(camera, self.lenses[name]) for name, camera in cameras}

    def frames(self) -> Iterator[TimedFrame]:
        return (frame for frame, _, _ in self.placed_frames())

    def placed_frames(self) -> Iterator[tuple[TimedFrame, float, int]]:
        """Each frame, with its time and its stretch on the track."""
        self._unusable = self._unrouted = 0
        planned, driven, first_ns = _PlannedGuide(), _DrivenGuide(self.track), None
        matcher = Matcher(self._sensors, {})
        wanted = filter(None, (self._route, *self._others, self._camera))
        messages, held = self._bag.messages(wanted), deque[Message]()
        while message := held.popleft() if held else next(messages, None):
            if message.topic in self._others:
                self._hear(matcher, message)
                continue
            if message.topic == self._route:
                planned.newest = message
                continue
            image = message.decoded()
            stamp_ns = nanoseconds(image.header.stamp) if image else 0
            time_s = self.track.time_s(message.recorded_ns, stamp_ns)
            if not (image and (found := self.track.at(time_s))):
                self._unusable += 1
                continue
            motion, acceleration_mps2, stretch = found
            guidance = planned.guide(motion.pose)
            if guidance is None:
                guidance = driven.guide(motion.pose, stretch)
                self._unrouted += self._route is not None
            stamp_s = (
                seconds(image.header.stamp) if self.track.stamped else message.recorded_ns / 1e9
            )
            first_ns = message.recorded_ns if first_ns is None else first_ns
            recorded_s = (message.recorded_ns - first_ns) / 1e9
            motion = motion._replace(stamp_s=stamp_s)
            frame = TimedFrame(recorded_s, image, motion, acceleration_mps2, guidance)
            if self._others:
                wait_s = self._wait(matcher, time_s, message.recorded_ns, messages, held)
                others = matcher.match(time_s, self.track.pose_at)
                frame = frame._replace(others=others, wait_s=wait_s)
            yield frame, time_s, stretch

    def _hear(self, matcher: Matcher, message: Message) -> None:
        if reading := message.decoded():
            time_s = self.track.time_s(message.recorded_ns, nanoseconds(reading.header.stamp))
            matcher.add(self._others[message.topic], time_s, reading)

    def _wait(
        self,
        matcher: Matcher,
        time_s: float,
        since_ns: int,
        messages: Iterator[Message],
        held: deque[Message],
    ) -> float:
        """Read on while a node would wait, and return for how long. The rest goes into `held`."""
        wait_s = 0.0
        while matcher.awaits(time_s) and not (held and held[-1].topic == self._camera):
            if (message := next(messages, None)) is None:
                break
            wait_s = (message.recorded_ns - since_ns) / 1e9
            if message.topic in self._others and wait_s <= WAIT_S:
                self._hear(matcher, message)
            else:
                held.append(message)
            if wait_s > WAIT_S:
                break
        return min(wait_s, WAIT_S)

    def _sensor_notes(self) -> list[str]:
        if not self._others:
            return []
        listed = ", ".join(f"{name} on {printable(t.name)}" for t, name in self._others.items())
        return [f"Other sensors, taken to be mounted as the model's are: {listed}."]


def _lens(bag: Bag, source: Source) -> Lens | None:
    info = bag.first(source.info) if source.info else None
    return read_lens(info, "image_rect" in source.topic.name) if info else None


class _PlannedGuide:
    """Follows the newest path, which is decoded only when a frame needs it."""

    def __init__(self) -> None:
        self.newest: Message | None = None
        self._path: Polyline | None = None
        self._route: Route | None = None

    def guide(self, pose: Pose) -> Guidance | None:
        if self.newest and (message := self.newest.decoded()):
            path = read_path(message)
            if not (path and self._path and np.array_equal(path.points, self._path.points)):
                self._path, self._route = path, Route(path) if path else None
        self.newest = None
        return self._route.guide(pose) if self._route else None


class _DrivenGuide:
    def __init__(self, track: Track) -> None:
        self._track, self._stretch = track, -1
        self._route: Route | None = None

    def guide(self, pose: Pose, stretch: int) -> Guidance:
        if stretch != self._stretch:
            path = self._track.path(stretch)
            self._stretch, self._route = stretch, Route(path) if path else None
        # Where a recording ends is no place to stop.
        return (
            self._route.guide(pose)._replace(remaining_m=math.inf) if self._route else _STRAIGHT_ON
        )
