"""The commands, run as users run them."""

import csv
import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from timelynet_ros import __version__

SUMMARY_KEYS = {
    *("policy", "frames", "miss_rate", "skipped_frames", "gate_fallbacks", "distinct_subnets"),
    *("work_ratio", "control_quality", "latency_ms", "metres_between_commands"),
}


def timelynet(*arguments, cwd=None, python=()):
    command = [sys.executable, *python, "-m", "timelynet_ros.cli", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, timeout=600, check=False
    )


def results(folder, *arguments):
    done = timelynet(*arguments, "--backend", "onnxruntime", "--out", folder)
    assert done.returncode == 0, done.stderr
    assert "data:image/svg" in (folder / "report.html").read_text()
    with (folder / "frames.csv").open() as file:
        return json.loads((folder / "summary.json").read_text())["runs"], list(csv.DictReader(file))


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    assert (
        timelynet("collect", "--out", root, "--towns", 1, "--frames-per-town", 10).returncode == 0
    )
    return next(root.glob("*/run0"))


def test_the_shipped_model_drives_by_what_it_sees(tmp_path):
    # A fixed subnet and period make the drive independent of this machine's timing.
    arguments = ("evaluate", "--count", 2, "--seed", 1, "--policy", "largest", "--period", 84)
    (seeing,), _ = results(tmp_path / "seeing", *arguments)
    (blind,), _ = results(tmp_path / "blind", *arguments, "--blind")
    assert seeing["route_completion"] >= 0.9
    assert seeing["collisions"] == seeing["red_lights_run"] == 0 < seeing["hazards"]
    assert blind["route_completion"] < 0.5


def test_replay_compares_policies_under_load(small_run, tmp_path):
    policies = ("--policy", "smallest", "--policy", "largest")
    runs, rows = results(tmp_path, "replay", small_run, "--repeat", 2, "--load", 1, *policies)
    assert [(run["policy"], run["frames"]) for run in runs] == [("smallest", 20), ("largest", 20)]
    assert all(run.keys() >= SUMMARY_KEYS for run in runs)
    assert runs[0]["work_ratio"] < runs[1]["work_ratio"] == pytest.approx(1)
    for run in runs:
        ours = [row for row in rows if row["policy"] == run["policy"]]
        late = [float(row["latency_ms"]) > float(row["deadline_ms"]) for row in ours]
        assert run["miss_rate"] == sum(late) / len(late)
    assert runs[1]["control_quality"] == pytest.approx(1 - runs[1]["miss_rate"])


def test_replay_steers_by_real_carla_frames(shared_data, tmp_path):
    (run,), rows = results(tmp_path, "replay", shared_data / "town05_run")
    assert run["frames"] == len(rows) == 49
    assert len({round(float(row["steer"]), 3) for row in rows}) > 15


def test_driving_never_imports_torch(small_run, tmp_path):
    done = timelynet("replay", small_run, cwd=tmp_path, python=("-X", "importtime"))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "onnxruntime" in imported
    assert "torch" not in imported


def test_results_are_not_overwritten_unasked(small_run, tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    assert "--overwrite" in timelynet("replay", small_run, "--out", tmp_path).stderr
    assert (tmp_path / "summary.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay nowhere", "nowhere does not exist"),
        ("replay .", "not a TCP-format run"),
        ("evaluate --model nanno", "'nanno' is not a model"),
        ("evaluate --policy fastest", "Unknown policy"),
        ("evaluate --backend abacus", "Unknown backend"),
        ("evaluate --control-distance -1", "--control-distance"),
        ("evaluate --control-distance nan", "--control-distance"),
        ("evaluate --model orin --backend onnxruntime", "untrained"),
        ("evaluate --count many", "--count"),
        ("train nowhere --out here", "timelynet collect" if find_spec("torch") else "train extra"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause, tmp_path):
    done = timelynet(*arguments.split(), cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.count("Error") == 1
    assert not list(tmp_path.iterdir())


def test_help_gives_whole_sentences_and_loads_no_machinery():
    done = timelynet("-h", python=("-X", "importtime"))
    assert "..." not in done.stdout.partition("Commands:")[2]
    assert "Measure deadline misses" in done.stdout
    assert "numpy" not in done.stderr


def test_the_version_is_the_packages():
    assert timelynet("--version").stdout == f"timelynet {__version__}\n"
