"""Side cameras and a LiDAR matched to frames, at any rate and in any condition. No ROS."""

import math
from functools import partial

import numpy as np
import pytest
from bag_makers import cloud, image, message, picture
from hypothesis import given, settings
from hypothesis import strategies as st

from timelynet_ros.driving.matcher import Matcher
from timelynet_ros.driving.view import View, pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose, direction
from timelynet_ros.recordings.bags import types
from timelynet_ros.sensors import Camera, Lidar

CAMERA, LIDAR, SPEED_MPS = Camera(width=32, height=32), Lidar(), 12.0
VIEWS = {"left": View(CAMERA, pinhole(CAMERA))}
WALL_M, WALL_HEIGHT_M, RAYS = 60.0, 1.5, 360

made = partial(message, types.typestore("cdr"))


def pose_at(time_s):
    """Round a bend of 20 m, inside a round wall."""
    yaw = SPEED_MPS * time_s / 20
    return Pose(5 + 20 * math.sin(yaw), -20 * math.cos(yaw), yaw)


def sweep(time_s, period_s):
    """What the LiDAR saw of the wall in the period that ends at this time."""
    first, last = (round(RAYS * LIDAR.rotation_hz * t) for t in (time_s - period_s, time_s))
    rays = direction(-math.tau * (np.arange(first, last) + 0.5) / RAYS)
    centre = pose_at(time_s).moved(*LIDAR.mounting).to_body((0.0, 0.0))
    along = rays @ centre
    ranges = along + np.sqrt(along**2 + WALL_M**2 - centre @ centre)
    heights = np.full(len(rays), WALL_HEIGHT_M - LIDAR.z_m)
    return made(types.CLOUD, **cloud(np.column_stack([rays * ranges[:, None], heights])))


def shot(time_s, _=None):
    kind, fields = image(picture(round(1000 * time_s), 32, 32))
    return made(kind, **fields)


SENSORS = {"left": (CAMERA, shot), "lidar": (LIDAR, sweep)}


def new_matcher(*names):
    return Matcher({"front": CAMERA} | {name: SENSORS[name][0] for name in names}, VIEWS)


def play(name, period_s, phase_s=0.0, lag_s=0.0, spoil=lambda stamp_s, sent: (stamp_s, sent)):
    """Each frame's reading or refusal, by its time in ms. `spoil` acts from 1 s on."""
    matcher, outcomes = new_matcher(name), {}
    stamps = [round(0.5 + phase_s + n * period_s, 6) for n in range(math.ceil(1 / period_s))]
    for frame_ms in range(500, 1500, 50):
        while stamps and stamps[0] + lag_s <= frame_ms / 1000:
            sent = stamps[0], SENSORS[name][1](stamps[0], period_s)
            if sent := spoil(*sent) if stamps.pop(0) >= 1 else sent:
                matcher.add(name, *sent)
        try:
            matches = matcher.match(frame_ms / 1000, pose_at)
            outcomes[frame_ms] = matcher.read(matches, SPEED_MPS)[name]
        except InputError as error:
            outcomes[frame_ms] = str(error)
    return outcomes


def assert_one_turn(points, frame_ms):
    assert not isinstance(points, str), points
    assert (points.shape, points.dtype) == ((RAYS, 3), np.float32)
    ranges = np.hypot(*pose_at(frame_ms / 1000).to_world(points[:, :2]).T)
    assert np.allclose(ranges, WALL_M, atol=1e-3)
    assert np.allclose(points[:, 2], WALL_HEIGHT_M)
    assert np.histogram(np.arctan2(points[:, 1], points[:, 0]), 12)[0].min() > RAYS / 24


@settings(max_examples=20)
@given(st.sampled_from([0.1, 0.05, 0.01]), st.integers(0, 9), st.integers(0, 12))
def test_sweeps_of_any_size_make_one_turn_at_the_frames_place(period_s, phase, lag):
    for frame_ms, points in play("lidar", period_s, phase / 100, lag / 100).items():
        if frame_ms >= 850:
            assert_one_turn(points, frame_ms)


def test_half_a_turn_is_not_enough():
    assert "quarter of the turn" in play("lidar", 0.05)[500]
    outcomes = play("lidar", 0.05, spoil=lambda t, sent: round(20 * t) % 2 and (t, sent))
    assert all("lidar" in outcomes[frame_ms] for frame_ms in range(1200, 1500, 50))


@pytest.mark.parametrize(("period_s", "lost_s"), [(0.05, 1.1), (0.01, 1.12)])
def test_the_turn_before_stands_in_for_a_lost_sweep(period_s, lost_s):
    outcomes = play("lidar", period_s, spoil=lambda t, sent: t != lost_s and (t, sent))
    for frame_ms in range(1150, 1500, 50):
        assert_one_turn(outcomes[frame_ms], frame_ms)


@settings(max_examples=20)
@given(st.integers(10, 60), st.integers(0, 30), st.integers(0, 40))
def test_a_free_running_camera_gives_its_latest_picture(rate_hz, phase_ms, lag_ms):
    period_s, phase_s, lag_s = 1 / rate_hz, phase_ms / 1000, lag_ms / 1000
    stamps = [round(0.5 + phase_s + n * period_s, 6) for n in range(rate_hz)]
    for frame_ms, seen in play("left", period_s, phase_s, lag_s).items():
        if come := [stamp_s for stamp_s in stamps if stamp_s + lag_s <= frame_ms / 1000]:
            assert np.array_equal(seen, picture(round(1000 * come[-1]), 32, 32))


def changed(**fields):
    def spoil(stamp_s, sent):
        vars(sent).update({name: make(getattr(sent, name)) for name, make in fields.items()})
        return stamp_s, sent

    return spoil


FAULTS = [
    *(
        fault
        for name, (_, make) in SENSORS.items()
        for fault in (
            (name, lambda *_: None, "silent"),
            (name, lambda t, sent: (t - 5, sent), "behind"),
            (name, lambda t, sent: (t - 0.6, sent), ""),
            (name, lambda t, sent: (t + 60, sent), "ahead of"),
            (name, lambda t, _, make=make: (t, make(1.0, 0.1)), "frozen"),
            (name, lambda _, sent: (0.9, sent), "silent"),
            (name, changed(data=lambda data: data[:99]), "99 bytes"),
        )
    ),
    ("lidar", changed(width=lambda _: 0), "empty"),
    ("lidar", changed(data=lambda data: np.full_like(data, 255)), "no finite"),
]


@pytest.mark.parametrize("period_s", [0.05, 0.1])
@pytest.mark.parametrize(("name", "spoil", "words"), FAULTS)
def test_a_bad_sensor_is_named_by_its_second_message(name, spoil, words, period_s):
    outcomes = play(name, period_s, spoil=spoil)
    assert not isinstance(outcomes[950], str)
    for frame_ms in range(1000 + round(1000 * period_s), 1500, 50):
        assert outcomes[frame_ms].startswith(name)
        assert words in outcomes[frame_ms]


@pytest.mark.parametrize("name", SENSORS)
def test_a_sensor_that_shares_the_frames_ticks_is_missed_at_once(name):
    assert play(name, 0.05, spoil=lambda *_: None)[1000] == f"{name} is silent"


@settings(max_examples=20)
@given(st.lists(st.permutations(["front", *SENSORS]), min_size=4, max_size=4))
def test_a_frame_waits_for_its_own_tick_in_any_order(orders):
    matcher = new_matcher(*SENSORS)
    for tick, order in enumerate([[*SENSORS, "front"]] * 2 + orders):
        time_s, missing = 1 + tick / 20, set(SENSORS)
        for name in order:
            if name != "front":
                matcher.add(name, time_s, SENSORS[name][1](time_s, 0.05))
                missing.remove(name)
            assert tick < 2 or matcher.awaits(time_s) == bool(missing)
        matches = matcher.match(time_s, pose_at)
        assert [match.pieces[0].stamp_s for match in matches.values()] == [time_s] * 2


@pytest.mark.parametrize(("phase_s", "waits"), [(0.0, 2), (-0.017, 0)])
def test_a_camera_that_is_always_late_is_seldom_awaited_and_a_free_one_never(phase_s, waits):
    matcher, awaited = new_matcher("left"), 0
    for time_s in np.arange(1, 3, 0.05):
        awaited += matcher.awaits(time_s)
        matcher.stop_waiting(time_s)
        matcher.add("left", time_s + phase_s, None)
    assert awaited == waits


def test_a_lidar_at_half_the_rate_is_awaited_on_every_other_frame():
    matcher, awaited = new_matcher("lidar"), []
    for tick in range(8):
        awaited.append(matcher.awaits(tick / 20))
        if tick % 2 == 0:
            matcher.add("lidar", tick / 20, None)
        matcher.stop_waiting(tick / 20)
    assert awaited == [False, False, True, False, True, False, True, False]


def test_a_clock_that_restarts_leaves_nothing_old_behind():
    matcher = new_matcher("left")
    for time_s in (500.0, 500.05, 0.0):
        matcher.add("left", time_s, None)
        assert matcher.match(time_s, pose_at)["left"].pieces[0].stamp_s == time_s
