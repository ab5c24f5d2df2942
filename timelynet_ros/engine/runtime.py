"""A bundle on a backend: its engine, profile and proposers, each made when first needed."""

from functools import cached_property

from timelynet_ros.engine.backends import backend_class
from timelynet_ros.engine.base import Engine, Proposer
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.engine.profiler import Profile, stored_profile
from timelynet_ros.engine.reference import verify_engine, verify_proposer
from timelynet_ros.errors import InputError
from timelynet_ros.selection.costs import Costs


def check_gpu_share(share: float) -> float:
    if not 0 < share <= 1:
        raise InputError(
            f"gpu_share is {share:g}. Give a number above 0 and at most 1, such as 0.5."
        )
    return share


class Runtime:
    def __init__(self, bundle: Bundle, backend: str, gpu_share: float = 1.0) -> None:
        self.bundle = bundle
        self._backend = backend_class(backend)
        if check_gpu_share(gpu_share) < 1:
            self._backend = self._backend.confined(gpu_share)
        self.device = self._backend.describe()

    @property
    def label(self) -> str:
        """A fine-tuned bundle keeps its preset's name, so the digest tells them apart."""
        return f"{self.bundle.label} [{self.bundle.digest[:8]}] with {self.device.label}"

    @cached_property
    def engine(self) -> Engine:
        """Compiled, checked against the bundle's reference outputs, and thereby warm."""
        engine = self._backend(self.bundle)
        verify_engine(engine)
        return engine

    def profile(self, refresh: bool = False) -> Profile:
        return stored_profile(self.bundle, self.device, lambda: self.engine, refresh)

    def proposer(self, name: str) -> Proposer:
        proposer = self._backend.load_proposer(self.bundle, name)
        verify_proposer(self.bundle, self.device, name, proposer)
        return proposer

    def costs(self, overhead_ms: float = 0.0) -> Costs:
        units = self.bundle.manifest.units
        return Costs(
            self.bundle.space,
            unit_ms=self.profile().unit_ms,
            gain={name: unit.gain for name, unit in units.items()},
            weights={name: unit.weights for name, unit in units.items()},
            overhead_ms=overhead_ms,
        )
