"""The records of a ROS 1 bag file. rosbags' reader refuses one that has lost its index."""

import struct
from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path

from rosbags.rosbag1.reader import Header, RecordType
from rosbags.typesys.msg import normalize_msgtype

from timelynet_ros.recordings.bags.storage import ChunkedStorage, Topic

MAGIC = b"#ROSBAG V2.0\n"


class Ros1Storage(ChunkedStorage):
    def __init__(self, path: Path, types: Collection[str] | None) -> None:
        self._connections: dict[int, Topic] = {}
        super().__init__(path, types)

    def read(self, part: int, position: int) -> bytes | memoryview:
        return self._bytes(part, *self._block(part, sum(self._block(part, position))))

    def _topic(self, channel: int) -> Topic | None:
        return self._connections.get(channel)

    def _walk(self, part: int) -> Iterator[tuple[int, int, int]]:
        position, end = 0 if part else len(MAGIC), self._size(part)
        chunks_to_come = -1  # In the summary, which has a record for each.
        while position < end:
            header, after = self._header(part, position)
            op, (body, size) = header.get_uint8("op"), self._block(part, after)
            if op == RecordType.CHUNK and not part:
                compression = header.get_string("compression")
                # A recorder fills in a chunk's size last. Without one, it runs to the file's end.
                size = size or end - body
                self._begin_chunk(body, size, "" if compression == "none" else compression)
            elif body + size > end:
                return
            elif op == RecordType.MSGDATA:
                yield header.get_uint32("conn"), header.get_time("time"), position
            elif op == RecordType.IDXDATA and not part:
                listing = struct.iter_unpack("<III", self._bytes(part, body, size))
                entries = [(s * 10**9 + ns, at) for s, ns, at in listing]
                self._listings.append((header.get_uint32("conn"), entries))
            elif op == RecordType.CONNECTION:
                kind = normalize_msgtype(self._header(part, after)[0].get_string("type"))
                topic = Topic(header.get_string("topic"), kind, "ros1")
                self._connections[header.get_uint32("conn")] = topic
            elif op == RecordType.BAGHEADER and header.get_uint64("index_pos"):
                chunks_to_come = header.get_uint32("chunk_count")
            elif op == RecordType.CHUNK_INFO:
                chunks_to_come -= 1
            position = body + size
        if not part:
            self.whole = chunks_to_come == 0

    def _block(self, part: int, position: int) -> tuple[int, int]:
        """Where the bytes that follow a length start, and how many they are."""
        return position + 4, struct.unpack("<I", self._bytes(part, position, 4))[0]

    def _header(self, part: int, position: int) -> tuple[Header, int]:
        after = sum(self._block(part, position))
        return Header.read(BytesIO(self._bytes(part, position, after - position))), after
