"""Every kind of report, written under hostile names and opened in a browser with no network."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from bag_makers import drive, write_bag
from typer.testing import CliRunner

from timelynet_ros.benchmark.report import build_report
from timelynet_ros.benchmark.timing import Comparison
from timelynet_ros.cli.main import app
from timelynet_ros.driving.pipeline import Driving, Observation
from timelynet_ros.driving.vehicle import Command, Motion, Vehicle
from timelynet_ros.evaluation import experiments, lane_report
from timelynet_ros.evaluation.log import FrameRow, RunLog
from timelynet_ros.evaluation.metrics import summarise
from timelynet_ros.evaluation.profile_check import check_profile
from timelynet_ros.evaluation.report import write_report
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.evaluation.session import Setup
from timelynet_ros.evaluation.workers import Workers
from timelynet_ros.geometry import Polyline, Pose
from timelynet_ros.nodes.series import Drive, Series
from timelynet_ros.page import write_results
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.sim.trips import Trips
from timelynet_ros.sizing.distance import Advice, Candidate

# It has no slash, so that a file can have it for a name.
HOSTILE = "<script>alert(1)<img src=x onerror=alert(2)>\"'&amp;$x_1${{7*7}}" + "w" * 60

_INSPECT = """async () => ({
    undecoded: (await Promise.all([...document.images].map(
        image => image.decode().then(() => null, () => image.alt)))).filter(alt => alt !== null),
    undescribed: [...document.images].filter(image => !image.alt).length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    planted: document.querySelectorAll("script, [onerror]").length,
})"""


def command(*words):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def made_up_log(policy, frames=100):
    """A drive at 20 Hz, with a camera, a LiDAR, a route and some misses."""
    log, rng = RunLog(policy, 40.0, events=[(1.0, HOSTILE)]), np.random.default_rng(0)
    sensors = {HOSTILE: np.zeros((256, 900, 4), np.uint8), "lidar": rng.normal(0, 9, (500, 3))}
    seen = Observation(sensors, None, None)
    for tick, ms in enumerate(rng.gamma(9, 2, frames).tolist()):
        row = FrameRow(tick / 20, 10.0, 40.0, ms, ms, ms, 0.0, tick / 20, (0, 1), Command(0, 0, 0))
        log.add(row, seen)
    road = np.array([(0, -2), (100, -2), (100, 2), (0, 2)])
    log.routes.append(RouteScore(Polyline(np.array([(0, 0), (100, 0)])), [road]))
    for x in range(100):
        log.routes[0].update(Motion(x / 10, Pose(x, 0.1, 0), 10))
    return log


def long_drive(out, setup, monkeypatch):
    log = made_up_log(HOSTILE, frames=36_000)
    write_report(out, HOSTILE, [HOSTILE], [log], [summarise(log, 0.9)])


def several_policies(out, setup, monkeypatch):
    log = made_up_log("adaptive")
    one_frame = replace(log, policy=HOSTILE, rows=log.rows[:1], samples={})
    logs = [one_frame, *(RunLog(f"unstarted-{number}", 40.0) for number in range(9))]
    write_report(out, "", [], logs, [summarise(log, None) for log in logs])


def replay(out, setup, monkeypatch):
    bag = write_bag(out / "bag", drive(0.5, names=f"/{HOSTILE}"))
    late = "--control-distance", 0.001  # So that the late frames get their section.
    command("replay", bag, "--fast", "--backend", "onnxruntime", *late, "--out", out)


def experiment(out, setup, monkeypatch):
    run = summarise(made_up_log("adaptive"), None) | {"miss_rate_low": 0.0, "miss_rate_high": 0.1}
    monkeypatch.setattr(experiments.Laboratory, "_measure", lambda *_: run)
    laboratory = experiments.Laboratory([setup, setup], Trips(route_m=35), 1, Workers(1))
    laboratory.run("baselines", lambda _: None)
    write_results(out, "", laboratory.summary, laboratory.sections)


def profile(out, setup, monkeypatch):
    known = setup.runtime.profile()
    monkeypatch.setattr(setup.runtime, "profile", lambda refresh=False: known)
    write_results(out, "", *check_profile(setup))


def bench(out, setup, monkeypatch):
    words = dict.fromkeys(
        ("ours", "precision", "peer", "peer_precision", "device", "note"), HOSTILE
    )
    rows = [
        Comparison(name=name, ours_ms=1, peer_ms=peer_ms, peer_forms_ms={}, rounds=7, **words)
        for name, peer_ms in (("selection", 318), ("sizing", 0.4), (HOSTILE[:25], 2))
    ]
    write_results(out, "", *build_report({"all": rows}, [setup.runtime.device]))


def size(out, setup, monkeypatch):
    options = [{"name": HOSTILE, "cost": 1, "error": 0.2}, {"cost": 2, "error": 0.1}]
    problem = {"model": "additive", "A": [[0.5, 0], [0, 0.5]], "horizon": 9, "options": options}
    file = out / f"{HOSTILE}.json"
    file.write_text(json.dumps(problem | {"limits": [{"output": [1, 1], "max": 5}]}))
    command("size", file, "--method", "exact", "--method", "greedy", "--out", out)


def size_lane(out, setup, monkeypatch):
    candidates = [Candidate((0,), ms, {5.0: np.full(4, 0.1)}) for ms in (40, 300)]
    advice = Advice.of(candidates, Vehicle(), DeadlineRule(largest_deadline_ms=900))
    write_results(out, HOSTILE, {}, lane_report.sections(advice, [], []))


def carla(out, setup, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    (out / "routes.xml").touch()
    series, driven = Series(out / "routes.xml", [], out, False), Drive(0, 0, 5.0, "min")
    run = summarise(made_up_log("min"), None) | {"ended": HOSTILE}
    (out / driven.name).mkdir()
    (out / driven.name / "summary.json").write_text(json.dumps({"runs": [run]}))
    (out / driven.name / "finished").touch()
    series.run(driven)
    series.report()


def faults(out, setup, monkeypatch):
    pytest.importorskip("rclpy")
    from timelynet_ros.nodes.faults import campaign

    result = campaign.Result(HOSTILE, "in a bend", "stop", 9.0, 120.0, None, 0.2, "")
    finished = SimpleNamespace(run=lambda cases: [result] * len(cases))
    monkeypatch.setattr(campaign, "Campaign", lambda *_, **__: finished)
    command("faults", "--out", out)


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Playwright itself turns off the background networking, the updates and the sync.
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser.new_page(offline=True)


@pytest.fixture
def events(page):
    """The page's console messages, errors and requests during one test."""
    seen = []

    def note(event):
        seen.append(getattr(event, "url", None) or str(event))

    for kind in ("console", "pageerror", "request"):
        page.on(kind, note)
    yield seen
    for kind in ("console", "pageerror", "request"):
        page.remove_listener(kind, note)


@pytest.mark.parametrize(
    ("write", "pictures"),
    [
        (long_drive, 10),
        (several_policies, 4),
        (replay, 6),
        (experiment, 6),
        (profile, 2),
        (bench, 1),
        (size, 4),
        (size_lane, 2),
        (carla, 0),
        (faults, 0),
    ],
)
def test_a_report_shows_offline_on_any_screen(
    write, pictures, page, events, runtime, tmp_path, monkeypatch
):
    monkeypatch.setattr(type(runtime.bundle), "label", HOSTILE)
    write(tmp_path, Setup(runtime, DeadlineRule(), Driving()), monkeypatch)
    report = tmp_path / "report.html"
    assert report.stat().st_size < 500_000

    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(report.as_uri())
        faultless = {"undecoded": [], "undescribed": 0, "overflow": 0, "planted": 0}
        assert page.evaluate(_INSPECT) == faultless
    assert page.locator("img").count() == pictures
    assert HOSTILE in page.inner_text("body")
    assert set(events) == {report.as_uri()}
