import itertools
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
from bag_makers import NANO_CAMERA, camera_info, drive, motions, odometry, picture, route, write_bag

from timelynet_ros.driving.route import Turn
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.driving.view import View, pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.topics import Wishes
from timelynet_ros.recordings.dataset import read_dataset
from timelynet_ros.sensors import FRONT_CAMERA, Camera
from timelynet_ros.training import from_bag

NARROW = pinhole(Camera(width=224, height=64, fov_deg=70))


def collect(root, *bags, camera=NANO_CAMERA):
    notes = from_bag.collect_bags(root, bags, camera, Wishes(), lambda _: None)
    info, parts = read_dataset(root)
    return info, parts, [frame for part in parts for frame in part], " ".join(notes)


def replaced(records, kind, fields):
    return [(t, k, ns, fields(ns) if k == kind else old) for t, k, ns, old in records]


def files(root):
    return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """Its planned route goes straight on, where the car turned left."""
    plan = "/plan", types.PATH, 10**18, route([(0, 0), (200, 0)])
    return write_bag(tmp_path_factory.mktemp("bag") / "bag", [plan, *drive(10, every=8)])


def test_labels_targets_and_turns_come_from_the_path_driven(bag, tmp_path):
    info, parts, frames, _ = collect(tmp_path, bag)
    assert (info.camera, info.lens) == (NANO_CAMERA, pinhole(NANO_CAMERA))
    assert (len(parts), len(frames)) == (10, 40)  # The last 2 s have no future.
    truth = [motion.at(motion.stamp_s + 0.005) for motion in motions(10)]  # At the images.
    for tick, frame in zip(itertools.count(0, 8), frames):
        later = [truth[tick + 20 * step].pose[:2] for step in (1, 2, 3, 4)]
        assert np.allclose(frame.labels.waypoints, truth[tick].pose.to_body(later), atol=0.01)
        assert np.array_equal(frame.image(), picture(tick % 64))
        target = frame.pose.to_world(frame.guidance.target)
        assert min(math.dist(target, motion.pose[:2]) for motion in truth) < 0.3
    assert frames[20].guidance.turn == Turn.LEFT


def test_a_killed_run_carries_on_and_no_bag_is_added_twice(bag, tmp_path, monkeypatch):
    collect(tmp_path / "unbroken", bag)
    write, written = from_bag.write_frame, []

    def write_until_killed(*frame):
        written.append(write(*frame))
        if len(written) == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(from_bag, "write_frame", write_until_killed)
    with pytest.raises(KeyboardInterrupt):
        collect(tmp_path / "broken", bag)
    assert sum(map(len, read_dataset(tmp_path / "broken")[1])) == 8
    collect(tmp_path / "broken", bag, shutil.copytree(bag, tmp_path / "renamed"))
    assert len(written) == 10 + 32
    assert files(tmp_path / "broken") == files(tmp_path / "unbroken")


def test_bags_of_one_camera_share_a_dataset_and_another_is_refused(bag, tmp_path):
    second = write_bag(tmp_path / "second", drive(3, every=8, heading=1.0), "ros1")
    collect(tmp_path / "data", bag)
    assert len(collect(tmp_path / "data", second)[2]) == 40 + 5
    other = replaced(drive(3, every=8), types.CAMERA_INFO, lambda _: camera_info(NARROW))
    with pytest.raises(InputError, match="another camera"):
        collect(tmp_path / "data", write_bag(tmp_path / "other", other))


def test_waits_are_thinned_and_no_label_spans_a_jump_or_reversing(tmp_path):
    def eventful(time_ns):
        time_s = time_ns / 1e9
        x = np.interp(time_s, (0, 6, 12, 13, 16), (0, 0, 30, 25, 40)) + 500 * (time_s > 9)
        speed_mps = 0 if time_s < 6 else -5 if 12 < time_s <= 13 else 5
        return odometry(time_ns, Motion(time_s, Pose(x, 0, 0), speed_mps))

    records = replaced(drive(16, every=8, origin_ns=0), types.ODOMETRY, eventful)
    frames = collect(tmp_path / "data", write_bag(tmp_path / "bag", records))[2]
    ahead = np.array([frame.labels.waypoints[:, 0] for frame in frames])
    assert 4 <= np.sum(ahead[:, -1] < 0.2) <= 5
    assert ahead.max() == pytest.approx(10, abs=0.01)
    assert np.diff(ahead).min() >= 0


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (drive(1.9, every=8), "nothing to learn from"),
        ((r for r in drive(3, every=8) if r[1] != types.CAMERA_INFO), "no calibration"),
    ],
)
def test_a_bag_that_cannot_teach_is_refused_and_leaves_nothing(records, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        collect(tmp_path / "data", write_bag(tmp_path / "bag", records))
    assert not (tmp_path / "data").exists()


def test_the_command_needs_no_torch(bag, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "timelynet_ros.cli", "collect"]
    command += ["--from-bag", bag, "--out", tmp_path, "--camera", "/cam/image"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "40 labelled frames" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rosbags" in imported
    assert not imported & {"torch", "rclpy"}


def test_one_bag_from_a_narrow_lens_trains_a_model_whose_view_it_matches(tmp_path):
    pytest.importorskip("torch")
    from timelynet_ros.driving.tcp.presets import TcpShape
    from timelynet_ros.engine.architecture import Architecture
    from timelynet_ros.engine.bundle import load_bundle
    from timelynet_ros.selection.space import SearchSpace
    from timelynet_ros.training.train import train

    camera = Camera(width=112, height=32)
    space = SearchSpace(
        stem_channels=(8, 8), widths=(8,), base_depths=(1,), extra_depths=(0, 1), expands=(1,)
    )
    tiny = Architecture(sensors={FRONT_CAMERA: camera}, space=space, heads=TcpShape(hidden=32))
    records = replaced(drive(3, every=8), types.CAMERA_INFO, lambda _: camera_info(NARROW))
    notes = collect(tmp_path / "data", write_bag(tmp_path / "bag", records), camera=camera)[3]
    assert "will see 69° across" in notes
    train([tmp_path / "data"], tmp_path / "model", "tiny", tiny, 2, 0, lambda _: None)
    manifest = load_bundle(tmp_path / "model").manifest
    assert manifest.trained_on.lens == NARROW
    assert View(manifest.architecture.sensors[FRONT_CAMERA], NARROW).mismatch is None
