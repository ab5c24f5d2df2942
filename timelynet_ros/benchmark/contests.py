"""What is compared with what. Each contest imports its own peer."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from timelynet_ros.benchmark.timing import Contest, Side
from timelynet_ros.engine import host
from timelynet_ros.engine.backends import GPU_BACKENDS
from timelynet_ros.engine.base import Device, Engine
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.selection.policies import make_policy
from timelynet_ros.selection.policy import Feedback
from timelynet_ros.selection.space import Subnet
from timelynet_ros.selection.table import LookupTable
from timelynet_ros.sizing import Problem, Sizer

_INN_WIDTH, _INN_HIDDEN = 72, 512


def on_gpu(device: Device) -> bool:
    return device.backend in GPU_BACKENDS


def selection(runtime: Runtime) -> Contest:
    """One frame's choice. Ours includes learning from the frame before."""
    import torch

    from timelynet_ros.training.proposers import InverseInn, build_inn

    space, costs = runtime.bundle.space, runtime.costs()
    deadlines = np.random.default_rng(0).uniform(costs.smallest_ms, costs.largest_ms, 1000).tolist()
    our_deadlines, their_deadlines = itertools.cycle(deadlines), itertools.cycle(deadlines)
    policy = make_policy("adaptive", costs, runtime.proposer)
    table = LookupTable.build(costs)
    inn = InverseInn(build_inn(_INN_WIDTH, _INN_HIDDEN), _INN_WIDTH).eval()

    def ours() -> object:
        ms = next(our_deadlines)
        policy.observe(Feedback(ms, ms, ms, 0.0))
        return policy.choose(ms)

    @torch.inference_mode()
    def theirs() -> object:
        ms = next(their_deadlines)
        scores = inn(torch.tensor([[ms / costs.largest_ms]]))
        return space.decode(scores[0].tolist()), table.nearest(ms)

    return Contest(
        [Side("adaptive policy", "fp32", ours)],
        [Side("FrEIA with the paper's INN, and the table", "fp32", theirs)],
        host.cpu_name(),
        "The peer's INN has random weights. Ours is queried at start-up, and not in a frame.",
    )


def encoder(engines: Sequence[Engine], subnet: Subnet) -> Contest:
    """From the image in host memory to the feature map, with the same weights on both sides."""
    from timelynet_ros.benchmark.ofa_peer import eager_forms, static_subnet

    bundle, device = engines[0].bundle, engines[0].device
    units, (sample,) = bundle.space.units(subnet)[:-1], bundle.samples(limit=1)

    def encode(engine: Engine) -> None:
        engine.begin()
        for unit in units:
            engine.launch(unit)
        engine.drain()

    for engine in engines:
        engine.load(sample)
    return Contest(
        [Side(e.device.backend, e.device.precision, partial(encode, e)) for e in engines],
        eager_forms(static_subnet(bundle, units), [next(iter(sample.values()))], on_gpu(device)),
        device.hardware,
        _weights(bundle),
    )


def pipeline(engines: Sequence[Engine], subnet: Subnet) -> Contest:
    """The whole network, from its inputs in host memory to its outputs there."""
    from timelynet_ros.benchmark.ofa_peer import eager_forms, static_subnet
    from timelynet_ros.models.units import load_model

    bundle, device = engines[0].bundle, engines[0].device
    units, (sample,) = bundle.space.units(subnet), bundle.samples(limit=1)
    for engine in engines:
        engine.load(sample)
    network, heads = static_subnet(bundle, units[:-1]), load_model(bundle).heads
    return Contest(
        [Side(e.device.backend, e.device.precision, partial(e.run, units)) for e in engines],
        eager_forms(network, list(sample.values()), on_gpu(device), heads),
        device.hardware,
        _weights(bundle),
    )


def blocks(engine: Engine, subnet: Subnet) -> Contest:
    """What the freedom to switch at every block costs, over a whole network with its heads."""
    from timelynet_ros.benchmark.whole_graph import whole_graph

    bundle, device = engine.bundle, engine.device
    units = bundle.space.units(subnet)
    engine.load(bundle.samples(limit=1)[0])
    return Contest(
        [Side(device.backend, device.precision, partial(engine.run, units))],
        [whole_graph(engine, units, on_gpu(device))],
        device.hardware,
        _weights(bundle),
    )


def sizing(problem: Problem) -> Contest:
    """From the problem to its whole front, under the `inf` metric."""
    exact, heuristic = (Sizer(problem).solve(method=method) for method in ("exact", "dp"))
    return Contest(
        [Side("exact", "fp64", lambda: Sizer(problem).solve())],
        [
            Side(
                "the paper's dp, as we implement it",
                "fp64",
                lambda: Sizer(problem).solve(method="dp"),
            )
        ],
        host.cpu_name(),
        f"exact {'proves' if exact.optimal else 'finds'} a front of {len(exact.front)} points. "
        f"dp finds {len(exact.hits(heuristic.front))} of them, and proves nothing.",
    )


def _weights(bundle: Bundle) -> str:
    return "Trained weights." if bundle.trained else "Random weights."
