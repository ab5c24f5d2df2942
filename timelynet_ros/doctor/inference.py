"""Whether the network can run: providers, backends and the device profile."""

from collections.abc import Iterator, Sequence
from importlib import metadata

from pydantic import ValidationError

from timelynet_ros.doctor.findings import Finding, Level
from timelynet_ros.doctor.machine import is_jetson
from timelynet_ros.engine.backends import AUTO, BACKENDS, GPU_BACKENDS, backend_class
from timelynet_ros.engine.base import Device
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.profiler import Profile, profile_path
from timelynet_ros.errors import InputError

_ESSENTIAL = "onnxruntime"


def check_providers() -> Iterator[Finding]:
    reinstall = "Uninstall every onnxruntime package, and install only the one that you want."
    try:
        import onnxruntime

        text = f"{onnxruntime.__version__} has {', '.join(onnxruntime.get_available_providers())}"
    except (ImportError, AttributeError) as error:  # Uninstalling one of two builds empties both.
        yield Finding(Level.FAULT, "ONNX Runtime", f"It does not load ({error}).", reinstall)
        return
    if _installed("onnxruntime") and _installed("onnxruntime-gpu"):
        clash = (
            f"onnxruntime and onnxruntime-gpu are both installed, and one hides the other. {text}"
        )
        yield Finding(Level.WARNING, "ONNX Runtime", clash, reinstall)
    else:
        yield Finding(Level.OK, "ONNX Runtime", text)


def check_backends(bundle: Bundle, backend: str, model: str) -> Iterator[Finding]:
    """Each backend says whether it can run, which takes no compiling. `model` is as typed."""
    try:
        from timelynet_ros.engine.backends.gpu import find_gpu
    except (ImportError, AttributeError):  # All need ONNX Runtime, which has its own finding.
        return
    names = list(BACKENDS) if backend == AUTO else [backend]
    try:
        gpu = find_gpu()
        yield Finding(Level.OK, "GPU", f"{gpu.name}, for CUDA {'.'.join(map(str, gpu.cuda))}")
    except OSError as error:
        yield Finding(
            Level.WARNING if is_jetson() else Level.NOTE,
            "GPU",
            f"There is none for TensorRT or CUDA ({error}).",
            "If there should be, check NVIDIA's driver. Give a container --runtime nvidia.",
        )
        if backend == AUTO:  # Each would say the same, some after a slow import.
            names = [name for name in names if name not in GPU_BACKENDS]
    devices = []
    for name in names:
        try:
            device = backend_class(name).describe()
        except InputError as error:
            level = Level.WARNING if name == "tensorrt" and is_jetson() else Level.NOTE
            yield Finding(Level.FAULT if name in (backend, _ESSENTIAL) else level, name, str(error))
            continue
        devices.append(device)
        versions = ", ".join(f"{library} {version}" for library, version in device.versions.items())
        yield Finding(
            Level.OK, name, f"{device.precision.upper()} on {device.hardware}; {versions}"
        )
    if devices:
        yield check_profile(
            bundle, devices, f"timelynet profile --model {model} --backend {backend}"
        )


def check_profile(bundle: Bundle, devices: Sequence[Device], command: str) -> Finding:
    """One device with a profile is enough, because `auto` profiles only those that may drive."""
    fix, stale = f"Run `{command}`. Otherwise the next launch does, and starts late.", ""
    for device in devices:
        current = profile_path(bundle, device)
        for path in current.parents[1].glob(f"*/{current.name}"):
            try:
                profile = Profile.model_validate_json(path.read_bytes())
            except ValidationError:
                continue
            if path == current:
                space = bundle.space
                least, most = (
                    space.total(profile.unit_ms, s) for s in (space.smallest, space.largest)
                )
                text = f"{bundle.label} takes {least:.1f} to {most:.1f} ms with {device.backend}."
                return Finding(Level.OK, "profile", text)
            if profile.device.backend == device.backend:
                changed = [key for key, now in device if getattr(profile.device, key) != now]
                stale = " and ".join(changed).replace("_", " ") or "TimelyNet version"
    if stale:
        return Finding(Level.WARNING, "profile", f"The {stale} changed since it was made.", fix)
    return Finding(Level.WARNING, "profile", f"{bundle.label} has none on this device.", fix)


def _installed(distribution: str) -> bool:
    return any(metadata.distributions(name=distribution))
