"""One route in closed loop and virtual time: the world advances by each frame's latency."""

import math
import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2

from timelynet_ros.driving.gate import RATE_HZ, Gate, GateLimits
from timelynet_ros.driving.pipeline import Driving, Observation
from timelynet_ros.driving.route import Route
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.evaluation.session import Session, Setup
from timelynet_ros.realtime import collector_paused
from timelynet_ros.selection.costs import Costs
from timelynet_ros.selection.deadline import DeadlineEstimator, DeadlineRule
from timelynet_ros.sim.hazards import Level
from timelynet_ros.sim.trips import Trip, Trips
from timelynet_ros.sim.world import World

PAPER_LARGEST_MS = 84.0

_EXPERT_PERIOD_S = 0.05
_PROBE_EVERY, _PROBES_KEPT = 25, 5


@dataclass(frozen=True)
class Conditions:
    trips: Trips
    hazards: Level = "normal"
    blind: bool = False
    period_ms: float | None = None  # What every frame takes, however long it really took.
    largest_ms: float = PAPER_LARGEST_MS

    def slowdown(self, costs: Costs) -> float:
        """How many seconds of the car's time one second of computing counts as."""
        return self.largest_ms / costs.frame_ms(costs.space.largest)


@dataclass(frozen=True)
class PortableSetup:
    """Returns the setup. An engine cannot be sent, so in another process it opens one there."""

    setup: Setup

    def __call__(self) -> Setup:
        return self.setup

    def __reduce__(self) -> tuple[Any, ...]:
        setup, runtime = self.setup, self.setup.runtime
        model, backend = runtime.bundle.folder, runtime.device.backend
        return partial, (_reopen, model, backend, setup.rule, setup.driving)


@dataclass(frozen=True)
class Assignment:
    """All that a process on any host needs to drive a route."""

    open_setup: Callable[[], Setup]
    costs: Costs
    conditions: Conditions
    policy: str
    samples: int


class SteadyClock:
    """The engine's clock, rescaled so that the largest subnet takes as long as its profile says.

    CPU time leaves out waiting for a core, but not a neighbour's use of its caches, nor a slower
    host. The largest subnet is therefore timed again now and then, between frames.
    """

    def __init__(self, setup: Setup, costs: Costs) -> None:
        self._clock, self._largest = setup.runtime.engine.work_clock, costs.space.largest
        self._driver, self._profiled_s = (
            setup.driver(self._clock),
            costs.frame_ms(self._largest) / 1e3,
        )
        self._probes_s: deque[float] = deque(maxlen=_PROBES_KEPT)
        self._scale = 1.0

    def __call__(self) -> float:
        return self._clock() * self._scale

    def calibrate(self, observation: Observation) -> None:
        for _ in range(max(_PROBES_KEPT - len(self._probes_s), 1)):
            started_s = self._clock()
            self._driver.action(observation, self._largest)
            self._probes_s.append(self._clock() - started_s)
        self._scale = self._profiled_s / statistics.median(self._probes_s)


def drive(assignment: Assignment, index: int) -> RunLog:
    cv2.setNumThreads(1)
    setup, conditions, costs = assignment.open_setup(), assignment.conditions, assignment.costs
    sensors = setup.runtime.bundle.manifest.architecture.sensors
    trip, top_speed_mps = conditions.trips[index], setup.driving.max_speed_mps
    world = World(trip, sensors, top_speed_mps, conditions.hazards)
    clock = SteadyClock(setup, costs)
    session = Session(setup, costs, assignment.policy, clock, conditions.slowdown(costs))
    log, session.log.max_samples = session.log, assignment.samples

    score = RouteScore(world.path, trip.town.roads.road_outlines(world.path.points))
    route, estimator = Route(world.path), DeadlineEstimator(setup.rule)
    gate = Gate(_gate_limits(conditions), setup.driving.vehicle)
    first_readings = world.sense()
    score.update(world.motion)
    with collector_paused():
        while not score.ending:
            motion = world.motion
            readings = first_readings if conditions.blind else world.sense()
            observation = Observation(readings, motion, route.guide(motion.pose))
            if len(log.rows) % _PROBE_EVERY == 0:
                clock.calibrate(observation)
            deadline_ms = estimator.update(motion.stamp_s, motion.speed_mps)
            control, latency_s = session.step(observation, deadline_ms)
            period_s = conditions.period_ms / 1e3 if conditions.period_ms else latency_s
            log.rows[-1] = log.rows[-1]._replace(commanded_s=world.time_s + period_s)
            ticks = math.ceil(period_s * RATE_HZ)
            for _ in range(ticks):
                gate.on_motion(world.time_s, world.motion)
                _advance(world, score, gate.command(world.time_s), period_s / ticks)
            gate.on_control(world.time_s, control)
    log.routes.append(score)
    log.gate_fallbacks = gate.fallbacks
    return log


def drive_expert(conditions: Conditions, top_speed_mps: float, index: int) -> RouteScore:
    trip: Trip = conditions.trips[index]
    world = World(trip, {}, top_speed_mps, conditions.hazards)
    score = RouteScore(world.path)
    score.update(world.motion)
    while not score.ending:
        _advance(world, score, world.expert_command(), _EXPERT_PERIOD_S)
    return score


_runtime = lru_cache(maxsize=1)(open_runtime)


def _reopen(model: Path, backend: str, rule: DeadlineRule, driving: Driving) -> Setup:
    return Setup(_runtime(model, backend), rule, driving)


def _gate_limits(conditions: Conditions) -> GateLimits:
    """A period that is long on purpose is no fault."""
    usual, period_s = GateLimits(), (conditions.period_ms or conditions.largest_ms) / 1e3
    return GateLimits(
        late_after_s=max(usual.late_after_s, 1.2 * period_s),
        brake_after_s=min(max(usual.brake_after_s, 2 * period_s), 1.0),
    )


def _advance(world: World, score: RouteScore, command: Command, duration_s: float) -> None:
    if score.ending:
        return
    world.advance(command, duration_s)
    score.update(world.motion)
    score.hazards, score.red_lights_run = world.traffic.met, world.traffic.red_lights_run
    score.hazards_failed = score.red_lights_run + world.struck_actor
    if world.struck:
        score.collisions, score.ending = 1, "crashed"
    elif not score.ending and not world.on_road:
        score.ending = "left the road"
