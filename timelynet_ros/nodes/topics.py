"""Every topic's name, type and QoS. Names are relative to the vehicle's namespace."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from timelynet_ros.nodes import interfaces  # isort: skip  # It explains a missing ROS.

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry, Path
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Bool

from timelynet_ros.driving.sensor_topics import info_of
from timelynet_ros.sensors import Lidar, Sensor

# Whether a callback can learn when its message was sent and received. On Humble it cannot.
TELLS_TRANSIT = hasattr(Subscription, "CallbackType")


class Topic(NamedTuple):
    name: str
    type: Any
    published: QoSProfile
    subscribed: QoSProfile

    @property
    def type_name(self) -> str:
        return f"{self.type.__module__.partition('.')[0]}/msg/{self.type.__name__}"


def _latched(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


_RELIABLE = QoSProfile(depth=10)
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_ANY = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)  # Matches any publisher.
_SWEEPS = QoSProfile(depth=32, reliability=ReliabilityPolicy.BEST_EFFORT)  # Three turns, in slices.

# As carla-ros-bridge and its waypoint publisher have them.
ODOMETRY = Topic("odometry", Odometry, _RELIABLE, _NEWEST)
ROUTE = Topic("waypoints", Path, _latched(1), _latched(1))
COLLISION = Topic("collision", interfaces.CarlaCollisionEvent, _RELIABLE, _RELIABLE)
LANE_INVASION = Topic("lane_invasion", interfaces.CarlaLaneInvasionEvent, _RELIABLE, _RELIABLE)
CLOCK = Topic("/clock", Clock, _RELIABLE, QoSProfile(depth=1))
WORLD_INFO = Topic("/carla/world_info", interfaces.CarlaWorldInfo, _latched(1), _latched(1))
OVERRIDE = Topic("vehicle_control_manual_override", Bool, _latched(1), _latched(1))
ACTUATORS = Topic("vehicle_control_cmd", interfaces.CarlaEgoVehicleControl, _RELIABLE, _RELIABLE)

DEADLINE = Topic("timelynet/deadline", interfaces.Deadline, _NEWEST, _NEWEST)
SUBNET = Topic("timelynet/subnet", interfaces.Subnet, _NEWEST, _NEWEST)
CONTROL = Topic("timelynet/control", interfaces.Control, _NEWEST, _NEWEST)
# Deep and latched, so that a monitor that starts late or falls behind loses no frame.
TIMING = Topic("timelynet/timing", interfaces.Timing, _latched(200), _latched(200))
GATE_STATE = Topic("timelynet/gate_state", interfaces.GateState, _latched(50), _latched(50))
HEARTBEAT = Topic("timelynet/heartbeat", interfaces.GateState, _NEWEST, _NEWEST)
# While the watchdog brakes, so that a gate that is alive after all does not drive against it.
ALARM = Topic("timelynet/watchdog", interfaces.GateState, _NEWEST, _NEWEST)
EMERGENCY_STOP = Topic("timelynet/emergency_stop", Bool, _RELIABLE, _ANY)
ROUTE_ORIGIN = Topic("timelynet/route_origin", Odometry, _NEWEST, _NEWEST)
PLAN = Topic("timelynet/plan", Path, _RELIABLE, _NEWEST)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, _RELIABLE, _RELIABLE)


def command(output: str) -> Topic:
    if output == "ackermann":
        kind = interfaces.foreign("ackermann_msgs", "AckermannDriveStamped")
        return Topic("ackermann_cmd", kind, _RELIABLE, _RELIABLE)
    if output == "autoware":
        kind = interfaces.foreign("autoware_control_msgs", "Control")
        # The input of Autoware's command gate, in place of its own trajectory follower.
        return Topic("/control/trajectory_follower/control_cmd", kind, _RELIABLE, _RELIABLE)
    return ACTUATORS


def takeover(output: str) -> Topic:
    if output == "carla":
        return OVERRIDE
    if output == "autoware":
        kind = interfaces.foreign("autoware_vehicle_msgs", "ControlModeReport")
        return Topic("/vehicle/status/control_mode", kind, _RELIABLE, _ANY)
    return Topic("takeover", Bool, _RELIABLE, _ANY)


def transforms(static: bool) -> Topic:
    kind = interfaces.foreign("tf2_msgs", "TFMessage")
    qos = _latched(100) if static else QoSProfile(depth=100)
    return Topic("/tf_static" if static else "/tf", kind, qos, qos)


def image(sensor: str, depth: int = 1, compressed: bool = False) -> Topic:
    subscribed = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
    return Topic(f"{sensor}/image", CompressedImage if compressed else Image, _RELIABLE, subscribed)


def cloud(sensor: str) -> Topic:
    return Topic(sensor, PointCloud2, _RELIABLE, _SWEEPS)


def sensor(name: str, kind: Sensor, depth: int = 1, compressed: bool = False) -> Topic:
    """`depth` and `compressed` are for a camera."""
    return cloud(name) if isinstance(kind, Lidar) else image(name, depth, compressed)


def sensor_remaps(sensors: Mapping[str, Sensor], named: Mapping[str, str]) -> dict[str, str]:
    """From the user's topics by name. Unless it is named, a calibration is beside its camera."""
    remaps = {}
    for name, kind in sensors.items():
        if name in named:
            remaps[sensor(name, kind).name] = named[name]
            folder, slash, _ = named[name].removesuffix("/compressed").rpartition("/")
            if not isinstance(kind, Lidar):
                remaps[info_of(name)] = f"{folder}{slash}camera_info"
    return remaps | {name: topic for name, topic in named.items() if name not in sensors}


def camera_info(sensor: str) -> Topic:
    return Topic(info_of(sensor), CameraInfo, _RELIABLE, _NEWEST)
