"""Fetch wheels for `gpu_check.py --wheels`: `python tools/gpu_wheels.py FOLDER`.

Run it where TimelyNet is installed, on the other machine's kind of processor. It takes every
dependency and the benchmark's peers, except the large libraries, which that machine must have.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

LARGE = ("numpy", "onnx", "onnxruntime", "opencv-python-headless", "scipy", "torch")


def needs(python: str, extra: str = "") -> set[str]:
    """Our requirements under that version of Python, without the large libraries."""
    environment = {"python_version": python, "extra": extra}
    return {
        f"{need.name}{need.specifier}"
        for need in map(Requirement, requires("timelynet") or [])
        if need.name not in LARGE and (not need.marker or need.marker.evaluate(environment))
    }


def _pip(options: Iterable[object], packages: Iterable[str]) -> None:
    command = [sys.executable, "-m", "pip", *map(str, options), *sorted(packages)]
    if status := subprocess.call(command):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--python", default="3.12", help="the other machine's version")
    options = parser.parse_args()
    folder, python = options.folder, options.python
    if any(folder.glob("*")):
        parser.error(f"{folder} is not empty")
    ours = needs(python)
    _pip(("download", "--only-binary=:all:", "--python-version", python, "--dest", folder), ours)
    # The peers are pure Python, and FrEIA is published as source alone.
    _pip(("wheel", "--no-deps", "--wheel-dir", folder), needs(python, "bench") - ours)
    for wheel in folder.glob("*.whl"):
        if parse_wheel_filename(wheel.name)[0] in LARGE:
            wheel.unlink()


if __name__ == "__main__":
    main()
