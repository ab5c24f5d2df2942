"""Situations to learn from: staged ones, and those that a network drives itself into (DAgger).

A smooth drive would never show a mistake. A staged moment puts the car somewhere near its route,
askew and at some speed, in new weather and often before a hazard.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from timelynet_ros.driving.driver import Driver
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.planner import COMFORT_MPS2
from timelynet_ros.driving.route import Guidance, Route, Turn
from timelynet_ros.driving.tracker import track
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.selection.policy import Choice
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sim import actors
from timelynet_ros.sim.car import Car
from timelynet_ros.sim.hazards import in_plain_view
from timelynet_ros.sim.scenery import Surface
from timelynet_ros.sim.weather import Lighting, Weather
from timelynet_ros.sim.world import World

TOP_SPEED_MPS = 15.0

_UNUSED_END_M = 80.0  # The expert slows for the route's end, which the network cannot see.
_HAZARD_SHARE = 0.7  # Half of these are dropped, as out of sight.
_WIDEST_BEARING_RAD = math.radians(42)
_FRAME_S = 0.1
_UNSEEN_SHARE = 0.3  # Of cars, where a LiDAR can find them.
_OLDEST_SCAN_M = 1.5  # Part of a turn was scanned that far back, which shifts the ground's rings.
_TAKE_OVER_M, _TAKE_OVER_S = 2.5, 8.0  # Off the line, and without progress.


class Moment(NamedTuple):
    sensors: dict[str, Array]
    motion: Motion
    guidance: Guidance
    s: float
    stop_s: float
    cast: list[actors.Actor]


def speeds(world: World, s: float, stop_s: float, rng: np.random.Generator) -> Array:
    """Six speeds at which a place might be met: usual, slow, at rest, surprised and too fast."""
    road = world.expert.speed_limit(s)
    calm = min(road, math.sqrt(2 * COMFORT_MPS2 * max(stop_s - s, 0.05)))
    surprised = min(road, math.sqrt(2 * 9.0 * max(stop_s - s + 2.0, 0.1)))
    least, most = (0.85, 0.4, 0.0, 0.0, 0.8, 1.0), (1.1, 1.0, 0.6, 1.0, 1.05, 1.35)
    scales = calm, calm, calm, min(calm, rng.choice([0.1, 1.5])), surprised, (calm + surprised) / 2
    return np.minimum(rng.uniform(least, most) * scales, TOP_SPEED_MPS + rng.uniform(0, 0.7))


def staged(world: World, count: int, rng: np.random.Generator) -> Iterator[Moment]:
    line, visible = world.itinerary.line, in_plain_view(world.itinerary)
    route = Route(world.path)
    route.guide(line.pose_at(0.0))
    # With exact targets alone a network could keep its lane without looking.
    route.targets += rng.normal(0.0, rng.choice([0.0, 0.1, 0.5]), route.targets.shape)
    for s in _places(world, count, rng):
        pose = _disturbed(world, s, rng)
        guidance = route.guide(pose)
        # A route from a map, unlike one from a bare path, also announces going straight on.
        crossing = world.in_junction[slice(*np.searchsorted(line.s, (s + 4, s + 50)))].any()
        if crossing and guidance.turn == Turn.FOLLOW and rng.random() < 0.1:
            guidance = guidance._replace(turn=Turn.STRAIGHT)
        cast = _cast(world, visible, pose, s, rng) if rng.random() < _HAZARD_SHARE else []
        stop_s = min((actor.stop_s for actor in cast), default=math.inf)
        sensors = _readings(world, pose, s, cast, rng)
        motion = Motion(0.0, pose, float(rng.choice(speeds(world, s, stop_s, rng))))
        yield Moment(sensors, motion, guidance, s, stop_s, cast)


def driven(
    world: World, driver: Driver, space: SearchSpace, rng: np.random.Generator
) -> Iterator[Moment]:
    """Let small random subnets drive. The more a frame's plan errs, the likelier it is kept."""
    line, route, vehicle = world.itinerary.line, Route(world.path), world.car.vehicle
    advanced_m = advanced_s = 0.0
    while (s := world.progress_m) < _last_used_m(world) and not world.struck:
        motion, sensors, stop_s = world.motion, world.sense(), world.traffic.stop_s
        guidance = route.guide(motion.pose)
        choice = Choice(space.sample(rng, size=rng.uniform(0.0, 0.5)), math.inf)
        plan = driver.drive(Observation(sensors, motion, guidance), choice, 0.0)
        wanted = world.expert.plan(motion, s, stop_s).trajectory
        ahead, left = np.abs(
            Pose(0, 0, motion.pose.yaw).to_body(plan.trajectory.points - wanted.points)
        ).T
        error = left[1] / 0.25 + ahead[2] / 1.2
        if rng.random() < error**2:
            yield Moment(sensors, motion, guidance, s, stop_s, world.traffic.actors)

        if s > advanced_m + 1.0:
            advanced_m, advanced_s = s, world.time_s
        late = motion.speed_mps**2 > 2 * 6.0 * (stop_s + 1.5 - s)
        failing = late or world.time_s - advanced_s > _TAKE_OVER_S
        for _ in range(2):
            command = track(wanted if failing else plan.trajectory, world.motion, vehicle)
            world.advance(command, _FRAME_S / 2)
        if abs(line.project(world.car.pose, s)[1]) > _TAKE_OVER_M:
            world.car = Car(line.pose_at(world.progress_m), vehicle)


def _readings(
    world: World, pose: Pose, s: float, cast: list[actors.Actor], rng: np.random.Generator
) -> dict[str, Array]:
    lighting = Lighting.of(Weather.random(rng), rng)
    readings = world.view(pose, s, lighting, cast, world.cameras)
    for name in world.lidars:
        back_m = rng.uniform(0.0, _OLDEST_SCAN_M)
        readings |= world.view(pose.moved(-back_m), s, lighting, cast, [name])
        readings[name][:, 0] -= back_m
    return readings


def _last_used_m(world: World) -> float:
    length_m = world.itinerary.line.length
    return max(length_m - _UNUSED_END_M, length_m / 2)


def _places(world: World, count: int, rng: np.random.Generator) -> Array:
    """Distances along the route, in order, most of them at junctions, turns and lane changes."""
    itinerary, s = world.itinerary, world.itinerary.line.s
    weight = np.where(world.in_junction, 3.0, 1.0)
    for start_m, end_m, _ in itinerary.changes:
        weight[(s > start_m - 6) & (s < end_m + 4)] = 3.0
    for start_m, end_m, _ in itinerary.turns:
        weight[(s > start_m - 15) & (s < end_m + 10)] = 3.0
    weight[s > _last_used_m(world)] = 0.0
    return np.sort(rng.choice(s, count, p=weight / weight.sum()))


def _disturbed(world: World, s: float, rng: np.random.Generator) -> Pose:
    speed, severity = world.expert.speed_limit(s), 1.0 if rng.random() < 0.35 else 0.3
    left = float(np.clip(rng.normal(0.0, 0.8 * severity), -1.6, 1.6))
    turn = rng.normal(0.0, severity * np.interp(speed, (5, 15), (0.16, 0.07)))
    turn -= world.expert.slip_angle(s, speed)
    centred = world.itinerary.line.pose_at(s)
    if rng.random() < 0.08:  # In the lane beside, which only the target can tell.
        astray = centred.moved(0, rng.choice((-1, 1)) * rng.uniform(1.6, 3.8), turn)
        if world.scenery(s).surface(np.array([astray[:2]]))[0] >= Surface.ASPHALT:
            return astray
    return centred.moved(0, left, turn)


def _cast(
    world: World, visible: Array, pose: Pose, s: float, rng: np.random.Generator
) -> list[actors.Actor]:
    """One actor ahead, or none if no sensor could find it there."""
    line = world.itinerary.line
    gap_m = rng.uniform(*((-2.0, 6.0), (6.0, 24.0), (24.0, 42.0))[rng.choice(3, p=(0.3, 0.4, 0.3))])
    actor: actors.Actor
    if (kind := rng.random()) < 0.3:
        unseen = bool(world.lidars) and rng.random() < _UNSEEN_SHARE
        actor = actors.OtherCar(s + gap_m + 8.0, actors.paint(rng), unseen)
    elif kind < 0.68:
        # One that has crossed is only ever seen from close by.
        left_m = rng.uniform(0.0, actors.CLEAR_M + 0.5 if gap_m < 8.0 else actors.KERB_M + 0.3)
        actor = actors.Pedestrian(
            s + gap_m + 5.8, rng.choice((-1, 1)) * left_m, actors.clothes(rng)
        )
    else:
        red = rng.random() < 0.65
        actor = actors.TrafficLight(s + gap_m + (5.5 if red else rng.uniform(-2.0, 5.5)), red)
    if world.lidars and not isinstance(actor, actors.TrafficLight):
        return [actor] if actor.s < line.length else []
    ahead, left = pose.moved(-1.5).to_body(line.at(actor.s, getattr(actor, "left_m", 0.0)))
    plain = visible[line.index_at(actor.s)]
    close_car = isinstance(actor, actors.OtherCar) and gap_m < 14.0
    in_view = abs(math.atan2(left, ahead)) < _WIDEST_BEARING_RAD and actor.s < line.length
    return [actor] if in_view and (plain or close_car) else []
