import json
import shutil

import numpy as np
import pytest
from tcp_makers import RULE_BRAKED, pack_town, write_run

from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose
from timelynet_ros.recordings.dataset import Frames, pack_dataset, read_dataset, split_dataset
from timelynet_ros.recordings.tcp_run import Labels, write_frame


@pytest.fixture
def town(tmp_path):
    write_run(tmp_path / "town01/route0")
    write_run(tmp_path / "town01/too_short", count=4)
    return tmp_path / "town01"


@pytest.mark.parametrize("packed", [False, True])
def test_runs_and_their_packed_index_give_the_same_labels(town, packed):
    features = np.load(town / "route0/supervision/0005.npy", allow_pickle=True).item()["features"]
    if packed:
        pack_town(town)
        shutil.rmtree(town / "route0/measurements")
    info, (frames,) = read_dataset(town.rename(town.with_name("moved")).parent)
    assert (info.camera.width, len(frames), frames[0].guidance.turn) == (96, 6, Turn.FOLLOW)
    frame = frames[1]
    assert frame.image().shape == (64, 96, 3)
    assert (*frame.pose, *frame.guidance.target) == pytest.approx((2, 5, 0, 20, 3))
    assert frame.labels.waypoints == pytest.approx(np.array([[2, 0], [4, 0], [6, 0], [8, 0]]))
    assert frame.labels.commands == [Command(0.5, 0, -n / 64) for n in range(1, 6)]
    beliefs, value, roach_features = frame.labels.roach
    assert beliefs[0].tolist() == [[3, 2], [5, 5]]
    assert beliefs[RULE_BRAKED - 1] == pytest.approx(np.array([[0.8, 5.5], [6, 5]]))
    assert value == 1
    assert (roach_features[4] == features).all()


def test_labels_are_only_those_that_were_recorded(tmp_path):
    driven = read_dataset(write_run(tmp_path / "driven", roach=False))[1][0][0].labels
    assert (len(driven.commands), driven.roach) == (5, None)
    run = write_run(tmp_path / "watched", actions=False)
    for path in run.glob("*/0006.*"):
        path.unlink()
    (frames,) = read_dataset(run)[1]
    assert [frame.labels.commands for frame in frames] == [None, None]


def test_tcps_validation_towns_or_a_lone_towns_end_are_held_out(town):
    lone = split_dataset(town)
    assert [frame.pose.x for frame in (*lone.training, *lone.held_out)] == [0, 2, 4, 6, 8, 10]
    assert len(lone.held_out) == 1
    write_run(town.parent / "town01_val/route0", count=6)
    write_run(town.parent / "town03/route0", count=7)
    split = split_dataset(town.parent)
    assert (split.towns, len(split.training), len(split.held_out)) == (2, 9, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.pop("future_x"), "future_x is missing"),
        (lambda d: d["speed"].pop(), r"speed is not \(6,\) numbers"),
        (lambda d: d["target_command"].__setitem__(0, 9), "target_command"),
        (lambda d: d["front_img"].__setitem__(0, ["/../rgb/0000.png"]), "front_img"),
        (
            lambda d: d["front_img"].__setitem__(0, ["/t/route0/rgb/0099.png"]),
            r"0099\.png is missing",
        ),
    ],
)
def test_a_faulty_index_is_named(town, change, message):
    pack_town(town)
    content = np.load(town / "packed_data.npy", allow_pickle=True).item()
    change(content)
    np.save(town / "packed_data.npy", content)
    with pytest.raises(InputError, match=message):
        read_dataset(town.parent)


def test_missing_data_is_named(town, tmp_path):
    (town / "route0/supervision/0003.npy").unlink()
    with pytest.raises(InputError, match=r"0003\.npy is missing"):
        read_dataset(town)
    with pytest.raises(InputError, match="no frames to learn from"):
        read_dataset(town / "too_short")
    with pytest.raises(InputError, match="not a folder"):
        read_dataset(tmp_path / "absent")


def test_our_frames_are_read_only_when_asked_for_and_each_kind_has_an_example(town):
    scene = np.zeros((32, 48, 3), np.uint8), Pose(3, 4, 2), 5.0, Guidance((10, 2), Turn.LEFT)
    for number in range(3):
        write_frame(town / "watched", number, *scene, Labels(np.ones((4, 2))))
    last = town / "watched/measurements/0002.json"
    last.write_text(json.dumps(json.loads(last.read_text()) | {"expert_waypoints": None}))
    frames = Frames(read_dataset(town)[1])
    assert len(frames) == 6 + 3
    assert [bool(frame.labels.roach) for frame in frames.examples()] == [True] * 6 + [False]
    with pytest.raises(InputError, match=r"0002\.png has no expert labels"):
        frames[-1]


@pytest.mark.parametrize("commands", [None, [Command(0.5, 0.0, 0.25)] * 5])
def test_our_frames_are_packed_as_tcps_are(town, tmp_path, commands):
    ours, waypoints = tmp_path / "ours", np.arange(8.0).reshape(4, 2)
    scene = np.zeros((32, 48, 3), np.uint8), Pose(3, 4, 2), 5.0, Guidance((10, 2), Turn.LEFT)
    write_frame(ours / "town/run0", 0, *scene, Labels(waypoints, commands))
    pack_dataset(ours)
    pack_town(town)
    written, published = (
        np.load(folder / "packed_data.npy", allow_pickle=True).item()
        for folder in (ours / "town", town)
    )
    assert {k: np.shape(v[0]) for k, v in written.items()} == {
        k: np.shape(v[0]) for k, v in published.items()
    }
    assert written["front_img"] == [["/town/run0/rgb/0000.png"]]
    assert b"numpy._core" not in (ours / "town/packed_data.npy").read_bytes()
    frame = read_dataset(ours)[1][0][0]
    assert frame.guidance.target == pytest.approx((10, 2))
    assert frame.labels.waypoints == pytest.approx(waypoints, abs=1e-3)
    assert (frame.labels.commands, frame.labels.roach) == (commands, None)
