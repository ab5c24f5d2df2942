"""Measuring a bundle's subnets for lane keeping, and driving to check the bounds that follow."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from timelynet_ros.driving.manoeuvres import read_itinerary
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.closed_loop import Evaluation
from timelynet_ros.evaluation.notes import EMBEDDED
from timelynet_ros.evaluation.plan_errors import keeps_lane, lane_frames, plan_error_m
from timelynet_ros.evaluation.scoring import COMPLETED, RouteScore
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.evaluation.virtual_drive import Conditions
from timelynet_ros.evaluation.workers import Workers
from timelynet_ros.geometry import Polyline, Pose
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.selection.space import Subnet
from timelynet_ros.selection.table import LookupTable
from timelynet_ros.sim.trips import Trips
from timelynet_ros.sizing.distance import Advice, Bound, Candidate

_CANDIDATES = 6
_FEWEST_FRAMES = 20


class Check(NamedTuple):
    """Routes driven with a bound's subnet and period. Deviations are None if no lane was kept."""

    bound: Bound
    routes: int
    completed: int
    points: int
    p95_m: float | None
    max_m: float | None
    share_within: float | None


class LaneStudy:
    """`largest_ms` scales every latency so that the largest subnet takes that long."""

    def __init__(self, setup: Setup, trips: Trips, count: int, largest_ms: float | None) -> None:
        bundle = setup.runtime.bundle
        if not bundle.trained:
            raise InputError(
                f"{bundle.label} has no errors worth measuring. Give a trained --model."
            )
        trips[0]  # Refuse a bad map before anything is measured.
        self._setup, self._trips, self._count = setup, trips, count
        self._costs = costs = setup.costs()
        self._table = LookupTable.build(costs)
        self._conditions = Conditions(
            replace(trips, seed=trips.seed + count),
            "off",
            largest_ms=largest_ms or costs.frame_ms(costs.space.largest),
        )
        self._slowdown = self._conditions.slowdown(costs)
        scaled = f" times {self._slowdown:.3g}" if largest_ms else ""
        self.notes = [
            f"{setup.runtime.label}. Latencies are the profile's, of whole frames{scaled}."
        ]

    def advise(
        self, speeds_mps: Sequence[float], quantile: float, progress: Callable[[float], None]
    ) -> Advice:
        runtime, speeds = self._setup.runtime, sorted(set(speeds_mps))
        driver, subnets = self._setup.driver(runtime.engine.work_clock), self._subnets()
        errors: dict[float, list[list[list[float]]]] = {speed: [] for speed in speeds}
        for index in range(self._count):
            for frame in lane_frames(runtime.bundle, self._trips[index], speeds):
                by_subnet = [plan_error_m(driver, frame, subnet) for subnet in subnets]
                errors[frame.observation.motion.speed_mps].append(by_subnet)
            progress((index + 1) / self._count)
        for speed, frames in errors.items():
            if len(frames) < _FEWEST_FRAMES:
                raise InputError(
                    f"The routes have {len(frames)} frames of lane keeping at {speed:g} m/s, and "
                    f"{_FEWEST_FRAMES} are needed. Raise --count, or give a --map with long roads."
                )
        counts = ", ".join(f"{len(frames)} at {speed:g} m/s" for speed, frames in errors.items())
        self.notes += [
            f"The error limits cover {100 * quantile:g}% of the frames ({counts}) from "
            f"{self._count} {self._trips.label}.",
            EMBEDDED,
        ]
        limits = {speed: np.quantile(frames, quantile, axis=0) for speed, frames in errors.items()}
        candidates = [
            Candidate(
                subnet,
                self._slowdown * self._costs.frame_ms(subnet),
                {speed: limits[speed][rank] for speed in speeds},
            )
            for rank, subnet in enumerate(subnets)
        ]
        return Advice.of(candidates, self._setup.driving.vehicle, self._setup.rule)

    def check(self, bound: Bound, count: int, progress: Callable[[float], None]) -> Check:
        """Drive routes that gave none of the errors, at the bound's top speed and period."""
        # The `table` policy runs one subnet throughout when the deadline stays at its level.
        level_ms = self._table.levels_ms[self._table.subnets.index(bound.candidate.subnet)]
        deadline_ms = self._slowdown * (level_ms + self._costs.overhead_ms)
        setup = replace(
            self._setup,
            rule=DeadlineRule(control_distance_m=100, largest_deadline_ms=deadline_ms),
            driving=self._setup.driving.model_copy(update={"max_speed_mps": bound.speed_mps}),
        )
        conditions = replace(self._conditions, period_ms=bound.candidate.latency_ms)
        evaluation = Evaluation(setup, conditions, count, Workers(), self._costs)
        session = evaluation.session("table")
        evaluation.drive(session, progress)
        routes = session.log.routes
        deviations = np.concatenate(
            [
                lane_deviations_m(conditions.trips[index].course.path, route, bound.speed_mps)
                for index, route in enumerate(routes)
            ]
        )
        driven = bound, len(routes), sum(r.ending == COMPLETED for r in routes), len(deviations)
        if not len(deviations):
            return Check(*driven, None, None, None)
        p95_m, max_m = np.quantile(deviations, (0.95, 1)).tolist()
        return Check(*driven, p95_m, max_m, float(np.mean(deviations <= bound.deviation_m)))

    def _subnets(self) -> list[Subnet]:
        """The table's subnets at evenly spaced latencies."""
        ranks = np.linspace(0, len(self._table.subnets) - 1, _CANDIDATES).round().astype(int)
        return list(dict.fromkeys(self._table.subnets[rank] for rank in ranks))


def lane_deviations_m(path: Polyline, route: RouteScore, speed_mps: float) -> list[float]:
    """The distance from the lane's centre at each point of the trace where the lane was kept."""
    itinerary, s, deviations = read_itinerary(path), 0.0, []
    for x, y in route.trace:
        s, left_m = itinerary.line.project(Pose(x, y, 0.0), s)
        if keeps_lane(itinerary, s, speed_mps):
            deviations.append(abs(left_m))
    return deviations
