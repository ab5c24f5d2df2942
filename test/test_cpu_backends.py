"""What is particular to the CPU backends. test_backends.py holds what all must do."""

import subprocess
import sys

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from timelynet_ros.driving.tcp.presets import TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.backends import backend_class, onnxruntime_cpu, openvino_int8
from timelynet_ros.engine.bundle import Bundle, load_bundle
from timelynet_ros.engine.edges import unit_edges
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.engine.int8 import grid, layers
from timelynet_ros.engine.int8.calibration import calibrate
from timelynet_ros.engine.int8.quantise import quantised_graph, round_keeping_sums
from timelynet_ros.engine.reference import verify_engine
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.engine.verdict import MAX_QUALITY_LOSS
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.fidelity import quality_loss
from timelynet_ros.selection.space import HEADS, SearchSpace
from timelynet_ros.sensors import FRONT_CAMERA, Camera


def engine_class(name):
    try:
        backend_class(name).describe()
    except InputError as refusal:
        pytest.skip(str(refusal))
    return backend_class(name)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Maps of odd size, like the paper's, and a stage whose width fills no whole vector."""
    untrained = pytest.importorskip("timelynet_ros.training.untrained")
    space = SearchSpace(
        stem_channels=(8, 16),
        widths=(32, 20, 48),
        base_depths=(1, 1, 1),
        extra_depths=(0, 1),
        expands=(0.5,),
    )
    camera = Camera(width=100, height=36)
    architecture = Architecture(
        sensors={FRONT_CAMERA: camera}, space=space, heads=TcpShape(hidden=8)
    )
    folder = tmp_path_factory.mktemp("awkward")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(untrained, "PROPOSER_STEPS", 1)
        untrained.write_untrained(folder, "awkward", architecture)
    return load_bundle(folder)


@pytest.fixture
def as_if_large(tmp_path, monkeypatch):
    """INT8 treats a small model as it would the paper's: bytes at the edges, and heavy heads."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(grid, "_CACHED_VALUES", 0)
    monkeypatch.setattr(layers, "_HEAVY", 100_000)


@pytest.mark.parametrize(
    ("name", "tolerance", "large"),
    [("onnxruntime", 1e-4, False), ("openvino-int8", 0.05, False), ("openvino-int8", 0.05, True)],
)
def test_every_value_of_every_block_matches_pytorch(awkward, name, tolerance, large, request):
    if large:
        request.getfixturevalue("as_if_large")
    import torch

    from timelynet_ros.models.units import load_model

    engine, encoder = engine_class(name)(awkward), load_model(awkward).encoder.requires_grad_(False)
    (sample,) = awkward.samples(limit=1)
    expected = torch.from_numpy(sample["image"])
    engine.load(sample)
    engine.begin()
    for unit in awkward.space.units(awkward.space.largest)[:-1]:
        engine.launch(unit)
        expected = encoder(expected, [unit])
        bound = tolerance * float(expected.max())
        np.testing.assert_allclose(engine.features(), expected, rtol=0, atol=bound, err_msg=unit)


def test_a_cpu_without_the_blocked_layout_keeps_plain_edges(awkward, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime_cpu, "_probe_group", lambda: b"1")
    engine = onnxruntime_cpu.OnnxRuntimeCpu(awkward)
    verify_engine(engine)
    assert set(engine._groups) == {1}


def test_all_units_at_an_edge_of_bytes_share_one_grid(awkward, as_if_large):
    grids, seen = calibrate(awkward), {}
    for unit in awkward.space.all_units:
        for name, edge in zip((FEATURES, ENCODED), unit_edges(awkward.space, unit), strict=True):
            if edge in grid.byte_edges(awkward):
                assert seen.setdefault(edge, grids[unit][name]) == grids[unit][name]
    assert len({own.step for own in seen.values()}) == len(awkward.space.widths)


def test_a_grid_covers_every_channel_and_is_finer_for_the_faint_ones():
    lows, highs = np.array([-2.0, 0.0, -0.1, 0.0]), np.array([1.0, 8.0, 0.2, 0.0])
    step, gains, zero = grid.Grid.covering(lows, highs)
    steps = step * np.array(gains)
    assert np.all(-zero * steps <= lows + steps)
    assert np.all((255 - zero) * steps >= highs - steps)
    assert 0 < steps[3] < steps[2] < steps[1] / 4


def test_heavy_heads_run_in_int8_and_stay_near_fp32(as_if_large, monkeypatch):
    """The LiDAR's convolutions and the transformer's linear layers, with trained weights."""
    bundle = load_bundle("interfuser-nano")
    model, chosen = layers.int8_layers(bundle, HEADS)
    operators = {node.op_type for node in model.graph.node if node.output[0] in chosen}
    assert operators > {"Conv"}
    frames = Bundle.samples
    monkeypatch.setattr(Bundle, "samples", lambda self, limit=6: frames(self, limit))
    names = "openvino-int8", "onnxruntime"
    int8, fp32 = (engine_class(name)(bundle) for name in names)
    for engine in (int8, fp32):
        engine.load(bundle.samples(limit=1)[0])
        engine.run(bundle.space.units(bundle.space.smallest))
    for name, expected in fp32.outputs.items():
        error = np.linalg.norm(int8.outputs[name] - expected)
        assert 0 < error < 0.1 * np.linalg.norm(expected), name


_POOL = "MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>"
_MEAN = "AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad="


@pytest.mark.parametrize(
    "heads",
    [
        "b = Concat<axis=1>(features, a) p, read = Split<axis=1>(b) z = Neg(p)",
        "z = Relu(a) read = Neg(z) b = Conv(z, w)",
        f"read = Relu(a) z = {_POOL}(read)",
        f"read = {_POOL}(features) z = Neg(a)",
        f"read = {_POOL}(a) z = Neg(a)",
        f"read = {_MEAN}1>(a) z = Neg(a)",
        f"b = Conv(a, w) read = {_MEAN}1>(a) z = Neg(b)",
        f"b = Conv(a, w) read = {_MEAN}0>(a) z = Neg(b)",
        f"b = Conv(a, w) c = {_POOL}(a) read = {_MEAN}1>(c) z = Neg(b)",
        'b = Conv(a, w) read = AveragePool<kernel_shape=[3,3], auto_pad="SAME_UPPER", '
        "count_include_pad=1>(a) z = Neg(b)",
        "b = Conv(a, w) p = Constant<value_ints=[0,0,1,1,0,0,1,1]>() c = Pad(a, p) "
        "read = AveragePool<kernel_shape=[3,3]>(c) z = Neg(b)",
    ],
    ids=[
        *("split", "answer read", "answer pooled", "edge pooled", "pool beside"),
        *("mean", "padded mean", "unpadded mean", "two pools", "auto_pad", "pad and mean"),
    ],
)
def test_a_users_own_heads_stay_near_fp32(heads, nano, monkeypatch):
    engine_class("openvino-int8")
    rng, maps = np.random.default_rng(0), "float[1,8,6,6]"
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> heads ({maps} features) => ({maps} y, {maps} z)'
        f"{{ a = Conv(features, w) {heads} last = Conv(read, w) y = Neg(last) }}"
    )
    weights = rng.normal(size=(8, 8, 1, 1)) * np.geomspace(0.1, 1, 8).reshape(-1, 1, 1, 1)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    monkeypatch.setattr(layers, "folded_graph", lambda *_: model.SerializeToString())
    monkeypatch.setattr(layers, "_HEAVY", 1)
    observed, chosen = layers.int8_layers(nano, HEADS)
    observed.graph.output.extend(onnx.ValueInfoProto(name=n) for n in {*chosen.values()} - {"z"})
    session = onnxruntime.InferenceSession(observed.SerializeToString())
    features = rng.random((1, 8, 6, 6), np.float32)
    names = [output.name for output in session.get_outputs()]
    fp32 = dict(zip(names, session.run(None, {FEATURES: features}), strict=True))
    grids = {
        name: grid.Grid.covering(fp32[name].min((0, 2, 3)), fp32[name].max((0, 2, 3)))
        for name in chosen.values()
    }
    core = openvino_int8._openvino().Core()
    model = core.read_model(quantised_graph(nano, HEADS, grids))
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})  # As we run.
    int8 = compiled(features.transpose(0, 2, 3, 1).copy())
    for name in "yz":
        assert np.linalg.norm(int8[name] - fp32[name]) < 0.05 * np.linalg.norm(fp32[name])


def test_nano_keeps_its_control_quality_in_int8(nano, runtime):
    engine_class("openvino-int8")
    engine = Runtime(nano, "openvino-int8").engine
    assert 0 < quality_loss(engine, runtime.engine) <= MAX_QUALITY_LOSS


@given(
    arrays(
        np.float32,
        st.sampled_from([(2, 5, 3, 3), (2, 7, 1, 1)]),
        elements=st.floats(-64, 64, width=32),
    )
)
def test_rounded_weights_stay_near_and_keep_their_sums(weights):
    rounded = round_keeping_sums(weights)
    error = rounded - weights.astype(float)
    assert np.abs(rounded).max() <= 64
    assert np.abs(error).max() <= 1
    assert np.abs(error.sum(axis=(2, 3) if weights.shape[2] > 1 else 1)).max() <= 0.5 + 1e-4


def test_telemetry_is_never_started(awkward, monkeypatch):
    engine_class("openvino-int8")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = """
import os, sys
from timelynet_ros.engine.choice import open_runtime
open_runtime(sys.argv[1], "openvino-int8").engine
print(os.environ["ORT_DISABLE_TELEMETRY"], *sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, awkward.folder], text=True)
    disabled, *modules = output.split()
    assert disabled == "1"
    assert "openvino" in modules
    assert not [name for name in modules if "telemetry" in name or ".ovc" in name]
