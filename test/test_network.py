"""Which transport a node gets. test_graph.py checks the sockets of live nodes."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from timelynet_ros.files import read_xml
from timelynet_ros.nodes.network import on_localhost, with_transport

FAST_DDS, PROFILE = "rmw_fastrtps_cpp", "FASTRTPS_DEFAULT_PROFILES_FILE"
RANGE, TRANSPORTS = "ROS_AUTOMATIC_DISCOVERY_RANGE", "FASTDDS_BUILTIN_TRANSPORTS"
LOCAL = on_localhost({RANGE: "SUBNET", "ROS_STATIC_PEERS": "elsewhere"})


def words(element):
    return ElementTree.canonicalize(ElementTree.tostring(element), strip_text=True)


@pytest.mark.parametrize(
    ("environment", "transport", "profile"),
    [
        (LOCAL, "udp", "loopback"),
        (LOCAL | {TRANSPORTS: "UDPv4"}, "shared_memory", "loopback"),
        (LOCAL | {"ROS_STATIC_PEERS": "elsewhere"}, "udp", "shared_memory"),
        (on_localhost({"ROS_DISTRO": "humble"}), "udp", "shared_memory"),
        ({RANGE: "SUBNET"}, "send_images", "send_images"),
        ({RANGE: "SUBNET"}, "simulator", "simulator"),
        (LOCAL | {"ROS_STATIC_PEERS": "elsewhere"}, "send_images", "send_images"),
    ],
)
def test_only_the_loopback_profile_takes_discovery_over(environment, transport, profile):
    chosen = with_transport(environment, FAST_DDS, transport)
    assert Path(chosen[PROFILE]).stem == profile
    changed = {name for name, value in environment.items() if chosen[name] != value}
    assert changed == ({RANGE} if profile == "loopback" else set())


@pytest.mark.parametrize("transport", ["shared_memory", "send_images", "simulator"])
def test_a_node_with_images_has_the_loopback_profile_behind_its_shared_memory(transport):
    chosen = with_transport(LOCAL, FAST_DDS, transport)
    others = with_transport(LOCAL, FAST_DDS, "udp"), with_transport({}, FAST_DDS, transport)
    merged, expected, alone = (read_xml(Path(e[PROFILE]), "profiles") for e in (chosen, *others))
    for path in ("transport_descriptors", "participant/rtps/userTransports"):
        expected.find(path)[:0] = alone.find(path)[:]
    assert words(merged) == words(expected)
    assert chosen[RANGE] == "SYSTEM_DEFAULT"


def test_another_projects_process_keeps_the_discovery_of_ros():
    chosen = with_transport(LOCAL, FAST_DDS, "send_images", ours=False)
    assert (Path(chosen[PROFILE]).stem, chosen[RANGE]) == ("send_images", "LOCALHOST")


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
