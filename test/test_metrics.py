import numpy as np
import pytest

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.evaluation.journal import Journal
from timelynet_ros.evaluation.log import FrameRow, RunLog
from timelynet_ros.evaluation.metrics import summarise
from timelynet_ros.evaluation.quality import control_quality
from timelynet_ros.evaluation.recorder import Recorder
from timelynet_ros.evaluation.report import write_report
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.geometry import Polyline, Pose

AHEAD = Guidance((30, 0), Turn.FOLLOW)


def row(stamp, latency=10.0, deadline=20.0):
    return FrameRow(stamp, 10.0, deadline, latency, 10.0, 9.0, 0.0, stamp, (0, 1), Command(0, 0, 0))


def drive(offset_at, metres=100):
    score = RouteScore(Polyline(np.array([(0, 0), (100, 0)])))
    for x in np.arange(0, metres, 0.1).tolist():
        score.update(Motion(x / 10, Pose(x, offset_at(x), 0), 10))
    return score


def test_misses_and_work_follow_their_definitions():
    log = RunLog("p", largest_ms=40)
    for frame in (row(0), row(0.1, 21), row(0.2, 500), row(0.3, deadline=100)):
        log.add(frame, None)
    summary = summarise(log, None)
    assert (summary["miss_rate"], summary["longest_miss_streak"]) == (0.5, 2)
    assert summary["latency_ms"]["max"] == 500
    assert summary["work_ratio"] == pytest.approx((3 * 10 / 20 + 10 / 40) / 4)
    assert summary["metres_between_commands"]["p50"] == pytest.approx(1)


def test_quality_is_the_mean_closeness_of_the_three_channels():
    assert control_quality((0.5, 0, 0.1), (0.25, 0, -0.9), (0.5, 1, 0.2)) == pytest.approx(0.5)


def test_a_route_is_scored_over_distance():
    score = drive(lambda x: 1.2 * x / 100)
    assert score.completion == 1
    assert score.error_m2 / score.distance_m == pytest.approx(0.6, abs=0.02)
    assert score.driving_score == pytest.approx(2 / 3, abs=0.02)
    score.collisions = 2
    assert score.driving_score == pytest.approx(1 / 6, abs=0.01)


def test_leaving_the_route_ends_it():
    score = drive(lambda x: max(x - 40, 0))
    assert (score.ending, round(score.completion, 2)) == ("left the route", 0.46)


def test_the_sample_of_frames_stays_small_and_even():
    log = RunLog("p", largest_ms=40)
    for index in range(5000):
        log.add(row(index), Observation({}, None, AHEAD))
    assert len(log.samples) == 256
    assert np.mean(list(log.samples)) == pytest.approx(2500, rel=0.1)
    assert len({index % 48 for index in log.samples}) > 40


def test_the_recorder_counts_skipped_frames_and_each_contact_once(tmp_path):
    recorder = Recorder(RunLog("p", 40), Journal(tmp_path / "journal", False), True)
    recorder.on_route(Polyline(np.array([(0, 0), (100, 0)])))
    for stamp in range(10):
        recorder.on_image(stamp, lambda: {"camera": np.zeros((2, 2, 3))})
        if stamp in (3, 4, 7, 9):
            recorder.on_frame(row(stamp), AHEAD, 0.0)
    for stamp in (5.0, 5.05, 5.1, 9.0):
        recorder.on_collision(stamp)
    assert (recorder.finish().skipped_frames, recorder.route.collisions) == (3, 2)


def test_a_command_that_never_came_is_a_miss(tmp_path):
    recorder = Recorder(RunLog("p", 40), Journal(tmp_path / "journal", False), True)
    recorder.on_route(Polyline(np.array([(0, 0), (100, 0)])))
    recorder.on_frame(row(0), AHEAD, 0.0)
    for stamp in range(1, 6):
        recorder.on_image(stamp, lambda: {"camera": np.zeros((2, 2, 3))})
    assert [frame.missed for frame in recorder.finish().rows] == [False, True]


def test_a_route_joined_half_way_is_scored_from_there():
    score = RouteScore(Polyline(np.array([(0, 0), (200, 0)])))
    for x in range(100, 151):
        score.update(Motion(x / 10, Pose(x, 0, 0), 10))
    assert score.completion == pytest.approx(0.5)


def test_a_report_keeps_users_text_as_text_and_copes_with_no_frames(tmp_path):
    log = RunLog("p", largest_ms=40)
    write_report(tmp_path, "t", ["<script>alert(1)</script>"], [log], [summarise(log, None)])
    html = (tmp_path / "report.html").read_text()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_the_recorder_measures_how_much_slower_than_its_profile_the_graph_ran(tmp_path):
    recorder = Recorder(RunLog("p", 40), Journal(tmp_path / "journal", False), True)
    for stamp, network_ms in enumerate((16.0, 16.0, 90.0)):  # Profiled at 10 ms, with 2 around it.
        recorder.on_frame(row(stamp, network_ms + 2)._replace(network_ms=network_ms), AHEAD, 0.0)
    recorder.finish()
    assert (recorder.overhead_ms, recorder.slowdown) == (2, 1.5)
