"""The messages as installed, each case in a new Python with nothing activated."""

import os
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest

import timelynet_ros

ROOT = Path(__file__).resolve().parent.parent
WHEELS = find_spec("ros_wheels_bootstrapper") is not None and "ROS_DISTRO" not in os.environ

needs_ros = pytest.mark.skipif(find_spec("rclpy") is None, reason="ROS 2 is not installed")
needs_wheels = pytest.mark.skipif(not WHEELS, reason="ROS 2 does not come from PyPI's wheels")

IMPORT = """
from timelynet_ros.errors import InputError
try:
    from timelynet_ros.nodes import interfaces
except InputError as error:
    raise SystemExit(error)
"""

PEER = """
import sys, time
from functools import partial
from timelynet_ros.nodes import interfaces
import rclpy

rclpy.init()
node = rclpy.create_node("peer_" + sys.argv[1])
heard, publishers = {}, []
def hear(name, sent, received):
    heard[name] = received == sent
for name in interfaces.__all__:
    kind = getattr(interfaces, name)
    message = kind()
    if hasattr(message, "header"):
        message.header.frame_id = name
    if sys.argv[1] == "talk":
        publishers.append((node.create_publisher(kind, name, 1), message))
    else:
        node.create_subscription(kind, name, partial(hear, name, message), 1)
end = time.monotonic() + 60
while len(heard) < len(interfaces.__all__) and time.monotonic() < end:
    for publisher, message in publishers:
        publisher.publish(message)
    rclpy.spin_once(node, timeout_sec=0.05)
print(*sorted(name for name, same in heard.items() if same))
"""


def environment(**extra):
    variables = dict(os.environ)
    if WHEELS:
        for name in ("LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE"):
            variables.pop(name, None)
    variables["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 31)  # Demos take 32 to 101.
    variables["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if variables.get("ROS_DISTRO") == "humble":
        variables["ROS_LOCALHOST_ONLY"] = "1"
    return variables | extra


def python(folder, code, *arguments, **variables):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=folder,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def refusal(result):
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def user_carla_msgs(folder, source):
    (folder / "carla_msgs").mkdir()
    (folder / "carla_msgs/__init__.py").touch()
    (folder / "carla_msgs/msg.py").write_text(source)


def test_versions_agree():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == timelynet_ros.__version__


def test_driving_needs_no_torch():
    for requirement in metadata.requires("timelynet") or []:
        if requirement.lower().startswith(("torch", "freia")):
            assert requirement.endswith(('extra == "train"', 'extra == "bench"'))


def test_our_launch_folder_does_not_pass_for_ros_launch():
    spec = find_spec("launch")
    assert spec is None or spec.origin is not None


@needs_ros
def test_every_message_crosses_processes(tmp_path):
    from timelynet_ros.nodes import interfaces

    talker = subprocess.Popen([sys.executable, "-c", PEER, "talk"], cwd=tmp_path, env=environment())
    try:
        listener = python(tmp_path, PEER, "listen")
    finally:
        talker.terminate()
        talker.wait()
    assert listener.stdout.split() == sorted(interfaces.__all__), listener.stderr


@needs_ros
def test_every_message_file_is_built_and_offered():
    from timelynet_ros.nodes import interfaces

    for path in (ROOT / "msg").glob("*.msg"):
        lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
        fields = [words[1] for words in lines if words and "=" not in words[1]]
        assert list(getattr(interfaces, path.stem).get_fields_and_field_types()) == fields


@needs_ros
def test_carla_messages_have_the_bridges_bytes():
    from timelynet_ros.nodes.interfaces import CarlaCollisionEvent, CarlaEgoVehicleControl

    # isort: split
    from rclpy.serialization import deserialize_message

    header = bytes.fromhex("00010000 01000000 02000000 04000000") + b"map\0"
    body = bytes.fromhex("0000803f 000000bf 0000803e 01000000 03000000 01")
    control = deserialize_message(header + body, CarlaEgoVehicleControl)
    assert (control.throttle, control.steer, control.brake) == (1.0, -0.5, 0.25)
    assert (control.hand_brake, control.reverse, control.gear) == (True, False, 3)
    assert control.manual_gear_shift

    body = bytes.fromhex("07000000 00000000 000000000000f03f 0000000000000040 0000000000000840")
    collision = deserialize_message(header + body, CarlaCollisionEvent)
    impulse = collision.normal_impulse
    assert (collision.other_actor_id, impulse.x, impulse.y, impulse.z) == (7, 1.0, 2.0, 3.0)


@needs_ros
def test_the_ament_index_finds_launch_files_and_parameters(tmp_path):
    code = "from ament_index_python import get_package_share_path as f; print(f('timelynet'))"
    share = Path(python(tmp_path, IMPORT + code).stdout.strip())
    assert (share / "package.xml").exists()
    for path in [*ROOT.glob("launch/*.py"), *ROOT.glob("params/*.yaml")]:
        assert (share / path.relative_to(ROOT)).exists()


@needs_wheels
def test_the_standin_is_on_no_search_path(tmp_path):
    assert "No module named 'carla_msgs'" in python(tmp_path, "import carla_msgs").stderr


@needs_ros
def test_a_users_carla_msgs_wins(tmp_path):
    user_carla_msgs(tmp_path, "def __getattr__(name): return 'theirs'")
    code = "print(interfaces.CarlaCollisionEvent, '_standin' in open('/proc/self/maps').read())"
    assert python(tmp_path, IMPORT + code).stdout.split() == ["theirs", "False"]


@needs_ros
def test_a_users_broken_carla_msgs_is_reported_and_not_replaced(tmp_path):
    user_carla_msgs(tmp_path, "")
    assert f"The carla_msgs in {tmp_path}" in refusal(python(tmp_path, IMPORT))


@needs_ros
def test_source_folders_do_not_pass_for_packages(tmp_path):
    for name in ("carla_msgs", "timelynet"):
        (tmp_path / name / "msg").mkdir(parents=True)
    assert python(tmp_path, IMPORT).returncode == 0


def test_missing_ros_is_one_line(tmp_path):
    hide = "import sys; sys.modules['rclpy'] = None"
    assert "[ros]" in refusal(python(tmp_path, hide + IMPORT))


@needs_ros
def test_missing_messages_are_one_line(tmp_path):
    hide = "import sys; sys.modules['timelynet'] = None"
    assert "without its ROS messages" in refusal(python(tmp_path, hide + IMPORT))


@needs_wheels
def test_another_environments_guard_is_named(tmp_path):
    result = python(tmp_path, IMPORT, _ROS_WHEELS_BOOTSTRAP_COMPLETE="1")
    assert "unset _ROS_WHEELS_BOOTSTRAP_COMPLETE" in refusal(result)


@needs_wheels
def test_messages_for_another_ros_are_refused(tmp_path):
    if not Path(find_spec("timelynet").origin).with_name("ros_distro").exists():
        pytest.skip("a colcon workspace sources the ROS that it was built for")
    result = python(tmp_path, IMPORT, ROS_DISTRO="humble", AMENT_PREFIX_PATH=str(tmp_path))
    assert "built for ROS jazzy, not humble" in refusal(result)
