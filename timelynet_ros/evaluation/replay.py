"""Open loop: recorded frames through the driver, against the wall clock."""

import dataclasses
import itertools
import math
import statistics
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.view import View
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import playback
from timelynet_ros.evaluation.confidence import miss_interval
from timelynet_ros.evaluation.footage import Footage, repeated
from timelynet_ros.evaluation.load import competitors
from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.evaluation.notes import deadline_notes
from timelynet_ros.evaluation.replay_report import Lead, late_frames_section, table_5, table_6
from timelynet_ros.evaluation.session import Session, Setup
from timelynet_ros.page import Section
from timelynet_ros.realtime import collector_paused
from timelynet_ros.recordings.bag_drive import BagDrive, TimedFrame
from timelynet_ros.sensors import FRONT_CAMERA

_TYPICAL_FRAMES = 50
_EXTREMES = ("largest", "smallest")
_EXTREMES_MS = 400.0  # How long the largest subnet may run for the paper's tables,
_EXTREMES_FRAMES = 10  # unless that would be fewer frames than these.

_clock = time.perf_counter


class Replay:
    def __init__(self, setup: Setup, footage: Footage, repeat: int, load: int, fast: bool) -> None:
        self._setup, self._footage, self._repeat, self._load = setup, footage, repeat, load
        self._view, self._real_time = None, False
        if isinstance(footage, BagDrive):
            camera = setup.runtime.bundle.manifest.architecture.cameras[FRONT_CAMERA]
            self._view, self._real_time = View(camera, footage.lens), not fast
        self._leads: dict[str, Lead] = {}
        self._image_faults: list[str] = []
        self._mismatch: str | None = None

        typical, image_ms = [], []
        for frame in itertools.islice(footage.frames(), _TYPICAL_FRAMES):
            started_s = time.thread_time()
            if observation := self._observe(frame):
                image_ms.append(1e3 * (time.thread_time() - started_s))
                typical.append(observation)
        if not typical:
            raise InputError(self._image_faults[0])
        self._image_faults.clear()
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
        return notes

    def session(self, policy: str) -> Session:
        return Session(self._setup, self._costs, policy, _clock)

    def run(self, session: Session, progress: Callable[[float], None]) -> None:
        log, frames = session.log, self._repeat * self._footage.count
        lead = self._leads[log.policy] = Lead(array("f"), array("f"))
        self._image_faults.clear()
        try:
            with competitors(self._load), collector_paused():
                for release in self._releases():
                    self._play(session, release, lead)
                    progress((len(log.rows) + log.skipped_frames) / frames)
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
        image = frame.image
        if self._view:
            try:
                image = self._view.read(image)
            except InputError as error:
                self._image_faults.append(str(error))
                return None
            self._mismatch = self._mismatch or self._view.mismatch
        return Observation({FRONT_CAMERA: image}, frame.motion, frame.guidance)

    def _run_sample(self, session: Session, log: RunLog) -> None:
        """Run frames from all over `log` again, each charged the time that its image took."""
        count = max(round(_EXTREMES_MS / log.largest_ms), _EXTREMES_FRAMES)
        for row in sorted(log.samples)[:: math.ceil(len(log.samples) / count)]:
            started_s = _clock() - self._leads[log.policy].image_ms[row] / 1e3
            session.step(log.samples[row], log.rows[row].deadline_ms, started_s)
