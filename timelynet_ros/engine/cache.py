"""Where derived files live: folded graphs, compiled engines and device profiles."""

import fcntl
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from timelynet_ros import __version__
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.files import write_atomic


def cache_folder(bundle: Bundle, *key: object) -> Path:
    """A folder that changes whenever the bundle, this package or any part of `key` does."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "timelynet"
    return (
        root
        / bundle.digest[:16]
        / hashlib.sha256(repr((__version__, key)).encode()).hexdigest()[:16]
    )


def cached(path: Path, make: Callable[[], bytes], refresh: bool = False) -> bytes:
    """Return the entry's content, making it if it is missing or damaged.

    Of several processes that ask at once, one makes it and the others wait.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.checksum").open("a+") as checksum:
        fcntl.flock(checksum, fcntl.LOCK_EX)
        checksum.seek(0)
        if path.exists() and not refresh:
            content = path.read_bytes()
            if checksum.read() == hashlib.sha256(content).hexdigest():
                return content
        content = make()
        write_atomic(path, content)
        checksum.truncate(0)
        checksum.write(hashlib.sha256(content).hexdigest())
        return content
