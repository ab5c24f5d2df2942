import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timelynet_ros.driving.route import Guidance, Route, Turn
from timelynet_ros.driving.tcp import codec as tcp_codec
from timelynet_ros.driving.tcp.controller import TcpController
from timelynet_ros.driving.tracker import Trajectory, track
from timelynet_ros.driving.vehicle import Command, Motion, Vehicle
from timelynet_ros.geometry import Polyline, Pose

poses = st.builds(Pose, st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.floats(-7, 7))
TIMES = np.arange(5) * 0.5


def corner(side):
    """120 m east, a quarter circle of 10 m to one side, then 60 m on."""
    angle = np.linspace(0, math.pi / 2, 30)
    bend = np.stack([120 + 10 * np.sin(angle), side * (10 - 10 * np.cos(angle))], axis=1)
    return Polyline(np.concatenate([[(0, 0)], bend, [(130, side * 70)]]))


@pytest.mark.parametrize(("side", "turn"), [(1, Turn.LEFT), (-1, Turn.RIGHT)])
def test_a_turn_is_announced_in_time_to_brake_for_it(side, turn):
    path = corner(side)
    route = Route(path)
    told = {s: route.guide(path.pose_at(s)) for s in range(int(path.length))}
    assert {told[s].turn for s in range(70, 112)} == {turn}
    assert told[30].turn == told[125].turn == Turn.FOLLOW
    assert side * told[122].target[1] > 3
    assert all(0 < guidance.target[0] < 55 for guidance in told.values())
    assert told[190].remaining_m == pytest.approx(path.length - 190, abs=0.1)


def test_a_target_passed_widely_is_still_passed():
    route = Route(Polyline(np.array([(0, 0), (200, 0)])))
    assert min(route.guide(Pose(x, 5.0, 0.0)).target[0] for x in range(190)) > 0


def test_a_car_far_from_its_route_is_told_to_stop():
    assert Route(corner(1)).guide(Pose(0, 300, 0)).remaining_m == 0


def test_a_route_can_be_joined_half_way():
    path = corner(1)
    assert Route(path).guide(path.pose_at(160)).target[0] > 0


@given(poses)
def test_tracking_is_the_same_anywhere_on_any_heading(pose):
    plan = np.stack([10 * TIMES, 0.8 * TIMES**2], axis=1)
    here = track(Trajectory(0, 0.5, plan), Motion(0, Pose(0, 0, 0), 9), Vehicle())
    there = track(Trajectory(0, 0.5, pose.to_world(plan)), Motion(0, pose, 9), Vehicle())
    assert there == pytest.approx(here, abs=1e-3)
    assert here.steer > 0
    assert here.throttle > 0


def test_tracking_obeys_the_speed_limit_and_holds_a_stop():
    plan = np.stack([10 * TIMES, 0 * TIMES], axis=1)
    assert track(Trajectory(0, 0.5, plan, 5.0), Motion(0, Pose(0, 0, 0), 10), Vehicle()).brake > 0.5
    still = track(Trajectory(0, 0.5, 0 * plan), Motion(0, Pose(0, 0, 0), 0), Vehicle())
    assert still.brake > 0
    assert still.throttle == still.steer == 0


def test_the_network_gets_tcps_axes_and_colours():
    state, image = np.empty(9, np.float32), np.empty((3, 4, 8), np.float32)
    tcp_codec.encode_state(6.0, Guidance((10, 2), Turn.RIGHT), state)
    assert state.tolist() == [0.5, -2, -10, 0, 1, 0, 0, 0, 0]
    tcp_codec.encode_image(np.full((16, 32, 4), (0, 0, 255, 255), np.uint8), image)
    expected = [(1 - 0.485) / 0.229, -0.456 / 0.224, -0.406 / 0.225]
    assert image.mean(axis=(1, 2)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("size", [(900, 256), (1920, 1080), (100, 70)])
def test_any_camera_is_resized_as_by_averaging(size):
    noise = np.random.default_rng(0).integers(0, 256, (16, 56, 3), np.uint8)
    picture = cv2.resize(noise, size)
    ours, expected = np.empty((2, 3, 64, 224), np.float32)
    tcp_codec.encode_image(picture, ours)
    method = cv2.INTER_AREA if size[0] > 224 else cv2.INTER_LINEAR
    tcp_codec.encode_image(cv2.resize(picture, (224, 64), interpolation=method), expected)
    assert np.abs(ours - expected).mean() < 0.03


@pytest.mark.parametrize(
    ("alpha", "beta", "expected"),
    [
        ((4, 2), (2, 4), Command(0.5, 0, 0.5)),
        ((0.5, 3), (3, 0.5), Command(0, 1, -1)),
        ((0.2, 0.5), (0.6, 0.5), Command(0, 0.5, 0)),
    ],
)
def test_beta_parameters_decode_as_in_tcp(alpha, beta, expected):
    assert tcp_codec.decode_action(np.array(alpha), np.array(beta)) == pytest.approx(expected)


def test_tcps_fusion_shifts_to_the_control_branch_in_a_turn():
    controller, branch = TcpController(), Command(0.0, 0.0, 0.5)
    straight = np.stack([5 * TIMES[1:], 0 * TIMES[1:]], axis=1)
    steers = [controller.step(straight, branch, (30, 0), 5.0, 15).steer for _ in range(13)]
    assert steers[:11] == pytest.approx([0.3 * 0.5] * 11)
    assert steers[11:] == pytest.approx([0.7 * 0.5] * 2)


def test_tcps_pid_has_its_published_gains():
    waypoints = np.outer(5 * TIMES[1:], (math.cos(0.2), math.sin(0.2)))
    command = TcpController().step(waypoints, Command(0, 0, 0), (20, 15), 4.9, 15)
    assert command.steer == pytest.approx(0.7 * (0.75 + 0.75 / 40 + 0.3) * 0.2 / (math.pi / 2))
    assert command.throttle == pytest.approx(0.7 * (5 + 0.5 / 40 + 1) * 0.1)
    assert TcpController().step(waypoints, Command(1, 0, 0), (20, 15), 6, 15)[:2] == (0, 0.7)
