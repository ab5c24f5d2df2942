"""The node graph, as data. The launch files and `timelynet demo` both start it from here."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from timelynet_ros.driving.clearance import unrecorded_sensors
from timelynet_ros.driving.sensor_topics import all_compressed
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.carla import NAMESPACE
from timelynet_ros.nodes.settings import (
    SETTINGS,
    Placement,
    PlayerSettings,
    SelectorSettings,
    read_settings,
)
from timelynet_ros.sim.trips import ROUTE_M

LAST_NODE = "monitor"  # The graph ends when it does, after it has written the report.

_DRIVING_NODES = ("safety_gate", "deadline_estimator", "selector", "perception_control", "monitor")
_TOPIC_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_EXPLICIT = {
    "max_speed_mps": "max_speed",
    "wheelbase_m": "wheelbase",
    "max_steer_rad": "max_steer",
}

_TOP_SPEED_MPS = 15.0
# Deadlines at the top speed and at rest, as multiples of the largest subnet's time.
_TIGHTEST, _LOOSEST = 0.55, 2.0
# Between frames the caches go cold, which can double the smallest subnet's time.
_LEAST_ROOM = 3.0
_WAKE_UP_MS = 0.7  # How much later than usual an idle core may start, without real-time priority.


@dataclass(frozen=True)
class Graph:
    nodes: tuple[str, ...]
    parameters: Mapping[str, Any]  # Each node takes those that it has.
    namespace: str = NAMESPACE
    remaps: Mapping[str, str] = field(default_factory=dict)  # "node:topic" remaps one node's.

    def __post_init__(self) -> None:
        """Refuse a bad parameter or name once, before any process starts."""
        for node in self.nodes:
            self.settings(node)
        names = [*(name.rpartition(":")[2] for name in self.remaps), *self.remaps.values()]
        for name in names + [self.namespace] * (self.namespace != "/"):
            if not _TOPIC_NAME.fullmatch(name):
                raise InputError(f"'{name}' is no ROS name. Use letters, digits, _ and /.")

    def settings(self, node: str) -> Placement:
        return read_settings(SETTINGS[node], self.parameters)

    def changed(self, **parameters: Any) -> "Graph":
        return replace(self, parameters={**self.parameters, **parameters})

    def command(self, node: str, again: bool = False) -> list[str]:
        ours = {"use_sim_time", *SETTINGS[node].model_fields}
        given = {**self.parameters, "resume": True} if again else self.parameters
        words = [sys.executable, "-m", "timelynet_ros.nodes", node, "--ros-args", *self.names()]
        for name, value in given.items():
            if name in ours:
                words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        return words

    def names(self) -> list[str]:
        """ROS's arguments for the namespace and the remappings."""
        rules = {"__ns": self.namespace, **self.remaps}
        return [word for old, new in rules.items() for word in ("-r", f"{old}:={new}")]


def read_remaps(rules: Sequence[str]) -> dict[str, str]:
    for rule in rules:
        if rule.count(":=") != 1:
            raise InputError(f"'{rule}' is no remapping. Write FROM:=TO, as in odometry:=/odom.")
    return dict(rule.split(":=") for rule in rules)


def embedded_graph(runtime: Runtime, given: Mapping[str, Any]) -> Graph:
    """The graph on the embedded simulator, with deadlines scaled to this device unless given."""
    costs = runtime.costs()
    # Each sensor's message has to be sent, taken and prepared.
    usual_ms = SelectorSettings().overhead_ms * len(runtime.bundle.manifest.architecture.sensors)
    overhead_ms = given.get("overhead_ms", usual_ms) + _WAKE_UP_MS
    tightest_ms = max(_TIGHTEST * costs.largest_ms, _LEAST_ROOM * costs.smallest_ms) + overhead_ms
    top_speed_mps = given.get("max_speed_mps", _TOP_SPEED_MPS)
    scaled = {
        "control_distance_m": float(f"{_TOP_SPEED_MPS * tightest_ms / 1e3:.3g}"),
        "largest_deadline_ms": float(f"{_LOOSEST * costs.largest_ms + overhead_ms:.3g}"),
        "route_m": top_speed_mps * given["seconds"] + 50 if given.get("seconds") else ROUTE_M,
        "overhead_ms": usual_ms,
        "town_seed": 0,
        "one_route": True,
        "route_readers": 2 + bool(given.get("record")),
    }
    fixed = {"expert_drives": given.get("shadow", False), "output": "carla"}
    fixed |= {"use_sim_time": True} if given.get("lock_step") else {"latency_from": "stamp"}
    return _graph(runtime, {**scaled, **given, **fixed}, "simulator")


def carla_graph(runtime: Runtime, given: Mapping[str, Any]) -> Graph:
    """The driving nodes beside carla-ros-bridge, whose stamps and clock are simulated time."""
    fixed = {"use_sim_time": True, "output": "carla"}
    return _graph(runtime, {**given, **fixed}, *["carla_route"] * bool(given.get("route_file")))


def vehicle_graph(runtime: Runtime, given: Mapping[str, Any], actuate: bool) -> Graph:
    """Nothing in `given` can take it out of shadow mode."""
    if actuate:
        if missing := [f"{word}:=" for name, word in _EXPLICIT.items() if name not in given]:
            raise InputError(
                f"actuate:=true needs your vehicle's own figures. Give {', '.join(missing)} "
                "(in m/s, metres, and radians at the wheels)."
            )
        if unrecorded := unrecorded_sensors(runtime.bundle):
            raise InputError(f"{runtime.bundle.label}: {unrecorded}. Leave out actuate:=true.")
        trained_on = runtime.bundle.manifest.trained_on
        if not (trained_on and trained_on.lens):
            raise InputError(
                f"{runtime.bundle.label} was not trained on a real camera's recordings, so it may "
                "not drive a vehicle. Record a bag, run `timelynet collect --from-bag` and "
                "`timelynet train --init`, and name the result with model:=."
            )
    fixed = {"shadow": not actuate, "on_vehicle": True, "lock_step": False}
    return _graph(runtime, {**given, **fixed}, "router")


def replay_graph(runtime: Runtime, given: Mapping[str, Any]) -> Graph:
    from timelynet_ros.recordings.bags.bag import Bag  # Slow to import.
    from timelynet_ros.recordings.bags.topics import Wishes, find_sensors
    from timelynet_ros.recordings.bags.types import COMPRESSED_IMAGE, DRIVING

    settings = read_settings(PlayerSettings, given)
    if not settings.bag:
        raise InputError("Name a bag's folder or file with bag:=.")
    architecture = runtime.bundle.manifest.architecture
    with Bag(Path(settings.bag), DRIVING) as bag:
        wishes = Wishes(*settings.topics)
        found = find_sensors(bag, architecture.sensors, wishes)
    fixed = {"shadow": True, "use_sim_time": True, "lock_step": False}
    kinds = (found[name].topic.type for name in architecture.cameras)
    compressed = all_compressed(kind == COMPRESSED_IMAGE for kind in kinds)
    return _graph(runtime, {**given, **fixed, "compressed": compressed}, "player")


def _graph(runtime: Runtime, given: Mapping[str, Any], *sources: str) -> Graph:
    """`auto` is settled here, once, so that every node has the same backend."""
    if not (runtime.bundle.trained or given.get("shadow")):
        raise InputError(
            f"{runtime.bundle.label} may not drive. Time it with --shadow, or shadow:=true."
        )
    if (record := given.get("record")) and Path(record).exists():
        raise InputError(f"{record} exists already. Record into a new folder.")
    optional = ["watchdog"] * (not given.get("shadow")) + ["recorder"] * bool(record)
    model = {"model": str(runtime.bundle.folder), "backend": runtime.device.backend}
    return Graph((*_DRIVING_NODES, *optional, *sources), {**given, **model})
