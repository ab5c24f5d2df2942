"""Reading validated documents, and writing files so that a crash never leaves half of one."""

import math
import os
import re
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from timelynet_ros.errors import InputError

MAX_DOCUMENT_BYTES = 16 * 2**20

Model = TypeVar("Model", bound=BaseModel)


class Record(BaseModel):
    """Base of stored documents and settings: immutable, finite, and with no unknown field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def validate(model: type[Model], data: Any, source: object) -> Model:
    """Check `data` against `model`, naming `source` and the first bad field on failure."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise _explain(error, source) from None


def read_bytes(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(model: type[Model], path: Path) -> Model:
    try:
        return model.model_validate_json(read_text(path))
    except ValidationError as error:
        raise _explain(error, path) from None


def read_yaml(path: Path) -> Any:
    text = read_text(path).replace("\xa0", " ")  # Text copied from a web page has no-break spaces.
    try:
        return yaml.load(text, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML. Save it as plain UTF-8 text.") from None


def read_xml(path: Path, root: str, max_bytes: int = MAX_DOCUMENT_BYTES) -> ElementTree.Element:
    content = read_bytes(path, max_bytes)
    try:
        element = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # The last two: encodings.
        raise InputError(f"{path} is not well-formed XML: {error}.") from None
    for child in element.iter():
        child.tag = child.tag.rpartition("}")[2]  # A namespace changes nothing that we read.
    if element.tag != root:
        raise InputError(f"{path} holds <{element.tag}>, where <{root}> is expected.")
    return element


def xml_number(element: ElementTree.Element, name: str, default: float | None = None) -> float:
    text = element.get(name, default)
    if text is None:
        raise InputError(f"<{element.tag}> has no {name}.")
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f'<{element.tag} {name}="{text}"> is not a finite number, such as -1.5.')


def require_empty(folder: Path) -> None:
    """Refuse to write among a user's files. Hidden ones do not count, nor need the folder exist."""
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder.")


def write_atomic(path: Path, content: str | bytes, durable: bool = False) -> None:
    """Replace `path` in one step, so that readers see the old content or the new.

    With `durable` that holds after a power cut too, at the cost of waiting for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys in silence, which hides an edit to the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """YAML 1.1 takes 010 for 8, 1:30 for 90 and 2027-01-02 for a date. They stay text."""
        if kind is yaml.ScalarNode and re.match(r"[-+]?(0\d+$|[\d_]+:|\d{4}-)", value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def _explain(error: ValidationError, source: object) -> InputError:
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    reason = first["msg"].removeprefix("Value error, ").rstrip(".")
    return InputError(f"{source}: {field}: {reason}." if field else f"{source}: {reason}.")
