"""What the nodes share: declared parameters, the lifecycle, topics, and a place on the cores."""

import gc
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar, Generic

from timelynet_ros.nodes.topics import Topic  # isort: skip  # It explains a missing ROS.

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from timelynet_ros import realtime
from timelynet_ros.nodes.executor import LeanExecutor
from timelynet_ros.nodes.network import Transport
from timelynet_ros.nodes.settings import Settings, read_settings


class TimelyNode(LifecycleNode, Generic[Settings]):
    """`load` does the slow work. Whatever `start` creates exists only while the node is active."""

    priority: ClassVar[int] = 0  # Real-time priority. With 0, the node gives way to the others.
    on_inference_core: ClassVar[bool] = False
    transport: ClassVar[Transport] = "shared_memory"

    def __init__(self, name: str, settings: type[Settings]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = {key: p.value for key, p in self.get_parameters_by_prefix("").items()}
        self.settings = read_settings(settings, given)
        # Declaring from the overrides only showed what was given. Now declare what is ours.
        for key in given.keys() - {"use_sim_time", "start_type_description_service"}:
            self.undeclare_parameter(key)
        for key, value in self.settings:
            about = settings.model_fields[key].description or ""
            descriptor = ParameterDescriptor(description=about, read_only=True)
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        self.finished = False
        self.failure: Exception | None = None  # rclpy swallows what a transition raises.
        self.dead_man = realtime.DeadMan(self.settings.silence_s)
        self.simulated = bool(given.get("use_sim_time"))
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._cores = realtime.allowed_cores()
        self._while_loaded, self._while_active = ExitStack(), ExitStack()

    def load(self) -> None:
        """Load and warm up."""

    def unload(self) -> None:
        """Release what `load` took."""

    def start(self) -> None:
        """Create publishers, subscriptions, services and timers."""

    def stop(self) -> None:
        """Say any last word, while the publishers still exist."""

    def publisher(self, topic: Topic) -> Any:
        publisher = self.create_publisher(topic.type, topic.name, topic.published)
        self._while_active.callback(self.destroy_publisher, publisher)
        return publisher

    def subscribe(self, topic: Topic, callback: Callable[..., None], raw: bool = False) -> Any:
        made = self.create_subscription(topic.type, topic.name, callback, topic.subscribed, raw=raw)
        self._while_active.callback(self.destroy_subscription, made)
        return made

    def serve(self, kind: Any, name: str, callback: Callable[[Any, Any], Any]) -> None:
        self._while_active.callback(self.destroy_service, self.create_service(kind, name, callback))

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """On the steady clock, so that it goes on when ROS time pauses or jumps."""
        timer = self.create_timer(period_s, callback, clock=self._steady)
        self._while_active.callback(self.destroy_timer, timer)

    def now_s(self) -> float:
        """ROS time, which stamps are in."""
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def running_s(self) -> float:
        """The time for time-outs: the world's if it is simulated, else one that cannot jump."""
        return self.now_s() if self.simulated else time.monotonic()

    def run(self, until: Callable[[], bool]) -> None:
        executor = LeanExecutor()
        executor.add_node(self)
        try:
            if self.settings.autostart:
                self.bring_up()
            gc.freeze()  # No collection, nor the exit, then walks through what has been loaded.
            while not (until() or self.finished):
                self.dead_man.postpone()
                executor.step()
                self.raise_failure()
                if gc.get_count()[0] > 2000:  # Between callbacks, never inside a frame.
                    gc.collect()
        finally:
            self.close()

    def bring_up(self) -> None:
        for trigger in (self.trigger_configure, self.trigger_activate):
            trigger()
            self.raise_failure()

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure

    def close(self) -> None:
        self.dead_man.disarm()
        try:
            with self._while_loaded, self._while_active:
                pass
        finally:
            self.destroy_node()

    def on_configure(self, _: Any) -> Any:
        return self._attempt(self._configure)

    def on_activate(self, _: Any) -> Any:
        return self._attempt(self._activate)

    def on_deactivate(self, _: Any) -> Any:
        return self._attempt(self._while_active.close)

    def on_cleanup(self, _: Any) -> Any:
        return self._attempt(self._while_loaded.close)

    def on_shutdown(self, _: Any) -> Any:
        self.finished = True
        return self._attempt(self._while_active.close)

    def _configure(self) -> None:
        self.load()
        self._while_loaded.callback(self.unload)

    def _activate(self) -> None:
        realtime.reuse_memory()
        self.start()
        self._while_active.callback(self.stop)
        if self.settings.realtime:
            # Loading and reporting must not hold a core at real-time priority.
            self._while_active.callback(realtime.run_normally, self._cores)
            realtime.pin(self.settings.inference_core, self.on_inference_core)
            # In lock-step the world waits, so only the timed network has need of priority.
            unhurried = getattr(self.settings, "lock_step", False) and not self.on_inference_core
            if unhurried or not self.priority:
                realtime.give_way()
            elif not realtime.raise_priority(self.priority):
                self.get_logger().info("Real-time priority is not permitted; running without it.")

    def _attempt(self, step: Callable[[], None]) -> Any:
        self.dead_man.disarm()
        try:
            step()
        except Exception as error:  # noqa: BLE001 - `raise_failure` raises it again
            self.failure = error
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS
