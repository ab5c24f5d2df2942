from pathlib import Path

import pytest

from timelynet_ros.errors import InputError
from timelynet_ros.files import read_yaml
from timelynet_ros.nodes.parameter_file import read_parameter_file
from timelynet_ros.nodes.settings import DEFAULTS, check_arguments

SHIPPED = Path(__file__).parents[1] / "params/timelynet.yaml"


def read(tmp_path, text):
    (tmp_path / "p.yaml").write_bytes(text.encode())
    return read_parameter_file(tmp_path / "p.yaml")


def test_the_shipped_file_has_every_parameter_at_its_default():
    assert read_yaml(SHIPPED) == {"/**": {"ros__parameters": DEFAULTS}}
    assert read_parameter_file(SHIPPED) == {}


def test_a_default_counts_when_it_is_written_out_but_not_when_it_is_copied(tmp_path):
    text = "/**:\n  ros__parameters:\n    lock_step: false\n    wheelbase_m: 2.86\n"
    assert read(tmp_path, text) == {"lock_step": False, "wheelbase_m": 2.86}
    edited = SHIPPED.read_text().replace("realtime: true", "realtime: false")
    assert read(tmp_path, edited.replace("autostart: true", "")) == {"realtime": False}


def test_a_file_saved_on_windows_with_loose_numbers_reads_the_same(tmp_path):
    text = "\ufeff/**:\r\n  ros__parameters:\r\n    control_distance_m: 5e-1\r\n    seconds: 3\r\n"
    assert read(tmp_path, text) == {"control_distance_m": 0.5, "seconds": 3.0}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("polcy: min", "Did you mean 'policy'"),
        ("policy: fastest", "Unknown policy"),
        ("max_speed_mps: -3", "max_speed_mps"),
        ("wheelbase_m: yes", "wheelbase_m takes a number"),
        ("wheelbase_m:2.7", "a space after the colon"),
        ("policy: min\n    policy: max", "line 4: policy is given twice"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"/**:\n  ros__parameters:\n    {line}\n")


def test_the_jetson_file_is_valid_and_names_no_vehicle_figure():
    given = read_parameter_file(SHIPPED.with_name("jetson_orin.yaml"))
    assert (given["model"], given["backend"]) == ("orin", "tensorrt")
    assert not given.keys() & {"max_speed_mps", "wheelbase_m", "max_steer_rad"}


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("max_speed_mps", "max_speed"), ("town_seed", "seed"), ("actaute", "actuate"), ("shadow", "")],
)
def test_a_launch_argument_that_would_be_ignored_is_refused(name, nearest):
    parameters = {"max_speed": "max_speed_mps", "seed": "town_seed"}
    declared = [*parameters, "actuate", "namespace"]
    check_arguments([*declared, "ros_namespace", "use_sim_time", "robot"], declared, parameters)
    with pytest.raises(InputError, match=f"'{name}'. The nearest is '{nearest}"):
        check_arguments([name], declared, parameters)
