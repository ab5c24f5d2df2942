"""The parts of the GPU backends that a CPU can run."""

import enum
import importlib
import sys
import threading
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto

from timelynet_ros.engine import choice
from timelynet_ros.engine.backends import BACKENDS, GPU_BACKENDS, backend_class, gpu_graphs
from timelynet_ros.engine.backends.gpu import Event, Gpu, GpuEngine
from timelynet_ros.engine.backends.gpu_graphs import gpu_graph
from timelynet_ros.engine.backends.onnxruntime_cuda import cuda_session
from timelynet_ros.engine.base import Device, Engine
from timelynet_ros.engine.bundle import PROPOSERS, load_bundle
from timelynet_ros.engine.graphs import FEATURES, folded_graph
from timelynet_ros.engine.profiler import profile_path
from timelynet_ros.engine.reference import verify_engine
from timelynet_ros.engine.verdict import Verdict
from timelynet_ros.errors import InputError
from timelynet_ros.models.gpu_neighbour import busy, latency_ms
from timelynet_ros.selection.space import HEADS, STEMS


def cpu_session(graph):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnCpu(Engine):
    """Enough of an engine for `verify_engine`."""

    precision = "fp16"
    load_proposer = None

    @classmethod
    def describe(cls):
        facts = {"hardware": "CPU", "power_mode": "", "versions": {}}
        return Device(backend=cls.__name__, precision=cls.precision, **facts)


class HalfGraphs(OnCpu):
    def __init__(self, bundle):
        super().__init__(bundle)
        self.inputs = bundle.samples(limit=1)[0]

    def begin(self):
        self._features = self.inputs["image"]

    def launch(self, unit):
        session = cpu_session(gpu_graph(self.bundle, unit, half=True))
        state = {"state": self.inputs["state"]} if unit == HEADS else {}
        results = session.run(None, {FEATURES: self._features, **state})
        self._features = results[0]
        self.outputs = {o.name: r for o, r in zip(session.get_outputs(), results, strict=True)}

    def features(self):
        assert self._features.dtype == np.float16
        return self._features


class FoldedHalf(OnCpu):
    fused = False

    def __init__(self, bundle):
        torch = pytest.importorskip("torch")
        from timelynet_ros.models.folded import FoldedUnits

        super().__init__(bundle)
        dtype = {"fp16": torch.float16, "fp32": torch.float32}[self.precision]
        self.units = FoldedUnits(bundle, "cpu", dtype, self.fused)
        self.inputs = {name: tensor.numpy() for name, tensor in self.units.inputs.items()}
        self.outputs = {name: tensor.numpy() for name, tensor in self.units.outputs.items()}

    def begin(self):
        pass

    def launch(self, unit):
        self.units.run(unit)
        self._last = unit

    def features(self):
        return self.units.features(self._last).float().numpy()


class FoldedFull(FoldedHalf):
    precision = "fp32"


class Fused(FoldedFull):
    fused = True


@pytest.fixture(scope="module")
def fused_calls():
    """cuDNN's operator gets a kernel for the CPU, behind PyTorch's own check of its arguments."""
    torch, calls = pytest.importorskip("torch"), []

    def kernel(x, weight, addend, alpha, bias, *geometry):
        result = torch.conv2d(x, weight, bias, *geometry)
        assert (addend.shape, addend.dtype) == (result.shape, result.dtype)
        calls.append(weight.shape)
        return (result + alpha * addend).relu()

    library = torch.library.Library("aten", "IMPL")
    library.impl("cudnn_convolution_add_relu", kernel, "CPU")
    yield calls
    del library


def test_fused_units_give_the_reference_outputs_with_few_operators(nano, fused_calls):
    torch = pytest.importorskip("torch")
    engine, units = Fused(nano), nano.space.units(nano.space.largest)[1:-1]
    verify_engine(engine)
    fused_calls.clear()
    with torch.profiler.profile() as profile:
        engine.run(units)
    outermost = Counter(event.name for event in profile.events() if not event.cpu_parent)
    assert len(fused_calls) == 3 * len(units)
    assert outermost["aten::conv2d"] == len(nano.space.widths)  # The shortcuts.
    assert not outermost.keys() & {"aten::relu_", "aten::add"}


def test_a_plain_resnets_blocks_are_fused_too(fused_calls):
    verify_engine(Fused(load_bundle("resnet34")))


@pytest.mark.parametrize("kind", [HalfGraphs, FoldedHalf, FoldedFull])
def test_what_the_gpu_is_given_reproduces_the_reference_outputs(nano, kind):
    engine = kind(nano)
    verify_engine(engine)
    assert {output.dtype for output in engine.outputs.values()} == {np.dtype(np.float32)}


def test_a_folded_unit_no_longer_touches_batch_norm(nano):
    torch = pytest.importorskip("torch")
    engine, units = FoldedFull(nano), nano.space.units(nano.space.largest)[:-1]
    engine.run(units)
    with torch.profiler.profile() as profile:
        engine.run(units)
    operators = {event.name for event in profile.events()}
    assert "aten::conv2d" in operators
    assert not operators & {"aten::sqrt", "aten::mul", "aten::batch_norm"}


@pytest.mark.parametrize("name", [*STEMS, "stage1_block0_expand0", HEADS, *PROPOSERS])
def test_half_graphs_are_standard_and_strictly_typed(nano, name):
    """A strongly typed TensorRT network converts nothing by itself."""
    model = onnx.load_from_string(gpu_graph(nano, name, half=True))
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    weights = {weight.data_type for weight in model.graph.initializer} - {TensorProto.INT64}
    assert weights == {TensorProto.FLOAT if name in (HEADS, *PROPOSERS) else TensorProto.FLOAT16}


def test_pooling_a_map_of_odd_width_keeps_its_last_column():
    torch = pytest.importorskip("torch")
    from timelynet_ros.models.units import load_model

    paper, unit = load_bundle("paper"), "stage1_block0_expand0"
    shape = paper.manifest.units[unit].input_shape
    assert shape[-1] % 2
    graph = gpu_graph(paper, unit, half=False)
    (pool,) = (n for n in onnx.load_from_string(graph).graph.node if n.op_type == "AveragePool")
    assert onnx.helper.get_node_attr_value(pool, "count_include_pad") == 0
    features = np.random.default_rng(0).random(shape, np.float32)
    (actual,) = cpu_session(graph).run(None, {FEATURES: features})
    expected = load_model(paper).encoder(torch.from_numpy(features), [unit]).detach()
    np.testing.assert_allclose(actual, expected.numpy(), atol=1e-4)


def test_weights_that_overflow_fp16_are_refused(nano, monkeypatch):
    model = onnx.load_from_string(folded_graph(nano, STEMS[0]))
    weight = model.graph.initializer[0]
    weight.raw_data = np.full(weight.dims, 1e5, np.float32).tobytes()
    monkeypatch.setattr(gpu_graphs, "folded_graph", lambda *_: model.SerializeToString())
    with pytest.raises(InputError, match="stem_short are too large for FP16"):
        gpu_graph(nano, STEMS[0], half=True)


@pytest.mark.skipif("CUDAExecutionProvider" in ort.get_available_providers(), reason="a CUDA build")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnxruntime_may_not_take_the_cpu_in_place_of_cuda(nano):
    with pytest.raises(InputError, match="CUDA provider is not active"):
        cuda_session(folded_graph(nano, HEADS))


class SlowestGpu(OnCpu, GpuEngine):
    """Finishes only the work that has been waited for."""

    libraries = features = None

    def __init__(self, bundle):
        super().__init__(bundle)
        self.queued, self.done, self.outputs = [], [], {}
        self._events = self._event(), self._event()

    def _event(self):
        mark = []

        def record():
            mark[:] = self.queued

        def wait():
            self.done = max(self.done, mark.copy(), key=len)

        return Event(record, wait)

    def _upload(self):
        self.queued.append("upload")

    def _enqueue(self, unit):
        self.queued.append(unit)

    def _download(self):
        self.queued.append("download")


def test_launch_waits_for_the_unit_before_and_finish_for_everything(nano):
    gpu = SlowestGpu(nano)
    units = nano.space.units(nano.space.largest)
    for frame in (units[:3], units[:4], units[:3]):
        gpu.begin()
        gpu.launch(frame[0])
        assert gpu.queued[len(gpu.done) :] == ["upload", frame[0]]
        for unit in frame[1:]:
            gpu.launch(unit)
            assert gpu.queued[len(gpu.done) :] == [unit]
        gpu.finish()
        assert gpu.done == gpu.queued
        assert gpu.done[-1] == "download"


Status = enum.Enum(
    "Status", "CUDA_SUCCESS CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION CUDA_ERROR_INVALID_VALUE"
)
OK, NO_SUCH_SPLIT, BAD_VALUE = Status


class SplittingDriver:
    """The green context calls of `cuda.bindings.driver`. A stream is the set of its SMs."""

    CUresult = Status
    CUdevResourceType = SimpleNamespace(CU_DEV_RESOURCE_TYPE_SM=1)
    CUgreenCtxCreate_flags = SimpleNamespace(CU_GREEN_CTX_DEFAULT_STREAM=1)
    CUstream_flags = SimpleNamespace(CU_STREAM_NON_BLOCKING=1)

    def __init__(self):
        self.total, self.step, self.cuda, self.contexts = 132, 8, (13, 0), 0
        self.too_many = NO_SUCH_SPLIT, None, None, None
        self.cuInit = lambda flags: (OK,)
        self.cuDeviceGet = lambda index: (OK, index)
        self.cuDeviceGetDevResource = lambda device, kind: (OK, self._resource(0, self.total))
        self.cuDevSmResourceSplitByCount = self._split
        self.cuDevResourceGenerateDesc = lambda resources, count: (OK, resources[0].members)
        self.cuGreenCtxCreate = self._context
        self.cuGreenCtxStreamCreate = lambda context, flags, priority: (OK, context)

    def _resource(self, first, end):
        return SimpleNamespace(
            sm=SimpleNamespace(smCount=end - first), members={*range(first, end)}
        )

    def _split(self, groups, whole, flags, count):
        count += -count % self.step
        if count > self.total:
            return self.too_many
        return OK, [self._resource(0, count)], 1, self._resource(count, self.total)

    def _context(self, description, device, flags):
        self.contexts += 1
        return OK, description


@pytest.fixture
def driver(monkeypatch):
    fake, module = SplittingDriver(), "timelynet_ros.engine.backends.cuda_partition"
    bindings = SimpleNamespace(driver=fake, __version__="12.8.0")
    monkeypatch.setitem(sys.modules, "cuda.bindings", bindings)
    monkeypatch.delitem(sys.modules, module, raising=False)
    fake.split_gpu = importlib.import_module(module).split_gpu
    monkeypatch.setattr(f"{GpuEngine.__module__}.find_gpu", lambda: Gpu("GPU", fake.cuda))
    for name in GPU_BACKENDS:
        monkeypatch.setattr(backend_class(name), "libraries", lambda gpu: {})
    yield fake
    del sys.modules[module]


@pytest.mark.parametrize(
    ("total", "step", "share", "granted"),
    [(132, 8, 0.5, 64), (132, 8, 0.999, 128), (16, 2, 0.5, 8), (16, 2, 0.49, 6), (16, 2, 0.99, 14)],
)
def test_a_partition_stays_within_its_share_and_leaves_the_rest(
    driver, total, step, share, granted
):
    driver.total, driver.step = total, step
    partition = backend_class("tensorrt").confined(share).partition()
    ours, rest = partition.new_stream(), driver.split_gpu(share).rest.new_stream()
    assert (len(ours), len(rest), ours & rest) == (granted, total - granted, set())
    assert partition.new_stream() == ours
    assert driver.contexts == 2


@pytest.mark.parametrize("refuses", [True, False])
def test_a_count_that_the_driver_refuses_or_rounds_down_ends_the_search(driver, refuses):
    driver.too_many = (BAD_VALUE, None, None, None) if refuses else driver._split(1, None, 0, 128)
    assert driver.split_gpu(0.999).ours.multiprocessors == 128


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_each_partition_has_its_own_profile_and_the_whole_gpu_keeps_its(driver, nano, backend):
    half, about_half, quarter, whole = (
        choice.open_runtime("nano", backend, share).device for share in (0.5, 0.51, 0.25, 1.0)
    )
    assert (whole.hardware, half.hardware) == ("GPU", "GPU, 64 of 132 SMs")
    assert about_half == half
    assert len({profile_path(nano, device) for device in (half, quarter, whole)}) == 3
    assert backend_class(backend).partition() is None
    assert driver.contexts == 0


@pytest.mark.parametrize(
    ("backend", "share", "facts", "message"),
    [
        ("onnxruntime", 0.5, {}, "onnxruntime backend runs on the CPU"),
        ("auto", 0.0, {}, "above 0 and at most 1"),
        ("tensorrt", 50, {}, "above 0 and at most 1"),
        ("tensorrt", float("nan"), {}, "above 0 and at most 1"),
        ("tensorrt", 0.01, {}, "8 of its 132 SMs. Give at least 0.061"),
        ("tensorrt", 0.5, {"total": 8}, "too small to be shared"),
        ("torch-cuda", 0.5, {"cuda": (12, 2)}, "CUDA 12.5 or later, and this one runs 12.2"),
    ],
)
def test_a_share_that_cannot_be_had_is_refused(driver, backend, share, facts, message):
    vars(driver).update(facts)
    with pytest.raises(InputError, match=message):
        choice.open_runtime("nano", backend, share)


def test_auto_gives_a_share_only_to_a_gpu_backend(driver, runtime, monkeypatch):
    found = [Verdict(device=runtime.device), Verdict()]
    monkeypatch.setattr(choice, "verdicts", lambda bundle: found)
    monkeypatch.setattr(choice, "fastest", lambda bundle, among: among[0].device.backend)
    with pytest.raises(InputError, match="needs a GPU backend"):
        choice.open_runtime("nano", gpu_share=0.5)
    found.append(Verdict(device=backend_class("tensorrt").describe()))
    assert choice.open_runtime("nano", gpu_share=0.5).label.endswith("GPU, 64 of 132 SMs")


def test_every_gpu_backend_is_listed_as_one():
    assert set(GPU_BACKENDS) == {
        n for n, path in BACKENDS.items() if "cuda" in path or "tensorrt" in path
    }


def test_the_neighbour_works_while_frames_are_timed(runtime):
    working = threading.Event()
    with busy(lambda: lambda: (time.sleep(1e-3), working.set())) as rounds_per_s:
        for _ in range(2):  # The second round follows a whole one.
            working.clear()
            working.wait()
        assert rounds_per_s() > 0
        assert latency_ms(runtime.engine, seconds=0)["frames"] == 1


def test_a_neighbour_that_fails_voids_the_measurement():
    working = threading.Event()

    def fail():
        working.set()
        raise MemoryError

    with pytest.raises(MemoryError), busy(lambda: fail):
        working.wait()
