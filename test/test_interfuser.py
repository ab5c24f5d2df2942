"""InterFuser's inputs, density map and safety controller, and the simulator's LiDAR."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timelynet_ros.driving import registry
from timelynet_ros.driving.interfuser import codec, density
from timelynet_ros.driving.interfuser.density import Body
from timelynet_ros.driving.interfuser.presets import InterFuserShape
from timelynet_ros.driving.pipeline import Driving, Observation
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.tcp.codec import swap_axes
from timelynet_ros.driving.vehicle import Motion, Vehicle
from timelynet_ros.geometry import Pose
from timelynet_ros.sensors import Lidar
from timelynet_ros.sim.actors import OtherCar
from timelynet_ros.sim.boxes import Box, Boxes, rectangle
from timelynet_ros.sim.car import Car
from timelynet_ros.sim.lidar import Scanner
from timelynet_ros.sim.trips import random_trip
from timelynet_ros.sim.world import World

FULL, NANO = registry.preset("interfuser"), registry.preset("interfuser-nano")
SHAPE = InterFuserShape.of(NANO)
ONWARD = Guidance((30.0, 0.0), Turn.FOLLOW)
YES, NO = np.array([[-5.0, 5.0]]), np.array([[5.0, -5.0]])


def test_the_histogram_is_the_originals():
    points = np.random.default_rng(0).uniform((-5, -30, 0), (32, 31, 2), (200_000, 3))
    ours = np.empty((3, 224, 224), np.float32)
    codec.encode_points(points, Lidar(), InterFuserShape(), ours)
    left, backward, up = Lidar().from_car(points).astype(float).T
    bins = np.linspace(-28, 29, 225), np.linspace(-28, 0, 225)
    below, above = (
        np.histogram2d(left[part], backward[part], bins)[0].clip(max=5) / 5
        for part in (up <= -2, up > -2)
    )
    assert (np.abs(ours - [below, above, below + above]) > 1e-6).mean() < 1e-4


def test_the_views_have_the_originals_crops():
    pipeline = registry.make_pipeline(FULL)
    readings = {name: sensor.blank() for name, sensor in FULL.sensors.items()}
    readings["rgb_front"][236:364, 336:464] = 255
    inputs = {name: np.full(shape, np.nan, np.float32) for name, shape in pipeline.inputs.items()}
    pipeline.prepare(Observation(readings, Motion(0, Pose(0, 0, 0), 0), ONWARD), inputs)
    front, left, _, centre = inputs["image"][:, 0]
    assert (front > 0).sum() == pytest.approx((128 * 341 / 800) ** 2, rel=0.05)
    assert (centre[:128, :128] > 2).all()
    assert (left[:128, :128] < -2).all()
    assert not left[128:].any()
    assert not left[:, 128:].any()


@given(
    st.floats(3, 17),
    st.floats(-7, 7),
    st.floats(-1.4, 1.4),
    st.sampled_from([(2.4, 0.9), (0.2, 0.3)]),
    st.booleans(),
)
def test_a_body_comes_back_once_from_the_density_map(x, y, yaw, halves, extended):
    shape = SHAPE if extended else InterFuserShape()
    (found,) = density.decode(density.encode([Body(Pose(x, y, yaw), *halves, 4.0)], shape), shape)
    assert (*found.pose, *found[1:]) == pytest.approx((x, y, yaw, *halves, 4.0), abs=1e-4)


def test_the_density_map_has_the_originals_axes():
    cells = density.encode([Body(Pose(10.7, -3.6, 0.0), 2.1, 1.0, 4.0)], InterFuserShape())
    expected = 1.0, 0.1 / 3.5, 0.2 / 3.5, 0.75, 0.6, 0.5, 0.5
    assert cells.reshape(20, 20, 7)[7, 13] == pytest.approx(expected)


def test_the_lidar_finds_a_box_and_its_shadow_and_halves_make_a_turn():
    car, lidar = Pose(100.0, 50.0, 2.0), Lidar()
    boxes = Boxes.of([Box(rectangle(car.moved(12, 3), 4, 2), (0.0, 1.5), (0, 0, 0))])
    front, rear = (Scanner(lidar).scan(car, boxes, part) for part in ((0, 0.5), (0.5, 1)))
    assert (front[:, 0] > lidar.x_m).mean() > 0.99 < (rear[:, 0] < lidar.x_m).mean()
    assert np.abs(rear[:, 2]).max() < 0.1
    raised = front[front[:, 2] > 0.1]
    assert raised.min(axis=0)[:2] == pytest.approx((10, 2), abs=0.1)
    assert raised.max(axis=0)[1:] == pytest.approx((4, 1.5), abs=0.1)
    assert not (np.hypot(front[:, 0] - 20, front[:, 1] - 5.3) < 1).any()


def test_an_unseen_car_shows_in_the_lidar_alone():
    world = World(random_trip(2, 100), NANO.sensors, 15)
    dry, hidden = world.lighting._replace(rain=0.0), OtherCar(15.0, np.full(3, 255), unseen=True)
    empty, full = (world.view(world.car.pose, 0, dry, cast) for cast in ([], [hidden]))
    assert all(np.array_equal(empty[name], full[name]) for name in NANO.cameras)
    place = world.car.pose.to_body(world.itinerary.line.at(15.0))
    near = [
        ((np.hypot(*(points[:, :2] - place).T) < 2.7) & (points[:, 2] > 0.5)).sum()
        for points in (empty["lidar"], full["lidar"])
    ]
    assert near[0] == 0
    assert near[1] > 30


def drive(seconds, speed_mps, scene, max_speed_mps=15.0):
    """Along the x axis, on the outputs of a perfect network. Yields the car."""
    pipeline = registry.make_pipeline(NANO, Driving(max_speed_mps=max_speed_mps))
    car = Car(Pose(0.0, 0.0, 0.0), Vehicle())
    car.speed_mps = speed_mps
    for time_s in np.arange(0, seconds, 0.1):
        pose, seen = car.pose, scene(time_s, car.pose.x)
        lane = np.column_stack([pose.x + 2.0 * np.arange(16), np.zeros(16)])
        bodies = [body._replace(pose=pose.sees(body.pose)) for body in seen.pop("bodies", [])]
        outputs = {"junction": NO, "light": YES, "stop": NO, "light_m": np.zeros((1, 1))} | seen
        outputs["waypoints"] = swap_axes(pose.to_body(lane))[None]
        outputs["density"] = density.encode(bodies, SHAPE)[None]
        observation = Observation({}, Motion(time_s, pose, car.speed_mps), ONWARD)
        car.advance(pipeline.control(outputs, observation).command, 0.1)
        yield car


@pytest.mark.parametrize("limit_mps", [4.0, 15.0])
def test_the_speed_follows_the_limit_past_a_car_in_the_next_lane(limit_mps):
    beside = Body(Pose(30.0, 3.2, 0.0), 2.45, 0.93, 0.0)
    speeds = [
        car.speed_mps for car in drive(10, limit_mps, lambda *_: {"bodies": [beside]}, limit_mps)
    ]
    assert 0.97 * limit_mps < min(speeds) <= max(speeds) <= limit_mps


def test_it_stops_for_a_car_from_top_speed_and_never_forces_its_way():
    stopped = Body(Pose(60.0, 0.0, 0.0), 2.45, 0.93, 0.0)
    *_, car = drive(80, 15.0, lambda *_: {"bodies": [stopped]})
    assert car.speed_mps == 0
    assert 1.5 < 60 - car.pose.x - 4.9 < 5


def test_it_brakes_for_a_pedestrian_who_is_not_yet_in_the_lane():
    def speed_after(pace_mps):
        def scene(time_s, _):
            return {"bodies": [Body(Pose(22.0, 4.5 - pace_mps * time_s, 0.0), 0.2, 0.3, 0.0)]}

        return list(drive(1.0, 10.0, scene, 10.0))[-1].speed_mps

    assert speed_after(2.0) < 9.0 < speed_after(0.0)


def test_it_waits_at_a_red_light_for_as_long_as_it_is_red():
    def scene(time_s, x):
        return {"light": NO, "light_m": np.array([[50 - x]])} if time_s < 70 else {}

    places = [car.pose.x for car in drive(75, 12.0, scene)]
    assert 42 < places[699] < 50 - 2.45 < places[-1]


def test_it_stops_once_at_a_stop_sign():
    speeds = [c.speed_mps for c in drive(9, 5.0, lambda _, x: {"stop": YES if 5 < x < 15 else NO})]
    assert min(speeds) < 0.1
    assert speeds[-1] > 10


def test_the_originals_short_path_still_covers_its_whole_map():
    def command(*bodies):
        outputs = {"junction": NO, "light": YES, "stop": NO}
        outputs["waypoints"] = swap_axes(np.arange(10.0)[:, None] * (1, 0))[None]
        outputs["density"] = density.encode(bodies, InterFuserShape())[None]
        observation = Observation({}, Motion(0, Pose(0, 0, 0), 11.5), ONWARD)
        return registry.make_pipeline(FULL).control(outputs, observation).command

    assert command().throttle > 0
    assert command(Body(Pose(17.0, 0.0, 0.0), 0.2, 0.3, 0.0)).brake > 0.6


@pytest.mark.parametrize(("step_m", "presence"), [(2.0, np.nan), (0.0, 0.0)])
def test_a_network_that_gives_nan_or_no_path_does_not_clear_the_road(step_m, presence):
    pipeline = registry.make_pipeline(NANO)
    waypoints = np.arange(16)[None, :, None] * np.array([0, -step_m])
    outputs = {"waypoints": waypoints, "density": np.full((1, 128, 7), presence)}
    control = pipeline.control(outputs, Observation({}, Motion(0, Pose(0, 0, 0), 5), ONWARD))
    assert math.isnan(control.command.throttle)
