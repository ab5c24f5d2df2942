"""The files that an install copies to share/timelynet/. CMakeLists.txt names the same folders."""

from pathlib import Path

_PATTERNS = ("launch/**/*.py", "params/**/*.*", "resource/**/*.*", "examples/sizing/*.yaml")


def files(root: Path) -> list[Path]:
    return [path for pattern in _PATTERNS for path in root.glob(pattern)]
