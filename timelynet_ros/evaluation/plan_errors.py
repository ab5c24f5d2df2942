"""How far sideways each subnet's plan lies from the expert's, while the car keeps its lane."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from timelynet_ros.driving.driver import Driver
from timelynet_ros.driving.manoeuvres import Itinerary
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.planner import COMFORT_MPS2, STEP_S, STEPS, Planner
from timelynet_ros.driving.route import Route
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.geometry import Array, Polyline, Pose
from timelynet_ros.selection.policy import Choice
from timelynet_ros.selection.space import Subnet
from timelynet_ros.sim.trips import Trip
from timelynet_ros.sim.world import World

_SETTLING_S = 3.0
_SPACING_M = 12.0
_ASIDE_M, _ASKEW_RAD = 0.3, 0.02  # Off the centre, failing to steer back is an error too.


class Frame(NamedTuple):
    observation: Observation
    waypoints: Array  # The expert's.


def keeps_lane(itinerary: Itinerary, s: float, speed_mps: float) -> bool:
    """Whether a car at `s` has settled at this speed, and has only its lane to plan for."""
    line = itinerary.line
    first_m, last_m = s - _SETTLING_S * speed_mps, s + STEPS * STEP_S * speed_mps
    if first_m < 0 or last_m > line.length:
        return False
    if any(m.start_m < last_m and m.end_m > first_m for m in itinerary.turns + itinerary.changes):
        return False
    bends = line.curvature[line.index_at(first_m) : line.index_at(last_m) + 1]
    return bool(np.abs(bends).max() * speed_mps**2 <= COMFORT_MPS2)


def lane_frames(bundle: Bundle, trip: Trip, speeds_mps: Sequence[float]) -> Iterator[Frame]:
    """Place the car along the trip, at each of the speeds at which it would be keeping its lane."""
    world = World(trip, bundle.manifest.architecture.sensors, max(speeds_mps))
    line, route, rng = world.itinerary.line, Route(world.path), np.random.default_rng(trip.seed)
    experts = {speed: Planner(line, speed, world.car.vehicle) for speed in speeds_mps}
    for s in np.arange(0.0, line.length, _SPACING_M).tolist():
        aside_m, askew_rad = rng.uniform(-1, 1, 2) * (_ASIDE_M, _ASKEW_RAD)
        pose = line.pose_at(s).moved(0.0, aside_m, askew_rad)
        guidance = route.guide(pose)
        if speeds := [speed for speed in speeds_mps if keeps_lane(world.itinerary, s, speed)]:
            world.car.pose, world.progress_m = pose, s
            sensors = world.sense()
            for speed in speeds:
                motion = Motion(0.0, pose, speed)
                waypoints = experts[speed].plan(motion, s).trajectory.points[1:]
                yield Frame(Observation(sensors, motion, guidance), waypoints)


def plan_error_m(driver: Driver, frame: Frame, subnet: Subnet) -> list[float]:
    """The distance of each of the expert's waypoints from the subnet's path.

    Being early or late along that path does not move the car out of its lane.
    """
    driver.reset()
    plan = driver.drive(frame.observation, Choice(subnet, math.inf), 0.0).trajectory
    path = Polyline(np.array(plan.curve))
    return [abs(path.project(Pose(x, y, 0.0), 0.0, math.inf)[1]) for x, y in frame.waypoints]
