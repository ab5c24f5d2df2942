"""Every method against brute force, on seeded random problems."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sizing_oracle import MODELS, Oracle, random_fields

from timelynet_ros.errors import InputError
from timelynet_ros.sizing import Sizer, beam, euclid, exact, parse_problem, summary
from timelynet_ros.sizing.samples import random_loop

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)
models = st.sampled_from(MODELS)


def add_limit(fields, seed):
    """Rule out about half of the assignments, with a limit that one of them just touches."""
    oracle = Oracle(fields)
    output = np.random.default_rng(seed).normal(size=len(fields["A"]))
    peaks = sorted(oracle.peak(choice, output) for choice in oracle.choices())
    fields["limits"] = [{"output": output, "max": peaks[len(peaks) // 2]}]


def assert_truthful(result, oracle):
    for point in result.points:
        assert oracle.is_safe(point.choice)
        assert point.cost == pytest.approx(sum(oracle.values(point.choice, "cost")), rel=1e-8)
        diameter = oracle.diameter(point.choice, result.metric)
        assert point.diameter == pytest.approx(diameter, rel=1e-8)


def assert_matches_brute_force(fields, metric):
    oracle, sizer = Oracle(fields), Sizer(parse_problem(fields), metric)
    front = oracle.front(metric)
    middle = front[len(front) // 2]
    for budget, expected in ((None, front), (middle[0] + 1e-11, [middle]), (1e6, front[-1:])):
        for method, blend_after in (("exhaustive", 0), ("exact", 0), ("exact", np.inf)):
            with mock.patch.multiple(exact, _ENUMERATE_BELOW=0, _BLEND_AFTER=blend_after):
                result = sizer.solve(budget, method)
            assert result.optimal
            found = [(point.cost, point.diameter) for point in result.front]
            np.testing.assert_allclose(found, expected, rtol=1e-8)
            assert_truthful(result, oracle)


@seeded
@given(
    seeds,
    models,
    st.integers(1, 6),
    st.integers(0, 8),
    st.sampled_from(["inf", "box2"]),
    st.booleans(),
)
def test_box_metrics_match_brute_force(seed, model, states, horizon, metric, limited):
    fields = random_fields(seed, model, states, horizon)
    if limited:
        add_limit(fields, seed)
    assert_matches_brute_force(fields, metric)


@settings(seeded, max_examples=20)
@given(seeds, models, st.integers(1, 3), st.integers(0, 3), st.booleans())
def test_euclid_matches_brute_force(seed, model, states, horizon, limited):
    fields = random_fields(seed, model, states, horizon, most_options=3)
    if limited:
        add_limit(fields, seed)
    assert_matches_brute_force(fields, "euclid")


@pytest.mark.parametrize("seed", range(3))
def test_coarse_tables_do_not_change_the_answer(seed, monkeypatch):
    monkeypatch.setattr(beam, "_TABLE_WORK", 2000)
    assert_matches_brute_force(random_fields(seed, "feedback", 6, 6, most_options=5), "inf")


@pytest.mark.parametrize("metric", ["inf", "box2"])
def test_identical_states_tie_without_harm(metric):
    fields = random_fields(1, "additive", 4, 5) | {"A": 0.5 * np.eye(4)}
    fields["initial"]["generators"] *= 0
    fields["options"] = [[{"cost": cost / 10, "error": 1 / cost} for cost in (1, 2, 3)]] * 4
    assert_matches_brute_force(fields, metric)


@seeded
@given(seeds, models, st.sampled_from(["dp", "greedy", "sensitivity"]), st.booleans())
def test_heuristics_report_true_diameters_and_claim_no_proof(seed, model, method, budgeted):
    fields = random_fields(seed, model, 4, 4)
    oracle = Oracle(fields)
    budget = oracle.front("inf")[:, 0].mean() + 1e-9 if budgeted else None
    result = Sizer(parse_problem(fields)).solve(budget, method)
    assert_truthful(result, oracle)
    assert not result.optimal
    assert result.best.lower_bound is None
    assert result.best.cost <= (budget or np.inf)


@pytest.mark.parametrize(("states", "sizes"), [(10, 8), (20, 5)])
def test_large_fronts_are_proven_and_dp_never_beats_them(states, sizes):
    sizer = Sizer(random_loop(states, sizes, seed=2))
    result = sizer.solve()
    assert result.optimal
    assert sizer.solve(method="dp").hits(result.front) == list(result.front)
    middle = result.front[len(result.front) // 2]
    assert sizer.solve(middle.cost).best.choice == middle.choice


@pytest.mark.parametrize("budget", [None, 14])
def test_a_search_cut_short_says_so_and_brackets_the_optimum(budget, monkeypatch):
    sizer = Sizer(random_loop(10, 8, seed=0))
    front = sizer.solve().front
    monkeypatch.setattr(exact, "MAX_WORK", 0)
    result = sizer.solve(budget)
    assert not result.optimal
    assert "not proven optimal" in " ".join(summary.notes(sizer, result))
    for point in result.front:
        optimum = min(best.diameter for best in front if best.cost <= (budget or point.cost))
        assert 0.9 * optimum < point.lower_bound <= optimum * (1 + 1e-12)
        assert optimum <= point.diameter * (1 + 1e-12)


@pytest.mark.parametrize(("states", "horizon", "cone_work"), [(7, 2, 4e9), (4, 3, 1)])
def test_euclid_out_of_reach_gives_bounds_and_says_so(states, horizon, cone_work, monkeypatch):
    monkeypatch.setattr(euclid, "_CONE_WORK", cone_work)
    fields = random_fields(3, "additive", states, horizon, most_options=2)
    # Round sets are the hard ones: for long ones, the ellipsoid bound is already exact.
    fields["A"] = np.linalg.qr(fields["A"])[0]
    fields["options"] = [[{"cost": 1, "error": 1}]] * (states - 2) + fields["options"][-2:]
    fields["initial"]["generators"] *= 0
    oracle, sizer = Oracle(fields), Sizer(parse_problem(fields), "euclid")
    front, result = oracle.front("euclid"), sizer.solve()
    assert not result.optimal
    assert "proven upper bounds" in " ".join(summary.notes(sizer, result))
    for point in result.front:
        assert point.lower_bound <= front[front[:, 0] <= point.cost + 1e-9, 1].min() * (1 + 1e-12)
        assert oracle.diameter(point.choice, "euclid") <= point.diameter * (1 + 1e-12)
        assert point.diameter <= oracle.diameter(point.choice, "box2") * (1 + 1e-12)


def test_a_heuristic_that_misses_every_safe_assignment_points_to_exact():
    fields = {
        "model": "additive",
        "A": np.zeros((2, 2)),
        "horizon": 1,
        "options": [{"cost": 1, "error": 2}, {"cost": 2, "error": 1}],
        "limits": [{"state": 1, "max": 1}],
        "greedy_order": [0, 1],
    }
    sizer = Sizer(parse_problem(fields))
    assert sizer.solve(3).best.choice == (0, 1)
    with pytest.raises(InputError, match=r"greedy found no safe assignment.*exact"):
        sizer.solve(3, "greedy")
