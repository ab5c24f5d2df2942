import json
import shutil

import numpy as np
import pytest

from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.tcp.codec import swap_axes
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose
from timelynet_ros.recordings.tcp_run import Labels, read_run, write_frame

IMAGE = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
LABELS = Labels(np.arange(8.0).reshape(4, 2), [Command(0.5, 0.0, 0.25)] * 5)


@pytest.fixture
def run(tmp_path):
    write_frame(tmp_path, 0, IMAGE, Pose(3, 4, 2), 5.0, Guidance((10, 2), Turn.LEFT), LABELS)
    return tmp_path


def change(run, encoding="utf-8", **values):
    path = run / "measurements/0000.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values), encoding)


def test_a_frame_reads_back_as_it_was_written(run):
    (frame,) = read_run(run)
    assert frame.guidance.target == pytest.approx((10, 2))
    assert frame.labels.waypoints == pytest.approx(LABELS.waypoints, abs=1e-3)
    assert frame.labels.commands == LABELS.commands
    assert (frame.image() == IMAGE).all()


def test_a_dataset_pose_gives_tcps_target_point(run):
    change(run, x=95.390, y=-228.017, theta=4.71899, x_target=91.742, y_target=-252.206)
    assert swap_axes(read_run(run)[0].guidance.target) == pytest.approx((-3.81, -24.16), abs=0.01)


def test_carlas_oddities_and_a_byte_order_mark_are_read(run):
    change(run, "utf-8-sig", theta=float("nan"), target_command=-1)
    (frame,) = read_run(run)
    assert (frame.pose.yaw, frame.guidance.turn) == (np.pi / 2, Turn.FOLLOW)


def test_each_fault_names_its_file(run):
    shutil.copy(run / "rgb/0000.png", run / "rgb/0001.png")
    with pytest.raises(InputError, match=r"0001\.png has no matching"):
        read_run(run)
    (run / "rgb/0001.png").unlink()
    (run / "rgb/0000.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"0000\.png"):
        read_run(run)[0].image()
    change(run, speed="fast")
    with pytest.raises(InputError, match=r"0000\.json: speed"):
        read_run(run)
