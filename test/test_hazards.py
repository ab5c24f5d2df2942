import math

import numpy as np
import pytest

from timelynet_ros.driving.tracker import track
from timelynet_ros.sensors import Camera
from timelynet_ros.sim.actors import OtherCar, Pedestrian, TrafficLight
from timelynet_ros.sim.trips import random_trip
from timelynet_ros.sim.world import World

CAMERA = Camera(width=224, height=64)


def drive(world, command):
    """Return the kinds of actor that were met."""
    kinds = set()
    while world.progress_m < world.itinerary.line.length - 2 and not world.struck:
        world.advance(command(), 0.05)
        kinds |= set(map(type, world.traffic.actors))
        assert world.time_s < 200
    return kinds


def heedless(world):
    plan = world.expert.plan(world.motion, world.progress_m, math.inf)
    return track(plan.trajectory, world.motion, world.car.vehicle)


@pytest.mark.parametrize("level", ["normal", "hard"])
def test_the_expert_avoids_every_hazard(level):
    kinds = set()
    for seed in (0, 1, 4):
        world = World(random_trip(seed, 400), {"front": CAMERA}, 15, level)
        kinds |= drive(world, world.expert_command)
        assert (world.struck, world.traffic.red_lights_run) == (False, 0)
        assert world.traffic.met == world.traffic.count > 0
    assert kinds == ({Pedestrian} if level == "hard" else {OtherCar, Pedestrian, TrafficLight})


@pytest.mark.parametrize("seed", range(6))
def test_a_driver_who_does_not_look_fails_the_first_hazard(seed):
    world = World(random_trip(seed, 130), {"front": CAMERA}, 15, "normal")
    drive(world, lambda: heedless(world))
    assert world.struck or world.traffic.red_lights_run


def test_even_a_short_route_has_a_hazard():
    for seed in range(4):
        assert World(random_trip(seed, 30), {"front": CAMERA}, 15, "normal").traffic.count == 1


@pytest.mark.parametrize(
    "actor",
    [
        OtherCar(20, np.full(3, 200)),
        Pedestrian(20, 1, np.array([0, 160, 255])),
        TrafficLight(20, True),
    ],
)
def test_the_camera_sees_each_kind(actor):
    world = World(random_trip(2, 100), {"front": CAMERA}, 15)
    dry = world.lighting._replace(rain=0)
    empty, seen = (
        world.view(world.car.pose, 0, dry, cast)["front"].astype(int) for cast in ([], [actor])
    )
    assert np.abs(seen - empty).max() > 80
