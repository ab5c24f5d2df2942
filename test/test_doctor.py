"""`timelynet doctor`: each finding, from the files and the ROS nodes that would cause it."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from timelynet_ros.cli.main import app
from timelynet_ros.doctor import bridge, inference, machine
from timelynet_ros.doctor.findings import Level
from timelynet_ros.engine import host
from timelynet_ros.engine.profiler import Profile, profile_path
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.processes import private_domain

# A car with real rclpy endpoints, in a participant of its own. Discovery takes its time, so each
# stage is awaited, and the findings are printed as they then stand.
CAR = """
import json, time
from timelynet_ros.nodes.probe import Probe, topics
import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointField
from timelynet_ros.doctor.topics import diagnose
from timelynet_ros.nodes.graph import Graph
from timelynet_ros.sensors import Camera, Lidar

sensors = {"rgb_front": Camera(), "lidar": Lidar()}
rclpy.init()
apart = rclpy.Context()
apart.init()
car = rclpy.create_node("car", context=apart)
probe = Probe(Graph((), {}, "/", {"rgb_front/image": "/camera"}), sensors)
until, stages = time.monotonic() + 180, {}

def stage(name, awaited, send=lambda: None):
    while True:
        send()
        stages[name] = found = {f.subject: f for f in map(diagnose, probe.look())}
        if time.monotonic() > until or all(w in found[t].text for t, w in awaited.items()):
            return

def publisher(topic, name=None, qos=None):
    return car.create_publisher(topic.type, name or topic.name, qos or topic.published)

def actuate(qos):
    car.create_subscription(topics.ACTUATORS.type, topics.ACTUATORS.name, lambda _: None, qos)

camera = publisher(topics.image("rgb_front"), "/camera")
publisher(topics.ODOMETRY, "/wheels/odom")
publisher(topics.ROUTE, qos=10)
publisher(topics.OVERRIDE, "/rgb_front/camera_info")
stage("broken", {"/camera": "Silent: car", "/odometry": "/wheels", "/waypoints": "with car",
                 "/rgb_front/camera_info": "Type"})

actuate(topics.ROUTE.subscribed)
image = topics.image("rgb_front").type()
image.header.stamp.sec = 7
lidar, cloud = publisher(topics.cloud("lidar")), topics.cloud("lidar").type()
stage("stale", {"/camera": "stamps", "/vehicle_control_cmd": "QoS", "/lidar": "empty"},
      lambda: (camera.publish(image), lidar.publish(cloud)))

actuate(10)
publisher(topics.ROUTE).publish(topics.ROUTE.type())
odometry, clock = publisher(topics.ODOMETRY, qos=qos_profile_sensor_data), publisher(topics.CLOCK)
cloud.header, cloud.width, cloud.height, cloud.point_step = image.header, 1, 1, 4
cloud.fields, cloud.data = [PointField(name=axis, datatype=7) for axis in "xyz"], b"\\0\\0\\0@"
def drive():
    clock.publish(topics.CLOCK.type(clock=image.header.stamp))
    camera.publish(image)
    lidar.publish(cloud)
    odometry.publish(topics.ODOMETRY.type(header=image.header))
stage("mended", {"/camera": "come", "/odometry": "come", "/waypoints": "come",
                 "/vehicle_control_cmd": "subscribes", "/lidar": "come"}, drive)
commanders = car.count_publishers(topics.ACTUATORS.name)
probe.close()
print(json.dumps([stages, commanders], default=lambda level: level.name))
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture(scope="module")
def live():
    pytest.importorskip("rclpy")
    with private_domain() as environment:
        output = subprocess.check_output([sys.executable, "-c", CAR], env=environment, timeout=400)
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize(
    ("stage", "topic", "cause", "fix"),
    [
        ("broken", "/odometry", "No publisher", "--remap odometry:="),
        ("broken", "/odometry", "/wheels/odom", "ROS_DOMAIN_ID"),
        ("broken", "/waypoints", "QoS mismatch with car", "reliable and transient local"),
        ("broken", "/camera", "Silent: car matches", "shared memory"),
        ("broken", "/vehicle_control_cmd", "No subscriber", "vehicle's interface"),
        ("broken", "/rgb_front/camera_info", "Type mismatch", "--remap"),
        ("broken", "/lidar", "No publisher", "--remap lidar:="),
        ("stale", "/lidar", "The cloud is empty", "driver"),
        ("stale", "/camera", "behind the clock", "use_sim_time"),
        ("stale", "/vehicle_control_cmd", "QoS mismatch", "subscriber reliable and volatile"),
    ],
)
def test_a_topics_faults_are_told_apart(live, stage, topic, cause, fix):
    level, _, text, advice = live[0][stage][topic]
    assert level == "FAULT"
    assert cause in text
    assert fix in advice


def test_mended_topics_pass_and_the_probe_commands_nothing(live):
    stages, commanders = live
    faulty = [topic for topic, (level, *_) in stages["mended"].items() if level != "OK"]
    assert faulty == ["/rgb_front/camera_info"]
    assert commanders == 0


@pytest.fixture
def doctor(monkeypatch):
    """The command, on a computer with no ROS, where nothing may be compiled."""
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != "ROS_DISTRO"})
    monkeypatch.setitem(sys.modules, "rclpy", None)
    for module in ("interfaces", "messages", "topics", "probe"):
        monkeypatch.delitem(sys.modules, f"timelynet_ros.nodes.{module}", raising=False)
        monkeypatch.delattr(f"timelynet_ros.nodes.{module}", raising=False)
    monkeypatch.setattr(Runtime, "engine", property(lambda _: pytest.fail("It compiled.")))
    return lambda *words: CliRunner().invoke(app, ["doctor", *words], catch_exceptions=False)


def test_no_ros_is_a_fault_only_where_the_graph_is_wanted(doctor):
    result = doctor("--backend", "onnxruntime")
    assert (result.exit_code, result.output.splitlines()[-1]) == (0, "No faults.")
    assert "CPUExecutionProvider" in result.output
    result = doctor("--backend", "onnxruntime", "--live")
    assert result.exit_code == 1
    assert "FAULT   ROS 2: ROS 2 is not installed" in result.output


def test_a_named_backend_that_cannot_run_is_a_fault(doctor, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    result = doctor("--backend", "tensorrt")
    assert result.exit_code == 1
    assert "FAULT   tensorrt: The tensorrt backend cannot run" in result.output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--remap", "odometry"], "FROM:=TO"),
        (["--namespace", "my car"], "no ROS name"),
        (["--backend", "tpu"], "Unknown backend"),
    ],
)
def test_bad_options_are_refused(doctor, words, message):
    with pytest.raises(InputError, match=message):
        doctor(*words)


@pytest.mark.parametrize(
    ("mode", "gpu_lowest", "fixes"),
    [("0002", "306", ["nvpmodel -m 0", "jetson_clocks"]), ("0000", "1300", [])],
)
def test_a_jetsons_power_mode_and_clocks(tmp_path, mode, gpu_lowest, fixes):
    gpu = "sys/class/devfreq/17000000.gpu/"
    modes = "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=2 NAME=MODE_30W >"
    write(tmp_path, {host.NVPMODEL_STATUS: f"pmode:{mode}", "etc/nvpmodel.conf": modes})
    write(tmp_path, {host.CPU_SCALING + name: "2201" for name in ("min_freq", "max_freq")})
    write(tmp_path, {gpu + "min_freq": gpu_lowest, gpu + "max_freq": "1300"})
    findings = [*machine.check_power_mode(tmp_path), *machine.check_clocks(tmp_path)]
    assert [finding.subject for finding in findings] == ["power mode", "CPU clock", "GPU clock"]
    warnings = [finding for finding in findings if finding.level is not Level.OK]
    assert all(fix in warning.fix for fix, warning in zip(fixes, warnings, strict=True))


def test_a_profile_is_missing_stale_or_current(nano, runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def after_profiling(device):
        profile = Profile(device=device, unit_ms=dict.fromkeys(nano.manifest.units, 1.0))
        write(tmp_path, {profile_path(nano, device): profile.model_dump_json()})
        return inference.check_profile(nano, [runtime.device], "timelynet profile")

    assert "has none" in after_profiling(runtime.device.model_copy(update={"backend": "x"})).text
    stale = after_profiling(runtime.device.model_copy(update={"power_mode": "pmode:0009"}))
    assert "power mode changed" in stale.text
    assert after_profiling(runtime.device).level is Level.OK


@pytest.mark.parametrize(
    ("version_file", "level"),
    [("0.9.13\n", Level.FAULT), ("0.9.15", Level.FAULT), ("0.9.15\n", Level.OK)],
    ids=["stock", "without the line's end", "changed"],
)
def test_the_bridge_must_accept_the_carla_package(tmp_path, monkeypatch, version_file, level):
    files = {
        "carla_ros_bridge/__init__.py": "",
        "carla_ros_bridge/CARLA_VERSION": version_file,
        "carla-0.9.15.dist-info/METADATA": "Name: carla\nVersion: 0.9.15\n",
    }
    write(tmp_path, files)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "agents", None)
    version, *others = bridge.check_bridge()
    assert version.level is level
    assert ("echo 0.9.15 >" in version.fix) == (level is Level.FAULT)
    assert any("PythonAPI/carla" in finding.fix for finding in others)
