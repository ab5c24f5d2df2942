"""Bring .venv/ up to date for the Makefile, and do nothing when it is.

Usage: environment.py [EXTRA | REQUIREMENT==VERSION]...

Each argument has a stamp file that holds a digest of what was installed. Digests, unlike make's
file times, also notice a deleted message, another Python and a newly sourced ROS.
"""

import fcntl
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

if sys.version_info < (3, 10):  # noqa: UP036 (make runs this with whatever python3 it finds)
    sys.exit("TimelyNet needs Python 3.10 or newer: name one with `make PYTHON=python3.12`.")

import messages
import share

VENV = messages.ROOT / ".venv"
STAMPS = VENV / "stamps"
LOG = VENV / "setup.log"


def check_system() -> None:
    """Exit with one line when something that pip cannot install is missing."""
    missing = [] if find_spec("ensurepip") else [f"{messages.PYTHON}-venv"]
    if messages.wanted() and not messages.location().is_dir():
        missing += messages.missing_tools()
    if missing:
        sys.exit(f"System tools are missing. Run: sudo apt install {' '.join(missing)}")
    distro = messages.sourced_distro()
    probe = [sys.executable, "-c", "import rclpy.node"]
    if distro and subprocess.run(probe, capture_output=True, check=False).returncode:
        sys.exit(
            f"ROS {distro} is sourced, but {sys.executable} cannot import its rclpy: "
            "name its Python, as in `make PYTHON=/usr/bin/python3`."
        )


def read(stamp: str) -> str | None:
    path = STAMPS / stamp
    return path.read_text() if path.exists() else None


def create(identity: str) -> None:
    """Make the environment, and empty one that was made for another Python, ROS or folder."""
    options = ["--system-site-packages"] if messages.sourced_distro() else []
    if read("venv") is not None:
        print("Python, ROS or this folder has changed, so .venv/ starts afresh.", flush=True)
        options.append("--clear")
    python = Path(sys.base_prefix, "bin", messages.PYTHON)  # never the one about to be deleted
    command = [python if python.exists() else sys.executable, "-m", "venv", *options, VENV]
    if subprocess.run(command, check=False).returncode:
        sys.exit("Could not create .venv/. Python gives the cause above.")
    STAMPS.mkdir(exist_ok=True)
    (STAMPS / "venv").write_text(identity)


def install(wishes: list[str]) -> None:
    pins = [wish for wish in wishes if "==" in wish]
    extras = [wish for wish in wishes if wish not in pins]
    if messages.sourced_distro() or not messages.wanted():
        extras = [extra for extra in extras if extra != "ros"]
    project = f".[{','.join(extras)}]" if extras else "."
    # Python compiles the few modules that get imported, which is far quicker than pip doing all.
    command = [str(VENV / "bin/python"), "-m", "pip", "install", "--no-compile", *pins]
    with LOG.open("w") as log:
        status = subprocess.run(
            [*command, "--editable", project],
            cwd=messages.ROOT,
            stdout=log,
            stderr=subprocess.STDOUT,
            check=False,
        ).returncode
    if status:
        lines = LOG.read_text(errors="replace").splitlines()
        # A parallel build runs on for a while, so its cause is not at the end.
        errors = (n for n, line in enumerate(lines) if "CMake Error" in line or ": error:" in line)
        print(*lines[next(errors, -20) :][:20], sep="\n", file=sys.stderr)
        sys.exit(f"Setting up failed. All of pip's output is in {LOG}.")


def main(wishes: list[str]) -> None:
    root = messages.ROOT
    # The ROS wheels set a library path unless this says that some environment already has.
    os.environ.pop("_ROS_WHEELS_BOOTSTRAP_COMPLETE", None)
    identity = messages.digest([], root, sys.base_prefix, sys.version, messages.sourced_distro())
    state = messages.digest(
        [root / "pyproject.toml", root / "setup.py", *share.files(root)],
        messages.wanted() and messages.location().name,
    )
    fresh = read("venv") != identity or not (VENV / "bin/python").exists()
    if not fresh and all(read(stamp) == state for stamp in ["project", *wishes]):
        return
    check_system()
    print("Setting up .venv/, at first for a few minutes. Its log is .venv/setup.log.", flush=True)
    if fresh:
        create(identity)
    (STAMPS / "project").unlink(missing_ok=True)  # an interrupted install is done again
    install(wishes)
    for stamp in ["project", *wishes]:
        (STAMPS / stamp).write_text(state)
    print("Ready. To put `timelynet` on your PATH, run: source .venv/bin/activate")


if __name__ == "__main__":
    try:
        with Path(__file__).open() as lock:  # a second make waits, then finds nothing to do
            fcntl.flock(lock, fcntl.LOCK_EX)
            main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
