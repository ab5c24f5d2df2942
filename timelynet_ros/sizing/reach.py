"""Linear systems under bounded estimation errors, and their exact reachable sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from timelynet_ros.errors import InputError
from timelynet_ros.sizing.problem import MAX_MAGNITUDE, Problem

Array = NDArray[Any]

MAX_TUBE_ENTRIES = 20_000_000

_SERIES_TERMS = 18  # Exact to rounding for a norm of at most 1.


@dataclass(frozen=True)
class System:
    """`x[k+1] = phi x[k] + noise w[k]`, starting in `center + generators [-1, 1]^m`."""

    phi: Array
    noise: Array
    center: Array
    generators: Array

    @classmethod
    def of(cls, problem: Problem) -> "System":
        phi, noise = _close_loop(problem)
        center = problem.initial.center or [0.0]
        generators = problem.initial.generators or [[]]
        return cls(phi, noise, pad_rows(center, len(phi)), pad_rows(generators, len(phi)))

    @property
    def spectral_radius(self) -> float:
        """Above 1, the system is unstable."""
        return float(np.abs(np.linalg.eigvals(self.phi)).max())


@dataclass(frozen=True)
class Tube:
    """The reachable sets at every step, for all error bounds at once.

    With error bounds e, the set at step k is the zonotope around `centers[k]` whose generators
    are the columns of `initial[k]`, and of `noise[t] * e` for every t <= k.
    """

    centers: Array
    initial: Array
    noise: Array

    @classmethod
    def of(cls, system: System, horizon: int) -> "Tube":
        start = np.column_stack([system.center, system.generators, system.noise])
        if (horizon + 1) * start.size > MAX_TUBE_ENTRIES:
            raise InputError(
                f"A horizon of {horizon} is too long for a system of this size. "
                f"Use at most {MAX_TUBE_ENTRIES // start.size - 1} steps."
            )
        powers = np.empty((horizon + 1, *start.shape))
        powers[0] = start
        with np.errstate(over="ignore", invalid="ignore"):
            for step in range(horizon):
                np.matmul(system.phi, powers[step], out=powers[step + 1])
        moderate = (np.abs(powers) <= MAX_MAGNITUDE).all(axis=(1, 2))
        if not moderate.all():
            raise InputError(
                f"The reachable set overflows at step {moderate.argmin()}: the system is unstable, "
                f"with spectral radius {system.spectral_radius:.4g}. Check the sign of K "
                "(u = +K x), give period if A is continuous, or shorten horizon."
            )
        split = 1 + system.generators.shape[1]
        noise = np.concatenate([np.zeros((1, *system.noise.shape)), powers[:-1, :, split:]])
        return cls(powers[:, :, 0], powers[:, :, 1:split], noise)

    @property
    def dimension(self) -> int:
        return int(self.centers.shape[1])

    def head(self, steps: int) -> "Tube":
        return Tube(self.centers[:steps], self.initial[:steps], self.noise[:steps])

    def extents(self, directions: Array | None = None) -> tuple[Array, Array]:
        """Return (a, M) such that `a + M @ e` is the half-width by step and direction.

        The directions default to the state axes.
        """
        initial = self.initial if directions is None else directions @ self.initial
        noise = self.noise if directions is None else directions @ self.noise
        return np.abs(initial).sum(axis=2), np.abs(noise).cumsum(axis=0)

    def ranges(self, errors: ArrayLike, directions: Array | None = None) -> tuple[Array, Array]:
        """Return the least and greatest reachable value, by step and direction."""
        offsets, slopes = self.extents(directions)
        centers = self.centers if directions is None else self.centers @ directions.T
        radii = offsets + slopes @ np.asarray(errors)
        return centers - radii, centers + radii

    def generators(self, step: int, errors: ArrayLike) -> Array:
        """Return the generators of the set at `step`, as columns."""
        noise = (self.noise[1 : step + 1] * np.asarray(errors)).transpose(1, 0, 2)
        return np.hstack([self.initial[step], noise.reshape(self.dimension, -1)])


def pad_rows(values: ArrayLike, rows: int) -> Array:
    """Extend `values` with zeros, which stand for the delay model's held inputs."""
    array = np.asarray(values, dtype=float)
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]))])


def discretize(a: Array, b: Array, period: float) -> tuple[Array, Array]:
    """Sample `x' = a x + b u` with the input held over each period."""
    states, inputs = b.shape
    with np.errstate(over="ignore", invalid="ignore"):
        held = _exponential(pad_rows(np.hstack([a, b]), states + inputs) * period)[:states]
    if not (np.abs(held) <= MAX_MAGNITUDE).all():
        raise InputError(
            f"The system overflows within one period of {period:g}. Give period in the time unit "
            "of A, or leave it out if A is already discrete."
        )
    return held[:, :states], held[:, states:]


def _exponential(matrix: Array) -> Array:
    """By scaling and squaring. Importing SciPy's takes longer than sizing a small problem.

    The identity is added last, so that slow modes do not vanish beside it while scaled down.
    """
    halvings = max(int(np.frexp(np.linalg.norm(matrix, 1))[1]), 0)
    scaled, identity = np.ldexp(matrix, -halvings), np.eye(len(matrix))
    excess = np.zeros_like(scaled)
    for order in range(_SERIES_TERMS, 0, -1):
        excess = scaled @ (identity + excess) / order
    for _ in range(halvings):
        excess = 2 * excess + excess @ excess
    return identity + excess


def _close_loop(problem: Problem) -> tuple[Array, Array]:
    additive = problem.model == "additive"
    a = np.array(problem.A)
    b = np.empty((len(a), 0)) if additive else np.array(problem.B)
    if problem.period is not None:
        a, b = discretize(a, b, problem.period)
    if additive:
        return a, np.eye(len(a))
    gain = np.array(problem.K)
    if problem.model == "feedback":
        return a + b @ gain, b @ gain
    phi = np.block([[a, b], [gain, np.zeros((len(gain), len(gain)))]])
    return phi, np.vstack([np.zeros_like(a), gain])
