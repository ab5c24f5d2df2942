"""Driving many routes with each policy, and what may be concluded from them."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.confidence import miss_interval
from timelynet_ros.evaluation.log import MAX_SAMPLES
from timelynet_ros.evaluation.metrics import mean_speed_mps
from timelynet_ros.evaluation.notes import EMBEDDED, deadline_notes
from timelynet_ros.evaluation.scoring import COMPLETED, RouteScore
from timelynet_ros.evaluation.session import Session, Setup
from timelynet_ros.evaluation.virtual_drive import (
    Assignment,
    Conditions,
    PortableSetup,
    drive,
    drive_expert,
)
from timelynet_ros.evaluation.workers import Workers
from timelynet_ros.selection.costs import Costs

_RESAMPLES = 2000


class Evaluation:
    def __init__(
        self,
        setup: Setup,
        conditions: Conditions,
        count: int,
        workers: Workers,
        costs: Costs | None = None,
    ) -> None:
        runtime, trips = setup.runtime, conditions.trips
        if not runtime.bundle.trained:
            raise InputError(
                f"{runtime.bundle.label} cannot drive. Time it with `timelynet replay`."
            )
        self._routes = range(min(count, trips.available or count))
        for index in self._routes if trips.routes_file else self._routes[: bool(trips.map_file)]:
            trips[index]  # Refuse a bad map or route before anything is driven.
        workers.check()
        if runtime.engine.in_flight and not workers.cluster:
            workers = Workers(1)  # A GPU's clock would count the other workers' kernels.
        self._setup, self._conditions, self._workers = setup, conditions, workers
        self._costs = costs or setup.costs()
        self._slowdown = conditions.slowdown(self._costs)
        self._expert_routes: list[RouteScore] = []

    @property
    def notes(self) -> list[str]:
        conditions = self._conditions
        notes = [
            f"{self._setup.runtime.label}.",
            f"Routes: {len(self._routes)}, {conditions.trips.label}. "
            f"Hazards: {conditions.hazards}.",
            *deadline_notes(self._setup.rule, self._costs, self._slowdown),
            f"Virtual time: measured computing time times {self._slowdown:.3g}. "
            "Take miss rates from `replay` or `demo` instead.",
        ]
        if conditions.period_ms:
            notes.append(
                f"Each frame took {conditions.period_ms:g} ms of the car's time, whatever ran."
            )
        if conditions.blind:
            notes.append("Blind: the network saw each route's first image throughout.")
        return [*notes, EMBEDDED]

    def session(self, policy: str) -> Session:
        """The session that gathers the workers' logs."""
        clock = self._setup.runtime.engine.work_clock
        return Session(self._setup, self._costs, policy, clock, self._slowdown)

    def run(self, session: Session, progress: Callable[[float], None]) -> None:
        self.drive(session, progress)
        self._compare_with_expert(session)

    def drive(self, session: Session, progress: Callable[[float], None]) -> None:
        log = session.log
        assignment = Assignment(
            PortableSetup(self._setup),
            self._costs,
            self._conditions,
            log.policy,
            samples=math.ceil(MAX_SAMPLES / len(self._routes)),
        )
        try:
            for part in self._workers.map(partial(drive, assignment), self._routes):
                log.append(part)
                progress(len(log.routes) / len(self._routes))
        finally:  # An interrupted run reports the routes that it finished.
            if log.routes:
                log.extras |= _hazard_figures(log.routes) | _intervals(log.routes)

    def _compare_with_expert(self, session: Session) -> None:
        if not self._expert_routes:
            task = partial(drive_expert, self._conditions, self._setup.driving.max_speed_mps)
            self._expert_routes = list(self._workers.map(task, self._routes))
        session.log.extras |= {
            "expert_mean_speed_mps": mean_speed_mps(self._expert_routes),
            "expert_routes_completed": sum(r.ending == COMPLETED for r in self._expert_routes),
            "expert_collisions": sum(route.collisions for route in self._expert_routes),
        }


def _hazard_figures(routes: Sequence[RouteScore]) -> dict[str, float]:
    hazards = sum(route.hazards for route in routes)
    figures: dict[str, float] = {
        "hazards": hazards,
        "red_lights_run": sum(route.red_lights_run for route in routes),
    }
    if hazards:
        failed = min(sum(route.hazards_failed for route in routes), hazards)
        low, high = miss_interval(failed, hazards)
        figures |= {
            "hazard_failure_rate": failed / hazards,
            "hazard_failure_rate_low": low,
            "hazard_failure_rate_high": high,
        }
    return figures


def _intervals(routes: Sequence[RouteScore]) -> dict[str, float]:
    """95% intervals, from resampling the routes."""
    if len(routes) < 2:
        return {}
    rows = np.array([(r.error_m2, r.distance_m, r.driving_score) for r in routes])
    picks = np.random.default_rng(0).integers(len(rows), size=(_RESAMPLES, len(rows)))
    error_m2, distance_m, score = (column[picks].mean(axis=1) for column in rows.T)
    figures = {"trajectory_mae_m": error_m2 / distance_m.clip(1e-9), "driving_score": score}
    return {
        f"{name}_{end}": float(np.percentile(values, percent))
        for name, values in figures.items()
        for end, percent in (("low", 2.5), ("high", 97.5))
    }
