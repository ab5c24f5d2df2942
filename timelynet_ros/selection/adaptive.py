"""The default policy: the best subnet that fits, given what recent frames have shown."""

import math
from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from timelynet_ros.geometry import Array
from timelynet_ros.selection.costs import Costs
from timelynet_ros.selection.knapsack import solve
from timelynet_ros.selection.pacer import usable_ms
from timelynet_ros.selection.policy import Choice, Feedback

_INN_LEVELS = 64
_DECAY = 0.25  # The share of the gap that an estimate closes in a frame, on its way down.
_MAX_RISE = 2.5  # One long stall is the reserve's business. A lasting slow-down rises again.

# The reserve follows a high quantile of the overruns: a bounded step up after each that exceeds
# it, and this share of a step down after each that does not.
_EXCEEDED_SHARE = 0.002
_RESERVE_STEP_MS = 1.0
# No overrun announces the first burst, so the reserve has a floor. It is one scheduler slice,
# unless that would be a large part of a very fast network.
_FLOOR_MS, _FLOOR_SHARE = 4.0, 0.1


class AdaptivePolicy:
    """The switches exist to measure what each part adds."""

    def __init__(
        self,
        costs: Costs,
        inn: Callable[[float], Array] | None,
        feedback: bool = True,
        in_frame: bool = True,
    ) -> None:
        self._feedback, self._in_frame = feedback, in_frame
        space, start = costs.space, solve(costs)
        self._ms = start.ms
        self._subnets = [space.subnet(start.units(ending)) for ending in range(len(start.ms))]
        self._floor_ms = min(_FLOOR_MS, _FLOOR_SHARE * costs.largest_ms)
        self.reserve_ms, self.slowdown, self.overhead_ms = self._floor_ms, 1.0, costs.overhead_ms

        # The INN's answers depend on the budget alone, so they are weighed against the table once.
        for latency in np.linspace(costs.smallest_ms / costs.largest_ms, 1.0, _INN_LEVELS):
            proposal = space.decode(inn(latency).tolist()) if inn else space.smallest
            entry = start.best(costs.network_ms(proposal) * (1 + 1e-9))
            if costs.quality(proposal) > start.quality[entry] + 1e-9:
                self._subnets[entry] = proposal

    def choose(self, deadline_ms: float) -> Choice:
        spendable_ms = deadline_ms - self.overhead_ms
        if self._in_frame:
            budget_ms = usable_ms(spendable_ms, self.reserve_ms, self.slowdown)
        else:
            budget_ms = (spendable_ms - self.reserve_ms) / self.slowdown
        entry = bisect_right(self._ms, budget_ms) - 1
        return Choice(
            self._subnets[max(entry, 0)],
            deadline_ms,
            self._ms[0] * self.slowdown <= spendable_ms,
            self.reserve_ms,
            self.slowdown,
            self._in_frame,
        )

    def observe(self, feedback: Feedback) -> None:
        latency_ms, network_ms, predicted_ms, overrun_ms = feedback
        if not (self._feedback and math.isfinite(sum(feedback)) and min(feedback[:3]) > 0):
            return
        ratio = min(network_ms / predicted_ms, _MAX_RISE * self.slowdown)
        self.slowdown = max(ratio, self.slowdown + _DECAY * (ratio - self.slowdown))
        overhead_ms = min(max(latency_ms - network_ms, 0.0), self.overhead_ms + _RESERVE_STEP_MS)
        self.overhead_ms += _DECAY * (overhead_ms - self.overhead_ms)
        if overrun_ms > self.reserve_ms:
            self.reserve_ms = min(overrun_ms, self.reserve_ms + _RESERVE_STEP_MS)
        else:
            fallen_ms = self.reserve_ms - _EXCEEDED_SHARE * _RESERVE_STEP_MS
            self.reserve_ms = max(fallen_ms, self._floor_ms)
