"""A rosbag's messages, in the order in which they were recorded. No ROS is needed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError

from timelynet_ros.errors import InputError
from timelynet_ros.files import read_yaml
from timelynet_ros.recordings.bags import mcap, ros1, sqlite
from timelynet_ros.recordings.bags.storage import DAMAGE, Storage, Topic, unpack, unpack_file
from timelynet_ros.recordings.bags.types import typestore

_SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_STORAGES: dict[bytes, Callable[[Path, Collection[str] | None], Storage]] = {
    mcap.MAGIC: mcap.McapStorage,
    ros1.MAGIC: ros1.Ros1Storage,
    sqlite.MAGIC: sqlite.SqliteStorage,
}
_LISTED_TOPICS = 60


class Message(NamedTuple):
    topic: Topic
    recorded_ns: int
    data: memoryview

    def decoded(self) -> Any:
        """An object with the message's fields, or None if the bytes are not such a message."""
        store = typestore(self.topic.encoding)
        decode = store.deserialize_cdr if self.topic.encoding == "cdr" else store.deserialize_ros1
        try:
            return decode(self.data, self.topic.type)
        except (SerdeError, AttributeError):
            return None


def is_bag(path: Path) -> bool:
    return path.is_file() or (path / "metadata.yaml").exists() or bool(_files(path))


class Bag:
    """A folder or a single file. Use it in a `with` block.

    Only messages of `types` can be read, or all if that is None. Each costs 24 bytes of memory.
    """

    def __init__(self, path: Path, types: Collection[str] | None = None) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a bag's folder or file.")
        self.path = path.parent if path.name == "metadata.yaml" else path
        files = _files(self.path) if self.path.is_dir() else [path]
        if not files:
            raise InputError(f"{self.path} holds no .mcap, .db3 or .bag file. Give a bag's folder.")
        with ExitStack() as stack:
            self._storages = {file.name: _open(file, types, stack) for file in files}
            self._stack = stack.pop_all()
        self.counts = sum((s.counts for s in self._storages.values()), Counter[Topic]())
        self._damaged: set[tuple[int, ...]] = set()

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def messages(self, topics: Iterable[Topic], since_ns: int | None = None) -> Iterator[Message]:
        """Messages that turn out to be damaged are left out, and counted in `losses`."""
        sources = [(s, t) for t in topics for s in self._storages.values() if t in s.places]
        if not sources:
            return
        lists = [np.frombuffer(s.places[topic], np.int64).reshape(-1, 3) for s, topic in sources]
        owners = np.repeat(np.arange(len(lists)), [len(places) for places in lists])
        places = np.column_stack([np.concatenate(lists), owners])
        if since_ns is not None:
            places = places[places[:, 0] >= since_ns]
        for index in np.argsort(places[:, 0], kind="stable"):
            recorded_ns, part, position, owner = places[index].tolist()
            storage, topic = sources[owner]
            try:
                data = memoryview(storage.read(part, position))
                if data[:4] == _ZSTD_MAGIC and topic.encoding == "cdr":
                    data = unpack(data, "zstd")
            except DAMAGE:
                self._damaged.add((id(storage), part, position))
            else:
                yield Message(topic, recorded_ns, data)

    def first(self, topic: Topic) -> Any:
        """The first of a topic's messages that can be decoded, or None."""
        return next(filter(None, map(Message.decoded, self.messages([topic]))), None)

    def contents(self) -> str:
        """A list of the topics, and what is lost, for a message that refuses the bag."""
        lines = [
            f"  {printable(topic.name)} ({printable(topic.type)}): {count:,}"
            for topic, count in sorted(self.counts.items())
        ]
        if len(lines) > _LISTED_TOPICS:
            lines[_LISTED_TOPICS:] = [f"  and {len(lines) - _LISTED_TOPICS} more topics"]
        heading = f"It holds {self.counts.total():,} messages" + (":" if lines else ".")
        return "\n".join([heading, *lines, *self.losses()])

    def losses(self) -> list[str]:
        """A sentence for each thing that is known to be missing."""
        losses = [
            f"{name} is cut short or was never closed. "
            f"Its first {storage.counts.total():,} messages were found, and any others are lost."
            for name, storage in self._storages.items()
            if not storage.whole
        ]
        files, listed = _promised(self.path / "metadata.yaml")
        found = {name.removesuffix(".zstd") for name in self._storages}
        losses += [f"{printable(name)} is missing." for name in files if name not in found]
        if losses and (lost := listed - self.counts.total()) > 0:
            losses.append(f"Of the {listed:,} messages in metadata.yaml, {lost:,} are lost.")
        if self._damaged:
            losses.append(f"Damaged messages that were left out: {len(self._damaged):,}.")
        return losses


def printable(name: str) -> str:
    """A name from a bag, with nothing in it that could drive a terminal."""
    return name if name.isprintable() else ascii(name)


def _files(folder: Path) -> list[Path]:
    """metadata.yaml is not asked: a killed recorder writes none, and one can be out of date."""
    files = {f for f in folder.glob("*") if f.name.endswith(_SUFFIXES) and f.is_file()}
    copies = {f for f in files if f.suffix == ".zstd" and f.with_suffix("") in files}
    copies |= {f for f in files if f.name.endswith(".orig.bag") or f.name.startswith("._")}
    return sorted(files - copies)


def _open(file: Path, types: Collection[str] | None, stack: ExitStack) -> Storage:
    plain = file
    if _start(file).startswith(_ZSTD_MAGIC):
        plain = Path(stack.enter_context(TemporaryDirectory(prefix="timelynet-"))) / "unpacked"
        unpack_file(file, plain)
    start = _start(plain)
    for magic, storage in _STORAGES.items():
        if start[: len(magic)] == magic[: len(start)]:  # A file may end inside even this.
            return stack.enter_context(closing(storage(plain, types)))
    raise InputError(f"{file} is not an MCAP, SQLite or ROS 1 bag. Give a bag's folder or file.")


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


def _promised(metadata: Path) -> tuple[list[str], int]:
    """The files and the number of messages that the recorder noted, if it got that far."""
    try:
        noted = read_yaml(metadata)["rosbag2_bagfile_information"]
        names = [Path(file).name.removesuffix(".zstd") for file in noted["relative_file_paths"]]
        return names, int(noted["message_count"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return [], 0
