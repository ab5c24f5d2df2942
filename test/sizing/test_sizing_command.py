"""`timelynet size`: its outputs, the files it accepts, and its refusals."""

import json
import subprocess
import sys

import numpy as np
import pytest
import typer
import yaml
from sizing_oracle import EXAMPLES, ROOT
from typer.testing import CliRunner

from timelynet_ros.cli.size import size
from timelynet_ros.errors import InputError
from timelynet_ros.sizing import Sizer, load_problem, parse_problem, summary
from timelynet_ros.sizing.samples import random_loop

CLEAN = {
    "model": "feedback",
    "A": [[1, 0.1], [0, 1]],
    "B": [[0.005], [0.1]],
    "K": [[-1, -2]],
    "initial": {"center": [0, 0], "generators": [[0.001, 0], [0, 0.001]]},
    "horizon": 20,
    "options": [
        {"name": "18", "cost": 0.1, "error": 0.2},
        {"name": "50", "cost": 0.2, "error": 0.1},
    ],
}
AS_TYPED = """\ufeff# A comment.\r
model: Feedback\r
A: [[1., .1], [0, 1]]\r
B: [5e-3, 1E-1]\r
K: [-1, "-2"]\r
initial: {generators: [[1e-3, 0], [0, +1e-3]]}\r
horizon: 20.0\r
limits:\r
options:\r
- {name: 18, cost: 1e-1, error: 0.2}\r
- {name: 50, cost: 0.2, error: 0.1}\r
"""


def invoke(out, *arguments):
    app = typer.Typer()
    app.command()(size)
    result = CliRunner().invoke(
        app, [*map(str, arguments), "--out", str(out)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.output, json.loads((out / "summary.json").read_text())


def test_the_front_with_each_methods_points(tmp_path):
    methods = ["--method", "exact", "--method", "dp", "--method", "greedy"]
    output, fields = invoke(tmp_path, EXAMPLES / "efficientnet_5.yaml", *methods)
    assert "proven optimal" in output
    assert len(fields["front"]) == 43
    assert [(m["method"], m["on_front"]) for m in fields["methods"]] == [
        ("exact", 43),
        ("dp", 43),
        ("greedy", 7),
    ]
    assert (tmp_path / "report.html").read_text().count("<img") == 1 + 5


def test_a_long_front_is_printed_in_part_and_reported_in_full(tmp_path):
    options = [{"cost": cost, "error": 1 / cost} for cost in range(1, 201)]
    problem = {"model": "additive", "A": [[0.5]], "horizon": 5, "options": options}
    (tmp_path / "long.json").write_text(json.dumps(problem))
    output, fields = invoke(tmp_path, tmp_path / "long.json")
    assert len(fields["front"]) == 200
    assert "51 of 200 points" in output
    assert all(f"#{index} " in output for index in (0, 196, 199))
    assert (tmp_path / "report.html").read_text().count(">#") == 200


def test_one_budget_with_a_limit(tmp_path):
    output, fields = invoke(tmp_path, EXAMPLES / "car_following.yaml", "--budget", 13)
    assert (fields["cost"], fields["choice"]) == (13, [1, 1])
    assert f"{fields['diameter']:.8g}" in output
    assert "gap-medium" in output
    assert "front" not in fields
    assert fields["shares"] == pytest.approx([5 / 13, 8 / 13])
    assert "0.385" in output


def test_networks_that_cost_nothing_share_the_gpu_equally():
    problem = parse_problem(CLEAN | {"options": [{"cost": 0, "error": 1}]})
    assert summary.shares(problem, Sizer(problem).solve().best) == [0.5, 0.5]


def test_sizing_imports_neither_ros_nor_torch():
    code = "import sys, timelynet_ros.sizing; print({'rclpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"set()"


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yml", AS_TYPED), ("a.JSON", json.dumps(CLEAN, indent="\t")), ("a", yaml.safe_dump(CLEAN))],
)
def test_files_as_people_write_them(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert Sizer(load_problem(tmp_path / name)).solve() == Sizer(parse_problem(CLEAN)).solve()


@pytest.mark.parametrize("method", ["exact", "exhaustive", "dp", "greedy", "sensitivity"])
def test_choices_index_the_users_own_unsorted_list(method):
    small, large = CLEAN["options"]
    messy = parse_problem(CLEAN | {"options": [large, {"cost": 0.3, "error": 0.15}, small]})
    clean = Sizer(parse_problem(CLEAN)).solve(method=method).front
    found = Sizer(messy).solve(method=method).front
    assert [p.choice for p in found] == [tuple((2, 0)[i] for i in p.choice) for p in clean]
    assert [p.diameter for p in found] == [p.diameter for p in clean]


def test_a_budget_equal_to_a_rounded_sum_fits():
    assert Sizer(parse_problem(CLEAN)).solve(0.3).best.cost == 0.3


def test_instability_and_an_unused_controller_are_pointed_out():
    sizer = Sizer(parse_problem(CLEAN | {"model": "additive", "A": [[1.1, 0], [0, 1]]}))
    notes = " ".join(summary.notes(sizer, sizer.solve()))
    assert "spectral radius 1.1" in notes
    assert "ignores B and K" in notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": [[1, 0, 0], [0, 1, 0]]}, "A is 2×3 but must be 2×2"),
        ({"A": [[1, 0], [0]]}, "Row 1 has 1 numbers"),
        ({"A": np.eye(65)}, "limit is 64 states"),
        ({"B": [[1, 0]]}, "B is 1×2 but must be 2×2"),
        ({"K": [[1], [2]]}, "K is 2×1 but must be 1×2"),
        ({"K": None}, "needs B and K"),
        ({"initial": {"center": [0]}}, "initial.center has 1 numbers but needs 2"),
        ({"initial": {"generators": [[1, 0]]}}, "initial.generators has 1 rows"),
        ({"options": [CLEAN["options"]] * 3}, "options has 3 lists but needs 2"),
        ({"options": []}, "at least 1 item"),
        ({"options": [{"cost": -1, "error": 1}]}, "cost: .*greater than or equal to 0"),
        ({"options": [{"cost": 1, "error": True}]}, "error: Write a number"),
        ({"options": [{"cost": 1, "error": float("inf")}]}, "error: .*finite"),
        ({"A": [[1, "nan"], [0, 1]]}, r"A\.0\.1: .*finite"),
        ({"A": [[1, 1e200], [0, 1]]}, "beyond the limit"),
        ({"horizon": 10**9}, "horizon: .*10000"),
        ({"horizn": 3}, "horizn"),
        ({"period": 0}, "period: .*greater than 0"),
        ({"period": 1e6}, "overflows within one period"),
        ({"K": [[100, 200]], "horizon": 5000}, r"overflows at step \d+.*unstable.*sign of K"),
        ({"limits": [{"state": 2, "max": 1}]}, "numbered from 0 to 1"),
        ({"limits": [{"state": 0}]}, "Give min, max or both"),
        ({"limits": [{"max": 1}]}, "Give either state or output"),
        ({"limits": [{"state": 0, "min": 1, "max": 0}]}, "Swap them"),
        ({"limits": [{"state": 0, "min": -0.01}]}, "No assignment is safe.*state 0 can reach -0"),
        ({"greedy_order": [0, 0]}, "each state from 0 to 1 once"),
    ],
)
def test_a_bad_problem_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Sizer(parse_problem(CLEAN | change))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"budget": 4}, "cheapest assignment costs 5"),
        ({"budget": 7}, "No safe assignment.*cheapest one costs 8"),
        ({"budget": float("nan")}, "Give a number"),
        ({"method": "best"}, "Choose from exact, exhaustive"),
    ],
)
def test_a_bad_request_is_refused(request_, message):
    with pytest.raises(InputError, match=message):
        Sizer(load_problem(EXAMPLES / "car_following.yaml")).solve(**request_)


@pytest.mark.parametrize("method", ["exhaustive", "dp"])
def test_a_search_too_large_for_the_method_is_refused(method):
    # With no steps every assignment ties, and dp keeps them all.
    sizer = Sizer(random_loop(20, 5, seed=0).model_copy(update={"horizon": 0}))
    with pytest.raises(InputError, match=f"{method} would score .* Use the exact method"):
        sizer.solve(method=method)
    assert len(sizer.solve().front) == 1


def test_a_problem_too_large_for_euclid_is_refused():
    problem = parse_problem(
        {"model": "additive", "A": np.eye(64), "horizon": 300, "options": CLEAN["options"]}
    )
    with pytest.raises(InputError, match="too large for the euclid metric"):
        Sizer(problem, "euclid")
