"""Recording serialised ROS 2 messages as an MCAP bag. No ROS is needed."""

from collections.abc import Mapping
from pathlib import Path

from rosbags import interfaces
from rosbags.interfaces import Connection, Qos, QosDurability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import get_types_from_msg

from timelynet_ros.errors import InputError
from timelynet_ros.recordings.bags.types import new_typestore

_NO_LIMIT = QosTime(0, 0)


class BagWriter:
    """Use it in a `with` block, or call `close`. If it is killed, `Bag` reads all but 1 MiB.

    `definitions` maps each type that is not one of ROS's own, such as "timelynet/msg/Timing",
    to the text of its .msg file.
    """

    def __init__(self, folder: Path, definitions: Mapping[str, str] | None = None) -> None:
        self._types = new_typestore("cdr")
        for name, text in (definitions or {}).items():
            self._types.register(get_types_from_msg(text, name))
        try:
            # Version 9 writes the QoS in a form that Humble cannot read.
            self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer.open()
        except WriterError:
            raise InputError(f"{folder} exists already. Record into a new folder.") from None
        self._connections: dict[str, Connection] = {}

    def __enter__(self) -> "BagWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(
        self,
        topic: str,
        type_name: str,
        recorded_ns: int,
        data: bytes | memoryview,
        latched: bool = False,
    ) -> None:
        """`data` is CDR, and `type_name` is as in "nav_msgs/msg/Path"."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=self._types, offered_qos_profiles=[_offer(latched)]
            )
        self._writer.write(self._connections[topic], recorded_ns, data)

    def close(self) -> None:
        self._writer.close()


def _offer(latched: bool) -> Qos:
    return Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=1 if latched else 10,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE,
        deadline=_NO_LIMIT,
        lifespan=_NO_LIMIT,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=_NO_LIMIT,
        avoid_ros_namespace_conventions=False,
    )
