"""The newest camera frame, the other sensors and Subnet in; Control and Timing out."""

import time
from typing import Any

from timelynet_ros.driving.clearance import why_barred
from timelynet_ros.driving.driver import Driver
from timelynet_ros.driving.lock_step import Backlog
from timelynet_ros.driving.matcher import WAIT_S
from timelynet_ros.driving.observer import ChoiceFeed, Observer
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.readings import read_motion
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.errors import InputError
from timelynet_ros.nodes import interfaces, messages, topics
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.sensor_feed import SensorFeed
from timelynet_ros.nodes.settings import PerceptionSettings
from timelynet_ros.selection.policy import Choice

_START_UP_S = 10.0  # Until then, a missing input only means that another node is still loading.
_LOCK_STEP_WAIT_S = 0.5  # The world stands meanwhile, and the gate holds its tick for longer.


class PerceptionControlNode(TimelyNode[PerceptionSettings]):
    priority = 40
    on_inference_core = True

    def __init__(self) -> None:
        super().__init__("perception_control", PerceptionSettings)

    def load(self) -> None:
        runtime = open_runtime(self.settings.model, self.settings.backend, self.settings.gpu_share)
        self._bundle = runtime.bundle
        self._feed = SensorFeed(self, runtime.bundle, decode_early=True)
        self._driver = Driver(runtime, self.settings.driving, time.monotonic)
        self._driver.warm_up()
        self.get_logger().info(f"Ready: {runtime.label}.")

    def unload(self) -> None:
        del self._driver

    def start(self) -> None:
        self._feed.start()
        sensor = self._feed.first
        self._observer, self._backlog = Observer(sensor, self._feed.matcher), Backlog()
        self._wait_s = _LOCK_STEP_WAIT_S if self.settings.lock_step else WAIT_S
        self._choices = ChoiceFeed(self._bundle.space, self.settings)
        self._control, self._timing = interfaces.Control(), interfaces.Timing()
        self._controls = self.publisher(topics.CONTROL)
        self._timings = self.publisher(topics.TIMING)
        # The executor serves waiting messages in this order, so a frame finds the others fresh.
        routes = self._observer.routes
        self.subscribe(topics.ROUTE, self._on_route)
        self.subscribe(topics.ROUTE_ORIGIN, lambda m: routes.on_origin(*messages.read_origin(m)))
        self.subscribe(topics.ODOMETRY, self._on_odometry)
        self.subscribe(topics.SUBNET, self._on_subnet)
        on_image = self._on_image if topics.TELLS_TRANSIT else lambda m: self._on_image(m, {})
        self.subscribe(topics.image(sensor, compressed=self.settings.compressed), on_image)
        self._idle_since_s = time.monotonic()
        self._patient_until_s = self._idle_since_s + _START_UP_S
        self._driving = False

    def _on_route(self, message: Any) -> None:
        if self._observer.on_path(*messages.read_route(message), self.now_s()):
            self._driver.reset()
            self._idle_since_s = time.monotonic()  # No frame could start before it was read.

    def _on_odometry(self, message: Any) -> None:
        motion = read_motion(message)
        self._observer.on_motion(motion, messages.frame(message), self.now_s() - motion.stamp_s)

    def _on_subnet(self, message: Any) -> None:
        if self._choices.on_choice(messages.stamp_s(message), messages.read_choice(message)):
            self._timing.policy = message.policy

    def _on_image(self, image: Any, transit: dict[str, int]) -> None:
        stamp_s, taken_s = messages.stamp_s(image), time.monotonic()
        arrived_s = taken_s - max(self._under_way_s(stamp_s, transit), 0.0)
        started_s = max(arrived_s, self._idle_since_s)
        waited_s = self._backlog.wait_s(stamp_s) if self.settings.lock_step else 0.0
        if waited_s is None:
            self._refuse(image, "the network is busy with an earlier frame")
            return
        feed = self._feed
        feed.gather(stamp_s, until_s=taken_s + self._wait_s)
        try:
            observation = self._observer.observe(stamp_s, feed.views[feed.first].read(image))
            choice = self._choices.choice(observation.motion)
            refusal = self._clearance()
        except InputError as error:
            self._refuse(image, str(error))
            self._explain(str(error))
            return

        control = self._driver.drive(observation, choice, started_s)
        message, waited_s = self._control, waited_s + started_s - arrived_s
        messages.write_control(message, control)
        message.header.stamp, message.header.frame_id = image.header.stamp, self._observer.frame
        message.refusal, message.delay_s = refusal, waited_s + time.monotonic() - started_s
        self._controls.publish(message)
        self._idle_since_s = time.monotonic()

        self._backlog.on_answer(message.delay_s)
        self._timing.header, self._timing.waited_ms = image.header, 1e3 * waited_s
        self._timing.throttle, self._timing.brake, self._timing.steer = control.command
        self._account(observation, choice, started_s)

    def _under_way_s(self, stamp_s: float, transit: dict[str, int]) -> float:
        if self.settings.latency_from == "stamp":
            return self.now_s() - stamp_s
        key = "received" if self.settings.latency_from == "arrival" else "source"
        since_ns = transit.get(f"{key}_timestamp")
        return time.time() - since_ns / 1e9 if since_ns else 0.0

    def _clearance(self) -> str:
        """In shadow mode a frame that may not be driven is still timed."""
        feed, on_vehicle = self._feed, self.settings.is_vehicle
        feed.recalibrate()
        barred = why_barred(self._bundle, feed.views, feed.lenses[feed.first], on_vehicle)
        if barred and not self.settings.shadow:
            raise InputError(barred)
        return barred

    def _refuse(self, image: Any, reason: str) -> None:
        """Every frame is answered, so that the gate can say why it stops, and need not wait."""
        refusal = interfaces.Control(refusal=reason)
        refusal.header.stamp = image.header.stamp
        self._controls.publish(refusal)

    def _explain(self, reason: str) -> None:
        if self._driving or time.monotonic() > self._patient_until_s:
            text = f"Not driving: {reason.rstrip('.')}."
            self.get_logger().warning(text, throttle_duration_sec=5.0)

    def _account(self, observation: Observation, choice: Choice, started_s: float) -> None:
        timing, motion, self._driving = self._timing, observation.motion, True
        timing.genes, feedback = self._driver.account(started_s, self._idle_since_s)
        for name, value in feedback._asdict().items():
            setattr(timing, name, value)
        computed_s = 0.0 if self.settings.lock_step else time.monotonic() - started_s
        timing.age_ms = 1e3 * max(self.now_s() - computed_s - motion.stamp_s, 0.0)
        timing.deadline_ms, timing.feasible = choice.deadline_ms, choice.feasible
        timing.speed_mps = motion.speed_mps
        timing.target, timing.turn = observation.guidance.target, int(observation.guidance.turn)
        self._timings.publish(timing)
