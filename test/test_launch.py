"""The launch files under ROS's own launch system, where that is installed.

The embedded simulator stands where CARLA's bridge or a vehicle would.
"""

import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

launch_pytest = pytest.importorskip("launch_pytest")

from launch import LaunchContext, LaunchDescription, LaunchService  # noqa: E402
from launch.actions import (  # noqa: E402
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetEnvironmentVariable,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource  # noqa: E402

from timelynet_ros.errors import InputError  # noqa: E402
from timelynet_ros.nodes.graph import Graph  # noqa: E402
from timelynet_ros.nodes.launching import sending_images  # noqa: E402
from timelynet_ros.nodes.processes import private_domain  # noqa: E402
from timelynet_ros.sim.trips import random_trip  # noqa: E402

LAUNCH = Path(__file__).parents[1] / "launch"


@pytest.fixture
def domain():
    with private_domain() as environment:
        names = ("ROS_DOMAIN_ID", "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY")
        yield [SetEnvironmentVariable(n, environment[n]) for n in names if n in environment]


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return tmp_path_factory.mktemp("launch") / "bag"


def describe(domain, name, folder, car=None, **arguments):
    arguments = {"out": str(folder), "backend": "onnxruntime", "model": "nano"} | arguments
    source = PythonLaunchDescriptionSource(str(LAUNCH / name))
    return LaunchDescription(
        [
            *domain,
            *([ExecuteProcess(cmd=car.command("simulator"))] if car else []),
            IncludeLaunchDescription(source, launch_arguments=arguments.items()),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.parametrize(
    ("file", "name"),
    [("embedded_sim", "shdow"), ("carla_sim", "max_speed_mps"), ("vehicle", "shadow")],
)
def test_a_misspelt_argument_is_refused(file, name):
    context = LaunchContext()
    context.launch_configurations[name] = "1"
    source = PythonLaunchDescriptionSource(str(LAUNCH / f"{file}.launch.py"))
    *declarations, start = source.get_launch_description(context).entities
    for declaration in declarations:
        declaration.visit(context)
    with pytest.raises(InputError, match=f"no launch argument '{name}'"):
        start.visit(context)


def test_only_its_own_group_is_set_up_to_send_images(monkeypatch):
    name, seen = "FASTRTPS_DEFAULT_PROFILES_FILE", []
    for variable in (name, "RMW_IMPLEMENTATION"):
        monkeypatch.delenv(variable, raising=False)

    def look():
        return OpaqueFunction(function=lambda context: seen.append(context.environment.get(name)))

    service = LaunchService()
    actions = [GroupAction([sending_images(), look()]), look()]
    service.include_launch_description(LaunchDescription(actions))
    assert service.run() == 0
    assert (Path(seen[0]).name, seen[1]) == ("send_images.xml", None)


def results(folder):
    summary = json.loads((folder / "summary.json").read_text())
    return summary["runs"][0], " ".join(summary["notes"])


@launch_pytest.fixture(auto_shutdown=False)
def embedded(domain, tmp_path, bag):
    return describe(domain, "embedded_sim.launch.py", tmp_path, seconds="5", record=str(bag))


@pytest.mark.launch(fixture=embedded)
def test_the_embedded_launch_drives_and_records(tmp_path, bag):
    yield
    run, _ = results(tmp_path)
    assert run["distance_m"] > 3
    assert run["collisions"] == 0
    recorded = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert recorded["message_count"] > run["frames"]


@launch_pytest.fixture(auto_shutdown=False)
def replayed(domain, tmp_path, bag):
    if not bag.exists():
        pytest.skip("it plays the bag that the embedded launch's test records")
    return describe(domain, "replay.launch.py", tmp_path, bag=str(bag))


@pytest.mark.launch(fixture=replayed)
def test_the_replay_launch_plays_a_bag_to_its_end(tmp_path):
    yield
    run, notes = results(tmp_path)
    assert run["frames"] > 10
    assert "Shadow mode" in notes


@launch_pytest.fixture(auto_shutdown=False)
def carla(domain, tmp_path):
    path = random_trip(0, 100.0).course.path
    waypoints = "".join(
        f'<waypoint x="{x}" y="{-y}" yaw="{-math.degrees(yaw)}"/>'
        for x, y, yaw in map(path.pose_at, (0.0, 30.0))
    )
    routes = tmp_path / "routes.xml"
    routes.write_text(f'<routes><route town="Town0">{waypoints}</route></routes>')
    # With so many readers to wait for, it never offers a route of its own.
    bridge = {"lock_step": True, "route_m": 100.0, "route_readers": 99}
    car = Graph(("simulator",), bridge, "/carla/hero")
    arguments = {"start_bridge": "false", "lock_step": "true", "namespace": "/carla/hero"}
    return describe(domain, "carla_sim.launch.py", tmp_path, car, route=str(routes), **arguments)


@pytest.mark.launch(fixture=carla)
def test_the_carla_launch_drives_a_route_in_lock_step_and_ends(tmp_path):
    yield
    run, notes = results(tmp_path)
    assert (run["ended"], run["collisions"]) == ("completed", 0)
    assert "lock-step" in notes


@launch_pytest.fixture(auto_shutdown=False)
def vehicle(domain, tmp_path):
    narrow = {"expert_drives": True, "camera_fov_deg": 60.0, "route_readers": 3}
    names = {"rgb_front/image": "/cam/image_raw", "rgb_front/camera_info": "/cam/camera_info"}
    car = replace(Graph(("simulator",), narrow, "/"), remaps=names | {"odometry": "/odom"})
    arguments = {"camera": "/cam/image_raw", "odometry": "/odom", "seconds": "4"}
    return describe(domain, "vehicle.launch.py", tmp_path, car, **arguments)


@pytest.mark.launch(fixture=vehicle)
def test_the_vehicle_launch_times_any_camera_in_shadow_mode(tmp_path):
    yield
    run, notes = results(tmp_path)
    assert run["frames"] > 10
    assert "Shadow mode" in notes
    assert "Timing only. The camera sees" in notes


@launch_pytest.fixture(auto_shutdown=False)
def rigged_vehicle(domain, tmp_path):
    model = "interfuser-nano"
    names = {"rgb_left/image": "/l/raw", "rgb_left/camera_info": "/l/camera_info", "lidar": "/xyz"}
    given = {"model": model, "expert_drives": True, "route_readers": 3}
    car = Graph(("simulator",), given, "/", names)
    arguments = {"model": model, "sensors": "rgb_left=/l/raw lidar=/xyz", "seconds": "3"}
    return describe(domain, "vehicle.launch.py", tmp_path, car, **arguments)


@pytest.mark.launch(fixture=rigged_vehicle)
def test_the_vehicle_launch_takes_a_topic_for_every_sensor(tmp_path):
    yield
    run, notes = results(tmp_path)
    assert run["frames"] > 10
    assert "Timing only" not in notes
