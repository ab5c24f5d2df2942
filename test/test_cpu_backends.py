"""What is particular to the CPU backends. test_backends.py holds what all must do."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from timelynet_ros.driving.tcp_presets import TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.backends import backend_class, onnxruntime_cpu
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.calibration import calibrate
from timelynet_ros.engine.edges import unit_edges
from timelynet_ros.engine.graphs import ENCODED, FEATURES
from timelynet_ros.engine.quantise import round_keeping_sums
from timelynet_ros.engine.reference import verify_engine
from timelynet_ros.errors import InputError
from timelynet_ros.selection.space import SearchSpace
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


@pytest.mark.parametrize(("name", "tolerance"), [("onnxruntime", 1e-4), ("openvino-int8", 0.05)])
def test_every_value_of_every_block_matches_pytorch(awkward, name, tolerance):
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


def test_all_units_at_an_edge_share_one_scale(awkward):
    steps, seen = calibrate(awkward), {}
    for unit in awkward.space.all_units:
        for name, edge in zip((FEATURES, ENCODED), unit_edges(awkward.space, unit), strict=True):
            if edge is not None:
                assert seen.setdefault(edge, steps[unit][name]) == steps[unit][name] > 0
    assert len(set(seen.values())) == 1 + len(awkward.space.widths)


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
