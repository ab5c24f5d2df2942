from xml.etree.ElementTree import tostring

import numpy as np
import pytest

from timelynet_ros.driving.vehicle import Command, Vehicle
from timelynet_ros.evaluation.scoring import COMPLETED, RouteScore
from timelynet_ros.geometry import Pose
from timelynet_ros.sensors import Camera
from timelynet_ros.sim.boxes import Boxes
from timelynet_ros.sim.camera import Renderer
from timelynet_ros.sim.car import Car
from timelynet_ros.sim.scenery import SHADES, Surface
from timelynet_ros.sim.town import generate_opendrive, generate_town
from timelynet_ros.sim.trips import random_trip
from timelynet_ros.sim.weather import Lighting, Weather
from timelynet_ros.sim.world import World

CAMERA = Camera(width=224, height=64)


def world_of(seed):
    return World(random_trip(seed, 300), {"front": CAMERA}, max_speed_mps=15)


def test_a_seed_always_gives_the_same_town():
    first, again, other = (tostring(generate_opendrive(seed)) for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize("seed", range(8))
def test_every_lane_leads_smoothly_into_another(seed):
    for lane in (lane for lane in generate_town(seed).roads.lanes if lane.driven):
        assert lane.successors
        for successor in lane.successors:
            assert successor.centre[0] == pytest.approx(lane.centre[-1], abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_expert_drives_the_lanes_centre_to_the_end(seed):
    world = world_of(seed)
    score = RouteScore(world.path)
    while not score.ending:
        world.advance(world.expert_command(), 0.05)
        score.update(world.motion)
        assert world.on_road
    assert (score.ending, world.struck) == (COMPLETED, False)
    assert score.error_m2 / score.distance_m < 0.06
    assert 12 < score.peak_speed_mps <= 15


def test_a_car_that_is_not_steered_leaves_the_road():
    world = world_of(0)
    while world.on_road and world.time_s < 60:
        world.advance(Command(0.3, 0, 0.01), 0.05)
    assert not world.on_road


def test_a_building_stops_the_car():
    world = world_of(0)
    boxes = world.scenery(0).boxes
    world.car.pose = Pose(*boxes.centres[np.argmax(boxes.heights[:, 1])], 0.0)
    world.advance(Command(1, 0, 0), 0.5)
    assert (world.struck, world.car.speed_mps) == (True, 0)


def test_steering_lags_and_tyres_saturate():
    car = Car(Pose(0, 0, 0), Vehicle())
    car.speed_mps = 20.0
    car.advance(Command(0, 0, 0.3), 0.1)
    assert car.wheel_angle_rad == pytest.approx(0.3 * 1.22 * (1 - 1 / np.e), rel=0.02)
    car.advance(Command(0, 0, 0.3), 1.5)
    assert car.pose.y > 0
    assert 5 < car.yaw_rate * car.speed_mps < 10


def test_a_point_on_the_ground_appears_where_a_pinhole_puts_it():
    world, camera = world_of(0), Camera()
    scenery, car = world.scenery(0), world.car.pose
    scenery.boxes, scenery.ground[:] = Boxes.of([]), 0
    column, row = np.rint((car.to_world((8.5, 3.0)) - scenery.origin) * 10).astype(int)
    scenery.ground[row - 2 : row + 3, column - 2 : column + 3] = Surface.WHITE_PAINT * SHADES
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[Surface.WHITE_PAINT * SHADES] = 255
    image = Renderer(camera).render(
        car, scenery, Lighting(palette, np.zeros(3), np.ones(3), np.ones(2)), scenery.boxes
    )
    expected = (128 + camera.focal_px * 2 / 10, 450 - camera.focal_px * 3 / 10)
    assert np.argwhere(image[..., 0] == 255).mean(axis=0) == pytest.approx(expected, abs=3)


def test_night_is_dark_and_fog_hides_the_distance():
    world = world_of(0)

    def seen(**weather):
        lighting = Lighting.of(Weather(**weather), np.random.default_rng(0))
        return world.view(world.car.pose, 0.0, lighting, [])["front"]

    assert seen(sun_altitude_angle=-80).mean() < 0.6 * seen().mean()
    assert seen(fog_density=100)[33:36].std(axis=1).mean() < seen()[33:36].std(axis=1).mean()
