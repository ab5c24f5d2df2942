"""The reachable sets against simulated trajectories."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.optimize import linprog
from sizing_oracle import MODELS, Oracle, random_fields, simulate

from timelynet_ros.sizing import Sizer, parse_problem
from timelynet_ros.sizing.reach import discretize

seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)
problems = st.builds(
    random_fields,
    st.integers(0, 10**6),
    st.sampled_from(MODELS),
    st.integers(1, 4),
    st.integers(1, 12),
)


def run(fields, errors, shares):
    """Simulate with the initial set's two generators, then every error, scaled by `shares`."""
    start = fields["initial"]["center"] + fields["initial"]["generators"] @ shares[:2]
    return simulate(fields, start, shares[2:].reshape(-1, len(errors)) * errors)


@seeded
@given(problems)
def test_sampled_trajectories_stay_inside(fields):
    sizer = Sizer(parse_problem(fields))
    errors = sizer.errors(sizer.solve().best.choice)
    rng = np.random.default_rng(0)
    directions = np.vstack(
        [np.eye(sizer.tube.dimension), rng.normal(size=(20, sizer.tube.dimension))]
    )
    lows, highs = sizer.tube.ranges(errors, directions)
    slack = 1e-9 * np.abs([lows, highs]).max()
    for spread in [1, 1e6] * 20:  # Inside the error bounds, and at their corners.
        shares = (rng.uniform(-spread, spread, 2 + fields["horizon"] * len(errors))).clip(-1, 1)
        path = run(fields, errors, shares)
        assert (lows - slack <= path @ directions.T).all()
        assert (path @ directions.T <= highs + slack).all()
    generators = sizer.tube.generators(fields["horizon"], errors)
    offset = path[-1] - sizer.tube.centers[-1]
    inside = linprog(
        np.zeros(generators.shape[1]), A_eq=generators, b_eq=offset, bounds=(-1.000001, 1.000001)
    )
    assert inside.success


@seeded
@given(problems)
def test_extreme_trajectories_reach_the_bounds(fields):
    sizer = Sizer(parse_problem(fields))
    best = sizer.solve().best
    errors = sizer.errors(best.choice)
    lows, highs = sizer.tube.ranges(errors)
    step, state = np.unravel_index((highs - lows).argmax(), highs.shape)
    worst = np.sign(Oracle(fields).responses[step, state])
    top, bottom = (run(fields, errors, sign * worst)[step, state] for sign in (1, -1))
    assert (bottom, top) == pytest.approx((lows[step, state], highs[step, state]), rel=1e-8)
    assert top - bottom == pytest.approx(best.diameter, rel=1e-8)


def test_a_period_samples_the_plant_with_the_input_held():
    fields = {"model": "delay", "A": [[0, 1], [0, 0]], "B": [0, 1], "K": [-1, -2], "period": 0.5}
    problem = parse_problem(fields | {"horizon": 1, "options": [{"cost": 1, "error": 1}]})
    expected = [[1, 0.5, 0.125], [0, 1, 0.5], [-1, -2, 0]]
    np.testing.assert_allclose(Sizer(problem).system.phi, expected, atol=1e-15)


def test_euclid_is_exact_for_hundreds_of_generators():
    """A pure rotation sweeps a regular polygon, whose diameter is known."""
    angle = np.pi / 202
    rotation = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    fields = {"model": "additive", "A": rotation, "horizon": 101}
    problem = parse_problem(fields | {"options": [{"cost": 1, "error": 1}]})
    result = Sizer(problem, "euclid").solve()
    assert result.optimal
    assert result.best.diameter == pytest.approx(2 / np.sin(angle / 2), rel=1e-9)


@pytest.mark.parametrize("scale", [1e-6, 0.1, 1.0, 10.0])
def test_sampling_agrees_with_scipy(scale):
    rng = np.random.default_rng(0)
    stiff, skewed = np.diag([-1e7, -1e-3, 0.0]), np.array([[-1, 1e8, 0], [0, -2, 1], [0, 0, 1.0]])
    for a in (*rng.normal(size=(5, 3, 3)), stiff, skewed):
        b = rng.normal(size=(3, 1))
        expected = expm(np.vstack([np.hstack([a, b]), np.zeros(4)]) * scale)[:3]
        np.testing.assert_allclose(np.hstack(discretize(a, b, scale)), expected, 1e-9, 1e-13)
