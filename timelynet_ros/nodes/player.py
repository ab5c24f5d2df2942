"""Plays a bag's drive on the graph's topics, at its own pace and on its own clock."""

import array
import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from timelynet_ros.nodes import messages, topics  # isort: skip  # Before any of ROS.

from sensor_msgs.msg import PointField

from timelynet_ros.driving.matcher import Matcher
from timelynet_ros.driving.readings import read_path
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Polyline
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import PlayerSettings
from timelynet_ros.recordings.bags.bag import Bag
from timelynet_ros.recordings.bags.drive import BagDrive, TimedFrame
from timelynet_ros.recordings.bags.topics import Wishes, find_route
from timelynet_ros.recordings.bags.types import COMPRESSED_IMAGE, DRIVING

_TICK_S, _ODOMETRY_PERIOD_S = 0.005, 0.025
_LEAD_S = 1.0  # Odometry runs for this long before the first frame, and a gap is cut to it.
# The first frame is offered until the graph drives it, each time with a slightly newer stamp.
_OFFER_PERIOD_S, _OFFER_FOR_S, _NEWER_S = 1.0, 30.0, 1e-5
_FRAME = "map"


class PlayerNode(TimelyNode[PlayerSettings]):
    priority = 45
    transport = "send_images"

    def __init__(self) -> None:
        super().__init__("player", PlayerSettings)

    def load(self) -> None:
        self._bag = self._while_loaded.enter_context(Bag(Path(self.settings.bag), DRIVING))
        wishes = Wishes(*self.settings.topics)
        self._sensors = load_bundle(self.settings.model).manifest.architecture.sensors
        self._drive = drive = BagDrive(self._bag, wishes, self._sensors)
        for note in drive.notes:
            self.get_logger().info(note)
        route, _ = find_route(self._bag, drive.track.frame, wishes.route)
        self._paths = self._bag.messages([route] if route else [])
        self._next_path, self._routed = next(self._paths, None), False
        self._first, camera = next(iter(drive.topics.items()))
        self._first_ns = next(self._bag.messages([camera])).recorded_ns
        self._frames, self._stretch = self._from_first_whole_frame(), -1
        self._time_s = -math.inf  # On the track's clock.

    def start(self) -> None:
        self._topics = {}
        for name, sensor in self._sensors.items():
            compressed = self._drive.topics[name].type == COMPRESSED_IMAGE
            self._topics[name] = topics.sensor(name, sensor, compressed=compressed)
        self._outlets = {name: self.publisher(topic) for name, topic in self._topics.items()}
        self._images = self._outlets[self._first]
        self._infos = [
            (self.publisher(topics.camera_info(name)), messages.to_camera_info(lens))
            for name, lens in self._drive.lenses.items()
            if lens
        ]
        self._sent_others: set[tuple[str, float]] = set()
        self._odometries, self._routes = map(self.publisher, (topics.ODOMETRY, topics.ROUTE))
        self._clocks = self.publisher(topics.CLOCK)
        self._ticked_s: float | None = None
        self._sent_s, self._announced, self._ends_s = -math.inf, False, math.inf
        self._leading_in, self._offered_s, self._offers = True, -math.inf, 0
        self.subscribe(topics.TIMING, self._on_timing)
        self._take_next()
        self.every(_TICK_S, self._tick)

    def _tick(self) -> None:
        """A frame's odometry and other sensors go out one tick before it, so it finds them."""
        now_s = time.monotonic()
        if self._ends_s < math.inf:
            self.finished = now_s > self._ends_s
        elif self._ticked_s is None:
            self._ticked_s = now_s if self._graph_is_listening() else None
        elif self._announced:
            self._images.publish(self._image)
            if self._leading_in:
                self._announced, self._offered_s, self._offers = False, now_s, self._offers + 1
            else:
                self._take_next()
        elif self._offers:
            self._ticked_s = now_s
            self._await_first_timing(now_s)
        else:
            self._time_s, self._ticked_s = self._time_s + now_s - self._ticked_s, now_s
            early_s = self._frame_s - self._time_s
            self._announced = early_s <= _TICK_S
            if self._announced:
                self._publish_odometry(self._frame.motion)
                self._publish_others()
            elif self._time_s - self._sent_s >= _ODOMETRY_PERIOD_S and early_s > 2 * _TICK_S:
                found, stamp_s = self._drive.track.at(self._time_s), self._stamp_s - early_s
                motion = found[0]._replace(stamp_s=stamp_s) if found else self._frame.motion
                self._publish_odometry(motion.at(stamp_s))

    def _from_first_whole_frame(self) -> Iterator[tuple[TimedFrame, float, int]]:
        """The first frame is offered until it is driven, so it must be one that can be."""
        frames, reason = self._drive.placed_frames(), ""
        matcher = Matcher(self._sensors, self._drive.views())
        for placed in frames:
            try:
                matcher.read(placed[0].others, placed[0].motion.speed_mps)
            except InputError as error:
                reason = str(error).rstrip(".")
            else:
                return itertools.chain([placed], frames)
        raise InputError(f"No frame of {self._bag.path} is whole: {reason}.")

    def _on_timing(self, _: Any) -> None:
        self._leading_in = False

    def _await_first_timing(self, now_s: float) -> None:
        """That the nodes exist does not mean that they hear each other yet."""
        self._leading_in &= self._offers * _OFFER_PERIOD_S < _OFFER_FOR_S
        if not self._leading_in:
            self._take_next()
        elif now_s - self._offered_s > _OFFER_PERIOD_S:
            self._stamp_s += _NEWER_S
            self._image.header.stamp, self._announced = messages.to_stamp(self._stamp_s), True
            self._publish_odometry(self._frame.motion.at(self._stamp_s))
            self._sent_others.clear()
            self._publish_others()

    def _graph_is_listening(self) -> bool:
        """Each node publishes one of these, and two of them read the camera."""
        chain = (topics.DEADLINE, topics.SUBNET, topics.CONTROL, topics.PLAN)
        names = (self.resolve_topic_name(topic.name) for topic in chain)
        return self._images.get_subscription_count() >= 2 and all(map(self.count_publishers, names))

    def _take_next(self) -> None:
        placed, self._announced, self._offers = next(self._frames, None), False, 0
        if placed is None:
            self._ends_s = time.monotonic() + _LEAD_S
            return
        self._frame, self._frame_s, stretch = placed
        self._stamp_s = self._frame.motion.stamp_s
        if not abs(self._frame_s - self._time_s) <= _LEAD_S:
            self._time_s = self._sent_s = self._frame_s - min(_LEAD_S, max(self._stamp_s, 0.0))
        self._image = _to_ros(self._frame.image, self._topics[self._first].type)
        self._image.header.stamp = messages.to_stamp(self._stamp_s)
        recorded_ns, newest = self._first_ns + self._frame.recorded_s * 1e9, None
        while self._next_path and self._next_path.recorded_ns <= recorded_ns:
            newest, self._next_path = self._next_path, next(self._paths, None)
        if path := newest and (message := newest.decoded()) and read_path(message):
            self._publish_route(path)
            self._routed = True
        elif not self._routed and stretch != self._stretch:
            self._stretch = stretch
            self._publish_route(self._drive.track.path(stretch) or self._straight_on())

    def _straight_on(self) -> Polyline:
        return Polyline(self._frame.motion.pose.to_world([(0.0, 0.0), (100.0, 0.0)]))

    def _publish_route(self, path: Polyline) -> None:
        self._routes.publish(messages.to_path(path, _FRAME, messages.to_stamp(0.0)))

    def _publish_odometry(self, motion: Motion) -> None:
        odometry, self._sent_s = topics.ODOMETRY.type(), self._time_s
        odometry.header.stamp, odometry.header.frame_id = messages.to_stamp(motion.stamp_s), _FRAME
        messages.write_motion(odometry, motion)
        self._clocks.publish(topics.CLOCK.type(clock=odometry.header.stamp))
        self._odometries.publish(odometry)
        for publisher, info in self._infos:
            publisher.publish(info)

    def _publish_others(self) -> None:
        """Those of the frame's messages that the one before did not have, oldest first."""
        sent, self._sent_others = self._sent_others, set()
        for name, match in self._frame.others.items():
            for piece in reversed(match.pieces):
                self._sent_others.add((name, piece.stamp_s))
                if (name, piece.stamp_s) not in sent:
                    message = _to_ros(piece.message, self._topics[name].type)
                    stamp_s = self._frame.motion.stamp_s + piece.stamp_s - self._frame_s
                    message.header.stamp = messages.to_stamp(stamp_s)
                    message.header.frame_id = piece.message.header.frame_id
                    self._outlets[name].publish(message)


def _to_ros(recorded: Any, kind: Any) -> Any:
    """An image, a cloud or a cloud's field, without its header."""
    message = kind()
    for name in kind.get_fields_and_field_types().keys() - {"header"}:
        value = getattr(recorded, name)
        if name == "data":
            value = array.array("B", value.tobytes())
        elif name == "fields":
            value = [_to_ros(field, PointField) for field in value]
        setattr(message, name, value)
    return message
