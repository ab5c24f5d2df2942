"""The monitor's record of a live drive, without ROS."""

import resource

import numpy as np
import pytest

from timelynet_ros.driving.gate import State
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.journal import Journal
from timelynet_ros.evaluation.log import FrameRow, RunLog
from timelynet_ros.evaluation.metrics import summarise
from timelynet_ros.evaluation.recorder import Recorder
from timelynet_ros.geometry import Polyline, Pose
from timelynet_ros.nodes.restarts import REFUSED, Restarts

PATH = Polyline(np.array([[0.0, 0.0], [500.0, 0.0]]))


def open_recorder(path, resume=False):
    journal = Journal(path, resume)
    recorder = Recorder(RunLog("adaptive", 8.0), journal, may_time_out=True)
    recorder.on_route(PATH)
    return recorder, journal


def drive(recorder, frames, clock=0.0):
    for frame in frames:
        stamp = clock + frame / 20
        latency = 12.0 if frame % 10 == 0 else 6.0
        row = FrameRow(
            stamp, 10.0, 10.0, latency, 4.0, latency - 2, 0.0, stamp, (0,), Command(1, 0, 0)
        )
        recorder.on_image(stamp, lambda: {"camera": np.zeros((4, 4, 3), np.uint8)})
        recorder.on_frame(row, Guidance((30.0, 0.0), Turn.FOLLOW), age_ms=1.0)
        recorder.on_motion(Motion(stamp, Pose(frame / 2, 0.2, 0.0), 10.0))


def test_the_overhead_in_the_report_is_the_measured_one(tmp_path):
    recorder, _ = open_recorder(tmp_path / "journal")
    drive(recorder, range(40))
    log = recorder.finish()
    assert (log.rows[1].predicted_ms, log.largest_ms) == (6.0, 10.0)
    assert summarise(log, None)["miss_rate"] == 0.1


def test_a_recorder_carries_on_after_a_crash_in_mid_line(tmp_path):
    first, journal = open_recorder(tmp_path / "journal")
    drive(first, range(100))
    first.on_gate(1.0, State.DRIVING, "")
    first.on_gate(2.0, State.BRAKING, "the control is late")
    first.on_lane_invasion(3.0, [2])
    for stamp in (4.0, 4.05, 4.1):
        first.on_collision(stamp)
    journal.flush()
    with (tmp_path / "journal").open("ab") as file:
        file.write(b'["frame",[5.')

    second, _ = open_recorder(tmp_path / "journal", resume=True)
    second.on_gate(1.0, State.DRIVING, "")  # A latched topic tells its past again.
    second.on_gate(2.0, State.BRAKING, "the control is late")
    drive(second, range(200, 300))
    log = second.finish()
    summary = summarise(log, None)
    counted = [summary[key] for key in ("frames", "gate_fallbacks", "collisions", "lane_invasions")]
    assert counted == [200, 1, 1, 1]
    assert summary["distance_m"] == pytest.approx(149.5)
    assert [route.ending for route in log.routes] == [""]
    assert "solid line" in log.events[1][1]


@pytest.mark.parametrize("jump", [-1000.0, 1000.0])
def test_a_clock_that_jumps_is_no_time_out(tmp_path, jump):
    recorder, _ = open_recorder(tmp_path / "journal")
    drive(recorder, range(40), clock=2000.0)
    drive(recorder, range(40, 80), clock=2000.0 + jump)
    summary = summarise(recorder.finish(), None)
    assert not recorder.route.ending
    assert summary["mean_speed_mps"] == pytest.approx(10, rel=0.02)
    assert (summary["frames"], summary["skipped_frames"]) == (80, 0)


def test_frames_whose_command_never_came_count_as_a_miss(tmp_path):
    recorder, _ = open_recorder(tmp_path / "journal")
    drive(recorder, range(1, 10))
    for frame in range(10, 50):
        recorder.on_image(frame / 20, None)
    assert summarise(recorder.finish(), None)["miss_rate"] == 0.1


def test_a_full_disk_loses_no_entry(tmp_path):
    journal, usual = Journal(tmp_path / "journal", False), resource.getrlimit(resource.RLIMIT_FSIZE)
    expected = [["note", number] for number in range(50)]
    for entry in expected:
        journal.add(*entry)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        journal.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "Cannot write" in journal.fault
    assert list(journal.entries()) == expected
    journal.flush()
    assert not journal.fault
    assert list(Journal(tmp_path / "journal", True).entries()) == expected


def test_a_journal_of_another_version_is_refused(tmp_path):
    (tmp_path / "journal").write_text('["format_version",2]\n')
    with pytest.raises(InputError, match="version"):
        Journal(tmp_path / "journal", True)


def test_a_node_restarts_unless_that_cannot_help():
    restarts = Restarts()
    assert restarts.refusal("selector", REFUSED, 0.0)
    assert restarts.refusal("simulator", -9, 0.0)
    assert not any(restarts.refusal("monitor", -9, 20.0 * crash) for crash in range(20))
    refusals = [restarts.refusal("selector", 1, float(crash)) for crash in range(6)]
    assert [bool(refusal) for refusal in refusals] == [False] * 5 + [True]
