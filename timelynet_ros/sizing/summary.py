"""Results as JSON fields, tables and sentences, for the terminal and the report alike."""

import math
from collections.abc import Sequence
from typing import Any

from timelynet_ros.sizing.problem import Problem
from timelynet_ros.sizing.sizer import Point, Result, Sizer

Table = list[list[str]]


def summarize(problem: Problem, results: Sequence[Result]) -> dict[str, Any]:
    """Return the content of `summary.json`. The first result is the answer."""
    summary = _describe(problem, results[0])
    if len(results) > 1:
        summary["methods"] = [
            _describe(problem, result) | _counts(result, results) for result in results
        ]
    return summary


def names(problem: Problem, point: Point) -> list[str]:
    return [
        options[index].name or f"#{index}"
        for options, index in zip(problem.options_by_state, point.choice, strict=True)
    ]


def shares(problem: Problem, point: Point) -> list[float]:
    """Divide the GPU in proportion to cost, so that the networks take equally long."""
    costs = [
        options[index].cost
        for options, index in zip(problem.options_by_state, point.choice, strict=True)
    ]
    total = sum(costs)
    return [cost / total if total else 1 / len(costs) for cost in costs]


def answer_table(problem: Problem, result: Result) -> Table:
    """List the front, or with a budget the option chosen for each state."""
    if result.budget is not None:
        rows = [["State", "Option", "Cost", "Error", "GPU share"]]
        parts = _share_cells(problem, result.best)
        for state, name in enumerate(names(problem, result.best)):
            option = problem.options_by_state[state][result.best.choice[state]]
            rows.append(
                [str(state), name, f"{option.cost:.10g}", f"{option.error:.6g}", parts[state]]
            )
        return rows
    bounded = not result.optimal and result.best.lower_bound is not None
    rows = [["Cost", "Diameter", *["Lower bound"] * bounded, "Options by state", "GPU shares"]]
    for point in result.front:
        floor = [f"{point.lower_bound:.8g}"] if bounded else []
        chosen = ", ".join(names(problem, point))
        split = ", ".join(_share_cells(problem, point))
        rows.append([f"{point.cost:.10g}", f"{point.diameter:.8g}", *floor, chosen, split])
    return rows


def method_table(results: Sequence[Result]) -> Table:
    rows = [["Method", "Explored", "Proposed", "On front", "Distinct", "Best diameter"]]
    for result in results:
        counts = [
            "–" if count is None else str(count) for count in _counts(result, results).values()
        ]
        rows.append([result.method, *counts, f"{result.best.diameter:.8g}"])
    return rows


def notes(sizer: Sizer, result: Result) -> list[str]:
    """Say what was found, how far it is proven, and what the user may have overlooked."""
    problem, best = sizer.problem, result.best
    if result.budget is None:
        count = len(result.front)
        lines = [
            f"The {result.method} method found {count} point{'s' * (count > 1)} on the front of "
            f"diameter ({result.metric}) against cost."
        ]
    else:
        lines = [
            f"The {result.method} method found diameter {best.diameter:.8g} ({result.metric}) at "
            f"cost {best.cost:.10g}, within a budget of {result.budget:.10g}."
        ]
    if not result.exact_diameters:
        lines.append(
            "The exact Euclidean diameter is out of reach, so diameters are proven upper bounds."
        )
    lines.append(_proof(result))
    if problem.limits:
        lines.append("Only assignments that keep every safety limit are listed.")
    if (radius := sizer.system.spectral_radius) > 1 + 1e-6:
        lines.append(
            f"The system is unstable, with spectral radius {radius:.4g}. The sets hold for "
            f"{problem.horizon} steps and can keep growing after that."
        )
    if problem.model == "additive" and (problem.B or problem.K):
        lines.append("The additive model ignores B and K. Use feedback or delay to close the loop.")
    return lines


def _share_cells(problem: Problem, point: Point) -> list[str]:
    return [f"{share:.3g}" for share in shares(problem, point)]


def _proof(result: Result) -> str:
    if result.optimal:
        return "The result is proven optimal."
    if result.best.lower_bound is None:
        return "This method is a heuristic, so a better result may exist."
    gap = max(1 - (p.lower_bound or 0) / p.diameter if p.diameter else 0 for p in result.front)
    where = "within the budget" if result.budget is not None else "at the listed costs"
    return (
        f"The result is not proven optimal, but no assignment {where} "
        f"is more than {math.ceil(gap * 1e4) / 100:g}% narrower."
    )


def _describe(problem: Problem, result: Result) -> dict[str, Any]:
    points = [
        {
            "diameter": point.diameter,
            "cost": point.cost,
            "choice": list(point.choice),
            "names": names(problem, point),
            "shares": shares(problem, point),
            "lower_bound": point.lower_bound,
        }
        for point in result.front
    ]
    return {
        "method": result.method,
        "metric": result.metric,
        "optimal": result.optimal,
        "exact_diameters": result.exact_diameters,
    } | ({"front": points} if result.budget is None else {"budget": result.budget, **points[0]})


def _counts(result: Result, results: Sequence[Result]) -> dict[str, int | None]:
    """Count a method's points, and how many a proven result among `results` does not beat."""
    proven = next((other for other in results if other.optimal), None)
    hits = None if proven is None else proven.hits(result.points)
    return {
        "explored": result.explored,
        "proposed": len(result.points),
        "on_front": None if hits is None else len(hits),
        "distinct_on_front": None if hits is None else len(set(hits)),
    }
