"""Read the rows of a JSONL or JSON file."""

from collections.abc import Iterator
from pathlib import Path

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.base.files import MAX_BYTES, encoding_of, not_text, read_text

DataRow = tuple[str, dict[str, JSON]]
"""A row is its place in the file, and its cells."""


def json_rows(path: Path, encoding: str | None = None) -> Iterator[DataRow | InputError]:
    """A `.json` file holds a list of objects, and any other file has an object on each line."""
    items = _listed(path, encoding) if path.suffix.lower() == ".json" else _lines(path, encoding or encoding_of(path))
    for item in items:
        if isinstance(item, InputError) or isinstance(item[1], dict):
            yield item
        else:
            yield InputError(f"{item[0]}: expected a JSON object. Write one object for each sample.")


def _lines(path: Path, encoding: str) -> Iterator[DataRow | InputError]:
    try:
        with path.open(encoding=encoding) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_BYTES), ""), 1):
                place = f"{path}, line {number}"
                if len(line) == MAX_BYTES:
                    raise InputError(f"{place}: over the limit of {MAX_BYTES // 10**6} MB. Write one sample a line.")
                if line := line.removeprefix("\ufeff").strip("\x1a \t\n"):
                    try:
                        yield place, parse_json(line, place)
                    except InputError as error:
                        yield error
    except (UnicodeError, LookupError):
        raise not_text(path, encoding) from None


def _listed(path: Path, encoding: str | None) -> Iterator[DataRow | InputError]:
    rows = parse_json(read_text(path, encoding), str(path))
    if not isinstance(rows, list):
        raise InputError(f"{path}: expected a list of objects. If it has an object a line, name it .jsonl.")
    for number, row in enumerate(rows, 1):
        yield f"{path}, item {number}", row
