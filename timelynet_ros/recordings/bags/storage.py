"""One file of a bag, as a list of where each message lies.

rosbags' readers need the summary at a file's end, and read the whole of every chunk. This list is
made by walking the file from its start. So a file that was cut short or never closed is read like
any other, and one topic is read without copying the images that lie between its messages.
"""

import bz2
import os
import sqlite3
import struct
import sys
from abc import ABC, abstractmethod
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import lz4.frame
from rosbags.rosbag1 import ReaderError

from timelynet_ros.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_UNPACKED_BYTES = 2**30

# What reading raises where the bytes are not what the format promises. lz4's is RuntimeError.
DAMAGE = (
    *(struct.error, UnicodeDecodeError, EOFError, OSError, OverflowError, RuntimeError),
    *(zstd.ZstdError, sqlite3.DatabaseError, ReaderError),
)

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


class Topic(NamedTuple):
    name: str
    type: str  # As ROS 2 names it, such as "sensor_msgs/msg/Image".
    encoding: str  # "cdr" for ROS 2, "ros1", or something that we cannot read.


class Storage(ABC):
    """Every message is counted, but only those of `types` get a place. None means all."""

    def __init__(self, types: Collection[str] | None) -> None:
        self._types = types
        self.counts: Counter[Topic] = Counter()
        # For each message in turn: when it was recorded, and the two arguments of `read`.
        self.places: dict[Topic, array[int]] = defaultdict(lambda: array("q"))
        self.whole = False

    @abstractmethod
    def read(self, part: int, position: int) -> bytes | memoryview: ...

    @abstractmethod
    def close(self) -> None: ...

    def _add(self, topic: Topic | None, count: int, places: Iterable[int]) -> None:
        if topic:
            self.counts[topic] += count
            if self._types is None or topic.type in self._types:
                self.places[topic].extend(array("q", places))


class Chunk(NamedTuple):
    start: int
    size: int
    compression: str  # Empty for none.
    # A recorder closes a chunk when it is full, so most of it may be one last, large image. The
    # bytes before that can be had without unpacking it.
    head: int = 0


class ChunkedStorage(Storage):
    """MCAP and ROS 1 files: chunks of messages, each followed by a listing for every channel.

    A part is a chunk's number, and part 0 is the file itself.
    """

    def __init__(self, path: Path, types: Collection[str] | None) -> None:
        super().__init__(types)
        self._path, self._file = path, path.open("rb", buffering=0)
        self._chunks = [Chunk(0, path.stat().st_size, "")]
        self._unseen: list[int] = []  # Chunks that may hold definitions that we have not read.
        self._listings: list[tuple[int, list[tuple[int, int]]]] = []  # Times and positions.
        self._add_all(0)
        # The last chunk's listings may be among what is lost.
        self._finish_chunk(listed=self.whole)

    def close(self) -> None:
        self._file.close()
        _unpacked.cache_clear()

    @abstractmethod
    def _walk(self, part: int) -> Iterator[tuple[int, int, int]]:
        """Take in each record of a part, and yield each message's channel, time and position."""

    @abstractmethod
    def _topic(self, channel: int) -> Topic | None:
        """None until the channel's definition has been read."""

    def _bytes(self, part: int, position: int, size: int) -> bytes | memoryview:
        chunk, end = self._chunks[part], position + size
        plain = self._plain(chunk, end) if chunk.compression else None
        if not 0 <= position <= end <= (chunk.size if plain is None else len(plain)):
            raise EOFError
        if plain is None:
            return os.pread(self._file.fileno(), size, chunk.start + position)
        return plain[position:end]

    def _size(self, part: int) -> int:
        chunk = self._chunks[part]
        return len(self._plain(chunk)) if chunk.compression else chunk.size

    def _plain(self, chunk: Chunk, end: int = MAX_UNPACKED_BYTES) -> memoryview:
        return _unpacked(
            self._file, chunk, chunk.head if 0 < end <= chunk.head else MAX_UNPACKED_BYTES
        )

    def _begin_chunk(self, start: int, size: int, compression: str) -> None:
        if compression and compression not in _DECOMPRESSORS:
            raise InputError(
                f"{self._path} has a chunk compressed with {compression[:20]!r}. "
                f"Convert it to one of {', '.join(_DECOMPRESSORS)}, or to none."
            )
        self._finish_chunk(listed=True)
        self._chunks.append(Chunk(start, min(size, self._chunks[0].size - start), compression))

    def _finish_chunk(self, listed: bool) -> None:
        part, listings, self._listings = len(self._chunks) - 1, self._listings, []
        if part and not (listed and listings):
            self._add_all(part)
        elif part:
            self._unseen.append(part)
            last = max((at for _, entries in listings for _, at in entries), default=0)
            if 2 * last < self._chunks[part].size:
                self._chunks[part] = self._chunks[part]._replace(head=min(last, MAX_UNPACKED_BYTES))
            for channel, entries in listings:
                places = (value for time_ns, at in entries for value in (time_ns, part, at))
                with suppress(OverflowError):
                    self._add(self._find_topic(channel), len(entries), places)

    def _add_all(self, part: int) -> None:
        with suppress(*DAMAGE):
            for channel, time_ns, position in self._walk(part):
                self._add(self._find_topic(channel), 1, (time_ns, part, position))

    def _find_topic(self, channel: int) -> Topic | None:
        while not (topic := self._topic(channel)) and self._unseen:
            with suppress(*DAMAGE):
                for _ in self._walk(self._unseen.pop()):
                    pass
        return topic


def unpack(
    data: bytes | memoryview, compression: str, limit: int = MAX_UNPACKED_BYTES
) -> memoryview:
    """As much as can be unpacked, which for data that was cut short is its beginning."""
    return memoryview(_DECOMPRESSORS[compression]().decompress(data, limit))


def unpack_file(source: Path, target: Path) -> None:
    """Unpack a zstd file. Damage ends the copy early, which the storage then finds."""
    with (
        zstd.open(source) as packed,
        target.open("wb") as plain,
        suppress(EOFError, zstd.ZstdError),
    ):
        while block := packed.read1(2**20):
            plain.write(block)


@lru_cache(maxsize=3)  # Shared by all files, so that a bag in many parts needs no more memory.
def _unpacked(file: Any, chunk: Chunk, limit: int) -> memoryview:
    return unpack(os.pread(file.fileno(), chunk.size, chunk.start), chunk.compression, limit)
