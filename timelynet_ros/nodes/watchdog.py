"""The gate's heartbeat in. While that is missing, the brake out."""

from typing import Any

from timelynet_ros.driving.gate import State
from timelynet_ros.driving.inputs import MAX_AGE_S
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.driving.watchdog import Watchdog
from timelynet_ros.nodes import interfaces, messages, topics
from timelynet_ros.nodes.actuators import Actuators
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import WatchdogSettings

_PERIOD_S = 0.025


class WatchdogNode(TimelyNode[WatchdogSettings]):
    priority = 35
    transport = "udp"

    def __init__(self) -> None:
        super().__init__("watchdog", WatchdogSettings)

    def start(self) -> None:
        if self.settings.shadow:
            return
        self._watchdog, self._standing_in = Watchdog(self.settings.watchdog_timeout_s), False
        self._actuators = Actuators(self, self._watchdog.on_takeover)
        self._states = self.publisher(topics.GATE_STATE)
        self._alarms = self.publisher(topics.ALARM)
        self.subscribe(topics.HEARTBEAT, self._on_beat)
        self.subscribe(topics.EMERGENCY_STOP, self._on_emergency_stop)
        if self.settings.lock_step:
            self.subscribe(topics.CLOCK, lambda _: self._look())
        else:
            self.every(_PERIOD_S, self._look)

    def stop(self) -> None:
        """The gate may be going too, and then no one is left to brake."""
        if not self.settings.shadow and (command := self._watchdog.brake()):
            self._brake(command)
            self._actuators.flush()

    def _on_beat(self, beat: Any) -> None:
        stamp_s, now_s = messages.stamp_s(beat), self.running_s()
        if self.now_s() - stamp_s <= MAX_AGE_S and beat.state in list(State):
            beat_s = max(now_s, stamp_s) if self.simulated else now_s  # Our /clock may lag.
            self._watchdog.on_beat(beat_s, State(beat.state), beat.steer, beat.header.frame_id)

    def _on_emergency_stop(self, message: Any) -> None:
        if message.data:
            self._watchdog.on_emergency_stop()

    def _look(self) -> None:
        if not (now_s := self.running_s()):  # There has been no /clock yet.
            return
        if command := self._watchdog.command(now_s):
            self._brake(command)
        standing_in = bool(command) and self._watchdog.gate_is_silent
        if standing_in and not self._standing_in:
            reason = "the gate is silent, so the watchdog brakes"
            state = interfaces.GateState(state=int(State.BRAKING), reason=reason)
            state.header.stamp = self.get_clock().now().to_msg()
            self._states.publish(state)
        self._standing_in = standing_in

    def _brake(self, command: Command) -> None:
        self._actuators.send(command)
        state = State.EMERGENCY if self._watchdog.owes_emergency_stop else State.BRAKING
        self._alarms.publish(interfaces.GateState(state=int(state)))
