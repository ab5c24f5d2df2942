"""How `--backend auto` chooses."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from timelynet_ros.engine import choice
from timelynet_ros.engine.backends import BACKENDS
from timelynet_ros.engine.backends.onnxruntime_cpu import OnnxRuntimeCpu
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.verdict import Verdict
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.fidelity import quality_loss
from timelynet_ros.evaluation.trial import try_backend


class Wrong(OnnxRuntimeCpu):
    def features(self):
        return 2 * super().features()


class Absent(OnnxRuntimeCpu):
    @classmethod
    def describe(cls):
        raise InputError("It is not installed.")


class Int8(OnnxRuntimeCpu):
    """Passes the reference check for INT8, yet plans to go a quarter further."""

    @classmethod
    def describe(cls):
        return super().describe().model_copy(update={"precision": "int8"})

    def finish(self):
        self.outputs["waypoints"] *= 1.25


@pytest.fixture
def choose(nano, tmp_path, monkeypatch):
    """Run `auto` over made-up trials: for each backend, its verdict's fields and its speed."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tried = []

    def run(**backends):
        def trial(bundle, name):
            tried.append(name)
            given = backends[name]
            if isinstance(given, Exception):
                raise given
            update = {"backend": name, "precision": given.get("precision", "fp32")}
            device = OnnxRuntimeCpu.describe().model_copy(update=update) if "ms" in given else None
            verdict = Verdict(
                device=device, fault=given.get("fault"), quality_loss=given.get("loss")
            )
            return verdict.model_dump_json().encode()

        def profile(bundle, device, engine):
            ms = backends[device.backend]["ms"]
            return SimpleNamespace(unit_ms=dict.fromkeys(nano.space.all_units, ms))

        monkeypatch.setattr(choice, "BACKENDS", backends)
        monkeypatch.setattr(choice, "_try_apart", trial)
        monkeypatch.setattr(choice, "stored_profile", profile)
        monkeypatch.setattr(choice, "Runtime", lambda bundle, name, share: name)
        return choice.open_runtime("nano")

    run.tried = tried
    return run


def test_the_fastest_wins_and_an_absent_one_is_not_mentioned(choose, capsys):
    assert choose(slow={"ms": 3}, absent={}, fast={"ms": 1}, middle={"ms": 2}) == "fast"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("loss", "winner"), [(0.009, "int8"), (0.011, "fp32"), (None, "fp32")])
def test_int8_drives_only_with_proven_quality(choose, loss, winner):
    assert choose(fp32={"ms": 2}, int8={"ms": 1, "precision": "int8", "loss": loss}) == winner


def test_a_fault_is_one_line_every_time_and_only_a_crash_is_tried_again(choose, capsys):
    for _ in range(2):
        assert (
            choose(good={"ms": 1}, bad={"fault": "Off."}, dead=ChildProcessError("Died.")) == "good"
        )
        assert capsys.readouterr().err.splitlines() == [
            "Passing over the bad backend: Off.",
            "Passing over the dead backend: Died.",
        ]
    assert choose.tried == ["good", "bad", "dead", "dead"]


def test_a_new_package_starts_the_trials_again(choose, tmp_path, monkeypatch):
    choose(only={"ms": 1})
    (tmp_path / "tensorrt-11.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    choose(only={"ms": 1})
    assert choose.tried == ["only", "only"]


def test_no_working_backend_is_one_message(choose):
    with pytest.raises(InputError, match="No backend can run nano"):
        choose(absent={})


def trial_of(backend, bundle, monkeypatch):
    monkeypatch.setitem(BACKENDS, "made-up", f"{__name__}:{backend.__name__}")
    return try_backend(bundle, "made-up")


def test_a_trial_tells_an_absent_backend_from_a_wrong_one(nano, monkeypatch):
    assert trial_of(Absent, nano, monkeypatch) == Verdict()
    wrong = trial_of(Wrong, nano, monkeypatch)
    assert not wrong.may_drive
    assert "computes stem_short wrongly" in wrong.fault


def test_a_trial_measures_lost_control_quality(nano, runtime, monkeypatch):
    assert quality_loss(runtime.engine, runtime.engine) == 0
    verdict = trial_of(Int8, nano, monkeypatch)
    assert verdict.quality_loss > 0.01
    assert not verdict.may_drive


def test_an_untrained_bundle_never_drives_in_int8(monkeypatch):
    verdict = trial_of(Int8, load_bundle("orin"), monkeypatch)
    assert verdict.device
    assert not verdict.may_drive


def test_the_driving_process_loads_no_library_to_choose(nano):
    script = """
import sys
from timelynet_ros.engine.choice import open_runtime
print(open_runtime("nano").device.backend, *sys.modules)
"""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    backend, *modules = output.split()
    assert backend in ("onnxruntime", "openvino-int8")
    assert not {"torch", "onnx", "openvino", "cv2"} & set(modules)
