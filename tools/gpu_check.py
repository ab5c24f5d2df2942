"""Run every check that needs an NVIDIA GPU, in under ten minutes: `python tools/gpu_check.py OUT`.

It runs the conformance test, `timelynet profile` and the largest encoder's benchmark on each GPU
backend that loads. On the fastest it also runs the other benchmarks, times the network beside
a busy neighbour with and without a share of the GPU, and replays with and without a competitor.
OUT receives summary.json (each step's outcome and figures), log.txt and reports.zip.

It works from a checkout, with nothing built and no ROS. It needs torch for CUDA, pytest,
hypothesis, and the dependencies and the `bench` and `cuda` extras in pyproject.toml. For a machine
with no network, `tools/gpu_wheels.py` fetches what a PyTorch image lacks. Give that as --wheels.

With `--backend onnxruntime` it rehearses on a CPU, and leaves out the steps that need a GPU.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[1]
_BACKENDS = ("torch-cuda", "torch-cuda-fused", "torch-cuda-fp32", "onnxruntime-cuda", "tensorrt")
_POLICIES = ("adaptive", "margin", "min", "smallest", "largest")
_REPLAYED_FRAMES = 3000
_TOP_SPEED_MPS = 15.0
# The deadline at top speed, over the largest subnet's time. A fast GPU's turns with a competitor
# outlast its whole frame, so that only the longer deadlines can tell the policies apart.
_TIGHT, _LOOSER = 0.8, (2, 4)
_STEP_SHARE = 0.25  # Of the whole time. A step that hangs then costs no more.
_HEADLINE = ("--only=encoder_paper_largest", "--seconds=8")
_OTHER_ROWS = ("--only=encoder_paper_smallest", "--only=encoder_nano", "--only=blocks")
_DESCRIBE = """
import sys
from timelynet_ros.engine.backends import InputError, backend_class
try:
    print(backend_class(sys.argv[1]).describe().label)
except InputError as refusal:
    print(refusal)
    sys.exit(3)
"""


class Checks:
    """Runs each step in a process of its own, and saves the results so far after each."""

    def __init__(self, out: Path, scratch: Path, seconds: float) -> None:
        self.scratch, self._out = scratch, out
        self.steps: dict[str, dict[str, Any]] = {}
        self._output = ""  # Of the latest step.
        self._end_s, self._step_s = time.monotonic() + seconds, _STEP_SHARE * seconds
        paths = [str(_ROOT), str(scratch / "packages"), os.environ.get("PYTHONPATH")]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "PYTHONUNBUFFERED": "1",
        }
        (scratch / "reports").mkdir()
        (out / "log.txt").write_text("")

    def python(self, step: str, *arguments: object, skip_status: int | None = None) -> bool:
        started_s, output, outcome = time.monotonic(), "", "out of time"
        if patience_s := self._patience_s():
            with self._process(*arguments) as process:
                try:
                    output, _ = process.communicate(timeout=patience_s)
                    outcome = {0: "passed", skip_status: "skipped"}.get(process.wait(), "failed")
                except subprocess.TimeoutExpired as expired:
                    output = (expired.output or b"").decode(errors="replace")
        self._record(step, outcome, output, seconds=round(time.monotonic() - started_s, 1))
        return outcome == "passed"

    def timelynet(self, step: str, *arguments: object) -> dict[str, Any] | None:
        """Run a command that measures, and return its summary."""
        folder = self.scratch / "reports" / step
        if not self.python(step, "-m", "timelynet_ros.cli", *arguments, "--out", folder):
            return None
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_text())
        self.steps[step]["summary"] = summary
        self._save()
        shutil.make_archive(str(self._out / "reports"), "zip", folder.parent)
        return summary

    def figures(self, step: str, *arguments: object) -> None:
        """Run a module that prints its figures as one line of JSON, perhaps among warnings."""
        if self.python(step, "-m", *arguments):
            lines = [line for line in self._output.splitlines() if line.startswith('{"')]
            self.steps[step]["summary"] = json.loads(lines[-1])
            self._save()

    @contextmanager
    def competitor(self, step: str, *options: str) -> Iterator[bool]:
        """Whether the competing workload started. If it does not last, that is a failed step."""
        with self._process("-m", "timelynet_ros.models.gpu_load", *options) as process:
            assert process.stdout
            output, giving_up = "", threading.Timer(self._patience_s(), process.kill)
            giving_up.daemon = True
            giving_up.start()
            for line in process.stdout:
                output += line
                if started := line.startswith("Competing"):
                    break
            else:
                started = False
            giving_up.cancel()
            yield started
            lasted = started and process.poll() is None
            self._record(step, "passed" if lasted else "failed", output)

    def _patience_s(self) -> float:
        return max(min(self._end_s - time.monotonic(), self._step_s), 0.0)

    @contextmanager
    def _process(self, *arguments: object) -> Iterator["subprocess.Popen[str]"]:
        with subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=_ROOT,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _record(self, step: str, outcome: str, output: str, **details: object) -> None:
        self._output, last_line = output, output.strip().rpartition("\n")[2]
        self.steps[step] = {"outcome": outcome, "last_line": last_line, **details}
        print(f"{step}: {outcome}. {last_line}", flush=True)
        with (self._out / "log.txt").open("a") as log:
            log.write(f"== {step}: {outcome}\n{output}\n")
        self._save()

    def _save(self) -> None:
        (self._out / "summary.json").write_text(json.dumps(self.steps, indent=1))


def check_backend(checks: Checks, backend: str, model: str) -> dict[str, Any] | None:
    """Test the backend, and return the summary of its profile."""
    # pytest's -k matches parts of names, so torch-cuda alone would take in torch-cuda-fp32.
    tests = ("test/test_backends.py", "-k", f"{backend}] or {backend}-inn or {backend}-dnn")
    checks.python(f"conformance_{backend}", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)
    if checks.steps[f"conformance_{backend}"]["outcome"] == "out of time":
        return None  # Its other steps would take the rest.
    checks.timelynet(f"bench_{backend}", "bench", "--backend", backend, *_HEADLINE)
    return checks.timelynet(f"profile_{backend}", "profile", "--model", model, "--backend", backend)


def check_deadlines(
    checks: Checks, backend: str, model: str, largest_ms: float, run: Path | None
) -> None:
    if run is None:
        data = checks.scratch / "data"
        size = ("--towns", 1, "--frames-per-town", 100, "--preset", model)
        if not checks.python("collect", "-m", "timelynet_ros.cli", "collect", *size, "--out", data):
            return
        run = next(data.glob("town*/run0"))
    frames = max(len(list(run.glob("rgb/*.png"))), 1)
    replay = ["replay", run, "--repeat", -(-_REPLAYED_FRAMES // frames), "--model", model]
    replay += ["--backend", backend, *(f"--policy={policy}" for policy in _POLICIES)]

    def play(step: str, share: float) -> None:
        distance_m = _TOP_SPEED_MPS * share * largest_ms / 1e3
        checks.timelynet(f"{step}_{share}", *replay, f"--control-distance={distance_m}")

    play("replay", _TIGHT)
    if backend in _BACKENDS:
        with checks.competitor("competitor") as started:
            for share in (_TIGHT, *_LOOSER) * started:
                play("replay_loaded", share)


def check_share(checks: Checks, backend: str, model: str) -> None:
    """A neighbour in another process takes turns with ours, unless MPS runs. So try both kinds."""
    measure = ("timelynet_ros.models.gpu_neighbour", "--model", model, "--backend", backend)
    checks.figures("share", *measure)
    with checks.competitor("share_competitor", "--steady") as started:
        if started:
            checks.figures("share_beside_process", *measure, "--no-thread")


def check_all(checks: Checks, backends: Sequence[str], model: str, run: Path | None) -> None:
    largest_ms = {}
    for name in backends:
        if checks.python(f"load_{name}", "-c", _DESCRIBE, name, skip_status=3) and (
            profile := check_backend(checks, name, model)
        ):
            largest_ms[name] = profile["largest_ms"]
    if largest_ms:
        backend = min(largest_ms, key=largest_ms.__getitem__)
        checks.timelynet("bench", "bench", "--backend", backend, *_OTHER_ROWS)
        if backend in _BACKENDS:
            check_share(checks, backend, model)
        check_deadlines(checks, backend, model, largest_ms[backend], run)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path, help="the folder for the results")
    parser.add_argument("--wheels", type=Path, help="wheels to install, for this run alone")
    parser.add_argument("--run", type=Path, help="a TCP-format run; default: a simulated one")
    parser.add_argument("--backend", action="append", help="repeatable; default: every GPU one")
    parser.add_argument("--model", choices=("nano", "orin", "paper"), default="paper")
    parser.add_argument("--minutes", type=float, default=9.5, help="stop after this long")
    options = parser.parse_args()
    wheels = sorted(options.wheels.resolve().glob("*.whl")) if options.wheels else []
    if options.wheels and not wheels:
        parser.error(f"{options.wheels} holds no .whl file")
    options.out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(options.out.resolve(), Path(scratch), 60 * options.minutes)
        install = ("install", "--no-index", "--no-deps", "--target", checks.scratch / "packages")
        if not wheels or checks.python("install", "-m", "pip", *install, *wheels):
            run = options.run and options.run.resolve()
            check_all(checks, options.backend or _BACKENDS, options.model, run)
    unfinished = [n for n, s in checks.steps.items() if s["outcome"] not in ("passed", "skipped")]
    if unfinished:
        sys.exit(f"Not passed: {', '.join(unfinished)}. See {options.out / 'log.txt'}.")
    if "bench" not in checks.steps:
        sys.exit("No GPU backend loads here, so nothing was checked.")


if __name__ == "__main__":
    main()
