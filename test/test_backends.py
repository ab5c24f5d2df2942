"""One conformance test for every backend. A backend that cannot run here is skipped."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from timelynet_ros.engine.backends import BACKENDS, backend_class
from timelynet_ros.engine.bundle import PROPOSERS, WEIGHTS
from timelynet_ros.engine.cache import cache_folder
from timelynet_ros.engine.reference import PROBED_LATENCIES, verify_engine
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError

GPU_BACKENDS = [name for name in BACKENDS if "cuda" in name or name == "tensorrt"]
# The largest difference from PyTorch, as a share of the output's largest value.
TOLERANCE = {"fp32": 1e-4, "fp16": 2e-2, "int8": 0.35}


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request, nano):
    try:
        return Runtime(nano, request.param)
    except InputError as refusal:
        pytest.skip(str(refusal))


@pytest.fixture(scope="module")
def frames(nano):
    """Fifty random subnets, each with one of the bundle's samples."""
    rng, samples = np.random.default_rng(0), nano.samples(limit=5)
    return [(nano.space.sample(rng), samples[index % len(samples)]) for index in range(50)]


@pytest.fixture(scope="module")
def pytorch_answers(nano, frames):
    torch = pytest.importorskip("torch")
    from timelynet_ros.models.units import load_model

    model, answers = load_model(nano).requires_grad_(False), []
    for subnet, sample in frames:
        image, state = map(torch.from_numpy, sample.values())
        outputs = model(subnet, image, state)
        answers.append(
            {name: out.numpy() for name, out in zip(model.heads.outputs, outputs, strict=True)}
        )
    return answers


def answer(engine, subnet, sample):
    engine.load(sample)
    outputs = engine.run(engine.bundle.space.units(subnet))
    return {name: output.copy() for name, output in outputs.items()}


def test_every_unit_gives_the_reference_outputs(backend):
    verify_engine(backend.engine)
    shapes = {name: output.shape for name, output in backend.engine.outputs.items()}
    assert shapes == backend.bundle.manifest.outputs


def test_the_device_names_the_backend_that_was_asked_for(backend, request):
    assert backend.device.backend == request.node.callspec.params["backend"]
    assert backend.engine.device == backend.device


@pytest.mark.parametrize("name", PROPOSERS)
def test_a_proposer_passes_its_check_and_keeps_earlier_answers(backend, runtime, name):
    scores = list(map(backend.proposer(name), PROBED_LATENCIES))
    expected = list(map(runtime.proposer(name), PROBED_LATENCIES))
    tolerance = TOLERANCE[backend.device.precision] * np.abs(expected).max()
    np.testing.assert_allclose(scores, expected, rtol=0, atol=tolerance)


def test_random_subnets_match_pytorch(backend, frames, pytorch_answers):
    for frame, expected in zip(frames, pytorch_answers, strict=True):
        for name, output in answer(backend.engine, *frame).items():
            tolerance = TOLERANCE[backend.device.precision] * np.abs(expected[name]).max()
            np.testing.assert_allclose(output, expected[name], rtol=0, atol=tolerance, err_msg=name)


def test_an_answer_does_not_depend_on_what_ran_before(backend, frames):
    first = [answer(backend.engine, *frame) for frame in frames[:20]]
    for index in np.random.default_rng(1).permutation(len(first)):
        np.testing.assert_equal(answer(backend.engine, *frames[index]), first[index])


def test_an_abandoned_frame_leaves_no_trace(backend, frames):
    engine, expected = backend.engine, answer(backend.engine, *frames[0])
    engine.load({name: np.full_like(values, np.nan) for name, values in frames[0][1].items()})
    engine.begin()
    for unit in engine.bundle.space.units(engine.bundle.space.largest)[:3]:
        engine.launch(unit)
    engine.drain()
    np.testing.assert_equal(answer(engine, *frames[0]), expected)


def test_a_corrupted_engine_is_refused(backend, nano, tmp_path, monkeypatch):
    """One block is compiled again, from weights that were spoilt after their hash was checked."""
    unit, folder = "stage1_block0_expand0", shutil.copytree(nano.folder, tmp_path / "bundle")
    weights = load_file(folder / WEIGHTS)
    weights["encoder.blocks.1_0.shortcut.weight"] *= -1
    save_file(weights, folder / WEIGHTS)
    name = backend.engine.device.backend
    entries = cache_folder(nano).parent
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(entries, cache_folder(nano).parent, ignore=shutil.ignore_patterns(f"*{unit}*"))
    with pytest.raises(InputError, match=f"computes {unit} wrongly"):
        _ = Runtime(replace(nano, folder=folder), name).engine


def without_gpu(*arguments):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", GPU_BACKENDS)
def test_a_gpu_backend_without_a_gpu_is_one_error_and_no_result(name, tmp_path):
    out = tmp_path / "out"
    result = without_gpu("-m", "timelynet_ros.cli", "profile", "--backend", name, "--out", out)
    assert result.returncode == 2
    (message,) = result.stderr.splitlines()
    assert f"The {name} backend cannot run: there is no usable NVIDIA GPU" in message
    assert "--backend onnxruntime" in message
    assert not (out / "summary.json").exists()


def test_the_competing_workload_needs_a_gpu_too():
    result = without_gpu("-m", "timelynet_ros.models.gpu_load")
    (message,) = result.stderr.splitlines()
    assert "no usable NVIDIA GPU" in message
    assert result.returncode
    assert not result.stdout


def test_refusing_a_gpu_backend_loads_no_gpu_library():
    script = f"""
import json, sys, pytest
from timelynet_ros.engine.backends import backend_class
from timelynet_ros.errors import InputError
for name in {GPU_BACKENDS}:
    pytest.raises(InputError, backend_class(name).describe)
print(json.dumps(list(sys.modules)))
"""
    loaded = json.loads(without_gpu("-c", script).stdout)
    assert not {"torch", "tensorrt", "cuda.bindings", "onnx"} & set(loaded)


def test_an_unknown_backend_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"Choose from .*tensorrt"):
        backend_class("cuda")
