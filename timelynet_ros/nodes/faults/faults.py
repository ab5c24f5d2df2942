"""Ways to break the graph. Each holds its fault for as long as its `with` block lasts."""

import copy
import math
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from timelynet_ros.nodes import topics  # isort: skip  # Before any of ROS.

from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from std_srvs.srv import Trigger

from timelynet_ros.driving.gate import State
from timelynet_ros.nodes.faults import tampers
from timelynet_ros.nodes.faults.rig import Rig
from timelynet_ros.nodes.faults.wire import Tamper
from timelynet_ros.nodes.settings import Placement

Fault = Callable[[Rig], AbstractContextManager[None]]
Details = ParamSpec("Details")

_CREEP_M = 0.5
_SAMPLES = 40
_OVERSPEED_MPS = 5.0
_NOTICE_S = 60.0


class BrokenPromiseError(Exception):
    """The graph did not do what a case demands."""


def demand(kept: object, otherwise: str) -> None:
    if not kept:
        raise BrokenPromiseError(otherwise)


def _fault(steps: Callable[Concatenate[Rig, Details], Iterator[None]]) -> Callable[Details, Fault]:
    """Let a case give the details now, and the campaign the rig later."""

    @wraps(steps)
    def bind(*args: Details.args, **kwargs: Details.kwargs) -> Fault:
        return lambda rig: contextmanager(steps)(rig, *args, **kwargs)

    return bind


@_fault
def kill(rig: Rig, node: str) -> Iterator[None]:
    """The restart is held back, so that the graph has to cope without it."""
    rig.reviving, child = False, rig.processes.children[node]
    child.kill()
    yield
    rig.reviving = True
    demand(rig.until(lambda: rig.processes.children[node] is not child), "was not restarted")


@_fault
def freeze(rig: Rig, node: str) -> Iterator[None]:
    child = rig.processes.children[node]
    child.send_signal(signal.SIGSTOP)
    yield
    child.send_signal(signal.SIGCONT)


@_fault
def hang(rig: Rig, node: str) -> Iterator[None]:
    child, since_s = rig.processes.children[node], time.monotonic()
    child.send_signal(signal.SIGSTOP)
    yield
    demand(rig.until(lambda: rig.processes.children[node] is not child), "was not restarted")
    demand(time.monotonic() - since_s > Placement().silence_s - 1, "was restarted too soon")


@_fault
def deactivate(rig: Rig, node: str) -> Iterator[None]:
    def state() -> str:
        reply = rig.call(GetState, f"{node}/get_state")
        return str(reply.current_state.label) if reply else ""

    def change(transition: int, goal: str) -> None:
        request = ChangeState.Request(transition=Transition(id=transition))
        reply = rig.call(ChangeState, f"{node}/change_state", request, repeat=False)
        demand(reply.success if reply else state() == goal, "refused a transition")

    change(Transition.TRANSITION_DEACTIVATE, "inactive")
    yield
    change(Transition.TRANSITION_CLEANUP, "unconfigured")
    change(Transition.TRANSITION_CONFIGURE, "inactive")
    change(Transition.TRANSITION_ACTIVATE, "active")


@_fault
def restart_in_order(rig: Rig, order: Sequence[str]) -> Iterator[None]:
    rig.reviving, children = False, rig.processes.children
    for node, child in children.items():
        child.send_signal(signal.SIGTERM if node == "safety_gate" else signal.SIGKILL)
    yield
    rig.until(lambda: all(child.poll() is not None for child in children.values()))
    stood_m, started = rig.progress_m, set[str]()
    for node in (*order, *children.keys() - set(order)):
        if not {"safety_gate", "perception_control"} <= started:
            demand(rig.progress_m - stood_m < _CREEP_M, "moved before the graph was up")
        rig.processes.start(node)
        started.add(node)
        rig.wait(1.5)
    rig.reviving = True


@_fault
def emergency_stop(rig: Rig, kill_gate: bool) -> Iterator[None]:
    rig.stops.publish(topics.EMERGENCY_STOP.type(data=True))
    yield
    stood_m = rig.progress_m
    if kill_gate:
        with kill("safety_gate")(rig):
            rig.wait(0.5)
            rig.gate = None
    demand(rig.until(lambda: rig.gate == State.EMERGENCY), "forgot the emergency stop")
    rig.wait(1.0)
    demand(rig.progress_m - stood_m < _CREEP_M, "drove on before the reset")
    reply = rig.call(Trigger, "timelynet/reset")
    demand(reply and reply.success, "refused the reset")


@_fault
def tamper(rig: Rig, topic: str, make: Callable[[], Tamper]) -> Iterator[None]:
    rig.wires[topic].tamper = make()
    yield
    rig.wires[topic].tamper = None


@_fault
def blaming(rig: Rig, sensor: str, fault: Fault) -> Iterator[None]:
    with fault(rig):
        yield
        demand(rig.until(lambda: sensor in rig.reason, _NOTICE_S), f"did not name {sensor}")


@_fault
def sparing_the_deadline(rig: Rig, fault: Fault) -> Iterator[None]:
    with _sampled(rig, fault, topics.DEADLINE) as deadlines:
        yield
    most_mps = rig.settings.max_speed_mps + _OVERSPEED_MPS
    demand(all(abs(d.speed_mps) < most_mps for d in deadlines), "spoilt the deadline")


@_fault
def sparing_the_estimate(rig: Rig, fault: Fault) -> Iterator[None]:
    """With an estimate that is not finite, no subnet is ever expected to fit again."""
    with _sampled(rig, fault, topics.SUBNET) as choices:
        yield
    finite = all(math.isfinite(choice.slowdown + choice.reserve_ms) for choice in choices)
    demand(finite and any(c.feasible for c in choices[_SAMPLES // 2 :]), "spoilt the estimate")


@contextmanager
def _sampled(rig: Rig, fault: Fault, topic: topics.Topic) -> Iterator[list[Any]]:
    with fault(rig), rig.listening(topic) as heard:
        yield heard
        demand(rig.until(lambda: len(heard) > _SAMPLES, _NOTICE_S), f"silenced {topic.name}")


@_fault
def lose_calibration(rig: Rig, camera: str) -> Iterator[None]:
    """CameraInfo is read at activation, so only a restart can miss it."""
    with tamper(topics.camera_info(camera).name, tampers.drop)(rig):
        with kill("perception_control")(rig):
            yield
        stood_m = rig.progress_m
        rig.until(lambda: "calibration" in rig.reason or rig.progress_m > stood_m + _CREEP_M)
        demand("calibration" in rig.reason, "did not miss the calibration")


@_fault
def delay(rig: Rig, topic: str, delay_s: float) -> Iterator[None]:
    rig.wires[topic].delay_s = delay_s
    yield
    rig.wires[topic].delay_s = 0.0
    rig.wait(delay_s)  # The old messages now arrive among fresh ones.


@_fault
def bad_route(rig: Rig, spoil: Callable[[Any], object]) -> Iterator[None]:
    route = copy.copy(rig.route)
    route.header, route.poses = copy.deepcopy(route.header), list(route.poses)
    spoil(route)
    rig.routes.publish(route)
    yield
    rig.publish_route()


@_fault
def jump_clock(rig: Rig, step_s: float) -> Iterator[None]:
    rig.clock_offset_s += step_s
    yield


@_fault
def pause(rig: Rig, duration_s: float) -> Iterator[None]:
    rig.paused, since_s = True, time.monotonic()
    rig.wait(duration_s)
    rig.catch_up()
    rig.clock_offset_s -= time.monotonic() - since_s
    rig.paused = False
    yield


@_fault
def overload(rig: Rig, per_core: int) -> Iterator[None]:
    command = [sys.executable, "-c", "while True: pass"]
    hogs = []
    try:
        for _ in range(per_core * len(rig.processes.cores)):
            hogs.append(rig.processes.spawn(command))
            rig.wait(0.05)
        yield
    finally:
        for hog in hogs:
            hog.kill()
        rig.until(lambda: all(hog.poll() is not None for hog in hogs))


@_fault
def kill_under_load(rig: Rig, node: str) -> Iterator[None]:
    with ExitStack() as restart, overload(4)(rig):
        rig.watch(gate_lives=False)
        restart.enter_context(kill(node)(rig))
        yield


@_fault
def full_disk(rig: Rig) -> Iterator[None]:
    """A size limit of nothing makes every write to a file fail, and fills no one's disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    children = list(rig.processes.children.values())
    for child in children:
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    with rig.listening(topics.DIAGNOSTICS) as reports:
        yield
        demand(rig.until(lambda: any(map(_failed_write, reports)), _NOTICE_S), "no write failed")
    demand(all(child.poll() is None for child in children), "a node died")
    for child in children:
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, usual)


def _failed_write(report: Any) -> bool:
    return any("storage" in s.name and s.level == DiagnosticStatus.ERROR for s in report.status)
