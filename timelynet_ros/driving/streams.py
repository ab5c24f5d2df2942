"""One sensor's recent messages, and which of them belong to a frame.

Every time here is a stamp. docs/reference.md gives the tolerances.
"""

import bisect
import itertools
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

SAME_TICK_S = 0.002

_KEPT_S, _KEPT_MESSAGES = 0.5, 256
_SLOWEST_PERIOD_S = 0.1  # Assumed until there are two messages.
_OVERDUE_S = 0.025  # Beyond its period, for a sensor that runs free.
_DUE_SHARE = 0.85  # Of a period.
_SNUB_S = 1.0  # So that a sensor that is always too late delays one frame a second at most.


@dataclass(eq=False)
class Piece:
    stamp_s: float
    message: Any
    decoded: Any = None  # Kept, because several frames may need it.


class Stream:
    def __init__(self, max_skew_s: float) -> None:
        self._max_skew_s = max_skew_s
        self._pieces: list[Piece] = []  # By stamp.
        self._period_s: float | None = None
        self._fresh = False
        self._heard_s = self._snubbed_s = -math.inf

    def add(self, piece: Piece) -> None:
        """A repeated stamp is ignored, and a clock that jumps starts the stream afresh."""
        if any(kept.stamp_s == piece.stamp_s for kept in self._pieces):
            return
        pieces = [kept for kept in self._pieces if abs(kept.stamp_s - piece.stamp_s) < _KEPT_S]
        bisect.insort(pieces, piece, key=lambda kept: kept.stamp_s)
        self._pieces, self._period_s = pieces[-_KEPT_MESSAGES:], None
        self._fresh |= pieces[-1] is piece

    def is_due(self, stamp_s: float, earlier_frames_s: Iterable[float]) -> bool:
        """Whether a message of this frame's own tick is on its way.

        That is likely only from a sensor that has shared a tick with an earlier frame.
        """
        if not self._pieces or 0 <= stamp_s - self._snubbed_s < _SNUB_S:
            return False
        age_s = stamp_s - self._pieces[-1].stamp_s
        return (
            age_s > SAME_TICK_S
            and age_s > _DUE_SHARE * self._period()
            and any(
                abs(piece.stamp_s - frame_s) <= SAME_TICK_S
                for frame_s in earlier_frames_s
                for piece in reversed(self._pieces)
            )
        )

    def snub(self, stamp_s: float) -> None:
        """It was awaited in vain."""
        self._snubbed_s = stamp_s

    def pick(self, stamp_s: float, span_s: float) -> tuple[list[Piece], str]:
        """The nearest message and those within `span_s` before it, or why none will do."""
        if self._fresh:
            self._heard_s, self._fresh = stamp_s, False
        if not self._pieces:
            return [], "is silent"
        nearest = min(self._pieces, key=lambda piece: abs(piece.stamp_s - stamp_s))
        age_s = stamp_s - nearest.stamp_s
        # A sensor whose messages take long to arrive is old, but still heard from.
        quiet_s = min(age_s, stamp_s - self._heard_s)
        missed = quiet_s > SAME_TICK_S and stamp_s == self._snubbed_s
        if missed or (quiet_s > _OVERDUE_S and quiet_s > self._period() + _OVERDUE_S):
            return [], "is silent"
        if abs(age_s) > self._max_skew_s:
            side = "behind" if age_s > 0 else "ahead of"
            return [], f"is stamped over {self._max_skew_s} s {side} the frame (check time sync)"
        return [p for p in self._pieces[::-1] if 0 <= nearest.stamp_s - p.stamp_s <= span_s], ""

    def _period(self) -> float:
        if self._period_s is None:
            gaps_s = [b.stamp_s - a.stamp_s for a, b in itertools.pairwise(self._pieces)]
            self._period_s = statistics.median_low(gaps_s or [_SLOWEST_PERIOD_S])
        return self._period_s
