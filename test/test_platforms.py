"""What is asked of CARLA's bridge and of a vehicle, checked before any node starts."""

import json
import os
import socket
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from timelynet_ros.driving.clearance import why_barred
from timelynet_ros.driving.registry import preset
from timelynet_ros.driving.view import View, pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.files import validate
from timelynet_ros.nodes.carla import Bridge, find_route, role_in
from timelynet_ros.nodes.graph import carla_graph, embedded_graph, vehicle_graph
from timelynet_ros.nodes.series import Drive, Series
from timelynet_ros.sensors import Camera

FIGURES = {"max_speed_mps": 3.0, "wheelbase_m": 2.5, "max_steer_rad": 0.6}


@pytest.fixture
def own(runtime):
    """The runtime of a bundle that was trained on a real camera."""
    manifest = runtime.bundle.manifest
    trained_on = manifest.trained_on.model_copy(update={"lens": pinhole(Camera())})
    bundle = replace(
        runtime.bundle, manifest=manifest.model_copy(update={"trained_on": trained_on})
    )
    return SimpleNamespace(bundle=bundle, device=runtime.device)


def test_carla_spawns_the_bundles_own_camera(nano):
    sensors = nano.manifest.architecture.sensors
    (car,) = Bridge(spawn_point="1,2,0.5,0,0,90").spawn_objects("hero", sensors)["objects"]
    assert car["id"] == "hero"
    assert car["spawn_point"] == {"x": 1, "y": 2, "z": 0.5, "roll": 0, "pitch": 0, "yaw": 90}
    spawned = {sensor["id"]: sensor for sensor in car["sensors"]}
    assert set(spawned) == {"rgb_front", "odometry", "tf", "collision", "lane_invasion"}
    camera, ours = spawned["rgb_front"], sensors["rgb_front"]
    assert camera["spawn_point"] == {"x": ours.x_m, "y": 0, "z": ours.z_m, "yaw": 0}
    assert (camera["image_size_x"], camera["fov"]) == (ours.width, ours.fov_deg)
    assert camera["sensor_tick"] == 0.05


def test_carla_spawns_side_cameras_and_a_lidar_in_ros_axes():
    (car,) = Bridge().spawn_objects("hero", preset("interfuser").sensors)["objects"]
    spawned = {sensor["id"]: sensor for sensor in car["sensors"]}
    assert [spawned[side]["spawn_point"]["yaw"] for side in ("rgb_left", "rgb_right")] == [60, -60]
    assert spawned["lidar"] == {
        "id": "lidar",
        "type": "sensor.lidar.ray_cast",
        "spawn_point": {"x": 1.3, "y": 0, "z": 2.5, "yaw": 90},
        "range": 85,
        "channels": 64,
        "points_per_second": 600_000,
        "upper_fov": 10,
        "lower_fov": -30,
        "rotation_frequency": 10,
    }


def test_sensors_that_the_bundle_has_no_record_of_bar_it_from_a_vehicle(runtime):
    lens, architecture = pinhole(Camera()), preset("interfuser")
    manifest = runtime.bundle.manifest
    trained_on = manifest.trained_on.model_copy(update={"lens": lens})
    changes = {"trained_on": trained_on, "architecture": architecture}
    bundle = replace(runtime.bundle, manifest=manifest.model_copy(update=changes))
    side = Camera(width=64, height=32)
    views = {name: View(side, pinhole(side)) for name in architecture.cameras}
    assert not why_barred(bundle, views, lens, on_vehicle=False)
    assert "rgb_left, rgb_right, lidar" in why_barred(bundle, views, lens, on_vehicle=True)
    views["rgb_right"] = View(side, None)
    assert why_barred(bundle, views, lens, on_vehicle=False).startswith("rgb_right: ")
    figures = {"max_speed_mps": 3.0, "wheelbase_m": 2.7, "max_steer_rad": 0.6}
    with pytest.raises(InputError, match="shadow mode only"):
        vehicle_graph(SimpleNamespace(bundle=bundle), figures, actuate=True)


@pytest.mark.parametrize(("lock_step", "step"), [(True, 0.01), (False, 0.0)])
def test_the_bridge_waits_for_commands_only_in_lock_step(lock_step, step):
    bridge = Bridge().arguments("hero", lock_step, 0.01, "objects.json")["carla_ros_bridge"]
    assert bridge["synchronous_mode_wait_for_vehicle_control_command"] == str(lock_step)
    assert float(bridge["fixed_delta_seconds"]) == step


def test_a_missing_server_is_one_message():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        bridge = Bridge(host="127.0.0.1", port=ours.getsockname()[1])
        with pytest.raises(InputError, match=r"No CARLA server.*CarlaUE4"):
            bridge.check_server()
        ours.listen()
        bridge.check_server()


@pytest.mark.parametrize("text", ["1,2,3", "1,2,3,4,5,nan", "here"])
def test_a_bad_spawn_point_is_refused_and_not_replaced_by_a_random_one(text):
    with pytest.raises(InputError, match="spawn_point"):
        validate(Bridge, {"spawn_point": text}, "Launch argument")


def test_the_car_is_spawned_at_a_leaderboard_routes_start(tmp_path):
    file = tmp_path / "routes.xml"
    file.write_text(
        """<routes>
        <route town="Town01"><waypoint x="0" y="0"/></route>
        <route town="Town05"><waypoint x="1" y="2" z="3" yaw="30"/><waypoint x="9" y="9"/></route>
        <route town="Town05"><waypoints><position x="1" y="2"/><position x="1" y="9"/></waypoints>
        </route></routes>"""
    )
    assert find_route(file, 1) == ("Town05", 0, "1.0,-2.0,3.5,0.0,0.0,-30.0")
    assert find_route(file, 2) == ("Town05", 1, "1.0,-2.0,0.5,0.0,0.0,-90.0")
    for index, message in ((0, "two waypoints"), (3, "has 3 routes")):
        with pytest.raises(InputError, match=message):
            find_route(file, index)


def test_any_car_name_and_topic_can_be_used(runtime):
    assert role_in("/carla/hero") == "hero"
    with pytest.raises(InputError, match="/carla/NAME"):
        role_in("/car")
    graph = replace(carla_graph(runtime, {}), namespace="/carla/hero", remaps={"odometry": "/odom"})
    assert {"__ns:=/carla/hero", "odometry:=/odom"} <= set(graph.command("safety_gate"))
    with pytest.raises(InputError, match="no ROS name"):
        replace(graph, remaps={"odometry": "/carla//odometry"})


def test_shadow_mode_cannot_answer_lock_step(runtime):
    with pytest.raises(InputError, match="shadow mode sends none"):
        carla_graph(runtime, {"shadow": True, "lock_step": True})


def test_an_existing_bag_is_not_overwritten(runtime, tmp_path):
    with pytest.raises(InputError, match="exists already"):
        embedded_graph(runtime, {"record": str(tmp_path)})


def test_no_parameter_takes_a_vehicle_out_of_shadow_mode(own):
    graph = vehicle_graph(own, {**FIGURES, "shadow": False, "on_vehicle": False}, actuate=False)
    assert graph.settings("safety_gate").shadow
    assert "watchdog" not in graph.nodes


@pytest.mark.parametrize("missing", FIGURES)
def test_driving_a_vehicle_needs_its_own_figures(own, missing):
    with pytest.raises(InputError, match=missing.rpartition("_")[0]):
        vehicle_graph(own, {k: v for k, v in FIGURES.items() if k != missing}, actuate=True)


def test_only_a_bundle_from_recordings_drives_a_vehicle(runtime, own):
    with pytest.raises(InputError, match="--from-bag"):
        vehicle_graph(runtime, FIGURES, actuate=True)
    graph = vehicle_graph(own, {**FIGURES, "on_vehicle": False}, actuate=True)
    assert graph.settings("perception_control").is_vehicle
    assert "watchdog" in graph.nodes


# Stands for `ros2 launch`: notes its call, and writes a drive's summary. Route 1 is cut short once.
ROS2 = """
import json, pathlib, sys
given = dict(word.split(":=") for word in sys.argv[4:])
out, route = pathlib.Path(given["out"]), int(given["route_index"])
cut_short = route == 1 and not out.exists()
out.mkdir(exist_ok=True)
with (out.parent / "calls").open("a") as calls:
    print(route, given["host"], file=calls)
spread = {"p50": route, "p99": route, "max": route}
run = {
    "ended": None if cut_short else "completed", "frames": 100 + 200 * route,
    "miss_rate": 0.2 * route, "distance_m": 50.0, "collisions": 1, "driving_score": 0.5 * route,
    "latency_ms": spread, "metres_between_commands": spread,
}
(out / "summary.json").write_text(json.dumps({"runs": [run]}))
"""


def test_a_series_carries_on_and_pools_its_drives(tmp_path, monkeypatch):
    (tmp_path / "ros2").write_text(f"#!{sys.executable}{ROS2}")
    (tmp_path / "ros2").chmod(0o755)
    (tmp_path / "routes.xml").touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    out, drives = tmp_path / "out", [Drive(0, route, 5.0, "min") for route in (0, 1)]

    def series(host):
        return Series(tmp_path / "routes.xml", [f"host:={host}"], out, overwrite=False)

    first = series("a")
    first.run(drives[0])
    with pytest.raises(InputError, match="did not finish"):
        first.run(drives[1])
    first.report()
    with pytest.raises(InputError, match="already holds results"):
        series("b")
    second = series("a")
    for drive in drives:
        second.run(drive)
    second.report()
    assert (out / "calls").read_text().splitlines() == ["0 a", "1 a", "1 a"]
    (run,) = json.loads((out / "summary.json").read_text())["runs"]
    assert (run["drives"], run["frames"], run["collisions"], run["driving_score"]) == (
        2,
        400,
        2,
        0.25,
    )
    assert run["miss_rate"] == pytest.approx(0.15)
