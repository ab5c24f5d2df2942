"""Odometry, frames, routes and subnets in every bad condition, and lock-step. No ROS."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from timelynet_ros.doctor.topics import Peer, Sighting, diagnose
from timelynet_ros.driving.clearance import why_barred
from timelynet_ros.driving.frames import FrameTree
from timelynet_ros.driving.inputs import MotionCheck
from timelynet_ros.driving.lock_step import Backlog, LockStep
from timelynet_ros.driving.observer import ChoiceFeed, Observer
from timelynet_ros.driving.readings import read_path
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.driving.view import View, pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.selection.policy import Choice
from timelynet_ros.sensors import Camera

EAST = np.stack([np.arange(300.0), np.zeros(300)], axis=1)


def motion(now, x=None, speed=10.0):
    return Motion(now, Pose(10 * now if x is None else x, 0.0, 0.0), speed)


def picture(shade):
    return np.full((64, 224, 3), shade, np.uint8)


@pytest.fixture
def observer():
    made = Observer("camera")
    made.on_path(1.0, "map", EAST, now_s=1.0)
    made.on_motion(motion(1.0), "map")
    return made


@pytest.mark.parametrize(
    ("bad", "age", "reason"),
    [
        (motion(1.02, speed=math.nan), 0, "not finite"),
        (motion(1.02, x=math.inf), 0, "not finite"),
        (motion(1.02, speed=1e6), 0, "not a car's"),
        (motion(1.02, speed=20.0), 0, "speed jumped"),
        (motion(1.02, x=15.0), 0, "pose jumped"),
        (motion(1.02, x=10.0), 0, "frozen"),
        (motion(1.0), 0, "not new"),
        (motion(0.98), 0, "not new"),
        (motion(1.02), 0.5, "behind the clock"),
        (motion(1.02), -0.5, "ahead of the clock"),
    ],
)
def test_bad_odometry_is_refused_and_forgotten(bad, age, reason):
    check = MotionCheck()
    assert not check.fault(motion(1.0))
    assert reason in check.fault(bad, age)
    assert not check.fault(motion(1.04))


def test_hard_braking_and_standing_are_believed():
    check, x, speed = MotionCheck(), 0.0, 20.0
    for step in range(200):
        assert not check.fault(motion(0.025 * step, x, speed))
        speed = max(speed - 12 * 0.025, 0.0)
        x += speed * 0.025


def test_noise_a_correction_and_a_worn_tyre_are_believed():
    check, noise = MotionCheck(), np.random.default_rng(0).normal(0, 0.03, 200)
    for step in range(200):
        x = 0.2 * step + noise[step] + 1.3 * (step > 100)
        assert not check.fault(motion(0.02 * step, x, speed=9.5))


def test_a_relocalisation_is_believed_only_once_it_has_lasted():
    check = MotionCheck()
    check.fault(motion(0.0))
    refused = [now for now in np.arange(1, 40) / 40 if check.fault(motion(now, 10 * now + 50))]
    assert refused == pytest.approx(np.arange(1, 21) / 40)


def test_a_frame_gets_the_motion_of_its_own_time(observer):
    observer.on_motion(motion(1.1, speed=11.0), "map")
    seen = observer.observe(1.05, picture(0)).motion
    assert (seen.pose.x, seen.speed_mps) == pytest.approx((10.5, 10.0))


@pytest.mark.parametrize(
    ("stamp", "reason"), [(1.0, "not new"), (0.95, "not new"), (0.5, "behind"), (9.0, "odometry")]
)
def test_a_frame_from_another_time_is_refused(observer, stamp, reason):
    observer.observe(1.0, picture(0))
    with pytest.raises(InputError, match=reason):
        observer.observe(stamp, picture(1))


def test_a_frozen_picture_is_refused_even_after_the_car_has_stopped(observer):
    observer.observe(1.0, picture(0))
    for now, speed in ((1.05, 10.0), (1.5, 0.0)):
        observer.on_motion(motion(now, x=10 * min(now, 1.3), speed=speed), "map")
        with pytest.raises(InputError, match="frozen"):
            observer.observe(now, picture(0))
    assert observer.observe(1.55, picture(1))


def test_a_standing_car_may_see_the_same_picture(observer):
    for now in (5.0, 5.05, 5.1, 5.15):
        observer.on_motion(motion(now, x=10.0, speed=0.0), "map")
    observer.observe(5.1, picture(0))
    assert observer.observe(5.15, picture(0)).motion.speed_mps == 0


def test_a_frame_after_a_long_stall_is_not_placed_by_the_odometry_from_before_it(observer):
    for now in (4.0, 4.02):
        observer.on_motion(motion(now, x=20.0, speed=0.0), "map")
    for stamp in (3.99, 4.04):
        assert observer.observe(stamp, picture(0)).motion.pose.x == 20


def test_without_a_route_nothing_is_driven():
    observer = Observer("camera")
    observer.on_motion(motion(1.0), "map")
    with pytest.raises(InputError, match="there is no route"):
        observer.observe(1.0, picture(0))


@pytest.mark.parametrize(
    ("frame", "points", "reason"),
    [
        ("map", np.empty((0, 2)), "empty"),
        ("map", np.vstack([EAST, [math.nan, 0]]), "not finite"),
        ("map", np.vstack([EAST, [0, 5000]]), "gap"),
        ("map", EAST * 0, "between 1 m"),
        ("map", EAST + 50, "from the route"),
        ("utm", EAST, "'utm' and the odometry in 'map'"),
    ],
)
def test_a_bad_route_withdraws_the_good_one(observer, frame, points, reason):
    assert observer.on_path(1.0, frame, points, now_s=1.0)
    with pytest.raises(InputError, match=reason):
        observer.observe(1.0, picture(0))


@pytest.mark.parametrize(("step_m", "drivable"), [(50.0, True), (500.0, False), (math.nan, False)])
def test_a_bags_route_is_judged_as_a_live_one(observer, step_m, drivable):
    points = EAST[:3] * step_m
    poses = [SimpleNamespace(pose=SimpleNamespace(position=Pose(x, y, 0))) for x, y in points]
    observer.on_path(1.0, "map", points, now_s=1.0)
    assert bool(read_path(SimpleNamespace(poses=poses))) == bool(observer.routes.path) == drivable


@pytest.mark.parametrize("age", [-0.5, 0.2, 0.5])
def test_the_doctor_faults_the_stamps_that_the_gate_refuses(age):
    seen = Sighting("odometry", "/odom", "T", "", peers=[Peer("car", "T")], messages=1, age_s=age)
    assert ("stamps" in diagnose(seen).text) == bool(MotionCheck().fault(motion(1.0), age))


def test_a_repeated_or_overtaken_route_changes_nothing(observer):
    assert not observer.on_path(2.0, "map", EAST.copy(), now_s=2.0)
    assert not observer.on_path(1.5, "map", EAST + 1, now_s=2.0)
    assert observer.on_path(0.5, "map", EAST + 1, now_s=0.6)  # The clock has restarted.


def test_a_route_in_another_frame_gives_the_same_guidance_once_linked(observer):
    expected = observer.observe(1.0, picture(0)).guidance
    origin, tree = Pose(400.0, -70.0, 2.0), FrameTree()
    tree.add("earth", "utm", (5, 5, 0, 0, 0, 0, 1), math.inf)
    tree.add("earth", "map", (405, -65, 3, 0, 0, math.sin(1), math.cos(1)), 0.0)
    assert tree.origin("map", "utm", 1.0) == pytest.approx(origin)
    assert tree.origin("map", "utm", 10.0) is tree.origin("map", "moon", 1.0) is None

    other = Observer("camera")
    other.on_path(1.0, "utm", origin.to_world(EAST), now_s=1.0)
    other.on_motion(motion(1.0), "map")
    other.routes.on_origin(1.0, "map", "utm", origin)
    assert other.observe(1.0, picture(0)).guidance.target == pytest.approx(
        expected.target, abs=1e-6
    )
    for now in (3.0, 3.02):
        other.on_motion(motion(now), "map")
    with pytest.raises(InputError, match="'utm'"):
        other.observe(3.02, picture(1))


def test_without_a_selector_the_smallest_subnet_runs(nano):
    space = nano.space
    feed, largest = ChoiceFeed(space, DeadlineRule()), Choice(space.largest, 50.0)
    with pytest.raises(InputError, match="selector"):
        feed.choice(motion(0.0))
    assert feed.choice(motion(11.0)).subnet == space.smallest
    assert feed.on_choice(11.0, largest)
    assert feed.choice(motion(11.1)) == largest
    for spoilt in ({"subnet": (9,)}, {"deadline_ms": math.nan}, {"slowdown": 0.0}):
        assert not feed.on_choice(12.0, largest._replace(**spoilt))
    assert feed.choice(motion(12.0, speed=20.0))[:3] == (space.smallest, 50.0, False)


def test_only_a_bundle_from_this_camera_may_drive_a_vehicle(nano):
    (camera,) = nano.manifest.architecture.sensors.values()
    lens = pinhole(Camera(width=640, height=360, fov_deg=110))

    def barred(bundle, live, on_vehicle):
        return why_barred(bundle, {"camera": View(camera, live)}, live, on_vehicle)

    def trained_on(provenance):
        return replace(nano, manifest=nano.manifest.model_copy(update={"trained_on": provenance}))

    own = trained_on(nano.manifest.trained_on.model_copy(update={"lens": lens}))
    assert not barred(nano, lens, on_vehicle=False)
    assert not barred(own, lens, on_vehicle=True)
    assert not barred(own, pinhole(Camera(width=1280, height=720, fov_deg=110)), on_vehicle=True)
    assert "this camera" in barred(nano, lens, on_vehicle=True)
    assert "this camera" in barred(own, lens.model_copy(update={"fx": 200.0}), on_vehicle=True)
    assert "wider lens" in barred(nano, pinhole(Camera(fov_deg=60)), on_vehicle=False)
    assert "calibration" in barred(nano, None, on_vehicle=False)
    assert "untrained" in barred(trained_on(None), lens, on_vehicle=False)


def tick(steps, now, wall=0.0):
    steps.on_tick(now, wall)
    steps.on_odometry(now)
    return steps.release(wall)


def test_a_control_applies_on_the_first_tick_after_its_latency():
    steps = LockStep()
    steps.on_answer(0.0, 0.0, None)
    steps.on_frame(0.05)
    assert tick(steps, 0.05) is None  # Held, because the latency is not known yet.
    steps.on_answer(0.05, 0.024, "control")
    assert steps.release(0.1) == []
    assert steps.release(0.1) is None
    assert [tick(steps, now) for now in (0.06, 0.07, 0.08, 0.09)] == [[], [], ["control"], []]


def test_a_dead_network_holds_up_one_tick_and_no_more():
    steps = LockStep()
    steps.on_answer(0.0, 0.0, None)
    steps.on_frame(0.05)
    assert tick(steps, 0.05) is None
    assert steps.release(0.9) == []  # Before the bridge's own time-out.
    steps.on_frame(0.1)
    assert tick(steps, 0.1, wall=0.9) == []


def test_a_slow_network_skips_frames_in_lock_step_as_it_would_in_real_time():
    backlog, waits = Backlog(), []
    for stamp in 0.05 * np.arange(5):
        waits.append(wait := backlog.wait_s(stamp))
        if wait is not None:
            backlog.on_answer(wait + 0.084)
    assert waits == pytest.approx([0, 0.034, None, 0.018, None])
