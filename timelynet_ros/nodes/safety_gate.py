"""Control, odometry and the operator in; the actuator command and GateState out."""

import math
import time
import uuid
from typing import Any

from timelynet_ros.nodes import interfaces, messages, topics  # isort: skip  # Before any of ROS.

from std_srvs.srv import Trigger

from timelynet_ros.driving.gate import Gate, State
from timelynet_ros.driving.lock_step import LockStep
from timelynet_ros.driving.readings import read_motion, seconds
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.driving.watchdog import BEAT_PERIOD_S
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.nodes.actuators import Actuators
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.settings import GateSettings

_GRAPH_CHECK_S = 0.5


class SafetyGateNode(TimelyNode[GateSettings]):
    priority = 50
    transport = "udp"

    def __init__(self) -> None:
        super().__init__("safety_gate", GateSettings)
        settings = self.settings
        self._needs_operator = settings.is_vehicle and not settings.shadow
        # Made here, so that no lifecycle transition clears an emergency stop.
        self._gate = Gate(
            settings, settings, settings.max_speed_mps, self._needs_operator, settings.shadow
        )
        self._run = f"gate_{uuid.uuid4().hex}"  # So that a restart is not taken for a reset.

    def start(self) -> None:
        settings, gate = self.settings, self._gate
        self._actuators = None if settings.shadow else Actuators(self, gate.on_takeover)
        self._states = self.publisher(topics.GATE_STATE)
        self._beats = self.publisher(topics.HEARTBEAT)
        self._status, self._warning, self._frame = interfaces.GateState(), "", ""
        self._status.header.frame_id, self._spoken_for = self._run, False
        self._commanded_s = self._beat_s = -math.inf
        self._period_s = 1 / settings.gate_rate_hz
        self._steps = LockStep() if settings.lock_step else None

        self.subscribe(topics.EMERGENCY_STOP, self._on_emergency_stop)
        self.subscribe(topics.ALARM, self._on_alarm)
        if not settings.shadow:
            self.subscribe(topics.GATE_STATE, self._on_state)
        if steps := self._steps:
            camera, *_ = load_bundle(settings.model).manifest.architecture.sensors
            info = topics.camera_info(camera)  # It tells of a frame, and is far smaller.
            self.subscribe(info, lambda m: steps.on_frame(messages.stamp_s(m)))
            self.subscribe(topics.CLOCK, self._on_tick)
        self.subscribe(topics.ODOMETRY, self._on_odometry)
        self.subscribe(topics.CONTROL, self._on_control)
        self.serve(Trigger, "timelynet/engage", self._on_engage)
        self.serve(Trigger, "timelynet/disengage", self._on_disengage)
        self.serve(Trigger, "timelynet/reset", self._on_reset)
        self.every(self._period_s, self._step)
        self.every(_GRAPH_CHECK_S, self._check_graph)

    def stop(self) -> None:
        """The bridge holds its last command for ever, so leave it braking."""
        if self._needs_operator:
            self._gate.disengage("the gate was deactivated")
        if self._actuators and self._gate.state != State.MANUAL:
            self._actuators.send(Command(0.0, 1.0, self._gate.steer))
            self._actuators.flush()

    def running_s(self) -> float:
        return self._steps.tick_s if self._steps else super().running_s()

    def _on_tick(self, clock: Any) -> None:
        assert self._steps
        self._steps.on_tick(seconds(clock.clock), time.monotonic())
        self._step()

    def _on_odometry(self, message: Any) -> None:
        motion, now_s = read_motion(message), self.running_s()
        clock_s = now_s if self.simulated else self.now_s()
        self._gate.on_motion(now_s, motion, max(clock_s, 0.0) - motion.stamp_s)
        self._frame = messages.frame(message)
        if self._steps:
            self._steps.on_odometry(motion.stamp_s)
        # A simulation can outrun the timer, which is on the wall clock.
        if self._steps or (self.simulated and now_s - self._commanded_s > 2 * self._period_s):
            self._step()

    def _on_control(self, message: Any) -> None:
        refusal = message.refusal
        if not refusal and self._frame and messages.frame(message) != self._frame:
            refusal = "the plan is not in the odometry's frame"
        control = None if refusal else messages.read_control(message)
        if refusal:
            self._gate.on_refusal(refusal)
        if self._steps:
            self._steps.on_answer(messages.stamp_s(message), message.delay_s, control)
        elif control:
            self._gate.on_control(self.running_s(), control)
        self._step()

    def _on_emergency_stop(self, message: Any) -> None:
        if message.data:
            self._gate.stop_for_emergency()

    def _on_alarm(self, alarm: Any) -> None:
        self._gate.on_alarm(self.running_s())
        if alarm.state == State.EMERGENCY:
            self._gate.stop_for_emergency()

    def _on_state(self, state: Any) -> None:
        """Take the last word back from the watchdog, whose reports name no run."""
        self._spoken_for |= not state.header.frame_id

    def _on_engage(self, _: Any, response: Any) -> Any:
        self._check_graph()
        refusal = self._warning or self._gate.engage(self.running_s())
        response.success = not refusal
        response.message = f"Refused: {refusal}." if refusal else "Engaged."
        return response

    def _on_disengage(self, _: Any, response: Any) -> Any:
        self._gate.disengage("the operator disengaged")
        response.success, response.message = True, "Disengaged. The car is stopping."
        return response

    def _on_reset(self, _: Any, response: Any) -> Any:
        self._gate.reset()
        response.success, response.message = True, "The emergency stop is released."
        return response

    def _check_graph(self) -> None:
        if self._actuators:
            rival = self._actuators.rival()
            self._warning = rival or self._actuators.gap()
            if rival and self._needs_operator:
                self._gate.disengage(rival)

    def _step(self) -> None:
        gate, now_s = self._gate, self.running_s()
        if self._steps:
            due = self._steps.release(time.monotonic())
            if due is None:
                return
            for control in due:
                gate.on_control(now_s, control)
        was_manual, command = gate.state == State.MANUAL, gate.command(now_s)
        # A driver who takes over gets one command that asks for no speed, and then silence.
        if self._actuators and not (was_manual and gate.state == State.MANUAL):
            moving_on = gate.state in (State.DRIVING, State.FOLLOWING)
            self._actuators.send(command, gate.speed_mps, self.settings.max_speed_mps * moving_on)
        self._report(now_s)
        self._commanded_s = now_s

    def _report(self, now_s: float) -> None:
        gate, status = self._gate, self._status
        news = gate.state, gate.reason, self._warning
        changed = self._spoken_for or news != (status.state, status.reason, status.warning)
        self._spoken_for = False
        if changed or not 0 <= now_s - self._beat_s < BEAT_PERIOD_S:
            status.state, status.reason, status.warning = int(gate.state), *news[1:]
            status.header.stamp, status.steer = self.get_clock().now().to_msg(), gate.steer
            self._beats.publish(status)
            self._beat_s = now_s
        if changed:
            self._states.publish(status)
