"""That the benchmark compares like with like, and reports it. Nothing here judges a speed."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from timelynet_ros.benchmark import contests, suite, timing
from timelynet_ros.benchmark.timing import Contest, Side
from timelynet_ros.benchmark.whole_graph import whole_graph
from timelynet_ros.cli.main import app
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.errors import InputError


@pytest.fixture(scope="module")
def ofa_peer():
    pytest.importorskip("ofa")
    return pytest.importorskip("timelynet_ros.benchmark.ofa_peer")


def test_sides_take_turns_and_the_peer_counts_in_its_fastest_form(monkeypatch):
    clock, order = [0.0], []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def side(label, precision, seconds):
        def run():
            clock[0] += seconds
            order.append(label)

        return Side(label, precision, run)

    ours = [side("a", "int8", 1), side("b", "fp32", 2)]
    forms = [side("c", "fp32", 8), side("d", "fp32", 4), side("e", "tf32", 3)]
    rows = Contest(ours, forms, "cpu", "").run("job", seconds=0)
    assert [(r.name, r.ours_ms, r.peer, r.speedup) for r in rows] == [
        ("job", 1000, "e", 3),
        ("job_fp32", 2000, "d", 2),
    ]
    assert "".join(order) == "abcde" * (rows[0].rounds + 2)


@pytest.mark.parametrize("size", ["smallest", "largest"])
def test_every_form_of_the_ofa_peer_computes_our_features(ofa_peer, runtime, size):
    contest = contests.encoder([runtime.engine], getattr(runtime.bundle.space, size))
    contest.ours[0].run()
    features = runtime.engine.features()
    for form in contest.peer_forms:
        np.testing.assert_allclose(form.run(), features, rtol=0, atol=1e-4 * features.max())


def test_the_ofa_peer_is_the_subnet_that_ofa_itself_extracts(ofa_peer):
    paper = load_bundle("paper")
    supernet = ofa_peer.import_ofa("imagenet_classification.elastic_nn.networks").OFAResNets(
        depth_list=[0, 1, 2], expand_ratio_list=[0.2, 0.25, 0.35]
    )
    supernet.set_active_subnet(d=[2, 0, 1, 0, 0], e=0.25, w=0)
    theirs = supernet.get_active_subnet(preserve_weight=False)
    ours = ofa_peer.static_subnet(paper, paper.space.units((2, 0, 1, 0, 0, *[1] * 18))[:-1])
    for part in ("input_stem", "max_pooling", "blocks"):
        assert repr(getattr(ours, part)) == repr(getattr(theirs, part))


@pytest.mark.parametrize(("backend", "tolerance"), [("onnxruntime", 1e-4), ("openvino-int8", 0.02)])
def test_the_whole_graph_computes_what_the_blocks_do(nano, backend, tolerance):
    try:
        engine = Runtime(nano, backend).engine
    except InputError as refusal:
        pytest.skip(str(refusal))
    units = nano.space.units(nano.space.largest)
    expected = engine.run(units)["waypoints"]
    waypoints = whole_graph(engine, units, gpu=False).run()[0]
    np.testing.assert_allclose(waypoints, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def test_both_sides_of_the_selection_choose_subnets(runtime):
    pytest.importorskip("FrEIA")
    contest = contests.selection(runtime)
    subnets = [contest.ours[0].run().subnet, *contest.peer_forms[0].run()]
    assert all(map(runtime.bundle.space.contains, subnets))


def test_the_command_writes_its_summary_and_report(ofa_peer, tmp_path):
    arguments = ["bench", "--backend", "onnxruntime", "--seconds", "0", "--out", str(tmp_path)]
    arguments += ["--only", "encoder_nano", "--only", "sizing_paper"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    rows = json.loads((tmp_path / "summary.json").read_text())["comparisons"]
    assert [row["name"] for row in rows] == ["encoder_nano", "sizing_paper_5x5"]
    for row in rows:
        assert row["speedup"] == pytest.approx(row["peer_ms"] / row["ours_ms"])
        assert all(row[key] for key in ("peer", "precision", "device"))
    assert "data:image/svg" in (tmp_path / "report.html").read_text()


def test_an_unknown_comparison_and_a_missing_peer_are_one_message_each(monkeypatch):
    with pytest.raises(InputError, match="No comparison starts with 'decoder'"):
        suite.Suite("onnxruntime", ["decoder"], 0)
    monkeypatch.setattr(suite, "find_spec", lambda name: name == "torch")
    with pytest.raises(InputError, match="pip install FrEIA ofa,"):
        suite.Suite("onnxruntime", [], 0)
    assert suite.Suite("onnxruntime", ["sizing_2"], 0).names == ["sizing_20x5"]
