"""Every node's parameters. A name means the same in each node that has it."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, Field, field_validator, model_validator

from timelynet_ros.driving.gate import RATE_HZ, GateLimits
from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.driving.vehicle import Vehicle
from timelynet_ros.errors import InputError
from timelynet_ros.files import Record, validate
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.selection.policies import check_policy


class Placement(Record):
    model_config = ConfigDict(defer_build=True)  # A node validates only its own.

    realtime: bool = Field(
        True, description="Pin the nodes, and take real-time priority where that is permitted."
    )
    inference_core: int = Field(
        -1, description="Which of the allowed cores perception_control has to itself. -1: the last."
    )
    autostart: bool = Field(True, description="Configure and activate without being asked.")
    silence_s: float = Field(
        10.0, ge=0, description="A node that hangs for this long is killed and restarted. 0: never."
    )


class _Model(Placement):
    model: str = Field("nano", description="A preset's name or a bundle's folder.")


class _Runtime(_Model):
    backend: str = Field("auto", description="What runs the network.")
    gpu_share: float = Field(
        1.0, gt=0, le=1, description="The network's share of the GPU's multiprocessors."
    )


class _Speed(Record):
    max_speed_mps: float = Field(15.0, gt=0, le=100, description="The car's top speed.")


class _Stepping(Record):
    lock_step: bool = Field(False, description="The simulator waits for a command on every tick.")


class Platform(_Stepping):
    shadow: bool = Field(False, description="Run everything, but create no actuator publisher.")
    output: Literal["carla", "ackermann", "autoware"] = Field(
        "carla", description="The actuators' message: carla, ackermann or autoware."
    )
    on_vehicle: bool = Field(
        False,
        description="Need an operator, and a bundle from this camera. Any output but carla does.",
    )

    @property
    def is_vehicle(self) -> bool:
        return self.on_vehicle or self.output != "carla"

    @model_validator(mode="after")
    def _answers_ticks(self) -> "Platform":
        if self.lock_step and self.shadow:
            raise ValueError("lock_step waits for commands, and shadow mode sends none")
        return self


class CameraSettings(Record):
    compressed: bool = Field(False, description="The cameras send sensor_msgs/CompressedImage.")


class _Town(Record):
    town_seed: int = Field(
        -1, ge=-1, description="The embedded simulator's town and route. -1: not in use."
    )


class EstimatorSettings(Placement, DeadlineRule):
    pass


class SelectorSettings(_Runtime):
    policy: str = Field("adaptive", description="How a subnet is chosen.")
    overhead_ms: float = Field(
        1.5, ge=0, description="A frame's time outside the network, until it has been measured."
    )

    _known_policy = field_validator("policy")(check_policy)


class PerceptionSettings(_Runtime, _Speed, Vehicle, DeadlineRule, Platform, CameraSettings):
    controller: str = Field(
        "bundle", description="What turns the network's outputs into pedals and steering."
    )
    latency_from: Literal["publication", "arrival", "stamp"] = Field(
        "publication",
        description="publication, arrival (for a camera on another machine's clock) or stamp.",
    )

    @property
    def driving(self) -> Driving:
        controller = None if self.controller == "bundle" else self.controller
        return Driving(max_speed_mps=self.max_speed_mps, vehicle=self, controller=controller)


class ActuatorSettings(Placement, Platform, Vehicle):
    pass


class GateSettings(ActuatorSettings, _Model, _Speed, GateLimits):
    gate_rate_hz: float = Field(RATE_HZ, ge=25, le=500, description="How often the gate commands.")


class WatchdogSettings(ActuatorSettings):
    watchdog_timeout_s: float = Field(
        0.15, ge=0.1, le=1, description="After this long without the gate's heartbeat, brake."
    )


class MonitorSettings(SelectorSettings, PerceptionSettings, _Town):
    out: str = Field("", description="Folder for the report. Empty: a new one under runs/.")
    overwrite: bool = Field(False, description="Replace results that are already in `out`.")
    resume: bool = Field(False, description="Carry on the journal in `out`, as after a crash.")
    seconds: float = Field(
        0.0, ge=0, description="Finish this long after the first command. 0: no limit."
    )
    one_route: bool = Field(
        False, description="Finish when the route is completed, left, crashed or timed out."
    )
    print_progress: bool = Field(False, description="Print a JSON line of progress now and then.")


class SimulatorSettings(_Model, _Speed, _Town, _Stepping):
    route_m: float = Field(500.0, ge=20, le=200_000, description="The length of the route.")
    route_readers: int = Field(
        0,
        ge=0,
        description="Hold the route back for this many nodes, so that none misses the start.",
    )
    publish_clock: bool = Field(False, description="Publish /clock, for nodes on use_sim_time.")
    expert_drives: bool = Field(False, description="The expert drives, and commands are ignored.")
    step_s: float = Field(0.01, ge=0.001, le=0.05, description="The length of a tick in lock-step.")
    camera_width: int = Field(0, ge=0, description="The camera's pixels across. 0: the bundle's.")
    camera_height: int = Field(0, ge=0, description="Its pixels down. 0: the bundle's.")
    camera_fov_deg: float = Field(0.0, ge=0, description="Its view across. 0: the bundle's.")
    camera_z_m: float = Field(0.0, ge=0, description="Its height above the road. 0: the bundle's.")


class _BagSpeed(Record):
    bag_speed: str = Field("", description="A bag's odometry or speed topic, where it has several.")


class RouterSettings(Placement, _BagSpeed):
    route_bag: str = Field("", description="A bag whose drive is the route. Empty: none.")


class CarlaRouteSettings(Placement):
    route_file: str = Field(
        "", description="CARLA leaderboard routes. Empty: the bridge plans to a goal."
    )
    route_index: int = Field(0, ge=0, description="Which of the file's routes, from 0.")


class RecorderSettings(_Model, CameraSettings):
    record: str = Field("", description="A new folder for a bag of the drive. Empty: no bag.")


class PlayerSettings(_Model, _BagSpeed):
    bag: str = Field("", description="The bag to play.")
    bag_camera: str = Field("", description="Its camera's topic, where it has several.")
    bag_camera_info: str = Field("", description="Its calibration's topic, likewise.")
    bag_route: str = Field("", description="Its route's topic, or `driven` for the path driven.")
    bag_sensors: str = Field("", description="Other sensors' topics, as in 'lidar=/points'.")

    @property
    def topics(self) -> list[Any]:
        """In the order of `Wishes`."""
        named = self.bag_camera, self.bag_camera_info, self.bag_speed, self.bag_route
        return [*(name or None for name in named), self.bag_sensors.split()]


SETTINGS: dict[str, type[Placement]] = {
    "deadline_estimator": EstimatorSettings,
    "selector": SelectorSettings,
    "perception_control": PerceptionSettings,
    "safety_gate": GateSettings,
    "watchdog": WatchdogSettings,
    "monitor": MonitorSettings,
    "simulator": SimulatorSettings,
    "router": RouterSettings,
    "carla_route": CarlaRouteSettings,
    "recorder": RecorderSettings,
    "player": PlayerSettings,
}

_FIELDS = {name: field for model in SETTINGS.values() for name, field in model.model_fields.items()}
DEFAULTS = {name: field.default for name, field in _FIELDS.items()}

_OTHERS_ARGUMENTS = ("ros_namespace", "use_namespace")  # launch_ros's and Nav2's.

Settings = TypeVar("Settings", bound=Placement)


def read_settings(
    model: type[Settings], given: Mapping[str, Any], source: object = "Parameters"
) -> Settings:
    """Take one node's parameters from those given to all, and refuse a name that none has."""
    known = {"use_sim_time", *DEFAULTS}
    for name in given:
        if name not in known and not str(name).startswith(
            ("qos_overrides.", "start_type_description")
        ):
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise InputError(f"{source}: there is no '{name}'. Did you mean '{nearest}'?")
    ours = {name: value for name, value in given.items() if name in model.model_fields}
    return validate(model, ours, source)


def check_arguments(
    given: Iterable[str], declared: Collection[str], parameters: Mapping[str, str]
) -> None:
    """Refuse a launch argument that was meant for us. Any other may be an including file's.

    `parameters` names the parameter that each argument sets.
    """
    setters = {parameter: argument for argument, parameter in parameters.items()}
    for name in sorted(set(given) - {*declared, *_OTHERS_ARGUMENTS}):
        if name in DEFAULTS or difflib.get_close_matches(name, declared, cutoff=0.8):
            nearest = setters.get(name) or difflib.get_close_matches(name, declared, 1, 0)[0]
            raise InputError(
                f"There is no launch argument '{name}'. The nearest is '{nearest}', "
                "and --show-args lists them all."
            )


def typed(given: Mapping[str, Any], source: object) -> dict[str, Any]:
    """Each of the given parameters, converted to its declared type."""
    values: dict[str, Any] = {}
    for model in SETTINGS.values():
        values |= read_settings(model, given, source).model_dump(exclude_unset=True)
    return values


def describe(name: str) -> str:
    return _FIELDS[name].description or ""
