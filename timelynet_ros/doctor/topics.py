"""Why a topic carries nothing, from what a probe has seen of its other end."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from timelynet_ros.doctor.findings import Finding, Level
from timelynet_ros.driving.inputs import MAX_AGE_S

_REACH = (
    "Both ends need the same ROS_DOMAIN_ID. If the other is on another machine, or on Humble "
    "without ROS_LOCALHOST_ONLY=1, use --no-localhost-only, and launch with localhost_only:=false."
)
_ROOMY = Path(__file__).parents[1] / "nodes/fastdds/send_images.xml"


class Peer(NamedTuple):
    """A publisher of one of our inputs, or a subscriber to our output."""

    node: str
    type: str
    qos_conflict: str = ""


@dataclass
class Sighting:
    name: str  # As the graph has it, and as a remapping names it.
    resolved: str
    type: str
    qos: str  # Ours.
    output: bool = False
    absent: Level = Level.FAULT  # How bad it is to have no peer.
    peers: list[Peer] = field(default_factory=list)
    same_type: list[str] = field(default_factory=list)  # Other topics.
    messages: int = 0
    age_s: float | None = None  # Of the newest stamp, on the clock that the graph would use.
    unreadable: str = ""  # What is wrong with the newest message, and then how to fix it.


def diagnose(seen: Sighting) -> Finding:
    def fault(text: str, fix: str) -> Finding:
        return Finding(Level.FAULT, seen.resolved, text, fix)

    role = "subscriber" if seen.output else "publisher"
    if not seen.peers:
        start = "Start the vehicle's interface or the bridge" if seen.output else "Start its source"
        fix = f"{start}, or name yours with --remap {seen.name}:=TOPIC, and likewise at launch."
        others = f" Of its type there is {', '.join(seen.same_type)}." * bool(seen.same_type)
        return Finding(seen.absent, seen.resolved, f"No {role}.{others}", f"{fix} {_REACH}")

    typed = [peer for peer in seen.peers if peer.type == seen.type]
    if not typed:
        peer = seen.peers[0]
        images = peer.type.endswith("Image") and seen.type.endswith("Image")
        flag = "--output" if seen.output else "--compressed" * images
        return fault(
            f"Type mismatch: {peer.node} has {peer.type}, and TimelyNet {seen.type}.",
            f"Name another topic with --remap {seen.name}:=TOPIC"
            + (f", or change {flag}, and likewise at launch." if flag else "."),
        )

    matched = [peer for peer in typed if not peer.qos_conflict]
    if not matched:
        return fault(
            f"QoS mismatch with {typed[0].node}: {typed[0].qos_conflict}.",
            f"Make that {role} {seen.qos}.",
        )

    nodes = ", ".join(sorted({peer.node for peer in matched}))
    if seen.output:
        return Finding(Level.OK, seen.resolved, f"{nodes} subscribes.")
    if not seen.messages:
        return fault(
            f"Silent: {nodes} matches, but no message came.",
            "Check that it runs and is not paused, or wait longer with --seconds. Fast DDS's "
            "shared memory can lose messages of over 512 kB: start their source with "
            f"FASTRTPS_DEFAULT_PROFILES_FILE={_ROOMY}. Between containers or users it loses "
            "everything: share it with --ipc host and one user, or give TimelyNet "
            "FASTDDS_BUILTIN_TRANSPORTS=UDPv4.",
        )
    if seen.unreadable:
        cause, _, fix = seen.unreadable.rpartition(". ")
        return fault(f"{cause}.", fix)
    if seen.age_s is not None and abs(seen.age_s) > MAX_AGE_S:
        return fault(
            f"Its stamps are {abs(seen.age_s):.1f} s {'behind' if seen.age_s > 0 else 'ahead of'} "
            "the clock.",
            "Synchronise the computers with chrony or PTP, and have the driver stamp with ROS "
            "time. Play a bag with --clock, and launch with use_sim_time:=true.",
        )
    return Finding(Level.OK, seen.resolved, f"Messages come from {nodes}.")
