"""The TimelyNet paper's experiments, each a grid of closed-loop runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, NamedTuple

from timelynet_ros.charts import COLOURS, Axis, Chart, Series, segments
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation import footprint
from timelynet_ros.evaluation.closed_loop import Evaluation
from timelynet_ros.evaluation.notes import EMBEDDED
from timelynet_ros.evaluation.report import figure_table
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.evaluation.virtual_drive import PAPER_LARGEST_MS, Conditions
from timelynet_ros.evaluation.workers import Workers
from timelynet_ros.page import Section
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.sim.trips import Trips

_SPEEDS_MPS = (5.0, 10.0, 15.0)
_SLOWEST_MS = 250.0  # The gate refuses a plan from a frame that is 300 ms old.
_BARS_PX = 260  # What the bars of a chart share.
_AXES = {
    "trajectory_mae_m": "Trajectory error, m",
    "miss_rate": "Missed deadlines, %",
    "control_quality": "Control quality",
    "wrong_lane_rate": "Wrong-lane rate, %",
    "collisions": "Collisions",
    "driving_score": "Driving score",
    "route_completion": "Route completion",
}


@dataclass(frozen=True)
class Point:
    """One bar of a chart: `series` tells it from its neighbours in `group`."""

    group: str
    series: str
    policy: str = "adaptive"
    speed_mps: float = 15.0
    period_ms: float | None = None
    control_distance_m: float = 1.0
    model: int = 0  # Which of the laboratory's setups drives.


class Design(NamedTuple):
    title: str
    points: list[Point]
    figures: tuple[str, ...]


def _at_speeds(series: str, **settings: Any) -> list[Point]:
    return [Point(f"{speed:g} m/s", series, speed_mps=speed, **settings) for speed in _SPEEDS_MPS]


def _by_policy(*policies: str) -> list[Point]:
    return [point for policy in policies for point in _at_speeds(policy, policy=policy)]


DESIGNS = {
    "period": Design(
        "Error against control period and speed (Fig. 3a)",
        [
            p
            for ms in (50, 100, 150)
            for p in _at_speeds(f"{ms} ms", policy="largest", period_ms=ms)
        ],
        ("trajectory_mae_m", "route_completion"),
    ),
    "size": Design(
        "A quick small network against a slow large one (Fig. 3b)",
        _by_policy("smallest", "largest"),
        ("trajectory_mae_m", "route_completion"),
    ),
    "search": Design(
        "Search methods (Figs. 6 to 8)",
        [Point("15 m/s", name, name) for name in ("adaptive", "min", "max", "dnn", "inn", "table")],
        ("miss_rate", "control_quality", "trajectory_mae_m", "route_completion"),
    ),
    "baselines": Design(
        "Baselines at three speeds (Figs. 10 and 11)",
        _by_policy("adaptive", "min", "largest", "smallest", "switch", "evolution"),
        (
            "miss_rate",
            "trajectory_mae_m",
            "wrong_lane_rate",
            "collisions",
            "route_completion",
            "driving_score",
        ),
    ),
    "distance": Design(
        "The control distance",
        [Point("15 m/s", f"{m:g} m", control_distance_m=m) for m in (0.4, 0.6, 0.8, 1.0, 1.5)],
        ("miss_rate", "trajectory_mae_m", "route_completion", "driving_score"),
    ),
}
NAMES = (*DESIGNS, "memory")


def chosen(names: Sequence[str] | None) -> list[str]:
    for name in names or ():
        if name not in NAMES:
            raise InputError(f"There is no experiment '{name}'. Choose from {', '.join(NAMES)}.")
    return list(dict.fromkeys(names or NAMES))


class Laboratory:
    """The first setup is the supernet. The others are fixed baselines, slowed down as much."""

    def __init__(self, setups: Sequence[Setup], trips: Trips, count: int, workers: Workers) -> None:
        self._setups, self._trips, self._count, self._workers = setups, trips, count, workers
        self._costs = [setup.costs() for setup in setups]
        self._runs: dict[Point, dict[str, Any]] = {}
        for model in range(len(setups)):
            self._evaluation(Point("", "", model=model))  # Refuse what cannot drive, at once.
        length = "" if trips.routes_file else f", at least {trips.route_m:g} m long"
        notes = [
            f"{setups[0].runtime.label}, with the {setups[0].driving.controller} controller.",
            f"Routes for each bar: {count}, {trips.label}{length}, "
            "without hazards as in the paper. A black line on a bar is its 95% interval.",
            f"Virtual time, in which the largest subnet takes {PAPER_LARGEST_MS:g} ms. {EMBEDDED}",
        ]
        self.summary: dict[str, Any] = {"notes": notes}
        self.sections = [Section("", notes)]

    def run(self, name: str, progress: Callable[[float], None]) -> Section:
        if name == "memory":
            runtime = self._setups[0].runtime
            rows = footprint.compare(runtime.bundle.folder, runtime.device.backend, progress)
            self.summary[name], section = rows, footprint.section(rows)
        else:
            section = self._drive(name, DESIGNS[name], progress)
        self.sections.append(section)
        return section

    def _drive(self, name: str, design: Design, progress: Callable[[float], None]) -> Section:
        points, runs = list(design.points), []
        for model, setup in enumerate(self._setups[1:] if name == "baselines" else (), start=1):
            points += _at_speeds(setup.runtime.bundle.label, policy="largest", model=model)
        for point in points:
            runs.append({"group": point.group, "series": point.series, **self._measure(point)})
            progress(len(runs) / len(points))
        self.summary[name] = runs
        named = [run | {"policy": f"{run['series']}, {run['group']}"} for run in runs]
        # A short or winding route may never let the car reach the speed that its bar is named for.
        columns = ("policy", *design.figures, "peak_speed_mps")
        kept = [{key: run[key] for key in columns} for run in named]
        table = [list(row) for row in zip(*figure_table(kept), strict=True)]
        table[0][0] = "Run"
        return Section(design.title, table=table, charts=[_chart(f, runs) for f in design.figures])

    def _measure(self, point: Point) -> dict[str, Any]:
        """Experiments share some points, which are driven once."""
        key = replace(point, group="", series="")
        if key not in self._runs:
            evaluation = self._evaluation(point)
            session = evaluation.session(point.policy)
            evaluation.drive(session, lambda _: None)
            self._runs[key] = session.summary()
        return self._runs[key]

    def _evaluation(self, point: Point) -> Evaluation:
        setup, costs = self._setups[point.model], self._costs[point.model]
        ours_ms, theirs_ms = (c.frame_ms(c.space.largest) for c in (self._costs[0], costs))
        largest_ms = PAPER_LARGEST_MS * theirs_ms / ours_ms
        if largest_ms > _SLOWEST_MS:
            raise InputError(
                f"On this model's time scale {setup.runtime.bundle.label} takes {largest_ms:.0f} "
                "ms a frame, too long to drive. Give a --model of its size, such as `paper`."
            )
        setup = replace(
            setup,
            rule=DeadlineRule(control_distance_m=point.control_distance_m),
            driving=setup.driving.model_copy(update={"max_speed_mps": point.speed_mps}),
        )
        conditions = Conditions(
            self._trips, "off", period_ms=point.period_ms, largest_ms=largest_ms
        )
        return Evaluation(setup, conditions, self._count, self._workers, costs)


def _chart(figure: str, runs: Sequence[dict[str, Any]]) -> Chart:
    groups, names = (list(dict.fromkeys(run[key] for run in runs)) for key in ("group", "series"))
    pitch, scale = 0.8 / len(names), 100 if _AXES[figure].endswith("%") else 1
    width_px = min(_BARS_PX * pitch / len(groups), 36)
    series = []
    for (rank, name), colour in zip(enumerate(names), cycle(COLOURS)):
        bars = [run for run in runs if run["series"] == name]
        middles = [groups.index(run["group"]) - 0.4 + (rank + 0.5) * pitch for run in bars]
        tops, lows, highs = (
            [scale * (run.get(figure + end) or 0) for run in bars] for end in ("", "_low", "_high")
        )
        x = segments(middles, middles)
        series += [
            Series(name, x, segments(0, tops), "bars", colour, width_px),
            Series("", x, segments(lows, highs), "bars", "#000000", 1),
        ]
    speeds = Axis("Top speed", [-0.5, len(groups) - 0.5], ticks=dict(enumerate(groups)))
    return Chart(speeds, Axis(_AXES[figure], [0]), series, height_px=200)
