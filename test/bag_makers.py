"""Drives written as bags by rosbags' own writers, in any storage and with any topics."""

import math
from functools import cache

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin

from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.driving.view import pinhole
from timelynet_ros.geometry import Pose
from timelynet_ros.recordings.bags import types
from timelynet_ros.sensors import Camera

NANO_CAMERA = Camera(width=224, height=64)
STORAGES = [
    *("mcap", "mcap-storage", "mcap-message", "mcap-file"),
    *("sqlite3", "sqlite3-message", "sqlite3-file"),
    *("ros1", "ros1-lz4", "ros1-bz2"),
]
_ZEROS = {"string": "", "bool": False}


def message(store, kind, **fields):
    """A message whose other fields are zero. A dict stands for a message inside it."""
    values = {}
    for name, (node, detail) in store.fielddefs[kind][1]:
        given = fields.get(name.lower())
        if node.name == "NAME":
            values[name] = message(store, detail, **(given or {}))
        elif node.name == "BASE":
            values[name] = _ZEROS.get(detail[0], 0) if given is None else given
        elif detail[0][0].name == "NAME":
            values[name] = [message(store, detail[0][1], **item) for item in given or ()]
        else:
            given = np.zeros(detail[1]) if given is None else given
            values[name] = np.ascontiguousarray(given, detail[0][1][0]).ravel()
    return store.types[kind](**values)


def write_bag(path, records, storage="mcap"):
    """Write records of topic, type, time in ns and fields. Return the bag's folder or file."""
    kind, _, compression = storage.partition("-")
    store, connections = types.typestore("ros1" if kind == "ros1" else "cdr"), {}
    if kind == "ros1":
        writer, serialise = rosbag1.Writer(path := path.with_suffix(".bag")), store.serialize_ros1
        writer.chunk_threshold = 200_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=StoragePlugin[kind.upper()])
        serialise = store.serialize_cdr
        if compression:
            writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        for topic, type_name, time_ns, fields in records:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=store)
            data = fields
            if isinstance(fields, dict):
                data = serialise(message(store, type_name, **fields), type_name)
            writer.write(connections[topic], time_ns, data)
    return path


def header(stamp_ns, frame=""):
    return {"stamp": {"sec": stamp_ns // 10**9, "nanosec": stamp_ns % 10**9}, "frame_id": frame}


def pose_fields(pose):
    turn = {"z": math.sin(pose.yaw / 2), "w": math.cos(pose.yaw / 2)}
    return {"position": {"x": pose.x, "y": pose.y}, "orientation": turn}


def twist_fields(motion):
    return {"linear": {"x": motion.speed_mps}, "angular": {"z": motion.yaw_rate}}


def odometry(stamp_ns, motion):
    return {
        "header": header(stamp_ns, "map"),
        "pose": {"pose": pose_fields(motion.pose)},
        "twist": {"twist": twist_fields(motion)},
    }


def route(points, frame="map"):
    poses = [{"pose": pose_fields(Pose(x, y, 0.0))} for x, y in points]
    return {"header": header(0, frame), "poses": poses}


def camera_info(lens):
    projection = np.array([[lens.fx, 0, lens.cx, 0], [0, lens.fy, lens.cy, 0], [0, 0, 1, 0]])
    size = {"width": lens.width, "height": lens.height, "distortion_model": lens.distortion_model}
    return {**size, "d": lens.distortion, "k": projection[:, :3], "p": projection}


def image(bgr, encoding="bgr8", padding=0):
    """The type and fields of a message that holds this picture."""
    if encoding in ("png", "jpeg"):
        data = cv2.imencode(f".{encoding}", bgr)[1]
        return types.COMPRESSED_IMAGE, {"format": f"rgb8; {encoding} compressed bgr8", "data": data}
    bgra = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)
    pixels = bgra[..., ["bgra".index(letter) for letter in encoding.removesuffix("8")]]
    rows = np.pad(pixels.reshape(len(bgr), -1), ((0, 0), (0, padding)), constant_values=99)
    size = {"width": bgr.shape[1], "height": len(bgr), "step": rows.shape[1]}
    return types.RAW_IMAGE, {**size, "encoding": encoding, "data": rows}


def cloud(points):
    """The fields of a message that holds these points, as CARLA's bridge lays them out."""
    rows = np.column_stack([points, np.ones(len(points))]).astype("<f4")
    fields = [{"name": n, "offset": 4 * i, "datatype": 7, "count": 1} for i, n in enumerate("xyzi")]
    size = {"height": 1, "width": len(rows), "point_step": 16, "row_step": rows.nbytes}
    return {**size, "fields": fields, "data": rows.view(np.uint8)}


def motions(seconds, start=Pose(0.0, 0.0, 0.0)):  # noqa: B008
    """At 40 Hz: speed up from 9 m/s for 1.5 s, and turn left by 90° from 5 s on."""
    pose = start
    for tick in range(round(40 * seconds)):
        time_s = tick / 40
        speed_mps, yaw_rate = 9.0 + 2 * min(time_s, 1.5), math.pi / 4 * (5 <= time_s < 7)
        yield Motion(time_s, pose, speed_mps, yaw_rate)
        pose = pose.moved(0, turn=yaw_rate / 80).moved(speed_mps / 40, turn=yaw_rate / 80)


@cache
def picture(number, width=224, height=64):
    blocks = np.random.default_rng(number).integers(0, 256, (4, 14, 3), np.uint8)
    return cv2.resize(blocks, (width, height))


def drive(seconds=1.0, every=2, heading=0.0, origin_ns=10**18, names="", **encoding):
    """Records of odometry, and of an image 5 ms after each `every` readings."""
    yield (
        f"{names}/cam/camera_info",
        types.CAMERA_INFO,
        origin_ns,
        camera_info(pinhole(NANO_CAMERA)),
    )
    for tick, motion in enumerate(motions(seconds, Pose(500 * heading, -70 * heading, heading))):
        time_ns = origin_ns + tick * 25_000_000
        yield f"{names}/odom", types.ODOMETRY, time_ns, odometry(time_ns, motion)
        if tick % every == 0:
            time_ns += 5_000_000
            kind, fields = image(picture(tick % 64), **encoding)
            topic = f"{names}/cam/image" + "/compressed" * (kind == types.COMPRESSED_IMAGE)
            yield topic, kind, time_ns, {**fields, "header": header(time_ns)}
