"""Timing several ways to do one job, in turns, so that whatever disturbs one disturbs all."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydantic import computed_field

from timelynet_ros.files import Record
from timelynet_ros.realtime import collector_paused

_MIN_ROUNDS = 7
_TURN_S = 0.02  # A quick call is repeated for this long, to be timed warm and above clock noise.


class Side(NamedTuple):
    label: str
    precision: str
    run: Callable[[], object]  # It returns only when the work is done.


class Comparison(Record):
    name: str
    ours: str
    ours_ms: float
    precision: str
    peer: str
    peer_ms: float
    peer_precision: str
    peer_forms_ms: dict[str, float]
    device: str
    rounds: int
    note: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def speedup(self) -> float:
        return self.peer_ms / self.ours_ms


class Contest(NamedTuple):
    """Our first side's row takes the contest's name.

    The peer counts in its fastest form, but TF32 does not stand against our FP32.
    """

    ours: Sequence[Side]
    peer_forms: Sequence[Side]
    device: str
    note: str
    average: Callable[[Sequence[float]], float] = statistics.median

    def run(self, name: str, seconds: float) -> list[Comparison]:
        turns = take_turns([side.run for side in (*self.ours, *self.peer_forms)], seconds)
        averages = [self.average(times) for times in turns]
        forms = dict(zip(self.peer_forms, averages[len(self.ours) :], strict=True))
        ranked = sorted(forms, key=forms.__getitem__)
        peers = [
            next(form for form in ranked if (side.precision, form.precision) != ("fp32", "tf32"))
            for side in self.ours
        ]
        return [
            Comparison(
                name=f"{name}_{side.precision}" if index else name,
                ours=side.label,
                ours_ms=averages[index],
                precision=side.precision,
                peer=peer.label,
                peer_ms=forms[peer],
                peer_precision=peer.precision,
                peer_forms_ms={form.label: ms for form, ms in forms.items()},
                device=self.device,
                rounds=len(turns[index]),
                note=self.note,
            )
            for index, (side, peer) in enumerate(zip(self.ours, peers, strict=True))
        ]


def take_turns(calls: Sequence[Callable[[], object]], seconds: float) -> list[list[float]]:
    """For each call, its wall time in ms in every round. Rounds go on for at least `seconds`."""
    turns: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call()
    with collector_paused():
        repeats = [math.ceil(_TURN_S / _time(call, 1)) for call in calls]
        until = time.perf_counter() + seconds
        while len(turns[0]) < _MIN_ROUNDS or time.perf_counter() < until:
            for call, count, times in zip(calls, repeats, turns, strict=True):
                times.append(1e3 * _time(call, count))
    return turns


def _time(call: Callable[[], object], count: int) -> float:
    before = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - before) / count
