"""Deciding again between blocks: keep to the chosen subnet, or finish on cheaper units."""

from collections.abc import Callable, Iterator

from timelynet_ros.selection.costs import Costs
from timelynet_ros.selection.knapsack import Fork, Move, solve
from timelynet_ros.selection.policy import Choice

# A unit is started only if it and the cheapest ending would fit at this many times their cost.
# A competitor that wakes on the same core or GPU halves our share of it, and evicts some cache.
_BURST = 2.1
_DRIFT = 1.25  # A device that is already that slow may still get a little slower.


def usable_ms(left_ms: float, reserve_ms: float, slowdown: float) -> float:
    """How much profiled work to plan, for a frame that can still be revised.

    Stalls raise both the reserve and the slow-down, so to allow for both would pay for them twice.
    Only the plan is that bold. A unit starts under both.
    """
    return min((left_ms - reserve_ms) / min(slowdown, 1.0), left_ms / slowdown)


class Pacer:
    """Yields a frame's units one by one, looking at the clock before each."""

    def __init__(self, costs: Costs, clock: Callable[[], float], in_flight: int = 0) -> None:
        self._costs, self._clock, self._in_flight = costs, clock, in_flight
        self._start = solve(costs)
        self._caution = _BURST
        self.units: list[str] = []  # Of the latest frame,
        self._decided_s: list[float] = []  # and when each was chosen.

    def walk(self, choice: Choice, due_s: float) -> Iterator[str]:
        unit_ms = self._costs.unit_ms
        planned = self._costs.space.units(choice.subnet)
        planned_ms = sum(unit_ms[unit] for unit in planned)
        self._caution = caution = max(_BURST, _DRIFT * choice.slowdown)
        self.units.clear()
        self._decided_s.clear()
        on_plan, running_ms = True, 0.0
        fork: Fork | None = self._start
        while fork:
            now_s = self._clock()
            left_ms = 1e3 * (due_s - now_s)
            likely_ms = usable_ms(left_ms, choice.reserve_ms, choice.slowdown) - running_ms
            safe_ms = (left_ms - choice.reserve_ms) / caution - running_ms
            if on_plan:
                move = fork.moves[planned[len(self.units)]]
                on_plan = not choice.revisable or (
                    planned_ms <= likely_ms and move.floor_ms <= safe_ms
                )
                planned_ms -= move.ms
            if not on_plan:
                move = _best_safe_move(fork, likely_ms, safe_ms)
            self.units.append(move.unit)
            self._decided_s.append(now_s)
            yield move.unit
            fork, running_ms = move.then, move.ms * self._in_flight

    def overrun_ms(self, finished_s: float) -> float:
        """How far the rest of the frame exceeded its cautious estimate, at the worst decision."""
        rest_ms = worst_ms = 0.0
        for unit, decided_s in zip(reversed(self.units), reversed(self._decided_s), strict=True):
            rest_ms += self._costs.unit_ms[unit]
            worst_ms = max(worst_ms, 1e3 * (finished_s - decided_s) - self._caution * rest_ms)
        return worst_ms


def _best_safe_move(fork: Fork, likely_ms: float, safe_ms: float) -> Move:
    move = fork.first[fork.best(likely_ms)]
    if move.floor_ms > safe_ms:
        move = fork.first[0]
        for other in fork.moves.values():
            if other.floor_ms <= safe_ms:
                move = other
    return move
