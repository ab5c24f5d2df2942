"""The tables of a ROS 2 SQLite file.

rosbags' reader fails on one that is cut short, and ignores a killed recorder's journal.
"""

import sqlite3
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from timelynet_ros.recordings.bags.storage import DAMAGE, Storage, Topic

MAGIC = b"SQLite format 3\0"


class SqliteStorage(Storage):
    """A position is a message's row."""

    def __init__(self, path: Path, types: Collection[str] | None) -> None:
        super().__init__(types)
        # A killed recorder leaves its last messages in a journal, which `immutable` would ignore.
        # Without that flag, SQLite needs to make files beside the bag.
        journal = path.with_name(f"{path.name}-wal")
        mode = "mode=ro" if journal.exists() and journal.stat().st_size else "immutable=1"
        self._database = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
        with suppress(*DAMAGE, TypeError):
            self._scan()

    def read(self, part: int, position: int) -> bytes:
        query = "SELECT CAST(data AS BLOB) FROM messages WHERE id = ?"
        (data,) = self._database.execute(query, (position,)).fetchone() or (None,)
        return data or b""

    def close(self) -> None:
        self._database.close()

    def _scan(self) -> None:
        execute = self._database.execute
        execute("PRAGMA writable_schema = ON")  # Go on if the file is shorter than it says.
        execute("PRAGMA cache_size = 64")
        rows = execute("SELECT id, name, type, serialization_format FROM topics")
        topics = {key: Topic(*map(str, fields)) for key, *fields in rows}
        for row, key, time_ns in execute("SELECT id, topic_id, timestamp FROM messages"):
            self._add(topics.get(key), 1, (time_ns, 0, row))
        execute("SELECT max(timestamp) FROM messages")  # Its index may be what was cut off.
        self.whole = True
