"""Turning the user's --model and --backend into a runtime.

For `auto`, each backend is tried once, in a process of its own. The process that drives then
loads only the winner's library, and a driver that crashes takes nothing with it.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from timelynet_ros.engine import host, int8
from timelynet_ros.engine.backends import AUTO, BACKENDS, GPU_BACKENDS
from timelynet_ros.engine.base import Device
from timelynet_ros.engine.bundle import Bundle, load_bundle
from timelynet_ros.engine.cache import cache_folder, cached
from timelynet_ros.engine.profiler import stored_profile
from timelynet_ros.engine.runtime import Runtime, check_gpu_share
from timelynet_ros.engine.verdict import Verdict
from timelynet_ros.errors import InputError
from timelynet_ros.pool import follow_parent

_TRIAL = "timelynet_ros.evaluation.trial"


def open_runtime(model: str | Path, backend: str = AUTO, gpu_share: float = 1.0) -> Runtime:
    """`gpu_share` below 1 keeps the network to that share of the GPU's multiprocessors."""
    bundle = load_bundle(model)
    shared = check_gpu_share(gpu_share) < 1
    if backend == AUTO:
        usable = [verdict for verdict in verdicts(bundle) if verdict.may_drive]
        backend = fastest(bundle, _on_gpu(usable) if shared else usable)
    return Runtime(bundle, backend, gpu_share)


def verdicts(bundle: Bundle) -> list[Verdict]:
    """One for each backend. They are kept until the hardware or the installed packages change."""
    folder = cache_folder(bundle, "verdicts", int8.METHOD, _surroundings())
    if sys.stderr.isatty() and not any(folder.glob("*.json")):
        print(f"Compiling and timing {bundle.label} on each backend, once.", file=sys.stderr)
    found = []
    for name in BACKENDS:
        try:
            text = cached(folder / f"{name}.json", partial(_try_apart, bundle, name))
            verdict = Verdict.model_validate_json(text)
        except ChildProcessError as error:  # It may be a passing shortage, so it is not kept.
            verdict = Verdict(fault=str(error))
        if verdict.fault:
            print(f"Passing over the {name} backend: {verdict.fault}", file=sys.stderr)
        found.append(verdict)
    return found


def fastest(bundle: Bundle, among: Iterable[Verdict]) -> str:
    """The backend whose profile gives the largest subnet the least time."""

    def largest_ms(device: Device) -> float:
        profile = stored_profile(bundle, device, lambda: Runtime(bundle, device.backend).engine)
        return bundle.space.total(profile.unit_ms, bundle.space.largest)

    devices = [verdict.device for verdict in among if verdict.device]
    if not devices:
        raise InputError(f"No backend can run {bundle.label} here. Reinstall onnxruntime.")
    return min(devices, key=largest_ms).backend


def _on_gpu(among: Iterable[Verdict]) -> list[Verdict]:
    usable = [v for v in among if v.device and v.device.backend in GPU_BACKENDS]
    if not usable:
        raise InputError(
            "gpu_share needs a GPU backend, and none works here. "
            "Run `timelynet doctor` to see why, or set gpu_share to 1."
        )
    return usable


def _try_apart(bundle: Bundle, backend: str) -> bytes:
    command = [sys.executable, "-m", _TRIAL, str(bundle.folder), backend]
    follow = partial(follow_parent, os.getpid())
    trial = subprocess.run(command, capture_output=True, check=False, preexec_fn=follow)
    if trial.returncode:
        reasons = trial.stderr.decode(errors="replace").strip().splitlines()
        raise ChildProcessError(reasons[-1] if reasons else f"it ended with {trial.returncode}.")
    return trial.stdout.splitlines()[-1]


def _surroundings() -> list[object]:
    """What decides whether a backend works, as far as that shows without importing anything."""
    packages = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    driver = Path("/proc/driver/nvidia/version")
    return [
        host.cpu_name(),
        host.power_mode(),
        sorted(packages),
        sorted(map(str, Path("/dev").glob("nvidia[0-9]*"))),
        driver.read_text() if driver.exists() else None,
        os.environ.get("CUDA_VISIBLE_DEVICES"),
    ]
