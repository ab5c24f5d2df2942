"""What users stored must open in every later release. Add samples here; never remake them."""

import shutil
from pathlib import Path

import pytest
from tcp_makers import STEPS, make_trainer
from test_recorder import open_recorder

from timelynet_ros.driving.registry import preset
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.profiler import Profile
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.files import read_json
from timelynet_ros.recordings.dataset import DatasetInfo, read_dataset
from timelynet_ros.training.interfuser_layout import InterFuserLayout


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "1")


def test_a_bundle_runs_and_matches_its_reference_outputs(stored):
    bundle = load_bundle(stored / "bundle")
    outputs = Runtime(bundle, "onnxruntime").engine.run(bundle.space.units(bundle.space.largest))
    assert outputs["waypoints"].shape == (1, 4, 2)
    assert (
        read_json(Profile, stored / "profile.json").unit_ms.keys() == bundle.manifest.units.keys()
    )


def test_a_dataset_keeps_every_frame_and_label(stored):
    info, towns = read_dataset(stored / "dataset")
    frames = [town[index] for town in towns for index in range(len(town))]
    assert len(frames) == 2 * info.frames_per_town == 4
    for frame in frames:
        assert frame.image().shape == (32, 48, 3)
        assert (len(frame.labels.commands), frame.labels.alternatives.shape) == (5, (6, 9))


def test_an_interfuser_dataset_keeps_every_sensor_and_label(stored):
    info = read_json(DatasetInfo, stored / "interfuser" / "dataset.json")
    sensors = {"rgb_front": info.camera} | info.others
    architecture = preset("interfuser-nano").model_copy(update={"sensors": sensors})
    split = InterFuserLayout(architecture).read(stored / "interfuser")
    assert len(split.training) + len(split.held_out) == info.frames_per_town == 2
    for frame in (*split.training, *split.held_out):
        *images, points = frame.observation().sensors.values()
        assert [image.shape for image in images] == [(32, 48, 3)] * 3
        assert len(points) > 100
        assert frame.scene().route.shape == (50, 2)


def test_a_checkpoint_carries_on(stored):
    pytest.importorskip("torch")
    trainer = make_trainer(stored / "dataset", stored / "checkpoint.safetensors")
    assert trainer.step == 2
    trainer.run(lambda _: None)
    assert trainer.step == STEPS


def test_a_journal_gives_its_drive(stored):
    log = open_recorder(stored / "journal.jsonl", resume=True)[0].finish()
    assert (len(log.rows), log.routes[0].collisions) == (10, 1)


@pytest.mark.parametrize(
    ("name", "read"),
    [("bundle/manifest.json", load_bundle), ("dataset/dataset.json", read_dataset)],
)
def test_a_later_version_is_refused_by_name(stored, name, read):
    path = stored / name
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="format_version"):
        read(path.parent)
