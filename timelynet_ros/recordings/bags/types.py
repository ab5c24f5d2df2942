"""The message types that we take from bags.

The definitions that a bag carries are never used. Humble's bags have none, and rosbags turns
them into Python code, which it runs.
"""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

RAW_IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, CLOUD = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/PointCloud2"
ODOMETRY, PATH = "nav_msgs/msg/Odometry", "nav_msgs/msg/Path"
VELOCITY_REPORTS = (
    "autoware_vehicle_msgs/msg/VelocityReport",
    "autoware_auto_vehicle_msgs/msg/VelocityReport",
)
TWISTS = (
    "geometry_msgs/msg/TwistStamped",
    "geometry_msgs/msg/TwistWithCovarianceStamped",
    "geometry_msgs/msg/Twist",
)
NUMBERS = ("std_msgs/msg/Float32", "std_msgs/msg/Float64")

IMAGES = (RAW_IMAGE, COMPRESSED_IMAGE)
SPEEDS = (ODOMETRY, *VELOCITY_REPORTS, *TWISTS, *NUMBERS)
DRIVING = frozenset((*IMAGES, CAMERA_INFO, CLOUD, *SPEEDS, PATH))

STORES = {"cdr": Stores.ROS2_JAZZY, "ros1": Stores.ROS1_NOETIC}  # By a topic's encoding.

_VELOCITY_REPORT = """std_msgs/Header header
float32 longitudinal_velocity
float32 lateral_velocity
float32 heading_rate
"""


def new_typestore(encoding: str) -> Typestore:
    store = get_typestore(STORES[encoding])
    for name in VELOCITY_REPORTS:
        store.register(get_types_from_msg(_VELOCITY_REPORT, name))
    return store


typestore = cache(new_typestore)
