"""Listens to the whole graph, publishes diagnostics, and writes the report when it ends."""

import json
import math
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from timelynet_ros.nodes import messages, topics  # isort: skip  # Before any of ROS.

from timelynet_ros.driving.driver import Driver
from timelynet_ros.driving.gate import State
from timelynet_ros.driving.inputs import MotionCheck
from timelynet_ros.driving.readings import read_motion
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.route_feed import RouteFeed
from timelynet_ros.driving.trail import Trail
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.journal import Journal
from timelynet_ros.evaluation.log import FrameRow, RunLog, affordable_samples
from timelynet_ros.evaluation.metrics import summarise
from timelynet_ros.evaluation.notes import EMBEDDED, deadline_notes
from timelynet_ros.evaluation.quality import run_quality
from timelynet_ros.evaluation.recorder import Recorder
from timelynet_ros.evaluation.report import write_report
from timelynet_ros.geometry import Array
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.diagnostics import Diagnostics
from timelynet_ros.nodes.plan_view import PlanView
from timelynet_ros.nodes.restarts import DRIVE_IS_OVER
from timelynet_ros.nodes.sensor_feed import SensorFeed
from timelynet_ros.nodes.settings import MonitorSettings
from timelynet_ros.page import JOURNAL, results_folder
from timelynet_ros.selection.policies import POLICIES
from timelynet_ros.sim.town import generate_town

_PROGRESS_PERIOD_S = 0.25


class MonitorNode(TimelyNode[MonitorSettings]):
    def __init__(self) -> None:
        super().__init__("monitor", MonitorSettings)

    def load(self) -> None:
        settings = self.settings
        out = Path(settings.out) if settings.out else None
        self._folder = results_folder(out, "drive", settings.overwrite or settings.resume)
        self._runtime = runtime = open_runtime(settings.model, settings.backend, settings.gpu_share)
        costs = runtime.costs(settings.overhead_ms)
        self.get_logger().info(" ".join([f"{runtime.label}.", *deadline_notes(settings, costs)]))
        self._feed, self._routes = SensorFeed(self, runtime.bundle), RouteFeed()
        self._journal = Journal(self._folder / JOURNAL, settings.resume)
        samples = affordable_samples(runtime.bundle.manifest.architecture.sensors)
        log = RunLog(settings.policy, costs.largest_ms, max_samples=samples)
        self._recorder = Recorder(log, self._journal, settings.one_route)
        if settings.resume and self._recorder.last:
            self._recorder.note(self._recorder.last.stamp_s, "The monitor restarted after this")

    def start(self) -> None:
        recorder, routes, sensor = self._recorder, self._routes, self._feed.first
        self._motions, self._checked_s = MotionCheck(), self.running_s()
        self._diagnostics = Diagnostics(self, self._runtime, recorder, self._journal)
        self._trail = Trail()
        self._feed.start()
        self.subscribe(topics.ROUTE, self._on_route)
        self.subscribe(topics.ROUTE_ORIGIN, lambda m: routes.on_origin(*messages.read_origin(m)))
        self.subscribe(topics.ODOMETRY, self._on_odometry)
        self.subscribe(topics.image(sensor, 10, self.settings.compressed), self._on_image)
        self.subscribe(topics.TIMING, self._on_timing)
        self.subscribe(topics.GATE_STATE, self._on_gate_state)
        self.subscribe(topics.COLLISION, lambda m: recorder.on_collision(messages.stamp_s(m)))
        self.subscribe(topics.LANE_INVASION, self._on_lane_invasion)
        self.every(1.0, self._diagnostics.publish)
        self.every(1.0, PlanView(self).check_for_viewers)
        self.every(_PROGRESS_PERIOD_S, self._check_progress)

    def _on_route(self, message: Any) -> None:
        if self._routes.on_path(*messages.read_route(message), self.now_s()):
            self._recorder.on_route(self._routes.path)

    def _on_odometry(self, message: Any) -> None:
        motion = read_motion(message)
        if not self._motions.fault(motion):
            self._trail.add(motion)
            with suppress(InputError):  # perception_control says what is wrong with the route.
                _, pose = self._routes.locate(motion, messages.frame(message))
                self._recorder.on_motion(motion._replace(pose=pose))

    def _on_image(self, image: Any) -> None:
        self._recorder.on_image(messages.stamp_s(image), partial(self._read, image))

    def _read(self, image: Any) -> dict[str, Array]:
        feed, trail, stamp_s = self._feed, self._trail, messages.stamp_s(image)
        readings = {feed.first: feed.views[feed.first].read(image)}
        if feed.matcher.names:
            if not trail.motions:
                raise InputError("there is no odometry")
            feed.gather(stamp_s)
            matches = feed.matcher.match(stamp_s, trail.pose_at)
            readings |= feed.matcher.read(matches, trail.at(stamp_s).speed_mps)
        feed.recalibrate()
        return readings

    def _on_timing(self, timing: Any) -> None:
        stamp_s = messages.stamp_s(timing)
        row = FrameRow(
            stamp_s=stamp_s,
            speed_mps=timing.speed_mps,
            deadline_ms=timing.deadline_ms,
            latency_ms=timing.latency_ms,
            predicted_ms=timing.predicted_ms,
            network_ms=timing.network_ms,
            waited_ms=timing.waited_ms,
            commanded_s=stamp_s + (timing.age_ms + timing.latency_ms) / 1e3,
            subnet=tuple(timing.genes),
            command=messages.read_command(timing),
        )
        if not (
            messages.read_feedback(timing)
            and math.isfinite(row.speed_mps + row.commanded_s + row.waited_ms)
            and 0 < row.deadline_ms < math.inf
            and self._runtime.bundle.space.contains(row.subnet)
            and timing.turn in list(Turn)
        ):
            return
        self._diagnostics.feasible &= timing.feasible
        if timing.policy in POLICIES:
            self._recorder.log.policy = timing.policy
        guidance = Guidance(tuple(timing.target), Turn(timing.turn))
        if not self._recorder.last:  # A long wait before the first command is not driving time.
            self._checked_s = self.running_s()
        self._recorder.on_frame(row, guidance, timing.age_ms)

    def _on_gate_state(self, gate: Any) -> None:
        if gate.state in list(State):
            self._recorder.on_gate(messages.stamp_s(gate), State(gate.state), gate.reason)
            self._diagnostics.warning = gate.warning

    def _on_lane_invasion(self, event: Any) -> None:
        self._recorder.on_lane_invasion(messages.stamp_s(event), event.crossed_lane_markings)

    def _check_progress(self) -> None:
        settings, recorder, now_s = self.settings, self._recorder, self.running_s()
        recorder.on_time(now_s - self._checked_s)
        self._checked_s = now_s
        self._journal.flush()
        route, row = recorder.route, recorder.last
        if not row:
            return
        if self.count_publishers(self.resolve_topic_name(topics.LANE_INVASION.name)):
            recorder.log.extras.setdefault("lane_invasions", 0)
        share = route.completion if route else 0.0
        if settings.seconds:
            share = recorder.driven_s / settings.seconds
            self.finished |= share >= 1
        if settings.one_route and route:
            if route.collisions and settings.town_seed >= 0:  # There a crash is final.
                route.ending = route.ending or "crashed"
            self.finished |= bool(route.ending)
        if self.finished:
            self.get_logger().info(DRIVE_IS_OVER)
        if settings.print_progress:
            status = (
                f"{row.speed_mps:4.1f} m/s, deadline {row.deadline_ms:5.2f} ms, "
                f"latency {row.latency_ms:5.2f} ms"
            )
            if recorder.gate != State.DRIVING and not settings.shadow:
                status = f"Gate {recorder.gate.name.lower()}: {recorder.gate_reason}"
            with suppress(OSError):  # The report is still due if the reader has gone.
                line = {"share": min(share, 1.0), "status": status, "finished": self.finished}
                print(json.dumps(line), flush=True)

    def unload(self) -> None:
        settings, log, runtime = self.settings, self._recorder.finish(), self._runtime
        self._journal.flush()
        if settings.town_seed >= 0:
            log.extras["red_lights_run"] = 0  # Its towns have no traffic lights.
            roads = generate_town(settings.town_seed).roads
            for route in log.routes:
                route.road_outlines = roads.road_outlines(route.path.points)
        driver = Driver(runtime, settings.driving, time.monotonic)
        quality = None if self._feed.mismatch else run_quality(log, driver, runtime.bundle)
        runs = [summarise(log, quality)]
        if settings.one_route and log.routes:
            timed_out = settings.seconds and self._recorder.driven_s >= settings.seconds
            runs[0]["ended"] = log.routes[-1].ending or ("time was up" if timed_out else None)
        try:
            write_report(self._folder, "TimelyNet drive", self._notes(), [log], runs)
        except OSError as error:
            raise InputError(
                f"Cannot write the report in {self._folder}: {error.strerror}. "
                f"The drive is kept in {JOURNAL}, and docs/safety.md says how to report on it."
            ) from None
        self._journal.discard()
        self.get_logger().info(f"Report: {self._folder / 'report.html'}")

    def _notes(self) -> list[str]:
        settings, recorder = self.settings, self._recorder
        costs = self._runtime.costs(recorder.overhead_ms or settings.overhead_ms)
        pace = "In lock-step" if settings.lock_step else "In real time"
        told = topics.TELLS_TRANSIT or settings.latency_from == "stamp"
        start = settings.latency_from if told else "being taken up"
        notes = [
            f"{self._runtime.label}.",
            *deadline_notes(settings, costs, recorder.slowdown),
            f"{pace}, with latency from each frame's {start}.",
        ]
        if recorder.ages_ms:
            usual, most = np.percentile(recorder.ages_ms, (50, 100))
            notes.append(
                f"Frames were {usual:.1f} ms old when they started, at most {most:.1f} ms."
            )
        else:
            notes.append(f"No frame was driven: {recorder.gate_reason.rstrip('.')}.")
        if recorder.ages_ms and self._feed.mismatch:
            notes.append(f"Timing only. {self._feed.mismatch}")
        notes += ["Shadow mode: the network's commands moved nothing."] * settings.shadow
        if settings.town_seed >= 0:
            notes.append(f"Town {settings.town_seed}. {EMBEDDED}")
        return notes
