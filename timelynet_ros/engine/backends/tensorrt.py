"""Native TensorRT, with the encoder in FP16 and each unit replayed as a CUDA graph."""

import re
from collections.abc import Mapping, Sequence
from importlib import metadata

from timelynet_ros.engine.backends.cuda_engine import Binding, CudaEngine, Step, Tensor
from timelynet_ros.engine.backends.gpu import Gpu
from timelynet_ros.engine.base import Proposer
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.geometry import Array

_OLDEST = (10, 3)


class TensorRt(CudaEngine):
    name, precision = "tensorrt", "fp16"
    channel_multiple = 8  # The plans exchange features in TensorRT's HWC8 format.

    @classmethod
    def libraries(cls, gpu: Gpu) -> dict[str, str]:
        fix = f"Install tensorrt-cu{gpu.cuda[0]} (on a Jetson, use JetPack's)"
        version = cls.require("tensorrt", fix).__version__
        if tuple(map(int, version.split(".")[:2])) < _OLDEST:
            raise cls.refusal(f"TensorRT {version} is older than 10.3", fix)
        # TensorRT may crash instead of raising when the driver is too old for it.
        for wheel in metadata.packages_distributions().get("tensorrt", []):
            if (cuda := re.search(r"cu(\d+)", wheel)) and int(cuda[1]) > gpu.cuda[0]:
                raise cls.refusal(f"{wheel} is too new for the driver", fix)
        return super().libraries(gpu) | {"tensorrt": version}

    @classmethod
    def load_proposer(cls, bundle: Bundle, name: str) -> Proposer:
        device = cls.describe()
        from timelynet_ros.engine.backends.cuda_stream import Stream
        from timelynet_ros.engine.backends.tensorrt_plans import load_plans

        stream = Stream(cls.partition())
        plan = load_plans(bundle, device, [name], stream)[name]
        latency, scores = stream.pinned(plan.shape("latency")), stream.pinned(plan.shape("scores"))
        source, target = (Tensor(stream.allocate(a.nbytes), a.shape) for a in (latency, scores))
        binding = Binding({"latency": source}, {"scores": target})
        run = plan.bind(binding, stream, stream.allocate(plan.scratch_bytes))

        def propose(relative_latency: float) -> Array:
            latency[...] = relative_latency
            stream.activate()
            stream.upload(latency, source.address)
            run()
            stream.download(scores, target.address)
            stream.wait()
            return scores[0].copy()

        return propose

    def _compile(self, bindings: Mapping[str, Sequence[Binding]]) -> Mapping[str, Sequence[Step]]:
        from timelynet_ros.engine.backends.tensorrt_plans import load_plans

        plans = load_plans(self.bundle, self.describe(), bindings, self._stream)
        # One stream runs the units one after another, so they can share their activations.
        scratch = self._stream.allocate(max(plan.scratch_bytes for plan in plans.values()))
        return {
            unit: [plans[unit].bind(side, self._stream, scratch) for side in sides]
            for unit, sides in bindings.items()
        }
