"""Closed-loop evaluation through its Python objects."""

import itertools
import socket
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import closed_loop, experiments, virtual_drive
from timelynet_ros.evaluation.closed_loop import Evaluation
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.evaluation.virtual_drive import Conditions, SteadyClock
from timelynet_ros.evaluation.workers import Workers
from timelynet_ros.page import write_results
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.sim.trips import Trips

SHORT = Trips(route_m=60)


@pytest.fixture(scope="module")
def setup(runtime):
    return Setup(runtime, DeadlineRule(), Driving())


def test_workers_drive_exactly_as_one_process_does(setup):
    logs = []
    for jobs in (1, 2):
        evaluation = Evaluation(setup, Conditions(SHORT, period_ms=100), 3, Workers(jobs))
        session = evaluation.session("smallest")
        evaluation.run(session, lambda _: None)
        logs.append(session.log)
    alone, spread = ([(row.stamp_s, row.command) for row in log.rows] for log in logs)
    assert alone == spread
    assert all(a[0] < b[0] for a, b in itertools.pairwise(alone))
    summary = session.summary()
    assert summary["hazards"] == 3
    assert summary["expert_collisions"] == 0
    assert summary["driving_score_low"] <= summary["driving_score"] <= summary["driving_score_high"]


def test_one_job_opens_no_second_engine_and_an_interrupt_keeps_the_intervals(setup, monkeypatch):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(virtual_drive, "_runtime", Mock(side_effect=AssertionError))
    monkeypatch.setattr(closed_loop, "_intervals", resample := Mock(wraps=closed_loop._intervals))
    evaluation = Evaluation(setup, Conditions(Trips(route_m=30), "off", False, 100), 3, Workers(1))
    session = evaluation.session("smallest")
    with pytest.raises(KeyboardInterrupt):
        evaluation.run(session, interrupt)
    assert (len(session.log.routes), resample.call_count) == (2, 1)
    assert "driving_score_low" in session.log.extras


def test_a_cluster_that_is_absent_or_would_stay_unused_is_refused(monkeypatch):
    ray = Mock(is_initialized=lambda: False, cluster_resources=lambda: {"CPU": 4.0})
    for name in ("ray", "ray.util.joblib"):
        monkeypatch.setitem(sys.modules, name, ray)
    with socket.socket() as head:
        head.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{head.getsockname()[1]}"
        with pytest.raises(InputError, match="nothing answers"):
            Workers(None, f"ray://{address}").check()
        ray.init.assert_not_called()
        head.listen()
        Workers(None, address).check()
        with pytest.raises(InputError, match="two jobs or more"):
            Workers(1, address).check()


def test_a_worker_that_is_slowed_down_measures_the_same_latency(runtime):
    now_s, cost_s = 0.0, 0.01

    def action(*_):
        nonlocal now_s
        now_s += cost_s

    engine = SimpleNamespace(work_clock=lambda: now_s)
    setup = SimpleNamespace(
        runtime=SimpleNamespace(engine=engine), driver=lambda _: SimpleNamespace(action=action)
    )
    costs = runtime.costs()
    clock = SteadyClock(setup, costs)
    for cost_s in (0.01, 0.03):  # noqa: B007
        for _ in range(3):
            clock.calibrate(None)
        started_s = clock()
        action()
        assert 1e3 * (clock() - started_s) == pytest.approx(costs.frame_ms(costs.space.largest))


def test_an_experiment_has_a_bar_for_each_point_and_baseline(setup, tmp_path, monkeypatch):
    design = experiments.DESIGNS["baselines"]
    monkeypatch.setitem(
        experiments.DESIGNS, "baselines", design._replace(points=design.points[2:3])
    )
    laboratory = experiments.Laboratory([setup, setup], Trips(route_m=35), 1, Workers(1))
    section = laboratory.run("baselines", lambda _: None)
    assert [row[0] for row in section.table[1:3]] == ["adaptive, 15 m/s", "nano, 5 m/s"]
    peaks = [run["peak_speed_mps"] for run in laboratory.summary["baselines"]]
    assert peaks[1] < 5.5
    assert peaks[1] < peaks[3]
    write_results(tmp_path, "", laboratory.summary, laboratory.sections)
    assert "data:image/svg" in (tmp_path / "report.html").read_text()
