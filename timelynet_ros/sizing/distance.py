"""From each subnet's latency and error to the control distance that keeps the lane best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from timelynet_ros.driving.gate import GateLimits
from timelynet_ros.driving.vehicle import Vehicle
from timelynet_ros.errors import InputError
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.selection.space import Subnet
from timelynet_ros.sizing.lane import LaneLoop
from timelynet_ros.sizing.reach import Array

HEADROOM = 1.1  # A subnet fits a deadline that is this many times its latency.


class Candidate(NamedTuple):
    """A subnet, with its sideways error at each waypoint by speed."""

    subnet: Subnet
    latency_ms: float
    errors_m: Mapping[float, Array]


class Bound(NamedTuple):
    """`deviation_m` is infinite if the loop is unstable, or so slow that the gate brakes."""

    speed_mps: float
    candidate: Candidate
    deviation_m: float


class Setting(NamedTuple):
    """What a control distance runs at each speed."""

    control_distance_m: float
    bounds: list[Bound]
    excess: float  # The largest share by which one of them exceeds the best at its speed.

    @property
    def deviation_m(self) -> float:
        return max(bound.deviation_m for bound in self.bounds)


@dataclass(frozen=True)
class Advice:
    bounds: dict[float, list[Bound]]  # By rising speed, and then by rising latency.
    rule: DeadlineRule  # Only its largest deadline counts.

    @classmethod
    def of(cls, candidates: Sequence[Candidate], vehicle: Vehicle, rule: DeadlineRule) -> "Advice":
        ranked = sorted(candidates, key=lambda candidate: candidate.latency_ms)
        speeds, quickest_ms = sorted(ranked[0].errors_m), ranked[0].latency_ms
        if HEADROOM * quickest_ms > rule.largest_deadline_ms:
            raise InputError(
                f"The quickest subnet takes {quickest_ms:.3g} ms, too long for a largest deadline "
                f"of {rule.largest_deadline_ms:g} ms. Raise --largest-deadline."
            )
        advice = cls({v: [_bound(v, each, vehicle) for each in ranked] for v in speeds}, rule)
        if not math.isfinite(advice.recommended.deviation_m):
            raise InputError(
                f"No control distance holds the lane up to {speeds[-1]:g} m/s: the quickest subnet "
                f"takes {quickest_ms:.3g} ms. Use a lower --speed, or a quicker model or backend."
            )
        return advice

    def best(self, speed_mps: float) -> Bound:
        return min(self.bounds[speed_mps], key=lambda bound: bound.deviation_m)

    @cached_property
    def settings(self) -> list[Setting]:
        """Each distance at which another subnet fits, from the least that suits every speed."""
        fits_m = [
            [_rounded_up(HEADROOM * speed * bound.candidate.latency_ms / 1e3) for bound in bounds]
            for speed, bounds in self.bounds.items()
        ]
        return [self._setting(m) for m in sorted(set().union(*fits_m)) if m >= fits_m[-1][0]]

    @property
    def recommended(self) -> Setting:
        """The least excess at the worst speed. Of equals, the shortest distance reacts soonest."""
        return min(self.settings, key=lambda setting: setting.excess)

    def _setting(self, distance_m: float) -> Setting:
        rule = self.rule.model_copy(update={"control_distance_m": distance_m})
        running = [
            [b for b in bounds if HEADROOM * b.candidate.latency_ms <= rule.deadline_ms(speed)][-1]
            for speed, bounds in self.bounds.items()
        ]
        excess = max(_excess(b.deviation_m, self.best(b.speed_mps).deviation_m) for b in running)
        return Setting(distance_m, running, excess)


def _bound(speed_mps: float, candidate: Candidate, vehicle: Vehicle) -> Bound:
    period_s, limits = candidate.latency_ms / 1e3, GateLimits()
    if period_s > limits.brake_after_s:
        return Bound(speed_mps, candidate, math.inf)
    loop = LaneLoop(speed_mps, period_s, vehicle)
    return Bound(speed_mps, candidate, loop.deviation_m(candidate.errors_m[speed_mps]))


def _excess(deviation_m: float, best_m: float) -> float:
    if deviation_m == best_m:
        return 0.0
    return deviation_m / best_m - 1 if best_m else math.inf


def _rounded_up(value: float) -> float:
    """The next number above with three significant digits."""
    digits = 2 - math.floor(math.log10(value))
    return round(math.floor(value * 10**digits + 1 + 1e-6) / 10**digits, digits)
