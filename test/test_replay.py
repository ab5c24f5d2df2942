import csv
import json
import math
import tracemalloc

import numpy as np
import pytest
from bag_makers import NANO_CAMERA, drive, write_bag
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from typer.testing import CliRunner

from timelynet_ros.cli.main import app
from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import replay
from timelynet_ros.evaluation.confidence import judge, miss_interval
from timelynet_ros.evaluation.footage import open_footage, repeated
from timelynet_ros.evaluation.playback import LONGEST_PAUSE_S, at_recorded_times, back_to_back
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.drive import TimedFrame
from timelynet_ros.recordings.bags.topics import Wishes
from timelynet_ros.selection.deadline import DeadlineRule

SENSORS = {"rgb_front": NANO_CAMERA}


class Clock:
    def __init__(self, oversleep_s=0.0):
        self.now_s, self._oversleep_s = 100.0, oversleep_s

    def __call__(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds + self._oversleep_s


def released(times_s, work_s, read_s=0.0, oversleep_s=0.0):
    """Each release, and how long ago it had started when it was handed over."""
    clock = Clock(oversleep_s)

    def frames():
        for time_s in times_s:
            clock.now_s += read_s
            yield TimedFrame(time_s, None, None, 0.0, None)

    for release in at_recorded_times(frames(), clock, clock.sleep):
        yield release, clock() - release.started_s
        clock.now_s += work_s


@pytest.fixture(scope="module")
def play(runtime, tmp_path_factory):
    class Unmeasured(Setup):
        def costs(self, typical=()):
            return runtime.costs()

    def play(records, storage="mcap", fast=True, **rule):
        path = write_bag(tmp_path_factory.mktemp("replay") / "bag", records, storage)
        with open_footage(path, Wishes(), SENSORS) as footage:
            setup = Unmeasured(runtime, DeadlineRule(**rule), Driving())
            player = replay.Replay(setup, footage, 1, 0, fast)
            session = player.session("smallest")
            player.run(session, lambda _: None)
            return player, session, " ".join(player.notes)

    return play


def outcome(session):
    return np.array([(row.deadline_ms, *row.command) for row in session.log.rows])


@pytest.fixture(scope="module")
def plain(play):
    return outcome(play(drive(8, every=16))[1])


@pytest.mark.parametrize(
    ("storage", "changes"),
    [
        ("sqlite3", {"encoding": "rgb8", "padding": 3}),
        ("ros1-lz4", {"encoding": "png", "names": "/my_car"}),
        ("mcap-file", {"encoding": "bgra8", "origin_ns": 0}),
        ("mcap", {"heading": math.pi}),
        ("mcap", {"heading": -1.1, "origin_ns": 1_999_999_999_123_456_789}),
    ],
)
def test_the_same_drive_gives_the_same_deadlines_and_commands(play, plain, storage, changes):
    found = outcome(play(drive(8, every=16, **changes), storage)[1])
    assert len(np.unique(plain[:, 3].round(4))) > 15
    assert np.array_equal(found[:, 0], plain[:, 0])
    assert np.allclose(found, plain, atol=1e-5)


def test_frames_wait_for_their_times_and_waking_late_counts():
    releases = list(released([0, 0.05, 0.1, 3600], work_s=0.01, oversleep_s=0.002))
    starts = [release.started_s - 100 for release, _ in releases]
    assert starts == pytest.approx([0, 0.05, 0.1, 0.112 + LONGEST_PAUSE_S])
    assert [late_s for _, late_s in releases] == pytest.approx([0, 0.002, 0.002, 0.002])


@given(st.integers(0, 40), st.sampled_from([1, 2**22, 2**25]))
def test_back_to_back_every_frame_runs_once_and_reading_is_not_latency(count, size):
    clock, image = Clock(), np.broadcast_to(np.uint8(0), size)

    def frames():
        for number in range(count):
            clock.now_s += 1
            yield TimedFrame(number, image, None, 0.0, None)

    found = [(r.frame.recorded_s, clock() - r.started_s) for r in back_to_back(frames(), clock)]
    assert found == [(number, 0) for number in range(count)]


def test_a_busy_node_takes_the_newest_frame_and_reports_its_age():
    releases = [release for release, _ in released([0, 0.05, 0.1, 0.15, 0.2], work_s=0.12)]
    assert [(r.frame.recorded_s, r.skipped) for r in releases] == [(0, 0), (0.1, 1), (0.2, 1)]
    assert [release.waited_ms for release in releases] == pytest.approx([0, 20, 40])


@given(st.lists(st.integers(0, 99), max_size=20), st.integers(0, 150), st.integers(0, 300))
def test_a_slow_disk_neither_delays_a_frame_nor_skips_one(gaps_ms, work_ms, read_ms):
    times_s, work_s = np.cumsum(gaps_ms) / 1024, work_ms / 1024  # Sums of these are exact.
    slow, quick = (
        [(r.frame.recorded_s, r.skipped, r.waited_ms, late_s) for r, late_s in releases]
        for releases in (released(times_s, work_s, read_ms / 1024), released(times_s, work_s))
    )
    assert slow == quick
    assert sum(1 + skipped for _, skipped, _, _ in slow) == len(times_s)


def test_in_real_time_every_frame_is_run_or_skipped_and_none_is_early(play):
    _, session, notes = play(drive(0.5), fast=False)
    rows = session.log.rows
    assert len(rows) + session.log.skipped_frames == 10
    assert all(row.commanded_s > row.stamp_s - 1e9 - 0.005 for row in rows)
    assert "at their recorded times" in notes


def test_decoding_counts_as_latency_and_a_late_frame_is_accounted_for(play, monkeypatch):
    clock, read = Clock(), replay.View.read

    def slowly(view, message):
        clock.now_s += 0.2 * (message.header.stamp.nanosec == 105_000_000)
        return read(view, message)

    monkeypatch.setattr(replay, "_clock", clock)
    monkeypatch.setattr(replay.View, "read", slowly)
    player, session, _ = play(drive(0.25))
    assert [row.missed for row in session.log.rows] == [False, False, True, False, False]
    *_, late = player.appendix([session.log], [session.summary()])
    (frame,) = (dict(zip(late.table[0], map(float, row), strict=True)) for row in late.table[1:])
    assert frame["Image"] == frame["Latency"] == 200
    assert sum(list(frame.values())[3:]) == pytest.approx(200, abs=0.02)
    assert "a slow image, 1" in late.notes[0]


def test_an_unmatched_view_is_timing_only_and_a_broken_image_is_counted(play):
    records = [record for record in drive(0.25) if record[1] != types.CAMERA_INFO]
    records[4][3]["data"] = [1, 2, 3]
    _, session, notes = play(records)
    assert len(session.log.rows) == 4
    assert "Timing only" in notes
    assert "unreadable: 1" in notes


def test_a_repeated_bag_goes_on_in_time(tmp_path):
    with open_footage(
        write_bag(tmp_path / "bag", drive(0.25, origin_ns=0)), Wishes(), SENSORS
    ) as footage:
        frames = list(repeated(footage, 3))
    assert np.diff([frame.recorded_s for frame in frames]) == pytest.approx([0.05] * 14)
    assert np.diff([frame.motion.stamp_s for frame in frames]) == pytest.approx([0.05] * 14)


@pytest.mark.parametrize("storage", ["mcap-storage", "sqlite3", "ros1"])
def test_a_longer_bag_keeps_no_more_images_in_memory(storage, tmp_path):
    def peak(seconds):
        path = write_bag(tmp_path / f"bag{seconds}", drive(seconds), storage)
        tracemalloc.start()
        with open_footage(path, Wishes(), SENSORS) as footage:
            assert sum(1 for _ in footage.frames()) == 20 * seconds
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    short = peak(6)
    assert (peak(12) - short) / 120 < 0.05 * 224 * 64 * 3


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_interval_is_the_exact_binomial_one(frames, share):
    misses = round(share * frames)
    wanted = binomtest(misses, frames).proportion_ci()
    assert miss_interval(misses, frames) == pytest.approx(tuple(wanted), abs=1e-8)


@pytest.mark.parametrize(
    ("misses", "frames", "passed", "words"),
    [
        (0, 368, True, "Passed"),
        (0, 367, False, "it takes 368 frames"),
        (9, 1000, False, "too few"),
        (11, 1000, False, "above the limit of 1%"),
        (50, 10_000, True, "Passed"),
    ],
)
def test_a_limit_is_met_only_by_the_whole_interval(misses, frames, passed, words):
    run = {"policy": "p", "frames": frames, "miss_rate": misses / frames}
    verdict = judge(run | {"miss_rate_high": miss_interval(misses, frames)[1]}, 0.01)
    assert verdict[0] == passed
    assert words in verdict[1]


@pytest.mark.parametrize(("limit", "status"), [("0.5", 0), ("0.01", 1)])
def test_the_command_reports_on_a_truncated_bag_and_sets_its_status(limit, status, tmp_path):
    file = write_bag(tmp_path / "bag", drive(1, names="/<b>")) / "bag.mcap"
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 52 // 100])
    flags = "--fast --backend onnxruntime --control-distance 100 --largest-deadline 9000"
    arguments = ["replay", str(file.parent), "--out", str(tmp_path), "--max-miss-rate", limit]
    done = CliRunner().invoke(app, [*arguments, *flags.split()], catch_exceptions=False)
    assert done.exit_code == status
    assert "bag.mcap is cut short" in done.output

    (run,) = json.loads((tmp_path / "summary.json").read_text())["runs"]
    rows = list(csv.DictReader((tmp_path / "frames.csv").read_text().splitlines()))
    assert run["frames"] == len(rows) == 10
    assert (run["miss_rate_low"], run["miss_rate_high"]) == miss_interval(0, 10)
    report = (tmp_path / "report.html").read_text()
    assert all(words in report for words in ("Table 5", "TimelyNet-Max", "are lost", "&lt;b&gt;"))
    assert "<b>" not in report


@pytest.mark.parametrize("limit", ["0", "5", "nan"])
def test_a_limit_that_is_no_rate_is_refused(limit):
    with pytest.raises(InputError, match="--max-miss-rate"):
        CliRunner().invoke(app, ["replay", ".", "--max-miss-rate", limit], catch_exceptions=False)
