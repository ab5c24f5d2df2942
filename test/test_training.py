import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("FrEIA")

import torch

from timelynet_ros.driving.tcp.presets import PRESETS, TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.models.model import Model
from timelynet_ros.models.supernet import map_size
from timelynet_ros.recordings.dataset import read_dataset
from timelynet_ros.selection.space import HEADS, SearchSpace
from timelynet_ros.sensors import FRONT_CAMERA, Camera
from timelynet_ros.training import survey
from timelynet_ros.training.collect import Collection, collect
from timelynet_ros.training.inputs import as_batch, make_inputs
from timelynet_ros.training.quality import fit_gains
from timelynet_ros.training.recipe import Recipe
from timelynet_ros.training.size import measure_sizes
from timelynet_ros.training.tcp_lessons import TcpLessons
from timelynet_ros.training.train import train
from timelynet_ros.training.trainer import Trainer

CAMERA = Camera(width=56, height=32)
SPACE = SearchSpace(
    stem_channels=(8, 8), widths=(8, 16), base_depths=(1, 1), extra_depths=(0, 1), expands=(1, 2)
)
TINY = Architecture(
    sensors={FRONT_CAMERA: CAMERA}, space=SPACE, heads=TcpShape(hidden=32, length_scale_m=10)
)
INFO = Collection(TINY, seed=0, frames_per_town=32)


def quietly(_share):
    pass


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    collect(root, INFO, 2, quietly)
    return root


def trainer(data, checkpoint, steps):
    frames = read_dataset(data)[1][0]
    recipe = Recipe(architecture=TINY, steps=steps, seed=0, frames=len(frames))
    return Trainer(recipe, TcpLessons(TINY, frames), checkpoint)


def test_the_paper_preset_has_the_published_sizes():
    with torch.device("meta"):
        model = Model(PRESETS["paper"])
        weights, space = measure_sizes(model).weights, model.architecture.space
    assert space.total(weights, space.largest) - weights[HEADS] == 46_056_992
    assert space.total(weights, space.smallest) - weights[HEADS] == 12_361_632
    assert map_size(space, 256, 900) == (8, 29)
    shapes = {k: tuple(v.shape) for k, v in model.heads.state_dict().items()}
    assert shapes["join_traj.0.weight"] == shapes["join_ctrl.0.weight"] == (512, 2176)
    assert shapes["speed_branch.5.weight"] == (1, 256)
    assert shapes["merge.0.weight"] == (512, 2304)


def test_collect_keeps_finished_towns_and_other_peoples_files(data, tmp_path):
    image = next(data.rglob("0000.png"))
    written = image.stat().st_mtime_ns
    collect(data, INFO, 2, quietly)
    assert image.stat().st_mtime_ns == written
    with pytest.raises(InputError, match="other settings"):
        collect(data, INFO._replace(seed=1), 2, quietly)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not empty"):
        collect(tmp_path, INFO, 1, quietly)
    with pytest.raises(InputError, match="not empty"):
        train([data], tmp_path / "thesis.tex", "tiny", TINY, 1, 0, quietly)


def test_dagger_labels_a_models_own_drive_in_other_towns(data, nano, tmp_path):
    job = Collection(nano.manifest.architecture, 0, 5, driver=nano.folder)
    collect(tmp_path, job, 1, quietly)
    info, (frames,) = read_dataset(tmp_path)
    assert (info.driver, len(frames)) == (nano.digest, 5)
    assert all(frame.labels.alternatives.shape == (6, 9) for frame in frames)
    assert not {p.name for p in tmp_path.glob("town*")} & {p.name for p in data.glob("town*")}


def test_the_first_waypoint_is_half_a_second_ahead(data):
    for frame in read_dataset(data)[1][0]:
        assert np.hypot(*frame.labels.waypoints[0]) == pytest.approx(frame.speed_mps / 2, abs=1.2)


def test_training_lowers_the_loss(data, tmp_path):
    learner = trainer(data, tmp_path / "checkpoint", 60)
    losses = [learner.advance() for _ in range(60)]
    assert np.mean(losses[-10:]) < 0.6 * np.mean(losses[:5])


def test_a_resumed_run_equals_an_unbroken_one(data, tmp_path):
    unbroken = trainer(data, tmp_path / "a", 8)
    unbroken.run(quietly)
    broken = trainer(data, tmp_path / "b", 8)
    broken.advance()
    broken.advance()
    broken.save()
    resumed = trainer(data, tmp_path / "b", 8)
    assert resumed.step == 2
    resumed.run(quietly)
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict())
    with pytest.raises(InputError, match="other settings"):
        trainer(data, tmp_path / "b", 9)


def test_train_writes_a_bundle_that_the_engine_verifies(data, tmp_path):
    train([data], tmp_path, "tiny", TINY, steps=6, seed=0, progress=quietly)
    runtime = Runtime(load_bundle(tmp_path), "onnxruntime")
    assert runtime.engine.run(SPACE.units(SPACE.largest))["waypoints"].shape == (1, 4, 2)
    assert SPACE.contains(SPACE.decode(runtime.proposer("inn")(0.5).tolist()))
    with pytest.raises(InputError, match="already holds a bundle"):
        train([data], tmp_path, "tiny", TINY, steps=6, seed=0, progress=quietly)
    with pytest.raises(InputError, match="another camera"):
        train([data], tmp_path / "other", "nano", PRESETS["nano"], 6, 0, quietly)


def test_subnets_that_share_units_in_a_survey_answer_as_they_do_alone(data, monkeypatch):
    monkeypatch.setattr(survey, "_VALUES_AT_ONCE", 2 * 3 * CAMERA.width * CAMERA.height)
    model, frames = Model(TINY).eval(), read_dataset(data)[1][0]
    observations = [frames[index].observation() for index in range(3)]
    inputs = as_batch(make_inputs(observations, TINY).values())
    outputs = survey.Survey(model, observations, 20).outputs
    assert len(outputs) > 10
    for subnet, found in outputs.items():
        with torch.no_grad():
            for ours, alone in zip(found.values(), model(subnet, *inputs), strict=True):
                assert ours == pytest.approx(alone.numpy(), abs=1e-5)


def test_the_quality_fit_recovers_an_additive_truth():
    rng = np.random.default_rng(0)
    truth = dict(zip(SPACE.all_units, np.sort(rng.random(len(SPACE.all_units))), strict=True))
    subnets = [SPACE.sample(rng) for _ in range(100)]
    quality = np.array([SPACE.total(truth, subnet) for subnet in subnets])
    gain = fit_gains(SPACE, subnets, quality)
    assert [SPACE.total(gain, subnet) for subnet in subnets] == pytest.approx(quality)
