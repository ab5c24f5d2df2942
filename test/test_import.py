import argparse
import pickle
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("FrEIA")

import torch
from torch import nn
from torch.nn import functional

from timelynet_ros.driving.tcp.presets import PRESETS, TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError
from timelynet_ros.models.sorting import sort_channels
from timelynet_ros.models.supernet import Supernet
from timelynet_ros.models.tcp import RoachHeads, TcpHeads
from timelynet_ros.recordings.pickles import read_npy_dict, read_state_dict
from timelynet_ros.selection.policies import POLICIES, make_policy
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sensors import FRONT_CAMERA, Camera
from timelynet_ros.training import importing, pretrained

WIDTHS, HIDDEN, CELLS = (32, 64), 16, 5 * 7
IMAGE = torch.randn(1, 3, 36, 50, generator=torch.Generator().manual_seed(0))
STATE = torch.tensor([[0.5, 2.0, -20.0, 0, 0, 0, 1, 0, 0]])


def small(family, stem, extra_depths, expands):
    space = SearchSpace(
        family=family,
        stem_channels=stem,
        widths=WIDTHS,
        base_depths=(2, 1),
        extra_depths=extra_depths,
        expands=expands,
    )
    camera = Camera(width=50, height=36)
    return Architecture(sensors={FRONT_CAMERA: camera}, space=space, heads=TcpShape(hidden=HIDDEN))


SMALL = {
    "paper": small("ofa", (32, 32), (0, 1), (0.25, 0.75)),
    "resnet34": small("resnet-basic", (32, 32), (0,), (1.0,)),
    "resnet50": small("resnet-bottleneck", (32, 32), (0,), (0.5,)),
}


class Foreign:
    """The other projects' networks, under their names. Weights are drawn when first needed."""

    def __init__(self):
        torch.manual_seed(0)
        self.weights = {}

    def conv(self, x, conv, norm, outputs, kernel, stride=1):
        weight = torch.randn(outputs, x.shape[1], kernel, kernel) / (kernel * x.shape[1] ** 0.5)
        weight = self.weights.setdefault(f"{conv}.weight", weight)[:outputs, : x.shape[1]]
        parts = [
            self.weights.setdefault(f"{norm}.{part}", torch.rand(outputs) + least)[:outputs]
            for part, least in {"running_mean": -0.5, "running_var": 0.5, "weight": 0.5}.items()
        ]
        bias = self.weights.setdefault(f"{norm}.bias", torch.rand(outputs) - 0.5)[:outputs]
        self.weights[f"{norm}.num_batches_tracked"] = torch.tensor(7)
        x = functional.conv2d(x, weight, None, stride, kernel // 2)
        return functional.batch_norm(x, *parts, bias)

    def resnet(self, x, basic, average=False):
        x = functional.max_pool2d(self.conv(x, "conv1", "bn1", 32, 7, 2).relu(), 3, 2, 1)
        for name, width, stride in (("layer1.0", 32, 1), ("layer1.1", 32, 1), ("layer2.0", 64, 2)):
            bottleneck = [(width // 2, 1, 1), (width // 2, 3, stride), (width, 1, 1)]
            y = x
            for n, shape in enumerate([(width, 3, stride), (width, 3)] if basic else bottleneck, 1):
                y = self.conv(y.relu(), f"{name}.conv{n}", f"{name}.bn{n}", *shape)
            if stride > 1 or (name == "layer1.0" and not basic):
                x = functional.avg_pool2d(x, stride, ceil_mode=True) if average else x
                names = f"{name}.downsample.0", f"{name}.downsample.1"
                x = self.conv(x, *names, width, 1, 1 if average else stride)
            x = (x + y).relu()
        return x

    def supernet(self, x, subnet):
        def conv(x, name, *shape):
            return self.conv(x, f"{name}.conv.conv", f"{name}.bn.bn", *shape)

        x = conv(x, "input_stem.0", 32, 3, 2).relu()
        x = x + conv(x, "input_stem.1.conv", 32, 3).relu() if subnet[0] else x
        x = functional.max_pool2d(conv(x, "input_stem.2", 32, 3).relu(), 3, 2, 1)
        for block in [0, 1, *[2] * subnet[1], 3, *[4] * subnet[2]]:
            name, width, stride = f"blocks.{block}", WIDTHS[block > 2], 1 + (block == 3)
            middle = width * (1 + 2 * subnet[3 + block]) // 4
            y = conv(x, f"{name}.conv1", middle, 1).relu()
            y = conv(y, f"{name}.conv2", middle, 3, stride).relu()
            if block in (0, 3):
                x = functional.avg_pool2d(x, stride, ceil_mode=True)
                x = conv(x, f"{name}.downsample", width, 1)
            x = (x + conv(y, f"{name}.conv3", width, 1)).relu()
        return x


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


class Settings(dict):
    pass


@pytest.fixture(autouse=True)
def _small_presets(monkeypatch):
    monkeypatch.setattr(importing, "PRESETS", SMALL)
    monkeypatch.setattr(importing, "BASELINES", ["resnet34", "resnet50"])
    monkeypatch.setattr(importing, "PROPOSER_STEPS", 1)


def state_dict(encoder, heads):
    weights = {f"perception.{name}": value for name, value in encoder.items()}
    weights |= dict(heads.named_parameters()) | RoachHeads(HIDDEN, HIDDEN).state_dict()
    return {f"model.{name}": value for name, value in weights.items()}


def authors_model():
    network, heads = Foreign(), TcpHeads(SMALL["paper"]).eval()
    network.supernet(IMAGE, SMALL["paper"].space.largest)
    network.weights["classifier.linear.linear.weight"] = torch.zeros(1000, WIDTHS[-1])
    return network, heads


def imported(folder, weights, run=None):
    torch.save({"state_dict": weights, "epoch": 3}, folder / "model.ckpt")
    importing.import_checkpoint(folder / "model.ckpt", folder / "bundle", run, lambda _: None)
    return Runtime(load_bundle(folder / "bundle"), "onnxruntime")


def assert_matches(runtime, subnet, expected):
    runtime.engine.load({"image": IMAGE.numpy(), "state": STATE.numpy()})
    outputs = runtime.engine.run(runtime.bundle.space.units(subnet))
    for ours, theirs in zip(outputs.values(), expected, strict=True):
        assert ours == pytest.approx(theirs.detach().numpy(), abs=2e-6)


def test_every_subnet_of_an_imported_supernet_keeps_its_outputs(tmp_path):
    network, heads = authors_model()
    runtime = imported(tmp_path, state_dict(network.weights, heads))
    manifest, space = runtime.bundle.manifest, runtime.bundle.space
    assert (runtime.bundle.label, manifest.controller, manifest.fitted) == ("paper", "tcp", False)
    for subnet in (space.smallest, space.largest, (1, 0, 1, 0, 1, 0, 1, 0)):
        assert_matches(runtime, subnet, heads.drive(network.supernet(IMAGE, subnet), STATE))
    with pytest.raises(InputError, match="not empty"):
        imported(tmp_path, {})


def test_frames_give_an_import_its_own_samples_and_quality(tmp_path, shared_data, monkeypatch):
    monkeypatch.setattr(importing, "_FITTED_SUBNETS", 10)
    network, heads = authors_model()
    bundle = imported(
        tmp_path, state_dict(network.weights, heads), shared_data / "town05_run"
    ).bundle
    assert bundle.manifest.fitted
    assert len(bundle.samples()) == 13
    assert max(bundle.manifest.action_range) < 1


@pytest.mark.parametrize(("preset", "classes"), [("resnet34", True), ("resnet50", False)])
def test_a_resnet_becomes_a_baseline_that_every_policy_runs(tmp_path, preset, classes):
    network, heads = Foreign(), TcpHeads(SMALL[preset]).eval()
    features, classifier = network.resnet(IMAGE, preset == "resnet34"), nn.Linear(WIDTHS[-1], 1000)
    if classes:  # As in TCP's own model.
        heads._embed = lambda features: classifier(features.mean((2, 3)))
        heads.join_traj[0] = nn.Linear(1000 + HIDDEN // 2, 2 * HIDDEN)
        heads.speed_branch[0] = nn.Linear(1000, HIDDEN)
    encoder = network.weights | classifier.state_dict(prefix="fc.")
    runtime = imported(tmp_path, state_dict(encoder, heads))
    only = runtime.bundle.space.largest
    assert runtime.bundle.label == preset
    assert_matches(runtime, only, heads.drive(features, STATE))
    for name in POLICIES:
        policy = make_policy(name, runtime.costs(), runtime.proposer)
        assert {policy.choose(ms).subnet for ms in (1e-3, 1e3)} == {only}


def test_each_faulty_weight_is_named_and_nothing_is_written(tmp_path):
    network, heads = authors_model()
    weights = state_dict(network.weights, heads)
    del weights["model.join_traj.4.weight"]
    weights["model.output_traj.bias"] = torch.zeros(3)
    weights["model.radar.weight"] = torch.zeros(1)
    weights["model.perception.input_stem.0.bn.bn.running_var"][0] = torch.nan
    with pytest.raises(InputError) as error:
        imported(tmp_path, weights)
    for fault in (
        "1 missing: join_traj.4.weight",
        "output_traj.bias (3,) instead of (2,)",
        "1 unknown: radar.weight",
        "1 damaged: perception.input_stem.0.bn.bn.running_var",
    ):
        assert fault in str(error.value)
    with pytest.raises(InputError, match="no image encoder"):
        imported(tmp_path, {"policy_head.0.weight": torch.zeros(1)})
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_checkpoint_gives_its_weights_and_runs_nothing(tmp_path, protocol):
    matrix = torch.arange(12.0).reshape(3, 4)
    weights = {"view": matrix.T[1:], "half": matrix.half(), "brain": matrix.bfloat16()}
    content = {
        "callbacks": {Settings: {"best": torch.tensor(1.0), "path": tmp_path, "seen": {1}}},
        "hyper_parameters": Settings(options=argparse.Namespace(rate=np.float64(1), a=np.ones(2))),
        "hook": Payload(tmp_path / "ran"),
        "state_dict": weights,
    }
    torch.save(content, tmp_path / "model.ckpt", pickle_protocol=protocol)
    loaded = read_state_dict(tmp_path / "model.ckpt")
    assert {k: v.tolist() for k, v in loaded.items()} == {k: v.tolist() for k, v in weights.items()}
    assert not (tmp_path / "ran").exists()
    (tmp_path / "model.ckpt").write_bytes(pickle.dumps(Payload(tmp_path / "ran")))
    with pytest.raises(InputError, match="not a checkpoint"):
        read_state_dict(tmp_path / "model.ckpt")
    assert not (tmp_path / "ran").exists()


def test_a_numpy_pickle_gives_numbers_and_refuses_the_rest(tmp_path):
    path, matrix = tmp_path / "0000.npy", np.arange(6, dtype=">f4").reshape(2, 3).T
    np.save(path, {"matrix": matrix, "flags": [np.True_, False], "value": np.float32(0.5)})
    content = read_npy_dict(path)
    assert np.asarray(content.pop("matrix")).tolist() == matrix.tolist()
    assert content == {"flags": [True, False], "value": 0.5}
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"0000\.npy is damaged"):
        read_npy_dict(path)
    np.save(path, {"action": Payload(tmp_path / "ran")})
    with pytest.raises(InputError, match=r"0000\.npy asks for .* could run code"):
        read_npy_dict(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("preset", ["paper", "resnet50"])
def test_an_encoder_starts_as_its_imagenet_resnet(preset, monkeypatch, tmp_path):
    monkeypatch.setattr(pretrained, "PRESETS", SMALL)
    network, space, image = Foreign(), SMALL[preset].space, IMAGE.clamp(-2.2, 2.7)
    expected = network.resnet(image, basic=False, average=preset == "paper")
    pretrained.safetensors.torch.save_file(network.weights, tmp_path / "model.safetensors")
    encoder = Supernet(space).eval()
    pretrained.start_from_imagenet(encoder, "resnet50", tmp_path / "model.safetensors")
    features = encoder(image, space.units(space.largest)[:-1])
    torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(InputError, match=r"not a resnet34.*wrong shape"):
        pretrained.start_from_imagenet(encoder, "resnet34", tmp_path / "model.safetensors")


def test_sorting_keeps_the_largest_subnet_and_moves_strong_channels_first():
    network, heads = authors_model()
    weights = {
        name.removeprefix("model."): value.detach().numpy()
        for name, value in state_dict(network.weights, heads).items()
        if value.ndim
    }
    encoder = importing.load_weights(weights, SMALL["paper"], "").encoder.double()
    units = encoder.space.units(encoder.space.largest)[:-1]
    before = encoder(IMAGE.double(), units)
    sort_channels(encoder)
    torch.testing.assert_close(encoder(IMAGE.double(), units), before, atol=1e-12, rtol=0)
    for block in encoder.blocks.values():
        for reader in (block.spatial, block.restore):
            assert (reader.weight.abs().sum((0, 2, 3)).diff() <= 0).all()


@pytest.mark.parametrize(
    ("preset", "count"),
    [
        ("resnet34", 21_797_672),
        ("resnet50", 25_557_032),
        ("resnet101", 44_549_160),
        ("resnet152", 60_192_808),
    ],
)
def test_the_baselines_have_torchvisions_sizes(preset, count):
    space = PRESETS[preset].space
    with torch.device("meta"):
        encoder = Supernet(space)
    classifier = 1000 * (space.widths[-1] + 1)
    assert sum(parameter.numel() for parameter in encoder.parameters()) + classifier == count
