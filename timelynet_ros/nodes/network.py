"""Who can hear a node, and what carries its messages.

Fast DDS opens another process's shared-memory port when that process appears or dies. It may then
sleep for a third of the port's health time-out, 333 ms by default, and every publisher of the
sleeping process waits. So the nodes that must never stall use UDP alone, and those that need
shared memory for images give their ports a short time-out. The profiles are in fastdds/.
None is generated, because Fast DDS opens a node to the subnet when it cannot read one.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

Transport = Literal["udp", "shared_memory", "send_images", "simulator"]

_WIDER_DISCOVERY = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")

_RANGE, _TRANSPORTS = "ROS_AUTOMATIC_DISCOVERY_RANGE", "FASTDDS_BUILTIN_TRANSPORTS"
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_FOLDER = Path(__file__).resolve().with_name("fastdds")
_PROFILE_IN_WORKING_FOLDER = Path("DEFAULT_FASTRTPS_PROFILES.xml")


def on_localhost(environment: Mapping[str, str]) -> dict[str, str]:
    """A copy that keeps ROS discovery on this machine. Jazzy warns about Humble's variable."""
    kept = {name: value for name, value in environment.items() if name not in _WIDER_DISCOVERY}
    humble = environment.get("ROS_DISTRO") == "humble"
    return kept | ({"ROS_LOCALHOST_ONLY": "1"} if humble else {_RANGE: "LOCALHOST"})


def with_transport(
    environment: Mapping[str, str], rmw: str, transport: Transport, ours: bool = True
) -> dict[str, str]:
    """A copy that sets Fast DDS up, unless the user has.

    A shell may name our send_images.xml for a camera's driver, and that is no choice for us.
    A copy of it is the user's own, since it may have been edited.
    A process that is not `ours` may not use `rmw` after all, so its discovery is left to ROS.
    """
    named = [Path(file) for name in _PROFILE_VARIABLES if (file := environment.get(name))]
    chosen = environment.get(_TRANSPORTS)
    if (
        "fastrtps" not in rmw
        or any(file.resolve() != _FOLDER / "send_images.xml" for file in named)
        or _PROFILE_IN_WORKING_FOLDER.exists()
        or chosen not in (None, "", "UDPv4")
    ):
        return dict(environment)
    kept = {name: value for name, value in environment.items() if name not in _PROFILE_VARIABLES}
    local = ours and kept.get(_RANGE) == "LOCALHOST" and not any(map(kept.get, _WIDER_DISCOVERY))
    udp_alone = chosen or transport == "udp"
    if local:
        # On localhost ROS adds shared memory, and sockets on every interface, whatever it is told.
        # So a profile takes its place.
        name = "loopback" if udp_alone else f"loopback_{transport}"
        return kept | _profile(name) | {_RANGE: "SYSTEM_DEFAULT"}
    if udp_alone and kept.get(_RANGE) != "LOCALHOST" and kept.get("ROS_LOCALHOST_ONLY") != "1":
        return kept | {_TRANSPORTS: "UDPv4"}
    return kept | _profile("shared_memory" if transport == "udp" else transport)


def _profile(name: str) -> dict[str, str]:
    return dict.fromkeys(_PROFILE_VARIABLES, str((_FOLDER / f"{name}.xml").resolve(strict=True)))
