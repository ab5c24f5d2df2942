"""The example in examples/lane_keeper, as a package that is installed beside ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tcp_makers import TINY, write_run

from timelynet_ros.driving import registry
from timelynet_ros.driving.pipeline import Driving
from timelynet_ros.engine.architecture import Architecture, HeadsShape
from timelynet_ros.errors import InputError

EXAMPLE = Path(__file__).parents[1] / "examples" / "lane_keeper"
REPLAY_WITHOUT_TORCH = """
import sys
from timelynet_ros.cli.main import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""


def install(site):
    """What pip writes for the example's pyproject.toml."""
    declared = (EXAMPLE / "pyproject.toml").read_text().partition("[project.entry-points.")[2]
    info = site / "lane_keeper-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lane-keeper\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[" + declared.replace('"', ""))
    paths = [str(site), str(EXAMPLE), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def test_a_users_model_is_exported_and_then_follows_deadlines_without_torch(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("FrEIA")
    bundle, out, installed = tmp_path / "bundle", tmp_path / "out", install(tmp_path / "site")
    subprocess.run(
        [sys.executable, "-m", "lane_keeper.train", bundle, "10"], env=installed, check=True
    )
    replay = [sys.executable, "-c", REPLAY_WITHOUT_TORCH, "replay", write_run(tmp_path / "run")]
    replay += ["--model", bundle, "--backend", "onnxruntime", "--out", out, "--overwrite"]

    subnets = []
    for distance_m in ("0.0001", "1"):
        subprocess.run([*replay, "--control-distance", distance_m], env=installed, check=True)
        (run,) = json.loads((out / "summary.json").read_text())["runs"]
        assert run["frames"] == 10
        subnets.append((out / "frames.csv").read_text().splitlines()[1].split(","))
    header = (out / "frames.csv").read_text().splitlines()[0].split(",")
    hurried, calm = (row[header.index("subnet")] for row in subnets)
    assert hurried != calm

    missing = subprocess.run(replay, capture_output=True, text=True, check=False)
    assert missing.returncode
    assert "needs the pipeline 'lane-keeper'" in " ".join(missing.stderr.split())


def test_a_bundle_cannot_name_code_to_run():
    named = Architecture(
        sensors=TINY.sensors, space=TINY.space, heads=HeadsShape(pipeline="os:abort")
    )
    with pytest.raises(InputError, match="Installed: tcp, interfuser"):
        registry.make_pipeline(named)


def test_a_wrong_preset_or_controller_gets_the_choices():
    with pytest.raises(InputError, match=r"nano.*interfuser-nano"):
        registry.preset("nanu")
    with pytest.raises(InputError, match=r"no tcp controller\. Choose tracker"):
        registry.make_pipeline(registry.preset("interfuser"), Driving(controller="tcp"))
