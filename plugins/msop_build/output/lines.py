"""Read and write the JSONL files in which a build keeps its results. A kill may leave the last line cut short."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msop_harness.api import JSON, InputError, to_json


def as_lines(values: Iterable[JSON]) -> bytes:
    return b"".join(to_json(value) + b"\n" for value in values)


def read_lines(path: Path, *keys: str) -> Iterator[dict[str, JSON]]:
    """Each line must have the `keys`, except for a last line that was cut short, which is left out."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            value = _object(line)
            if value is not None and value.keys() >= set(keys):
                yield value
            elif line.endswith(b"\n"):
                raise InputError(f"{path}, line {number}: no JSON object with {', '.join(keys)}. Correct or delete it.")


def append_line(path: Path, value: JSON) -> None:
    """A last line that was cut short is removed first."""
    with path.open("a+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        if file.read(1) not in (b"", b"\n"):
            file.seek(0)
            last_line = file.read().rpartition(b"\n")[2]
            if _object(last_line) is None:
                file.truncate(size - len(last_line))
            else:
                file.write(b"\n")
        file.write(as_lines([value]))


def _object(line: bytes) -> dict[str, JSON] | None:
    try:
        value = json.loads(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
