"""Which transport a node gets. test_gate_node.py checks the sockets of a live gate."""

from pathlib import Path

import pytest

from timelynet_ros.nodes.network import on_localhost, with_transport

FAST_DDS, PROFILE = "rmw_fastrtps_cpp", "FASTRTPS_DEFAULT_PROFILES_FILE"
RANGE, TRANSPORTS = "ROS_AUTOMATIC_DISCOVERY_RANGE", "FASTDDS_BUILTIN_TRANSPORTS"
LOCAL = on_localhost({RANGE: "SUBNET", "ROS_STATIC_PEERS": "elsewhere"})


@pytest.mark.parametrize(
    ("environment", "transport", "profile"),
    [
        (LOCAL, "udp", "loopback"),
        (LOCAL | {TRANSPORTS: "UDPv4"}, "shared_memory", "loopback"),
        (LOCAL, "shared_memory", "shared_memory"),
        (LOCAL | {"ROS_STATIC_PEERS": "elsewhere"}, "udp", "shared_memory"),
        (on_localhost({"ROS_DISTRO": "humble"}), "udp", "shared_memory"),
        ({RANGE: "SUBNET"}, "send_images", "send_images"),
        (LOCAL, "simulator", "simulator"),
    ],
)
def test_only_the_loopback_profile_takes_discovery_over(environment, transport, profile):
    chosen = with_transport(environment, FAST_DDS, transport)
    assert Path(chosen[PROFILE]).stem == profile
    changed = {name for name, value in environment.items() if chosen[name] != value}
    assert changed == ({RANGE} if profile == "loopback" else set())


def test_a_gate_on_the_subnet_keeps_to_udp_even_in_the_cameras_shell():
    cameras = with_transport({}, FAST_DDS, "send_images")
    assert with_transport(cameras, FAST_DDS, "udp") == {TRANSPORTS: "UDPv4"}


@pytest.mark.parametrize("transport", ["udp", "shared_memory"])
def test_a_users_own_choice_stands(transport, tmp_path, monkeypatch):
    assert with_transport(LOCAL, "rmw_cyclonedds_cpp", transport) == LOCAL
    for own in (
        {PROFILE: "mine.xml"},
        {PROFILE: "mine/send_images.xml"},
        {TRANSPORTS: "LARGE_DATA"},
    ):
        assert with_transport(LOCAL | own, FAST_DDS, transport) == LOCAL | own
    monkeypatch.chdir(tmp_path)
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert with_transport(LOCAL, FAST_DDS, transport) == LOCAL
