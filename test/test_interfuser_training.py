"""InterFuser's dataset layout, and training on it."""

import json
import shutil

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("FrEIA")

import torch

from timelynet_ros.driving import registry
from timelynet_ros.driving.interfuser.density import Body
from timelynet_ros.driving.interfuser.presets import InterFuserShape
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose
from timelynet_ros.models.model import Model
from timelynet_ros.recordings.interfuser_run import InterFuserFrame, Scene
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.training.collect import Collection, collect
from timelynet_ros.training.interfuser_layout import LIST, InterFuserLayout
from timelynet_ros.training.interfuser_lessons import InterFuserLessons
from timelynet_ros.training.recipe import Recipe
from timelynet_ros.training.train import Options, train
from timelynet_ros.training.trainer import Trainer

NANO = registry.preset("interfuser-nano")
SPACE = SearchSpace(
    stem_channels=(4, 8),
    widths=(8, 8, 8, 8),
    base_depths=(1, 1, 1, 1),
    extra_depths=(0,),
    expands=(1, 2),
)


def tiny(extended):
    heads = InterFuserShape.of(NANO).model_copy(update={"extended": extended, "width": 16})
    return Architecture(sensors=NANO.sensors, space=SPACE, heads=heads)


def quietly(_share):
    pass


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    collect(root, Collection(NANO, seed=0, frames_per_town=12), 1, quietly)
    return root


def test_a_frame_is_stored_in_carlas_axes_and_read_back(tmp_path):
    frame, car = InterFuserFrame(tmp_path, 3, NANO.sensors), Pose(10.0, 20.0, np.pi / 2)
    readings = {name: camera.blank()[..., :3] for name, camera in NANO.cameras.items()}
    readings["lidar"] = np.array([[11.3, 2.0, 1.0]])
    body = Body(Pose(8.0, 1.0, 0.5), 2.0, 1.0, 3.0)
    scene = Scene(np.array([[0.0, 0.5], [1.0, 0.5]]), [body], Pose(20.0, 0.0, 0.0), True, True)
    frame.write(Observation(readings, Motion(0, car, 4.0), Guidance((10.0, 2.0), Turn.LEFT)), scene)

    stored = json.loads((tmp_path / "measurements/0003.json").read_text())
    names = "gps_x", "gps_y", "x", "y", "theta", "x_command", "y_command"
    assert [stored[name] for name in names] == pytest.approx([20, 10, 10, -20, 0, 30, 8])
    actors = json.loads((tmp_path / "actors_data/0003.json").read_text())
    assert actors["1"]["loc"] == pytest.approx([9, -28, 0])
    assert np.load(tmp_path / "lidar/0003.npy").tolist() == [[2, 10, -1.5]]

    seen, labels = frame.observation(), frame.scene()
    assert seen.guidance.target == pytest.approx((10, 2))
    np.testing.assert_allclose(seen.sensors["lidar"], readings["lidar"], atol=1e-5)
    np.testing.assert_allclose(labels.route, scene.route, atol=1e-9)
    assert (*labels.bodies[0].pose, *labels.bodies[0][1:]) == pytest.approx((*body.pose, *body[1:]))
    assert (*labels.red_light, *labels[3:]) == pytest.approx((20, 0, 0, True, True))


def test_the_published_list_holds_town05_out_however_it_was_saved(data, tmp_path):
    runs = [f"weather-{n}/data/routes_town0{n}_long" for n in (5, 6)]
    for run in runs:
        shutil.copytree(next(data.glob("town*/*")), tmp_path / run)
    (tmp_path / LIST).write_bytes(f"\ufeff{runs[0]}/ 5 \r\n\r\n{runs[1]}\t12".encode())
    split = InterFuserLayout(NANO).read(tmp_path)
    assert (len(split.training), len(split.held_out)) == (12, 5)
    with pytest.raises(InputError, match="another camera"):
        train([tmp_path], tmp_path / "out", "tiny", tiny(True), 1, 0, quietly)
    (tmp_path / LIST).write_text(f"{runs[0]} 5\nnowhere 5")
    with pytest.raises(InputError, match="line 2"):
        InterFuserLayout(NANO).read(tmp_path)


def test_another_pipelines_dataset_is_named_as_such(data, tmp_path):
    with pytest.raises(InputError, match="is for interfuser models, not tcp"):
        train([data], tmp_path, "nano", registry.preset("nano"), 1, 0, quietly)


def test_the_full_size_heads_have_the_originals_sizes():
    with torch.device("meta"):
        heads = Model(registry.preset("interfuser")).heads
        outputs = heads.drive(
            torch.empty(4, 2048, 7, 7), torch.empty(1, 3, 224, 224), torch.empty(1, 9)
        )
    assert [tuple(output.shape[1:]) for output in outputs] == [(10, 2), (400, 7), (2,), (2,), (2,)]
    assert sum(p.numel() for p in heads.lidar.parameters()) == 11_195_744  # ResNet-18d's.


@pytest.mark.parametrize("extended", [False, True])
def test_heads_learn_on_a_fixed_encoder_and_resume_exactly(data, tmp_path, extended):
    architecture, frames = tiny(extended), InterFuserLayout(NANO).read(data).training

    def trainer(name):
        recipe = Recipe(
            architecture=architecture,
            steps=15,
            seed=0,
            frames=len(frames),
            encoder="fixed",
            batch_size=4,
        )
        return Trainer(recipe, InterFuserLessons(architecture, frames), tmp_path / name)

    unbroken, broken = trainer("a"), trainer("b")
    encoder = {name: value.clone() for name, value in unbroken.model.encoder.state_dict().items()}
    losses = [unbroken.advance() for _ in range(15)]
    assert sum(losses[-3:]) < 0.95 * sum(losses[:3])
    torch.testing.assert_close(unbroken.model.encoder.state_dict(), encoder, atol=0, rtol=0)
    for _ in range(4):
        broken.advance()
    broken.save()
    (resumed := trainer("b")).run(quietly)
    torch.testing.assert_close(
        resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0
    )


def test_train_writes_a_bundle_that_the_engine_verifies(data, nano, tmp_path):
    with pytest.raises(InputError, match="cannot lend"):
        train([data], tmp_path, "tiny", tiny(True), 2, 0, quietly, options=Options(encoder=nano))
    train([data], tmp_path, "tiny", tiny(True), 2, 0, quietly, options=Options(batch_size=2))
    outputs = Runtime(load_bundle(tmp_path), "onnxruntime").engine.run(SPACE.units(SPACE.largest))
    assert outputs["waypoints"].shape == (1, 16, 2)
    assert 0 < outputs["density"].min() < outputs["density"].max() < 1
