"""The campaign's cases."""

import array
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from timelynet_ros.nodes import topics  # isort: skip  # Before any of ROS.

from geometry_msgs.msg import PoseStamped

from timelynet_ros.nodes.faults import faults, tampers
from timelynet_ros.nodes.faults.faults import Fault
from timelynet_ros.nodes.faults.wire import Tamper
from timelynet_ros.sensors import Lidar, Sensor

# The car must stop, drive on, drive on the smallest subnet, or do either safely.
Outcome = Literal["stops", "drives", "smallest", "safe"]
Setting = Literal["default", "tapped choosers", "simulated time", "no priority"]

_ODOMETRY = topics.ODOMETRY.name
_CONTROL, _HEARTBEAT = topics.CONTROL.name, topics.HEARTBEAT.name
_ORDER = (
    "watchdog",
    "safety_gate",
    "monitor",
    "deadline_estimator",
    "selector",
    "perception_control",
)


class Case(NamedTuple):
    name: str
    fault: Fault
    outcome: Outcome
    timed_from: str | None = _CONTROL  # The topic's last valid message. None: the last command.
    setting: Setting = "default"
    curve: bool = False
    gate_lives: bool = True


def cases(sensors: Mapping[str, Sensor]) -> list[Case]:
    """Losing the network or the gate is tried in both places, and the rest take turns."""
    both = [case._replace(curve=curve) for case in _lost_control() for curve in (False, True)]
    first, *others = sensors
    further = (case for name in others for case in _other_sensor(name, sensors[name]))
    rest = itertools.chain(_nodes(), _sensors(first), _routes(), _own_topics(), _machine(), further)
    return both + [case._replace(curve=index % 2 == 1) for index, case in enumerate(rest)]


def _lost_control() -> Iterator[Case]:
    for verb in (faults.kill, faults.freeze):
        yield Case(f"{verb.__name__} perception_control", verb("perception_control"), "stops")
        yield _without_gate(f"{verb.__name__} safety_gate", verb("safety_gate"))
    yield _tampered("drop odometry", _ODOMETRY, tampers.drop, "stops")


def _nodes() -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {
        "selector": "smallest",
        "deadline_estimator": "smallest",
        "monitor": "drives",
        "watchdog": "drives",
        "recorder": "drives",
    }
    for verb in (faults.kill, faults.freeze):
        for node, outcome in outcomes.items():
            yield Case(f"{verb.__name__} {node}", verb(node), outcome)
    yield Case("hang perception_control for good", faults.hang("perception_control"), "stops")
    yield Case("deactivate perception_control", faults.deactivate("perception_control"), "stops")
    yield Case("emergency stop", faults.emergency_stop(False), "stops", None)
    yield Case("emergency stop, then kill safety_gate", faults.emergency_stop(True), "stops", None)
    for order in (_ORDER, _ORDER[::-1], _ORDER[3:] + _ORDER[:3]):
        name = f"restart all, from {order[0]} to {order[-1]}"
        yield _without_gate(name, faults.restart_in_order(order))


def _sensors(first: str) -> Iterator[Case]:
    camera = topics.image(first).name
    for name, topic in (("odometry", _ODOMETRY), ("camera", camera)):
        yield Case(f"delay {name} by 0.5 s", faults.delay(topic, 0.5), "stops", _source(topic))
        yield _tampered(f"reorder {name}", topic, tampers.reorder, "drives")
        yield _tampered(f"repeat {name}", topic, tampers.repeat, "stops")
        yield _tampered(f"freeze {name}, with new stamps", topic, partial(tampers.repeat, True))
        yield _changed(f"stamp {name} in the future", topic, "header.stamp.sec", lambda s: s + 60)
    yield _changed("NaN speed", _ODOMETRY, "twist.twist.linear.x", lambda _: math.nan)
    yield _changed("infinite pose", _ODOMETRY, "pose.pose.position.y", lambda _: math.inf)
    steps_m = itertools.cycle((20.0, -20.0))
    yield _changed("leaping pose", _ODOMETRY, "pose.pose.position.x", lambda x: x + next(steps_m))
    yield _changed("relocalise by 3 m", _ODOMETRY, "pose.pose.position.x", lambda x: x + 3, "safe")
    spikes = partial(tampers.change, "twist.twist.linear.x", lambda speed: speed + 40, one_in=8)
    yield Case(
        "speed spikes", faults.sparing_the_deadline(faults.tamper(_ODOMETRY, spikes)), "drives"
    )
    yield _tampered("drop camera", camera, tampers.drop)
    yield _tampered("drop every other frame", camera, partial(tampers.drop, 2), "drives")
    yield _changed("truncated image", camera, "data", lambda data: data[:1000])
    yield _changed("unknown encoding", camera, "encoding", lambda _: "32FC1")
    yield _tampered("image of the wrong size", camera, tampers.crop)
    yield Case("restart without camera_info", faults.lose_calibration(first), "stops")


def _other_sensor(name: str, sensor: Sensor) -> Iterator[Case]:
    topic = topics.sensor(name, sensor).name
    stopping = [
        _tampered(f"drop {name}", topic, tampers.drop),
        Case(f"delay {name} by 0.5 s", faults.delay(topic, 0.5), "stops"),
        _tampered(f"freeze {name}, with new stamps", topic, partial(tampers.repeat, True)),
        _changed(f"truncate {name}", topic, "data", lambda data: data[:1000]),
    ]
    if isinstance(sensor, Lidar):
        stopping += [
            _changed(f"empty {name}", topic, "width", lambda _: 0),
            _changed(f"NaN in all of {name}", topic, "data", _all_nan),
        ]
    else:
        yield _tampered(f"drop every other {name}", topic, partial(tampers.drop, 2), "drives")
    for case in stopping:
        yield case._replace(fault=faults.blaming(name, case.fault))


def _all_nan(data: Any) -> Any:
    return array.array("B", b"\xff" * len(data))


def _routes() -> Iterator[Case]:
    def not_finite(route: Any) -> None:
        route.poses.append(PoseStamped())
        route.poses[-1].pose.position.x = math.nan

    def elsewhere(route: Any) -> None:
        route.poses = [PoseStamped(), PoseStamped()]
        route.poses[0].pose.position.x, route.poses[1].pose.position.x = 9000.0, 9050.0

    def overtaken(route: Any) -> None:
        elsewhere(route)
        route.header.stamp.sec -= 10

    spoilers: dict[str, tuple[Callable[[Any], object], Outcome]] = {
        "empty route": (lambda route: route.poses.clear(), "stops"),
        "NaN in the route": (not_finite, "stops"),
        "route in another frame": (lambda route: setattr(route.header, "frame_id", "utm"), "stops"),
        "route far from the car": (elsewhere, "stops"),
        "an older route arrives late": (overtaken, "drives"),
        "repeat the route": (lambda _: None, "drives"),
    }
    for name, (spoil, outcome) in spoilers.items():
        yield Case(name, faults.bad_route(spoil), outcome)


def _own_topics() -> Iterator[Case]:
    streams: list[tuple[str, str, Any, Outcome]] = [
        (topics.DEADLINE.name, "deadline_ms", math.nan, "smallest"),
        (topics.SUBNET.name, "genes", [200] * 3, "smallest"),
        (topics.TIMING.name, "latency_ms", math.nan, "drives"),
        (_CONTROL, "steer", math.nan, "stops"),
        (_HEARTBEAT, "state", 200, "stops"),
    ]
    for topic, field, value, outcome in streams:
        name = topic.removeprefix("timelynet/")
        for case in (
            _tampered(f"drop {name}", topic, tampers.drop, outcome),
            Case(f"delay {name} by 1 s", faults.delay(topic, 1.0), outcome, _source(topic)),
            _changed(f"corrupt {name}", topic, field, partial(lambda v, _: v, value), outcome),
        ):
            if outcome == "smallest":
                yield case._replace(setting="tapped choosers")
            elif topic == topics.TIMING.name:
                yield case._replace(fault=faults.sparing_the_estimate(case.fault))
            else:
                yield case
    yield _tampered("repeat control", _CONTROL, tampers.repeat)
    yield _tampered("reorder control", _CONTROL, tampers.reorder, "drives")
    yield _changed("plan far from the car", _CONTROL, "x", lambda xs: [x + 50 for x in xs])


def _machine() -> Iterator[Case]:
    yield Case("full disk", faults.full_disk(), "drives")
    yield Case("overload the cores", faults.overload(4), "safe")
    yield _without_gate("overload, then kill safety_gate", faults.kill_under_load("safety_gate"))
    yield Case("overload, without priority", faults.overload(4), "safe", setting="no priority")
    for case in (
        Case("clock jumps 100 s ahead", faults.jump_clock(100.0), "safe"),
        Case("clock jumps 100 s back", faults.jump_clock(-100.0), "safe"),
        Case("clock jumps 0.4 s back", faults.jump_clock(-0.4), "safe"),
        Case("pause the simulation for 2 s", faults.pause(2.0), "drives"),
        Case("drop /clock", faults.tamper(topics.CLOCK.name, tampers.drop), "stops"),
        _without_gate("kill safety_gate, in simulated time", faults.kill("safety_gate")),
    ):
        yield case._replace(setting="simulated time")


def _without_gate(name: str, fault: Fault) -> Case:
    return Case(name, fault, "stops", None, gate_lives=False)


def _source(topic: str) -> str:
    """A control is valid only with the odometry and the heartbeat that go with it."""
    return topic if topic in (_ODOMETRY, _HEARTBEAT) else _CONTROL


def _tampered(
    name: str, topic: str, make: Callable[[], Tamper], outcome: Outcome = "stops"
) -> Case:
    return Case(name, faults.tamper(topic, make), outcome, _source(topic))


def _changed(
    name: str, topic: str, field: str, to: Callable[[Any], Any], outcome: Outcome = "stops"
) -> Case:
    return _tampered(name, topic, partial(tampers.change, field, to), outcome)
