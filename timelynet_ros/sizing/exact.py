"""The `exact` method: improve a front until a search for anything better comes back empty."""

import numpy as np

from timelynet_ros.sizing.beam import Beam
from timelynet_ros.sizing.metrics import TOLERANCE, Metric, Planes
from timelynet_ros.sizing.paper import enumeration_work, exhaustive
from timelynet_ros.sizing.reach import Array
from timelynet_ros.sizing.relaxation import relax
from timelynet_ros.sizing.task import Outcome, Task

MAX_WORK = 2e9  # Array entries, so that the same problem always gets the same answer.
_ENUMERATE_BELOW = 2e7
_BLENDS = 12
_BLEND_AFTER = 4e6  # The linear programs take about as long as this work, and most searches less.
_CUTTING_ROUNDS = 6
_NEW_TANGENTS = 8
_SAMPLES = 256
_CLOSE_ENOUGH = 1e-5  # A tangent that would gain a smaller share is not worth its table.


def exact(task: Task) -> Outcome:
    if enumeration_work(task) <= _ENUMERATE_BELOW:
        return exhaustive(task)
    return Search(task).run(MAX_WORK)


class Search:
    """Each gap in the front found so far is a query: is anything cheaper and better in here?

    The beam prunes by tangent planes, which are lower bounds, and what it finds is scored by the
    metric itself. So the planes decide how long the search takes, but never its answer.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        menu = task.menu
        ladder = _spread(menu.ladder(range(menu.states)), _SAMPLES)
        self._front = task.admit(ladder).front()
        self._explored = len(ladder)
        start = menu.error(_spread(task.affordable(ladder), _NEW_TANGENTS))
        self._goals = task.metric.tangents(start[:1]) | task.metric.tangents(start)
        self._limits = task.excess.tangents(start[:1]) | task.excess.tangents(start)
        self._settled = np.empty((0, 2))

    def run(self, max_work: float) -> Outcome:
        width, work = 2, 0
        beam = self._next_beam(self._open_queries(), work)
        while len(queries := self._open_queries()) and work < max_work:
            before, work_before = self._front, beam.work
            found, complete = beam.search(queries[:, 0], queries[:, 1], width, max_work - work)
            self._settled = np.vstack([self._settled, queries[complete]])
            self._take(found)
            work += beam.work - work_before + len(found) * self._task.metric.entries // 4
            gained = (self._front.scores < before.best_within(self._front.costs)).sum()
            # A narrow beam is cheap, so it stays narrow for as long as it fills in the front.
            if gained <= len(queries) // 4 and len(queries := self._open_queries()):
                if width >= beam.max_width or work >= max_work:
                    break
                beam = self._next_beam(queries, work)
                width = min(4 * width, beam.max_width)
                work += beam.work
        return self._outcome()

    def _outcome(self) -> Outcome:
        task = self._task
        best = task.answer(self._front)
        if not len(self._open_queries()):
            return Outcome(best.ranks, self._explored, best.scores, complete=True)
        caps = best.costs * (1 + TOLERANCE) if task.budget is None else np.full(len(best), task.cap)
        floors = self._new_beam(caps).floor(caps)
        floors[self._is_settled(caps, _below(best.scores))] = np.inf
        return Outcome(best.ranks, self._explored, np.minimum(floors, best.scores))

    def _open_queries(self) -> Array:
        """Return rows of (cap, target) for which a better assignment may still exist."""
        task, front = self._task, self._front
        caps = np.append(np.nextafter(_below(_below(front.costs)), -1), task.cap)
        targets = np.append(np.inf, _below(front.scores))
        if task.budget is not None and len(front):
            # Beat the best score, or match it for less.
            caps, targets = caps[-2:], np.array([front.scores[-1], targets[-1]])
            targets[0] = np.nextafter(targets[0] * (1 + TOLERANCE), np.inf)
        possible = caps >= task.menu.cost(task.menu.cheapest)
        return np.column_stack([caps, targets])[possible & ~self._is_settled(caps, targets)]

    def _is_settled(self, caps: Array, targets: Array) -> Array:
        settled = self._settled[np.argsort(-self._settled[:, 0])]
        highest = np.maximum.accumulate(np.append(-np.inf, settled[:, 1]))
        return targets <= highest[np.searchsorted(-settled[:, 0], -caps, "right")]

    def _take(self, found: Array) -> None:
        """Merge what the beam found, and add tangents where the planes had let it down."""
        task = self._task
        self._explored += len(found)
        self._front = (self._front + task.admit(found)).front()
        errors = task.menu.error(_spread(found, _SAMPLES))
        self._goals = _tightened(self._goals, task.metric, errors)
        self._limits = _tightened(self._limits, task.excess, errors[task.excess.score(errors) > 0])

    def _next_beam(self, queries: Array, work: float) -> Beam:
        return self._new_beam(queries[:, 0] if work >= _BLEND_AFTER else np.empty(0))

    def _new_beam(self, caps: Array) -> Beam:
        """Its bounds are the tangents so far, and blends of them for some of `caps`."""
        goals = self._goals[:0]
        for cap in _spread(caps, _BLENDS):
            goals |= self._blend(cap)
        return Beam(self._task.menu, self._goals | goals, self._limits, self._task.cap)

    def _blend(self, cap: float) -> Planes:
        """Return the mixture of planes that bounds the score most tightly at this cost."""
        task = self._task
        blend = self._goals[:0]
        for _ in range(_CUTTING_ROUNDS):
            relaxed = relax(task.menu, self._goals, self._limits, cap)
            if relaxed is None:
                break
            errors, blend = relaxed
            known = len(self._goals) + len(self._limits)
            self._goals = _tightened(self._goals, task.metric, errors[None])
            self._limits = _tightened(self._limits, task.excess, errors[None])
            if len(self._goals) + len(self._limits) == known:
                break
        return blend


def _tightened(planes: Planes, metric: Metric, errors: Array) -> Planes:
    """Add the metric's tangents at the few rows where `planes` fall furthest short of it."""
    scores = metric.score(errors)
    for _ in range(_NEW_TANGENTS):
        shortfalls = scores - planes.at(errors).max(axis=1) - _CLOSE_ENOUGH * np.abs(scores)
        if not (shortfalls > 0).any():
            break
        planes |= metric.tangents(errors[shortfalls.argmax()][None])
    return planes


def _spread(rows: Array, count: int) -> Array:
    """Pick up to `count` evenly spaced rows."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def _below(values: Array) -> Array:
    return values * (1 - TOLERANCE)
