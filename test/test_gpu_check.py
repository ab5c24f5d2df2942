"""The GPU check must get as many figures as it can from one run."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools")
    return importlib.import_module


def test_a_step_that_hangs_leaves_time_for_the_next(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(tool("gpu_check"), "_STEP_SHARE", 1e-3)
    checks = tool("gpu_check").Checks(tmp_path, tmp_path, seconds=200)
    assert not checks.python("hangs", "-c", "import time; time.sleep(1000)")
    checks._step_s = 100
    assert checks.python("next", "-c", "print('done')")
    assert [step["outcome"] for step in checks.steps.values()] == ["out of time", "passed"]


def test_figures_are_found_among_warnings(tool, tmp_path, monkeypatch):
    (tmp_path / "noisy.py").write_text("""print('early\\n{"p50": 2}\\nlate warning')""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    checks = tool("gpu_check").Checks(tmp_path, tmp_path, seconds=600)
    checks.figures("share", "noisy")
    assert checks.steps["share"]["summary"] == {"p50": 2}


def test_a_competitor_is_not_waited_for_once_time_is_up(tool, tmp_path):
    checks = tool("gpu_check").Checks(tmp_path, tmp_path, seconds=0)
    with checks.competitor("competitor") as started:
        assert not started
    assert checks.steps["competitor"]["outcome"] == "failed"


def test_it_knows_every_gpu_backend(tool):
    from timelynet_ros.engine.backends import GPU_BACKENDS

    assert set(tool("gpu_check")._BACKENDS) == set(GPU_BACKENDS)


def test_the_wheels_follow_our_requirements(tool):
    ours, peers = (" ".join(tool("gpu_wheels").needs("3.12", extra)) for extra in ("", "bench"))
    assert all(name in ours for name in ("pydantic", "pygal", "rosbags", "backports.zstd"))
    assert "ofa" in peers
    assert not any(name in peers for name in ("numpy", "torch", "pytest"))
