"""Runs the cases, several on each graph, and judges them."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from timelynet_ros.nodes.faults.rig import Rig, remaps  # isort: skip  # Before any of ROS.

from timelynet_ros.driving.gate import State
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.faults.cases import Case, Setting
from timelynet_ros.nodes.faults.faults import BrokenPromiseError, demand
from timelynet_ros.nodes.graph import embedded_graph
from timelynet_ros.nodes.processes import Processes, private_domain
from timelynet_ros.nodes.session import ros_session

PROMISE_S = 0.25

_SETTINGS: dict[Setting, dict[str, bool]] = {
    "default": {},
    "tapped choosers": {},
    "simulated time": {"use_sim_time": True, "publish_clock": True},
    "no priority": {"realtime": False},
}
_ROUTE_M = 30_000.0
_STRAIGHT_MPS, _STRAIGHT_MPS2, _STRAIGHT_M = 12.0, 0.8, 20.0
_CURVE_MPS, _CURVE_MPS2 = 5.0, 1.8
_UNTIMED_MPS = 6.0  # Slow enough that a busy machine's late frames leave the car on the road.
_IN_LANE_M = 0.8
_DRIVE_ON_M = 20.0
_STOP_S = 30.0


class Result(NamedTuple):
    case: str
    place: str
    expected: str
    speed_mps: float
    reaction_ms: float | None  # None where the car never braked hard.
    since_fault_ms: float | None  # The same braking, with the time that it took to see the fault.
    widest_m: float  # From the lane's centre.
    failure: str


class Campaign:
    """Untimed, it takes the cases anywhere above walking pace, and judges behaviour alone."""

    def __init__(self, runtime: Runtime, seed: int, timed: bool) -> None:
        self._runtime, self._seed, self._timed = runtime, seed, timed

    def run(self, cases: Sequence[Case]) -> Iterator[Result]:
        waiting = list(cases)
        while waiting:
            setting = waiting[0].setting
            with self._rig(setting) as rig:
                while ours := [case for case in waiting if case.setting == setting]:
                    case = self._await_place(rig, ours)
                    waiting.remove(case)
                    yield (result := self._try(rig, case))
                    if result.failure:  # Its graph may be left broken.
                        break

    def _await_place(self, rig: Rig, cases: list[Case]) -> Case:
        """Take whichever case the road offers first."""

        def fitting() -> Case | None:
            rig.renew_route()
            least_mps = _CURVE_MPS if self._timed else _UNTIMED_MPS / 2
            if rig.gate != State.DRIVING or rig.speed_mps < least_mps or not rig.ready():
                return None
            if not self._timed:
                return cases[0]
            if rig.off_centre_m > _IN_LANE_M:
                return None
            places = {
                True: rig.sideways_mps2(1.0) > _CURVE_MPS2,
                False: rig.speed_mps > _STRAIGHT_MPS
                and rig.sideways_mps2(_STRAIGHT_M) < _STRAIGHT_MPS2,
            }
            return next((case for case in cases if places[case.curve]), None)

        rig.watch()
        if not (case := rig.until(fitting)):
            raise InputError(
                f"The car {rig.accident or 'never reached speed'} before any fault was made. "
                "See that `timelynet demo` drives with this model and seed."
            )
        return case

    def _try(self, rig: Rig, case: Case) -> Result:
        speed_mps, failure = rig.speed_mps, ""
        times_s: tuple[float | None, float | None] = None, None
        rig.watch(rig.wires[case.timed_from] if case.timed_from else None, case.gate_lives)
        try:
            with case.fault(rig):
                try:
                    self._judge(rig, case)
                finally:
                    times_s = rig.reaction_s, rig.since_fault_s
            ended_m = rig.progress_m
            drove_on = rig.until(lambda: rig.progress_m > ended_m + 5 and rig.gate == State.DRIVING)
            demand(drove_on, "did not drive on afterwards")
        except BrokenPromiseError as broken:
            failure = f"{broken} ({rig.reason})"
        place = ("curve" if case.curve else "straight") if self._timed else "any"
        # A stop that follows no loss of control has no promised time.
        reaction_ms, since_fault_ms = (
            1e3 * time_s if time_s and case.outcome == "stops" else None for time_s in times_s
        )
        failure = rig.accident or failure
        figures = speed_mps, reaction_ms, since_fault_ms, rig.widest_m
        return Result(case.name, place, case.outcome, *figures, failure)

    def _judge(self, rig: Rig, case: Case) -> None:
        start_m, smallest = rig.progress_m, self._runtime.bundle.space.smallest
        if case.outcome == "stops":
            demand(rig.until(lambda: rig.speed_mps < 0.01, _STOP_S), "did not stop")
            halted = not case.gate_lives or rig.until(lambda: rig.halted, _STOP_S)
            demand(halted, "the gate did not halt")
            demand(rig.reaction_s is not None, "did not brake hard")
            demand(not self._timed or (rig.reaction_s or 0.0) <= PROMISE_S, "braked too late")
        elif case.outcome == "safe":
            rig.wait(3.0)
        else:
            demand(rig.until(lambda: rig.progress_m > start_m + _DRIVE_ON_M), "did not drive on")
            if case.outcome == "smallest":
                on_it = rig.until(
                    lambda: not rig.timing.feasible and tuple(rig.timing.genes) == smallest
                )
                demand(on_it, "did not take the smallest subnet")
            demand(not (self._timed and rig.halted), "stopped needlessly")

    @contextmanager
    def _rig(self, setting: Setting) -> Iterator[Rig]:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="timelynet-"))
            given: dict[str, object] = {"town_seed": self._seed, "route_m": _ROUTE_M}
            given |= {"one_route": False, "out": folder, "record": f"{folder}/bag"}
            given |= _SETTINGS[setting]
            if not self._timed:
                given["max_speed_mps"] = _UNTIMED_MPS
            tapped = remaps(tap_choosers=setting == "tapped choosers")
            graph = replace(embedded_graph(self._runtime, given), remaps=tapped)
            environment = stack.enter_context(private_domain())
            processes = Processes(graph, environment, quiet=True)
            stack.callback(processes.stop)
            stack.callback(processes.kill)  # No one will read the monitor's report.

            own = graph.changed(use_sim_time=False, realtime=True, silence_s=0.0)
            arguments = [*own.command("simulator"), "--log-level", "error"]
            stack.enter_context(ros_session(arguments, environment, Rig.transport))
            rig = Rig(processes)
            stack.callback(rig.close)
            for node in graph.nodes:
                if node != "simulator":
                    processes.start(node)
            rig.bring_up()
            yield rig
