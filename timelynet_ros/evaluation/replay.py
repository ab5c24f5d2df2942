"""Open loop: recorded frames through the driver, against the wall clock."""

import dataclasses
import gc
import itertools
import math
import statistics
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from timelynet_ros.driving.matcher import Matcher
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.view import View, first_mismatch
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import playback
from timelynet_ros.evaluation.confidence import miss_interval
from timelynet_ros.evaluation.footage import Footage, repeated
from timelynet_ros.evaluation.load import competitors
from timelynet_ros.evaluation.log import RunLog, affordable_samples
from timelynet_ros.evaluation.notes import deadline_notes
from timelynet_ros.evaluation.replay_report import Lead, late_frames_section, table_5, table_6
from timelynet_ros.evaluation.session import Session, Setup
from timelynet_ros.page import Section
from timelynet_ros.realtime import collector_paused
from timelynet_ros.recordings.bags.drive import BagDrive, TimedFrame

_TYPICAL_FRAMES = 50
_PROGRESS_PERIOD_S = 0.5  # Drawing the bar costs a millisecond.
_EXTREMES = ("largest", "smallest")
_EXTREMES_MS = 400.0  # How long the largest subnet may run for the paper's tables,
_EXTREMES_FRAMES = 10  # unless that would be fewer frames than these.

_clock = time.perf_counter


class Replay:
    def __init__(self, setup: Setup, footage: Footage, repeat: int, load: int, fast: bool) -> None:
        self._setup, self._footage, self._repeat, self._load = setup, footage, repeat, load
        self._sensors = setup.runtime.bundle.manifest.architecture.sensors
        self._first, self._real_time = next(iter(self._sensors)), False
        self._views: dict[str, View] = {}
        if isinstance(footage, BagDrive):
            self._views, self._real_time = footage.views(), not fast
        self._refusals = Counter[str]()
        self._leads: dict[str, Lead] = {}
        self._image_faults: list[str] = []
        self._mismatch = ""
        self._rewind()

        typical, image_ms = [], []
        for frame in itertools.islice(self._from_first_match(), _TYPICAL_FRAMES):
            started_s = time.thread_time()
            if observation := self._observe(frame):
                image_ms.append(1e3 * (time.thread_time() - started_s))
                typical.append(observation)
        if not typical:
            raise InputError(next(iter(self._image_faults), f"No frame is whole: {self._why()}"))
        self._rewind()
        costs = setup.costs(typical)
        overhead_ms = costs.overhead_ms + statistics.median(image_ms)
        self._costs = dataclasses.replace(costs, overhead_ms=overhead_ms)

    @property
    def notes(self) -> list[str]:
        load = f"Competitors on the inference core: {self._load}. " * (self._load > 0)
        pace = "were released at their recorded times" if self._real_time else "ran back to back"
        notes = [
            f"{self._setup.runtime.label}.",
            *deadline_notes(self._setup.rule, self._costs),
            f"{load}Open loop, with no gate. Frames {pace}.",
            *self._footage.notes,
        ]
        if self._mismatch:
            notes.insert(1, f"Timing only: the commands mean nothing. {self._mismatch}")
        if faults := self._image_faults:
            notes.append(f"Images left out as unreadable: {len(faults):,}. {faults[0]}")
        if refused := self._refusals.total():
            notes.append(f"Frames refused: {refused:,}. The chief reason: {self._why()}")
        return notes

    def session(self, policy: str) -> Session:
        session = Session(self._setup, self._costs, policy, _clock)
        session.log.max_samples = affordable_samples(self._sensors)
        return session

    def run(self, session: Session, progress: Callable[[float], None]) -> None:
        log, frames = session.log, self._repeat * self._footage.count
        lead = self._leads[log.policy] = Lead(array("f"), array("f"))
        self._rewind()
        gc.freeze()  # Or pausing the collector would first search all that start-up has made.
        try:
            with competitors(self._load), collector_paused():
                shown_s = -math.inf
                for release in self._releases():
                    self._play(session, release, lead)
                    if release.started_s > shown_s + _PROGRESS_PERIOD_S:
                        shown_s = release.started_s
                        progress((len(log.rows) + log.skipped_frames) / frames)
            progress(1.0)
        finally:
            if log.rows:
                low, high = miss_interval(sum(row.missed for row in log.rows), len(log.rows))
                log.extras.update(miss_rate_low=low, miss_rate_high=high)

    def appendix(self, logs: Sequence[RunLog], runs: Sequence[dict[str, Any]]) -> list[Section]:
        """The paper's Tables 5 and 6 for this device, and where late frames' time went."""
        logs = [log for log in logs if log.samples]
        if not logs:
            return []
        extremes = [self.session(policy) for policy in _EXTREMES]
        with competitors(self._load), collector_paused():
            for session in extremes:
                self._run_sample(session, logs[0])
        played = {run["policy"] for run in runs}
        sampled = [session.summary() for session in extremes if session.log.policy not in played]
        late = (late_frames_section(log, self._leads[log.policy], self._costs) for log in logs)
        return [
            table_5(extremes[0].log, extremes[1].log, self._costs),
            table_6([run for run in runs if run["frames"]], sampled),
            *filter(None, late),
        ]

    def _releases(self) -> Iterator[playback.Release]:
        frames = repeated(self._footage, self._repeat)
        if self._real_time:
            return playback.at_recorded_times(frames, _clock, time.sleep)
        return playback.back_to_back(frames, _clock)

    def _play(self, session: Session, release: playback.Release, lead: Lead) -> None:
        frame, log, awake_s = release.frame, session.log, _clock()
        log.skipped_frames += release.skipped
        observation = self._observe(frame)
        if observation is None:
            return
        lead.waking_ms.append(1e3 * (awake_s - release.started_s))
        lead.image_ms.append(1e3 * (_clock() - awake_s))
        deadline_ms = self._setup.rule.deadline_ms(frame.motion.speed_mps, frame.acceleration_mps2)
        _, latency_s = session.step(observation, deadline_ms, release.started_s)
        if release.recording_s is not None:
            log.rows[-1] = log.rows[-1]._replace(
                waited_ms=release.waited_ms, commanded_s=release.recording_s + latency_s
            )

    def _observe(self, frame: TimedFrame) -> Observation | None:
        try:
            image = self._views[self._first].read(frame.image) if self._views else frame.image
        except InputError as error:
            self._image_faults.append(str(error))
            return None
        try:
            others = self._matcher.read(frame.others, frame.motion.speed_mps)
        except InputError as error:
            self._refusals[str(error)] += 1
            return None
        self._mismatch = self._mismatch or first_mismatch(self._views)
        return Observation({self._first: image, **others}, frame.motion, frame.guidance)

    def _from_first_match(self) -> Iterator[TimedFrame]:
        """A recorder may hear one sensor long before another."""

        def lacking(frame: TimedFrame) -> bool:
            return any(match.fault for match in frame.others.values()) and not self._observe(frame)

        return itertools.dropwhile(lacking, self._footage.frames())

    def _why(self) -> str:
        return "".join(f"{reason.rstrip('.')}." for reason, _ in self._refusals.most_common(1))

    def _rewind(self) -> None:
        self._matcher = Matcher(self._sensors, self._views)
        self._image_faults.clear()
        self._refusals.clear()

    def _run_sample(self, session: Session, log: RunLog) -> None:
        """Run frames from all over `log` again, each charged the time that its image took."""
        count = max(round(_EXTREMES_MS / log.largest_ms), _EXTREMES_FRAMES)
        for row in sorted(log.samples)[:: math.ceil(len(log.samples) / count)]:
            started_s = _clock() - self._leads[log.policy].image_ms[row] / 1e3
            session.step(log.samples[row], log.rows[row].deadline_ms, started_s)
