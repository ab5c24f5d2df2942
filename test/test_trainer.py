import os
import signal
import subprocess
import sys

import pytest

pytest.importorskip("torch")
pytest.importorskip("FrEIA")

import safetensors.torch
import tcp_makers
import torch
from tcp_makers import BATCH, SPACE, STEPS, TINY, make_trainer, pack_town, write_run
from torch.distributions import Beta, kl_divergence
from torch.nn.functional import mse_loss

from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.models.model import Model
from timelynet_ros.models.supernet import Supernet
from timelynet_ros.models.tcp import RoachHeads
from timelynet_ros.recordings.dataset import split_dataset
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.training import pretrained
from timelynet_ros.training.foreign import resnet_layers
from timelynet_ros.training.tcp_batches import make_batch
from timelynet_ros.training.tcp_lessons import roach_loss
from timelynet_ros.training.train import CHECKPOINT, Options, train

ON_CPU = Options(batch_size=BATCH, device="cpu")


def quietly(_share):
    pass


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("tcp")
    for town, count in (("town01", 20), ("town02_val", 7)):
        pack_town(write_run(root / town / "route0", count).parent)
    return root


def finished(trainer):
    trainer.run(quietly)
    return trainer.model.state_dict()


def assert_identical(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def test_roachs_terms_have_tcps_weights(data):
    frames = list(split_dataset(data).training)[:3]
    batch, roach = make_batch(frames, TINY), RoachHeads(16, 256).eval()
    model = Model(TINY).eval()
    said = model.heads(model.encode(batch.image, SPACE.largest), batch.state)
    expected = 0.0
    for step, weight in enumerate([1, 0.25, 0.25, 0.25, 0.25]):
        expert = Beta(batch.roach_beliefs[:, step, :, 0], batch.roach_beliefs[:, step, :, 1])
        action = kl_divergence(expert, Beta(said.alpha[:, step], said.beta[:, step])).mean()
        features = roach.to_expert(said.control_features[:, step])
        expected += weight * (action + 0.05 * mse_loss(features, batch.roach_features[:, step]))
    joined = said.trajectory_features
    expected += 0.05 * mse_loss(roach.to_expert(joined), batch.roach_features[:, 0])
    for value in (
        roach.value_branch_traj(joined),
        roach.value_branch_ctrl(said.control_features[:, 0]),
    ):
        expected += 0.001 * mse_loss(value[:, 0], torch.tensor([0.0, 1.0, 2.0]))
    assert roach_loss(roach, said, batch).mean().item() == pytest.approx(expected.item(), rel=5e-4)


@pytest.mark.parametrize(
    ("labels", "control", "value"),
    [({}, True, True), ({"roach": False}, True, False), ({"actions": False}, False, False)],
)
def test_each_head_learns_only_where_it_has_labels(tmp_path, labels, control, value):
    trainer = make_trainer(write_run(tmp_path / "run", **labels), tmp_path / CHECKPOINT)
    states = []
    for _ in range(2):
        trainer.save()
        states.append(safetensors.torch.load((tmp_path / CHECKPOINT).read_bytes()))
        trainer.advance()
    moved = {name for name, start in states[0].items() if not torch.equal(start, states[1][name])}
    assert "model/heads.output_traj.weight" in moved
    assert ("model/heads.dist_mu.0.weight" in moved) == control
    assert ("roach/value_branch_ctrl.5.bias" in moved) == value


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.half)])
def test_mixed_precision_learns_and_resumes_exactly(data, tmp_path, precision, dtype):
    def trainer(name):
        return make_trainer(data, tmp_path / name, steps=12, precision=precision)

    unbroken, broken, seen = trainer("a"), trainer("b"), set()
    start = unbroken.model.encoder.stem.first.weight.clone()
    for part in (unbroken.model.encoder, unbroken.model.heads.output_traj):
        part.register_forward_hook(lambda part, _, output: seen.add((type(part), output.dtype)))
    for _ in range(5):
        broken.advance()
    broken.save()
    assert_identical(finished(trainer("b")), finished(unbroken))
    assert seen == {(Supernet, dtype), (torch.nn.Linear, torch.float32)}
    assert 0 < (unbroken.model.encoder.stem.first.weight - start).abs().max() < 0.1


def test_a_worker_changes_no_step_and_names_a_bad_image(tmp_path):
    run = write_run(tmp_path / "run")
    alone, helped = (finished(make_trainer(run, tmp_path / str(n), workers=n)) for n in (0, 1))
    assert_identical(alone, helped)
    (run / "rgb/0002.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"^\S*0002\.png is not a readable image"):
        finished(make_trainer(run, tmp_path / "2", workers=1))


def test_a_run_killed_while_saving_ends_as_an_unbroken_one(data, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, tcp_makers.__file__, "die_while_saving", data, out]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert len(list(out.iterdir())) == 2
    shares = []
    train([data], out, "tiny", TINY, STEPS, 0, shares.append, options=ON_CPU)
    assert shares[0] / shares[-2] == pytest.approx(2 / STEPS)
    assert shares[-2] < shares[-1] == 1  # The bundle is written between them.
    assert not list(out.glob(".*"))
    unbroken = make_trainer(data, tmp_path / CHECKPOINT)
    unbroken.run(quietly)
    assert_identical(*(safetensors.torch.load_file(f / CHECKPOINT) for f in (out, tmp_path)))
    weights = safetensors.torch.load_file(out / "weights.safetensors")
    assert weights.keys() == Model(TINY).state_dict().keys()


def test_two_processes_agree_and_resume_exactly(data, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, *local, tcp_makers.__file__, "train_as_a_team", data, tmp_path],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
    )
    first, *others = map(safetensors.torch.load_file, tmp_path.glob("*/*.weights"))
    assert_identical(others, [first] * 3)
    assert not (tmp_path / "1/resumed").exists()
    recipe = make_trainer(data, tmp_path / "0/resumed", processes=2).recipe
    assert recipe.plan(0, rank=0).frames.tolist() != recipe.plan(0, rank=1).frames.tolist()
    with pytest.raises(InputError, match=r"other settings or data \(processes\)"):
        make_trainer(data, tmp_path / "0/resumed")


def test_a_fixed_resnet_trains_from_imagenet_weights(data, tmp_path, monkeypatch):
    fixed = {"family": "resnet-basic", "extra_depths": (0,), "expands": (1,)}
    resnet = TINY.model_copy(update={"space": SearchSpace(**SPACE.model_dump() | fixed)})
    shapes = [
        pair for layer in resnet_layers(Supernet(resnet.space)) for pair in layer.shapes.items()
    ]
    weights = {name: torch.rand(shape) for name, shape in shapes}
    safetensors.torch.save_file(weights, tmp_path / "resnet")
    monkeypatch.setattr(pretrained, "PRESETS", {"resnet34": resnet})
    options = ON_CPU._replace(imagenet=tmp_path / "resnet")
    origin = train([data], tmp_path / "out", "resnet34", resnet, 3, 0, quietly, options=options)
    assert origin.source.startswith("ImageNet; then")
    bundle = Runtime(load_bundle(tmp_path / "out"), "onnxruntime").engine.bundle
    learnt = bundle.weight("encoder.stem.first.weight", ())
    assert learnt == pytest.approx(weights["conv1.weight"].numpy(), abs=2e-3)
    with pytest.raises(InputError, match="--imagenet fits only"):
        train([data], tmp_path / "nano", "nano", TINY, 3, 0, quietly, options=options)


def test_faults_of_a_run_are_explained(data, tmp_path, monkeypatch):
    trainer = make_trainer(data, tmp_path / CHECKPOINT)
    trainer.save()
    trainer.model.heads.output_traj.weight.data.fill_(torch.nan)
    with pytest.raises(InputError, match="diverged at step 0"):
        trainer.advance()
    (tmp_path / CHECKPOINT).write_bytes((tmp_path / CHECKPOINT).read_bytes()[:-1])
    with pytest.raises(InputError, match="is damaged"):
        make_trainer(data, tmp_path / CHECKPOINT)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(InputError, match="finds 0 GPUs"):
        train([data], tmp_path / "out", "tiny", TINY, 1, 0, quietly, options=Options(device="cuda"))
