"""The records of an MCAP file. rosbags' reader refuses one that has lost its footer."""

import struct
from collections.abc import Collection, Iterator
from enum import IntEnum
from pathlib import Path

from timelynet_ros.recordings.bags.storage import ChunkedStorage, Topic

MAGIC = b"\x89MCAP0\r\n"

_RECORD = struct.Struct("<BQ")  # Operation, and the size of what follows.
_MESSAGE = struct.Struct("<BQH4xQ8x")  # The same, then the channel and the time of recording.
_CHUNK_TIMES_AND_SUMS = 28


class _Op(IntEnum):
    FOOTER = 2
    SCHEMA = 3
    CHANNEL = 4
    MESSAGE = 5
    CHUNK = 6
    MESSAGE_INDEX = 7


class McapStorage(ChunkedStorage):
    def __init__(self, path: Path, types: Collection[str] | None) -> None:
        self._schemas = {0: "(no type)"}
        self._channels: dict[int, tuple[str, int, str]] = {}
        super().__init__(path, types)

    def read(self, part: int, position: int) -> bytes | memoryview:
        op, size = _RECORD.unpack(self._bytes(part, position, _RECORD.size))
        if op != _Op.MESSAGE:
            raise EOFError
        return self._bytes(part, position + _MESSAGE.size, _RECORD.size + size - _MESSAGE.size)

    def _topic(self, channel: int) -> Topic | None:
        name, schema, encoding = self._channels.get(channel, ("", -1, ""))
        return Topic(name, self._schemas[schema], encoding) if schema in self._schemas else None

    def _walk(self, part: int) -> Iterator[tuple[int, int, int]]:
        position, end = 0 if part else len(MAGIC), self._size(part)
        while position < end:
            op, size = _RECORD.unpack(self._bytes(part, position, _RECORD.size))
            body = position + _RECORD.size
            if op == _Op.CHUNK and not part:
                compression, after = self._text(part, body + _CHUNK_TIMES_AND_SUMS)
                self._begin_chunk(after + 8, max(body + size - after - 8, 0), compression)
            elif op == 0 or body + size > end:  # A power cut can leave zeros.
                return
            elif op == _Op.MESSAGE:
                *_, channel, time_ns = _MESSAGE.unpack(self._bytes(part, position, _MESSAGE.size))
                yield channel, time_ns, position
            elif op == _Op.MESSAGE_INDEX and not part:
                listing = self._bytes(part, body, size)
                channel, length = struct.unpack_from("<HI", listing)
                entries = struct.iter_unpack("<qq", listing[6 : 6 + length])
                self._listings.append((channel, list(entries)))
            elif op in (_Op.SCHEMA, _Op.CHANNEL):
                self._define(op, part, body)
            elif op == _Op.FOOTER and not part:
                self.whole = True
                return
            position = body + size

    def _define(self, op: int, part: int, body: int) -> None:
        key, schema = struct.unpack("<HH", self._bytes(part, body, 4))
        if op == _Op.SCHEMA:
            name = self._text(part, body + 2)[0]
            self._schemas[key] = name.replace("/", "/msg/") if name.count("/") == 1 else name
        else:
            name, after = self._text(part, body + 4)
            self._channels[key] = name, schema, self._text(part, after)[0]

    def _text(self, part: int, position: int) -> tuple[str, int]:
        """A string, and the position after it."""
        (size,) = struct.unpack("<I", self._bytes(part, position, 4))
        return str(self._bytes(part, position + 4, size), "utf-8"), position + 4 + size
