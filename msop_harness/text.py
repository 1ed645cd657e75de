"""Strict reading and writing of text, JSON and YAML. Every fault is an `InputError` with its file and line."""

import codecs
import hashlib
import json
import logging
import math
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from msop_harness.api import JSON, InputError

MAX_DEPTH = 100
MAX_BYTES = 100_000_000
MAX_YAML_CHARACTERS = 500_000
MAX_YAML_NODES = 500_000
_OR_NAME_IT = ", or for a data file set dataset.encoding."
log = logging.getLogger(__name__)


def encoding_of(path: Path) -> str:
    """By the byte-order mark or the zero bytes; else UTF-8 if it is that; else cp1252, with a warning."""
    try:
        stat = path.stat()
        if not path.is_file():
            raise InputError(f"{path}: this is no file. Correct the path.")
        return _encoding(path, path.resolve(), stat.st_mtime_ns, stat.st_size)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', error)}). Correct the path.") from None


@lru_cache(maxsize=256)
def _encoding(path: Path, *stamp: object) -> str:
    with path.open("rb") as file:
        start = file.read(4)
        marks = {b"\xff\xfe\0\0": "utf-32", b"\0\0\xfe\xff": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
        zeros = {(0, 1, 0, 1): "utf-16-le", (1, 0, 1, 0): "utf-16-be"}.get(tuple(int(not byte) for byte in start))  # type: ignore[arg-type]
        if wide := next((name for mark, name in marks.items() if start.startswith(mark)), zeros):
            return wide
        file.seek(0)
        decoder, plain, broken = codecs.getincrementaldecoder("utf-8")("surrogateescape"), True, False
        while True:
            text = decoder.decode(block := file.read(1 << 20), final=not block)
            if not text.isascii():
                broken = broken or bool(re.search("[\udc80-\udcff]", text))
                plain = plain and not re.search("[\x80-\udc7f\udd00-\U0010ffff]", text)
            if not block:
                break
    if not broken:
        return "utf-8-sig"
    if not plain:
        raise InputError(f"{path}: the text is partly UTF-8 and partly not. Save it as UTF-8{_OR_NAME_IT}")
    log.warning("%s is not Unicode, so it is read as cp1252. If that is wrong, save it as UTF-8%s", path, _OR_NAME_IT)
    return "cp1252"


def read_text(path: Path, encoding: str | None = None, most_bytes: int = MAX_BYTES) -> str:
    if path.is_file() and path.stat().st_size > most_bytes:
        raise InputError(
            f"{path}: the file is over the limit of {most_bytes / 1e6:g} MB. Split it, or use JSONL for data."
        )
    encoding = encoding or encoding_of(path)
    try:
        return path.read_bytes().decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except (UnicodeError, LookupError):
        raise not_text(path, encoding) from None


def not_text(path: Path, encoding: str) -> InputError:
    return InputError(f"{path}: it cannot be read as {encoding}. Save it as UTF-8{_OR_NAME_IT}")


def read_document(path: Path) -> JSON:
    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json
    return parse(read_text(path), str(path))


def parse_json(text: str, place: str) -> JSON:
    """Parse a user's JSON. A repeated key, NaN and nesting past `MAX_DEPTH` are faults."""
    try:
        value = _STRICT.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InputError(f"{place}, {line}column {error.colno}: not JSON ({error.msg}). Correct it.") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise _too_deep(place) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper(value, MAX_DEPTH):
        raise _too_deep(place)
    return value


def is_deeper(value: JSON, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return True


def _too_deep(place: str) -> InputError:
    return InputError(f"{place}: nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it.")


def _unique(pairs: list[tuple[str, JSON]]) -> dict[str, JSON]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} stands twice. Keep one.")
            seen.add(key)
    return mapping


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is no number that JSON allows here. Write null, or put it in quotes.")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _not_a_number(text)


_STRICT = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_not_a_number, parse_float=_finite)


def parse_yaml(text: str, place: str) -> JSON:
    """Parse YAML into JSON values. Only JSON's spellings are numbers and booleans: `NO` and `0042` stay text."""
    import yaml

    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(
            f"{place}: over the limit of {MAX_YAML_CHARACTERS:,} characters. Put the schema in a JSON file."
        )
    budget = MAX_YAML_NODES

    def convert(node: Any, depth: int) -> JSON:
        nonlocal budget
        budget -= 1 + len(node.value) // 100 * isinstance(node, yaml.ScalarNode)
        where = f"{place}, line {node.start_mark.line + 1}"
        if depth > MAX_DEPTH:
            raise _too_deep(where)
        if budget < 0:
            raise InputError(f"{where}: aliases expand to over {MAX_YAML_NODES:,} values, the limit. Use $ref.")
        if node.tag.rpartition(":")[2] not in ("str", "seq", "map"):
            raise InputError(f"{where}: the tag {node.tag} is not allowed. Write a plain value.")
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _scalar(node.value, where)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, depth + 1) for item in node.value]
        merged, own = {}, {}
        for key, item in node.value:
            where = f"{place}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{where}: a key must be text. Put a value that starts with {{ in quotes.")
            if key.value in own:
                raise InputError(f"{where}: the key {key.value!r} stands twice. Keep one.")
            value = convert(item, depth + 1)
            if key.value == "<<" and isinstance(value, dict):
                merged.update(value)
            else:
                own[key.value] = value
        return merged | own

    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{place}, line {line}: not YAML ({error.problem}). Check the indents and quotes.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: not YAML ({error}).") from None
    except RecursionError:
        raise _too_deep(place) from None
    return None if root is None else convert(root, 0)


def _scalar(text: str, where: str) -> JSON:
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return parse_json(text, where)
    return {"true": True, "false": False, "null": None, "~": None, "": None}.get(text.lower(), text)


def to_json(value: JSON, indent: int | None = None) -> bytes:
    """Strict JSON in UTF-8. Half a surrogate pair is escaped; a number too large for a float becomes text."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=str, indent=indent)
    return text.encode(errors="backslashreplace")


def digest(value: JSON) -> str:
    """SHA-256 of a value. The order of keys counts."""
    return hashlib.sha256(to_json(value)).hexdigest()
