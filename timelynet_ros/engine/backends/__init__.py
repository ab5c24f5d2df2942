"""The backends by name. Each is imported only when it is asked for."""

import pkgutil

from timelynet_ros.engine.base import Engine
from timelynet_ros.errors import InputError

AUTO = "auto"

BACKENDS = {
    "onnxruntime": "timelynet_ros.engine.backends.onnxruntime_cpu:OnnxRuntimeCpu",
    "openvino-int8": "timelynet_ros.engine.backends.openvino_int8:OpenVinoInt8",
    "onnxruntime-cuda": "timelynet_ros.engine.backends.onnxruntime_cuda:OnnxRuntimeCuda",
    "tensorrt": "timelynet_ros.engine.backends.tensorrt:TensorRt",
    "torch-cuda": "timelynet_ros.models.cuda_graphs:TorchCuda",
    "torch-cuda-fused": "timelynet_ros.models.cuda_graphs:TorchCudaFused",
    "torch-cuda-fp32": "timelynet_ros.models.cuda_graphs:TorchCudaFp32",
}
# By name, because asking a backend would load its library.
GPU_BACKENDS = ("torch-cuda", "torch-cuda-fused", "torch-cuda-fp32", "onnxruntime-cuda", "tensorrt")


def backend_class(name: str) -> type[Engine]:
    if name not in BACKENDS:
        raise InputError(f"Unknown backend '{name}'. Choose from {', '.join([AUTO, *BACKENDS])}.")
    try:
        backend: type[Engine] = pkgutil.resolve_name(BACKENDS[name])
    except ImportError as error:
        raise InputError(
            f"The {name} backend cannot load: {error}. Install it, or use --backend onnxruntime."
        ) from None
    return backend
