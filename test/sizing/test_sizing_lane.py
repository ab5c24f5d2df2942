"""From a bundle's subnets to a control distance."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from timelynet_ros.cli.size import size
from timelynet_ros.driving.manoeuvres import read_itinerary
from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.driving.tracker import Trajectory
from timelynet_ros.driving.vehicle import Vehicle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import lane_report, lane_study
from timelynet_ros.evaluation.lane_study import LaneStudy
from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.evaluation.plan_errors import Frame, keeps_lane, plan_error_m
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.geometry import Polyline
from timelynet_ros.page import write_results
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.sim.trips import Trips
from timelynet_ros.sizing import Tube
from timelynet_ros.sizing.distance import HEADROOM, Advice, Candidate
from timelynet_ros.sizing.lane import HORIZON_S, LaneLoop

ERRORS_M = np.array([0.05, 0.1, 0.15, 0.2])


def advise(*options, speeds=(5.0, 15.0), **rule):
    """Each option is a latency in ms and a factor on the errors."""
    candidates = [
        Candidate((rank,), ms, dict.fromkeys(speeds, factor * ERRORS_M))
        for rank, (ms, factor) in enumerate(options)
    ]
    return Advice.of(candidates, Vehicle(), DeadlineRule(**rule))


def widest_offset_m(loop, errors_by_step):
    state, widest_m = np.zeros(len(loop.system.phi)), 0.0
    for errors_m in errors_by_step:
        state = loop.step(state, errors_m)
        widest_m = max(widest_m, abs(state[0]))
    return widest_m


@pytest.mark.parametrize(("speed_mps", "period_s"), [(5.0, 0.084), (15.0, 0.043)])
def test_the_nonlinear_loop_reaches_the_bound_only_under_the_worst_errors(speed_mps, period_s):
    loop, steps = LaneLoop(speed_mps, period_s, Vehicle()), math.ceil(HORIZON_S / period_s)
    bound_m = loop.deviation_m(ERRORS_M)
    worst = np.sign(Tube.of(loop.system, steps).noise[:0:-1, 0])
    assert widest_offset_m(loop, worst * ERRORS_M) == pytest.approx(bound_m, rel=0.03)
    signs = np.random.default_rng(0).choice((-1, 1), worst.shape)
    assert widest_offset_m(loop, signs * ERRORS_M) < bound_m


def test_an_unstable_loop_has_no_bound():
    assert LaneLoop(30.0, 2.0, Vehicle()).deviation_m(ERRORS_M) == math.inf


def test_an_accurate_subnet_is_waited_for_and_a_worse_one_is_not():
    advice = advise((84, 1.5), (20, 2.0), (50, 1.0))
    assert [advice.best(speed).candidate.latency_ms for speed in advice.bounds] == [50, 50]
    advice = advise((84, 1.0), (20, 2.0), (50, 1.5))
    assert advice.recommended.control_distance_m == pytest.approx(HEADROOM * 15 * 0.084, abs=0.01)
    assert advice.recommended.excess == 0


def test_no_setting_asks_for_more_than_the_device_can_do():
    advice = advise((20, 1.0), (50, 2.0), (84, 3.0), largest_deadline_ms=60)
    for setting in advice.settings:
        rule = DeadlineRule(control_distance_m=setting.control_distance_m, largest_deadline_ms=60)
        assert all(b.candidate.latency_ms < rule.deadline_ms(b.speed_mps) for b in setting.bounds)
    assert advice.recommended is advice.settings[0]


@pytest.mark.parametrize(
    ("largest_deadline_ms", "message"), [(100, "Raise --largest-deadline"), (900, "lower --speed")]
)
def test_a_device_that_is_too_slow_is_told_so(largest_deadline_ms, message):
    with pytest.raises(InputError, match=message):
        advise((300, 1.0), largest_deadline_ms=largest_deadline_ms)


def test_both_caveats_stand_beside_the_result(tmp_path):
    advice = advise((40, 1.0), (300, 0.5), largest_deadline_ms=900)
    sections = lane_report.sections(advice, [], [])
    write_results(tmp_path, "", lane_report.summarise(advice, [], []), sections)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [option["deviation_bound_m"] is None for option in summary["options"]] == [0, 1, 0, 1]
    assert f"{summary['deviation_bound_m']:.3f} m" in sections[0].verdict[0]
    for said in (sections[0].notes, summary["caveats"]):
        assert "not a worst case" in said[0]
        assert "constant period" in said[1]


@pytest.mark.parametrize("planned_mps", [4.0, 10.0, 16.0])
def test_only_the_sideways_part_of_a_plans_error_counts(planned_mps):
    times = 0.5 * np.arange(5)
    plan = Trajectory(0.0, 0.5, np.column_stack([planned_mps * times, np.full(5, -0.2)]))
    driver = SimpleNamespace(reset=lambda: None, drive=lambda *_: SimpleNamespace(trajectory=plan))
    frame = Frame(None, np.column_stack([10 * times[1:], np.zeros(4)]))
    assert plan_error_m(driver, frame, ()) == pytest.approx([0.2] * 4)


def test_a_lane_is_kept_away_from_turns_and_ends():
    angles = np.linspace(0, math.pi / 2, 30)
    bend = np.column_stack([100 + 10 * np.sin(angles), 10 - 10 * np.cos(angles)])
    itinerary = read_itinerary(Polyline(np.vstack([(0, 0), bend, (110, 110)])))
    kept = [s for s in range(10, 220, 15) if keeps_lane(itinerary, s, 10.0)]
    assert kept == [40, 55, 70, 160, 175, 190]


def test_a_bundle_is_measured_and_its_bound_driven(runtime, monkeypatch):
    unit_ms = {name: unit.weights / 1e5 for name, unit in runtime.bundle.manifest.units.items()}
    monkeypatch.setattr(Runtime, "profile", lambda _: SimpleNamespace(unit_ms=unit_ms))
    monkeypatch.setattr(Setup, "costs", lambda _: runtime.costs())
    setup = Setup(runtime, DeadlineRule(), Driving(controller="tracker"))
    study = LaneStudy(setup, Trips(3, route_m=45), count=1, largest_ms=84)
    with pytest.raises(InputError, match="frames of lane keeping at 15 m/s"):
        study.advise([15.0], 0.95, lambda _: None)
    monkeypatch.setattr(lane_study, "_FEWEST_FRAMES", 1)
    *_, bound, largest = study.advise([5.0], 0.95, lambda _: None).bounds[5.0]
    assert largest.candidate.latency_ms == pytest.approx(84)
    assert 0 < bound.deviation_m < 1

    ran, add = set(), RunLog.add
    monkeypatch.setattr(RunLog, "add", lambda log, row, o: (ran.add(row.subnet), add(log, row, o)))
    check = study.check(bound._replace(deviation_m=1.0), 1, lambda _: None)
    assert (check.completed, check.share_within) == (1, 1.0)
    assert ran == {bound.candidate.subnet}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a PROBLEM file or --model"),
        (["a.yaml", "--model", "nano"], "either a PROBLEM file or --model"),
        (["a.yaml", "--map", "a.xodr"], "--map applies only with --model"),
        (["--model", "nano", "--budget", "3"], "--budget applies only with a PROBLEM"),
        (["--model", "orin", "--backend", "onnxruntime"], "Give a trained --model"),
    ],
)
def test_a_muddled_request_is_refused(arguments, message):
    app = typer.Typer()
    app.command()(size)
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
