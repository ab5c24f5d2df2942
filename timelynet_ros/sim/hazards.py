"""Things to react to, placed along a route by a seed and set off by the car's approach.

A sudden hazard starts when the car could just stop for it at a stated deceleration, after a stated
time to react. It can therefore be avoided at any speed, by a driver who is quick enough.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from timelynet_ros.driving.manoeuvres import Itinerary
from timelynet_ros.geometry import Array
from timelynet_ros.sim import car
from timelynet_ros.sim.actors import (
    CLEAR_M,
    KERB_M,
    Actor,
    OtherCar,
    Pedestrian,
    TrafficLight,
    clothes,
    paint,
)

Level = Literal["off", "normal", "hard", "unseen"]

_SEEN_FROM_M = 90.0
_FIRST_M, _LAST_M = 25.0, 10.0  # Kept clear at a route's start and end.
_STRAIGHT_M, _STRAIGHT_RAD = 30.0, 0.5  # A hazard round a corner could not be seen in time.
_WAIT_S, _QUEUE_M = 1.5, 25.0  # How long the car must wait, and how near.
_STOP_LINE_BEFORE_M = 1.0


class _Difficulty(NamedTuple):
    spacing_m: float
    braking_mps2: float
    reaction_s: tuple[float, float]
    spare_m: float
    kinds: tuple[str, ...]


_LEVELS = {
    "normal": _Difficulty(120.0, 4.5, (0.3, 0.6), 3.0, ("stopped", "lead", "pedestrian", "light")),
    "hard": _Difficulty(70.0, 7.5, (0.15, 0.5), 0.5, ("pedestrian",)),
    "unseen": _Difficulty(120.0, 4.5, (0.3, 0.6), 3.0, ("unseen",)),
}


@dataclass
class _Ego:
    s: float = 0.0
    speed_mps: float = 0.0
    step_s: float = 0.0

    @property
    def front_s(self) -> float:
        return self.s + car.LENGTH_M / 2


class Traffic:
    """Each hazard is a generator that moves its actor by one step whenever it is resumed."""

    def __init__(
        self,
        itinerary: Itinerary,
        in_junction: Array,
        speed_limit: Callable[[float], float],
        level: Level,
        rng: np.random.Generator,
    ) -> None:
        self.actors: list[Actor] = []
        self.met = self.red_lights_run = 0
        self._ego, self._speed_limit, self._end_s = _Ego(), speed_limit, itinerary.line.length
        self._waiting: list[tuple[float, Iterator[None]]] = []
        self._running: list[Iterator[None]] = []
        if level != "off":
            self._difficulty = _LEVELS[level]
            self._place(itinerary, in_junction, rng)
        self.count = len(self._waiting)

    @property
    def stop_s(self) -> float:
        """Where the car's centre should come to rest."""
        ahead = (actor for actor in self.actors if actor.s > self._ego.front_s)
        return min((actor.stop_s for actor in ahead), default=math.inf)

    def advance(self, s: float, speed_mps: float, step_s: float) -> None:
        self._ego.s, self._ego.speed_mps, self._ego.step_s = s, speed_mps, step_s
        while self._waiting and self._waiting[0][0] < s + _SEEN_FROM_M:
            self._running.append(self._waiting.pop(0)[1])
        self._running = [script for script in self._running if next(script, "over") is None]

    def _place(self, itinerary: Itinerary, in_junction: Array, rng: np.random.Generator) -> None:
        s, difficulty = itinerary.line.s, self._difficulty
        first_m, last_m = min(_FIRST_M, 0.6 * s[-1]), max(s[-1] - _LAST_M, 0.8 * s[-1])
        inside, fair = (s >= first_m) & (s <= last_m), in_plain_view(itinerary)
        lines = np.isin(s, stop_lines(s, in_junction))
        parts = max(round((last_m - first_m) / difficulty.spacing_m), 1)
        earliest_m = 0.0
        for part in np.array_split(np.flatnonzero(inside), parts):
            part = part[s[part] >= earliest_m]  # noqa: PLW2901
            kind = rng.choice(difficulty.kinds)
            if "light" in difficulty.kinds and (fair & lines)[part].any() and rng.random() < 0.25:
                kind = "light"
            if kind == "light" and not (fair & lines)[part].any():
                kind = rng.choice([other for other in difficulty.kinds if other != "light"])
            places = s[part[(fair & (lines | (kind != "light")))[part]]]
            if not len(places) and not self._waiting:
                # A route of nothing but bends still gets one.
                kind, places = kind if kind == "unseen" else "stopped", s[part]
            if len(places):
                place = float(rng.choice(places))
                self._waiting.append((place, self._script(kind, place, rng.spawn(1)[0])))
                earliest_m = place + 0.4 * difficulty.spacing_m

    def _script(self, kind: str, s: float, rng: np.random.Generator) -> Iterator[None]:
        if kind == "pedestrian":
            return self._pedestrian(s, rng)
        if kind == "light":
            return self._light(s, rng)
        return self._car(s, rng.uniform(25, 45) * (kind == "lead"), kind == "unseen", rng)

    def _until_due(self, s: float, rng: np.random.Generator) -> Iterator[None]:
        ego, difficulty = self._ego, self._difficulty
        reaction_s = rng.uniform(*difficulty.reaction_s)
        while s - ego.front_s > difficulty.spare_m + ego.speed_mps * (
            reaction_s + ego.speed_mps / (2 * difficulty.braking_mps2)
        ):
            yield

    def _pause(self, seconds: float) -> Iterator[None]:
        while (seconds := seconds - self._ego.step_s) > 0:
            yield

    def _until_passed(self, actor: Actor) -> Iterator[None]:
        while self._ego.s < actor.s + 10.0:
            yield
        self.actors.remove(actor)

    def _pedestrian(self, s: float, rng: np.random.Generator) -> Iterator[None]:
        """Steps into view, crosses, and hesitates in the middle of the lane."""
        yield from self._until_due(s - 0.3, rng)
        side, pace_mps = rng.choice((-1, 1)), rng.uniform(1.8, 2.6)
        self.actors.append(walker := Pedestrian(s, side * KERB_M, clothes(rng)))
        self.met += 1
        for goal_m in (0.0, -CLEAR_M):
            while side * walker.left_m > goal_m:
                walker.left_m -= side * pace_mps * self._ego.step_s
                yield
            yield from self._pause(_WAIT_S / 2)
        yield from self._until_passed(walker)

    def _light(self, s: float, rng: np.random.Generator) -> Iterator[None]:
        """Is red from afar or turns red, and turns green once the car has waited."""
        ego, light = self._ego, TrafficLight(s, red=rng.random() < 0.5)
        self.actors.append(light)
        for _ in self._until_due(s - 3.0, rng):
            if light.red and ego.speed_mps < 1.0 and s - ego.s < _QUEUE_M:
                break
            yield
        light.red, self.met, waited_s = True, self.met + 1, 0.0
        while waited_s < _WAIT_S and ego.front_s <= s:
            waited_s += ego.step_s * (ego.speed_mps < 1.0)
            yield
        self.red_lights_run += ego.front_s > s
        light.red = False
        yield from self._until_passed(light)

    def _car(
        self, s: float, cruise_m: float, unseen: bool, rng: np.random.Generator
    ) -> Iterator[None]:
        """Drives for `cruise_m`, brakes hard to stand at `s`, and leaves after a wait."""
        ego = self._ego
        other = OtherCar(min(max(s - cruise_m, ego.s + 18.0), s), paint(rng), unseen)
        self.actors.append(other)
        while other.s - ego.s > 45.0:
            yield
        self.met += 1
        while other.s < s:
            braking_mps = math.sqrt(2 * 6.0 * (s - other.s))
            other.s += min(0.6 * self._speed_limit(other.s) + 0.5, braking_mps) * ego.step_s
            yield
        while ego.speed_mps > 1.0 or other.s - ego.s > _QUEUE_M:
            yield
        yield from self._pause(_WAIT_S / 2)
        speed_mps = 0.0
        while other.s < min(ego.s + 50.0, s + 70.0, self._end_s):
            speed_mps = min(speed_mps + 4.0 * ego.step_s, 1.3 * self._speed_limit(other.s) + 1.0)
            other.s += speed_mps * ego.step_s
            yield
        self.actors.remove(other)


def in_plain_view(itinerary: Itinerary) -> Array:
    """Which of the line's points a camera sees well on the approach, from the same lane."""
    line = itinerary.line
    behind = line.s[:, None] - np.linspace(0.0, _STRAIGHT_M, 7)
    fair: Array = np.ptp(line.heading_at(behind), axis=1) < _STRAIGHT_RAD
    for change in itinerary.changes:
        fair[slice(*np.searchsorted(line.s, (change.start_m, change.end_m + 15.0)))] = False
    return fair


def stop_lines(s: Array, in_junction: Array) -> Array:
    """Those of the distances `s` that lie just before a junction."""
    entries = s[1:][np.diff(in_junction.astype(int)) > 0]
    return s[np.searchsorted(s, entries - _STOP_LINE_BEFORE_M)]
