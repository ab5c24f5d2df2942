import json
import shutil

import pytest

from timelynet_ros.driving.registry import pipeline_class
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.cache import cached
from timelynet_ros.errors import InputError

PRESETS = pipeline_class("tcp").presets | pipeline_class("interfuser").presets


@pytest.fixture
def copy(nano, tmp_path):
    return shutil.copytree(nano.folder, tmp_path / "bundle")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_ships_a_matching_bundle(name):
    bundle = load_bundle(name)
    assert bundle.manifest.architecture == PRESETS[name]
    assert bundle.trained == name.endswith("nano") == ("untrained" not in bundle.label)
    assert sum(path.stat().st_size for path in bundle.folder.rglob("*")) < 15e6


def test_quality_never_falls_with_depth_or_width(nano):
    gain = {name: unit.gain for name, unit in nano.manifest.units.items()}
    space = nano.space
    for position, count in enumerate(space.choices):
        subnets = [
            (*space.largest[:position], v, *space.largest[position + 1 :]) for v in range(count)
        ]
        qualities = [space.total(gain, subnet) for subnet in subnets]
        assert qualities == sorted(qualities)


def test_a_damaged_file_is_named(copy):
    (copy / "weights.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match=r"weights\.safetensors is missing or damaged"):
        load_bundle(copy)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        (lambda m: m.update(format_version=2), "format_version"),
        (lambda m: m["sha256"].update({"../outside.txt": "0"}), "sha256"),
        (lambda m: m["sha256"].pop("weights.safetensors"), "weights"),
        (lambda m: m["units"].pop("heads"), "units"),
    ],
)
def test_a_bad_manifest_names_its_field(copy, change, field):
    edit_manifest(copy, change)
    with pytest.raises(InputError, match=field):
        load_bundle(copy)


def test_the_cache_makes_an_entry_once_and_remakes_a_damaged_one(tmp_path):
    path, made = tmp_path / "entry", iter([b"first", b"second"])
    assert cached(path, made.__next__) == cached(path, made.__next__) == b"first"
    path.write_bytes(b"fir")
    assert cached(path, made.__next__) == b"second"
