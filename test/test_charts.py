import re
from xml.etree import ElementTree

import numpy as np
import pytest

from timelynet_ros.charts import Axis, Chart, Series


def drawn(chart):
    """The pixels of each path of the chart's series, and its texts."""
    root = ElementTree.fromstring(chart.svg())
    groups = [g for g in root.findall(".//{*}g") if "series" in g.get("class", "")]
    paths = [
        np.array(re.findall(r"-?[\d.]+", path.get("d")), float).reshape(-1, 2)
        for group in groups
        for path in group.findall("{*}path")
    ]
    return paths, [text.text.strip() for text in root.findall(".//{*}text") if text.text]


def test_a_long_run_is_thinned_but_keeps_a_lone_peak_and_dip():
    values = np.random.default_rng(0).uniform(4, 6, 100_000)
    values[[25_001, 75_002]] = 10, 0
    (path,), _ = drawn(Chart(Axis(), Axis(), [Series("", np.arange(len(values)), values)]))
    assert len(path) < 400
    across, down = ((path - path.min(axis=0)) / np.ptp(path, axis=0)).T
    assert across[abs(down - 0.5) > 0.2] == pytest.approx([0.25, 0.75], abs=0.01)
    assert down.argmin() < down.argmax()


def test_a_point_that_is_not_finite_leaves_a_gap():
    paths, _ = drawn(Chart(Axis(), Axis(), [Series("", range(7), [1, 2, np.inf, 3, 4, np.nan, 5])]))
    assert [len(np.unique(path, axis=0)) for path in paths] == [2, 2, 1]


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([0, 0.41], ["0", "0.1", "0.2", "0.3", "0.4"]),
        ([-12, 95], ["0", "20", "40", "60", "80"]),
        ([0, 3e100], ["0", "5e+99", "1e+100", "1.5e+100", "2e+100", "2.5e+100", "3e+100"]),
        ([2e6, 2e6 + 400], ["2e+06", "2.0001e+06", "2.0002e+06", "2.0003e+06", "2.0004e+06"]),
        ([0, 0], ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
        ([], ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
    ],
)
def test_ticks_are_round_numbers_whatever_the_data(values, ticks):
    series = Series("", range(len(values)), values)
    assert drawn(Chart(Axis(ticks={}), Axis(), [series]))[1] == ticks


def test_a_label_stays_text():
    name = "<script>$x_1$&\"'"
    _, texts = drawn(Chart(Axis(name), Axis(ticks={1: name}), [Series("", [0, 1], [0, 2])]))
    assert texts.count(name) == 2
