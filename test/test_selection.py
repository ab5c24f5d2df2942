import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timelynet_ros.driving.tcp.presets import PRESETS
from timelynet_ros.errors import InputError
from timelynet_ros.selection.adaptive import AdaptivePolicy
from timelynet_ros.selection.costs import Costs
from timelynet_ros.selection.evolution import Evolution
from timelynet_ros.selection.knapsack import solve
from timelynet_ros.selection.pacer import Pacer
from timelynet_ros.selection.policies import POLICIES, make_policy
from timelynet_ros.selection.policy import Choice, Feedback
from timelynet_ros.selection.rivals import SEARCHES
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.selection.table import LookupTable

PAPER = PRESETS["paper"].space
TINY = SearchSpace(
    stem_channels=(8, 8), widths=(8, 8), base_depths=(1, 1), extra_depths=(0, 2), expands=(1, 2)
)
seeds = st.integers(0, 2**32 - 1)


def random_costs(space, seed):
    """Time and quality both rise with the expand ratio, by random amounts."""
    rng = np.random.default_rng(seed)
    units, variants = space.all_units, len(space.expands)
    values = []
    for _ in range(2):
        blocks = rng.uniform(0.2, 1, (len(space.blocks) // variants, variants)).cumsum(1).ravel()
        values.append(dict(zip(units, [1.0, 1.5, *blocks, 0.5], strict=True)))
    return Costs(space, unit_ms=values[0], gain=values[1], weights=values[0])


class FakeClock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


def run_frame(costs, choice, speed_at):
    """Return the units that ran and the frame's time, where `speed_at(i)` stretches unit i."""
    clock = FakeClock()
    pacer = Pacer(costs, clock)
    for index, unit in enumerate(pacer.walk(choice, choice.deadline_ms / 1e3)):
        clock.now_s += speed_at(index) * costs.unit_ms[unit] / 1e3
    return pacer, 1e3 * clock.now_s


def test_the_papers_space_has_its_published_shape():
    assert np.prod(PAPER.choices, dtype=object) == 3**23
    assert len(PAPER.blocks) == 54
    assert [PAPER.middle_channels(stage) for stage in range(4)] == [
        [48, 64, 88],
        [104, 128, 176],
        [208, 256, 360],
        [408, 512, 720],
    ]


@given(seeds)
def test_a_subnet_survives_its_other_forms(seed):
    for space in (PAPER, TINY):
        subnet = space.sample(np.random.default_rng(seed))
        assert space.decode(space.one_hot(subnet).tolist()) == subnet
        assert space.subnet(space.units(subnet)) == subnet


@pytest.mark.parametrize("seed", range(5))
def test_the_knapsack_equals_brute_force(seed):
    costs = random_costs(TINY, seed)
    start = solve(costs)
    every = [
        (costs.network_ms(s), costs.quality(s))
        for s in itertools.product(*map(range, TINY.choices))
    ]
    for budget in np.linspace(costs.smallest_ms + 1e-6, costs.largest_ms + 1, 40):
        subnet = TINY.subnet(start.units(start.best(budget)))
        assert costs.network_ms(subnet) <= budget
        assert costs.quality(subnet) == pytest.approx(max(q for ms, q in every if ms <= budget))


def test_the_knapsack_stays_small_when_no_subnet_beats_another():
    unit_ms = random_costs(PAPER, 0).unit_ms
    costs = Costs(PAPER, unit_ms, gain=unit_ms, weights=unit_ms)
    start = solve(costs)
    assert len(start.ms) <= 8192
    assert (start.ms[0], start.ms[-1]) == pytest.approx((costs.smallest_ms, costs.largest_ms))
    assert start.ms[start.best(25.0)] == pytest.approx(25.0, rel=1e-3)


def test_the_table_gives_the_authors_answers(shared_data):
    levels = np.load(shared_data / "published_table/latency.npy")
    codes = np.load(shared_data / "published_table/arch.npy")
    table = LookupTable(levels.tolist(), [PAPER.decode(code.tolist()) for code in codes])
    for budget in np.arange(30, 95, 0.25).tolist():
        genes = codes[min(max(round(budget), 40), 85) - 40].reshape(23, 3).argmax(1)
        assert table.nearest(budget) == PAPER.canonical(tuple(genes))


@pytest.fixture(scope="module")
def costs(nano):
    """Times in proportion to arithmetic, as a measured profile differs from run to run."""
    units = nano.manifest.units
    unit_ms = {
        name: unit.weights * np.prod((unit.output_shape or ())[2:]) / 4e7
        for name, unit in units.items()
    }
    gain, weights = ({n: getattr(u, key) for n, u in units.items()} for key in ("gain", "weights"))
    return Costs(nano.space, unit_ms, gain, weights)


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_answers_any_deadline(runtime, costs, name):
    policy = make_policy(name, costs, runtime.proposer)
    impossible, generous = policy.choose(1e-3), policy.choose(1e4)
    assert not impossible.feasible
    assert generous.feasible
    if name != "smallest":
        assert costs.network_ms(generous.subnet) > 0.9 * costs.largest_ms
    if name != "largest":
        assert costs.network_ms(impossible.subnet) < 1.5 * costs.smallest_ms


def test_min_and_max_take_the_lighter_and_heavier_proposal(runtime, costs):
    search = {n: SEARCHES[n](costs, runtime.proposer) for n in ("min", "max", "table", "inn")}
    for budget in np.linspace(costs.smallest_ms, costs.largest_ms, 20):
        size = {n: costs.space.total(costs.weights, s(budget)) for n, s in search.items()}
        assert [size["min"], size["max"]] == sorted([size["table"], size["inn"]])


def test_evolution_comes_close_to_the_optimum():
    costs = random_costs(PAPER, 0)
    budget = (costs.smallest_ms + costs.largest_ms) / 2
    search, start = Evolution(costs), solve(costs)
    search.generations = 100
    found = search(budget)
    assert costs.network_ms(found) <= budget
    assert costs.quality(found) > 0.97 * start.quality[start.best(budget)]


def test_an_unknown_policy_lists_the_known_ones():
    with pytest.raises(InputError, match="adaptive"):
        make_policy("fastest", random_costs(TINY, 0), None)


def test_the_slowdown_rises_at_once_and_decays_slowly():
    policy = AdaptivePolicy(random_costs(PAPER, 0), inn=None)
    policy.observe(Feedback(20, 20, 10, 0))
    assert policy.slowdown == 2
    policy.observe(Feedback(10, 10, 10, 0))
    assert 1.5 < policy.slowdown < 2
    for _ in range(100):
        policy.observe(Feedback(10, 10, 10, 0))
    assert policy.slowdown == pytest.approx(1, abs=1e-3)


def test_the_reserve_learns_regular_stalls_but_not_one_long_one():
    policy = AdaptivePolicy(random_costs(PAPER, 0), inn=None)
    floor = policy.reserve_ms
    policy.observe(Feedback(500, 500, 10, 480))
    assert policy.reserve_ms <= floor + 1
    for frame in range(500):
        policy.observe(Feedback(10, 10, 10, 8.0 if frame % 20 == 0 else 0.0))
    assert policy.reserve_ms == pytest.approx(8, abs=0.1)


@given(
    st.lists(st.builds(Feedback, st.floats(), st.floats(), st.floats(), st.floats()), max_size=9)
)
def test_no_feedback_leaves_the_policy_stuck(reports):
    costs = random_costs(TINY, 0)
    policy = AdaptivePolicy(costs, inn=None)
    for report in [*reports, *[Feedback(5, 5, 5, 0)] * 100]:
        policy.observe(report)
    assert policy.choose(costs.largest_ms + 12).subnet == TINY.largest


@given(seeds, st.floats(0, 2), st.integers(0, 20))
def test_a_frame_survives_a_competitor_that_wakes_at_any_block(seed, slack, wakes):
    costs = random_costs(TINY, seed % 20)
    deadline = 2.1 * costs.smallest_ms + slack * costs.largest_ms
    choice = Choice(TINY.largest, deadline, revisable=True)
    pacer, elapsed = run_frame(costs, choice, lambda index: 2 if index >= wakes else 1)
    assert elapsed <= deadline
    assert TINY.units(TINY.subnet(pacer.units)) == pacer.units


@given(seeds, st.floats(0, 2), st.floats(0.4, 3), st.integers(0, 8))
def test_a_device_of_any_speed_keeps_its_whole_reserve_for_a_stall(seed, slack, slowdown, stalled):
    costs = random_costs(TINY, seed % 20)
    policy = AdaptivePolicy(costs, inn=None)
    policy.slowdown, policy.reserve_ms, clock = slowdown, 4.0, FakeClock()
    deadline = 4.0 + slowdown * (costs.smallest_ms + slack * costs.largest_ms) + 1e-6
    for index, unit in enumerate(Pacer(costs, clock).walk(policy.choose(deadline), deadline / 1e3)):
        clock.now_s += (slowdown * costs.unit_ms[unit] + 4.0 * (index == stalled)) / 1e3
    assert 1e3 * clock.now_s <= deadline


def test_a_stall_is_not_paid_for_twice():
    costs = random_costs(PAPER, 0)
    policy = AdaptivePolicy(costs, inn=None)
    policy.slowdown, policy.reserve_ms = 1.1, 8.0
    assert 28 / 1.1 < costs.network_ms(policy.choose(36.0).subnet) <= 28


def test_a_device_that_beats_its_profile_gets_larger_subnets():
    costs = random_costs(PAPER, 0)
    policy = AdaptivePolicy(costs, inn=None)
    policy.slowdown = 0.5
    pacer, _ = run_frame(costs, policy.choose(0.8 * costs.largest_ms), lambda _: 0.5)
    assert PAPER.subnet(pacer.units) == PAPER.largest


def test_a_frame_keeps_its_subnet_when_on_time_or_not_revisable():
    costs = random_costs(PAPER, 0)
    subnet = PAPER.sample(np.random.default_rng(0), 0.7)
    for choice in (Choice(subnet, 2 * costs.largest_ms, revisable=True), Choice(subnet, 0.1)):
        assert run_frame(costs, choice, lambda _: 1)[0].units == PAPER.units(subnet)


def test_an_impossible_deadline_runs_the_smallest():
    costs = random_costs(PAPER, 0)
    pacer, _ = run_frame(costs, Choice(PAPER.largest, 0.1, revisable=True), lambda _: 1)
    assert PAPER.subnet(pacer.units) == PAPER.smallest


def test_the_overrun_is_the_stall_that_caution_did_not_cover():
    costs = random_costs(TINY, 0)
    pacer, elapsed = run_frame(costs, Choice(TINY.smallest, 100), lambda _: 1)
    assert pacer.overrun_ms(elapsed / 1e3) == 0
    assert pacer.overrun_ms((elapsed + 5) / 1e3) == pytest.approx(5 - 1.1 * 0.5)
