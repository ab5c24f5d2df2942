"""Building a run's log from what a live graph publishes."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from timelynet_ros.driving.gate import State
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.route import Guidance
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.journal import Journal
from timelynet_ros.evaluation.log import FrameRow, RunLog
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.geometry import Array, Polyline, Pose

_Reader = Callable[[], Mapping[str, Array]]

_RECENT_IMAGES = 20
_REPLAYED = 200  # As many messages as a latched topic gives a monitor that restarts.
_REPORTING_LAG_S = 0.5
_SAME_COLLISION_S = 1.0  # CARLA reports one contact on every tick that it lasts.
_CLOCK_JUMP_S = 10.0
_UNSEEN_M = 5.0
_CROSSABLE = (0, 1, 6, 7, 10)  # CARLA's other, broken, double broken, Botts' dots and no marking.


class Recorder:
    """Nothing is scored before the first command.

    Every change goes through the journal, which a new recorder reads to carry on. Frames are kept
    there alone until `finish`. Their `predicted_ms` and the log's `largest_ms` are the network's
    until then too, because the overhead is measured over the whole run.
    """

    def __init__(self, log: RunLog, journal: Journal, may_time_out: bool) -> None:
        self.log, self._journal, self._may_time_out = log, journal, may_time_out
        self._images: deque[tuple[float, _Reader]] = deque(maxlen=_RECENT_IMAGES)
        self._untimed: deque[float] = deque()
        self._frame_stamps: deque[float] = deque(maxlen=_REPLAYED)
        self._gate_reports: deque[tuple[float, int]] = deque(maxlen=_REPLAYED)
        self._collided_s = -_SAME_COLLISION_S
        self._motion: Motion | None = None
        self._path: Polyline | None = None
        self._scored_s = 0.0
        self._first: FrameRow | None = None
        self.last: FrameRow | None = None
        self.route: RouteScore | None = None
        self.gate, self.gate_reason = State.STOPPED, "the gate has not reported"
        self.misses, self.driven_s, self.overhead_ms = 0, 0.0, 0.0
        self.ages_ms: list[float] = []  # Filled by `finish`.
        self.slowdown = 1.0  # Measured over profiled time. Between live frames the caches cool.
        for kind, *values in journal.entries():
            getattr(self, f"_apply_{kind}")(*values)

    def on_route(self, path: Polyline | None) -> None:
        if not (path and self._path and _same(path, self._path)):
            self._record("route", path.points.tolist() if path else None)

    def on_motion(self, motion: Motion) -> None:
        """The pose is in the route's frame."""
        if self.route and self.last:
            self._record("motion", motion.stamp_s, *motion.pose, motion.speed_mps)

    def on_image(self, stamp_s: float, read: _Reader) -> None:
        """`read` gives every sensor's reading, and is called only for the frames that are kept."""
        self._images.append((stamp_s, read))
        if self.last and stamp_s > self.last.stamp_s:
            self._untimed.append(stamp_s)

    def on_frame(self, row: FrameRow, guidance: Guidance, age_ms: float) -> None:
        if row.stamp_s in self._frame_stamps:
            return
        skipped = 0
        while self._untimed and not 0 < self._untimed[0] - row.stamp_s < _CLOCK_JUMP_S:
            skipped += self._untimed.popleft() != row.stamp_s
        self._journal.add("frame", row, age_ms, skipped)
        read = dict(self._images).get(row.stamp_s)
        sensors: dict[str, Array] = {}
        motion = Motion(row.stamp_s, Pose(0.0, 0.0, 0.0), row.speed_mps)
        self._count(row, skipped, Observation(sensors, motion, guidance) if read else None)
        if read and (index := len(self.log.rows) - 1) in self.log.samples:
            with suppress(InputError):
                sensors.update(read())
            if not sensors:
                del self.log.samples[index]

    def on_gate(self, stamp_s: float, state: State, reason: str) -> None:
        if (stamp_s, state) not in self._gate_reports:
            self._record("gate", stamp_s, int(state), reason)

    def on_collision(self, stamp_s: float) -> None:
        if abs(stamp_s - self._collided_s) >= _SAME_COLLISION_S:
            self._record("collision", stamp_s)
        self._collided_s = stamp_s

    def on_lane_invasion(self, stamp_s: float, markings: Sequence[int]) -> None:
        self._record("invasion", stamp_s, any(kind not in _CROSSABLE for kind in markings))

    def on_time(self, elapsed_s: float) -> None:
        if self.last and 0 < elapsed_s < _CLOCK_JUMP_S:
            self._record("time", elapsed_s)

    def note(self, stamp_s: float, text: str) -> None:
        self._record("note", stamp_s, text)

    def finish(self) -> RunLog:
        """Frames that no one took up were skipped, except the last, which may be under way.

        If they have piled up, the network hung or died on the first, whose command never came.
        """
        log, rows = self.log, []
        for kind, *values in self._journal.entries():
            if kind == "frame":
                rows.append(_read_row(values[0]))
                self.ages_ms.append(values[1])
        if rows:
            self.overhead_ms = statistics.median(row.latency_ms - row.network_ms for row in rows)
        log.largest_ms += self.overhead_ms
        log.rows = [row._replace(predicted_ms=row.predicted_ms + self.overhead_ms) for row in rows]
        if ratios := [row.latency_ms / row.predicted_ms for row in log.rows if row.predicted_ms]:
            self.slowdown = statistics.median(ratios)
        log.samples = {index: seen for index, seen in log.samples.items() if index < len(rows)}
        if self._untimed and self.route and rows:
            last, stamp_s = log.rows[-1], self._untimed[0]
            silence_s = self._untimed[-1] - stamp_s
            if silence_s > last.deadline_ms / 1e3 + _REPORTING_LAG_S:
                never = last._replace(stamp_s=stamp_s, latency_ms=1e3 * silence_s, waited_ms=0.0)
                log.add(never._replace(commanded_s=stamp_s + silence_s), None)
                log.events.append((self._untimed.popleft(), "No command from here on"))
        log.skipped_frames += max(len(self._untimed) - 1, 0)
        self._untimed.clear()
        return log

    def _record(self, kind: str, *values: Any) -> None:
        self._journal.add(kind, *values)
        getattr(self, f"_apply_{kind}")(*values)

    def _count(self, row: FrameRow, skipped: int, observation: Observation | None) -> None:
        self._first, self.last = self._first or row, row
        self.log.add(self._first, observation)  # One object holds the place of every row.
        self._frame_stamps.append(row.stamp_s)
        self.log.skipped_frames += skipped
        self.misses += row.missed

    def _apply_frame(self, values: list[Any], _: float, skipped: int) -> None:
        self._count(_read_row(values), skipped, None)

    def _apply_route(self, points: list[list[float]] | None) -> None:
        self._path = path = Polyline(np.array(points)) if points else None
        self.route = RouteScore(path, may_time_out=self._may_time_out) if path else None

    def _apply_motion(self, stamp_s: float, x: float, y: float, yaw: float, speed: float) -> None:
        route, motion = self.route, Motion(stamp_s, Pose(x, y, yaw), speed)
        assert route
        before, self._motion = self._motion or motion, motion
        if route not in self.log.routes[-1:]:
            self.log.routes.append(route)
        elif (gap_m := math.dist((x, y), before.pose[:2])) > _UNSEEN_M:
            # The car drove on while we were not listening. It has not left its route.
            route.progress_m = route.path.project(motion.pose, route.progress_m + gap_m, gap_m)[0]
        if 0 < stamp_s - before.stamp_s < _CLOCK_JUMP_S:
            self._scored_s += stamp_s - before.stamp_s
        route.update(motion._replace(stamp_s=self._scored_s))

    def _apply_gate(self, stamp_s: float, number: int, reason: str) -> None:
        state, log = State(number), self.log
        self._gate_reports.append((stamp_s, state))
        log.gate_fallbacks += self.gate == State.DRIVING and state != State.DRIVING
        if log.gate_fallbacks and (state != self.gate or (reason != self.gate_reason and reason)):
            self._apply_note(stamp_s, f"Gate {state.name.lower()}{': ' * bool(reason)}{reason}")
        self.gate, self.gate_reason = state, reason

    def _apply_collision(self, stamp_s: float) -> None:
        if self.route:
            self.route.collisions += 1
        self._apply_note(stamp_s, "Collision")

    def _apply_invasion(self, stamp_s: float, forbidden: bool) -> None:
        extras = self.log.extras
        extras["lane_invasions"] = extras.get("lane_invasions", 0) + 1
        self._apply_note(stamp_s, f"Crossed a {'solid line or kerb' if forbidden else 'lane line'}")

    def _apply_time(self, elapsed_s: float) -> None:
        self.driven_s += elapsed_s

    def _apply_note(self, stamp_s: float, text: str) -> None:
        self.log.events.append((stamp_s, text))


def _read_row(values: list[Any]) -> FrameRow:
    row = FrameRow(*values)
    return row._replace(subnet=tuple(row.subnet), command=Command(*row.command))


def _same(ours: Polyline, theirs: Polyline) -> bool:
    """A path from the journal has been resampled once more, which moves its points slightly."""
    moved_m = np.abs(ours.points[[0, -1]] - theirs.points[[0, -1]]).max()
    return moved_m < 1e-6 and math.isclose(ours.length, theirs.length, rel_tol=2e-3)
