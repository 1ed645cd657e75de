"""The rows of a JSONL or JSON file."""

from collections.abc import Iterator
from pathlib import Path

from msop_harness.api import JSON, InputError
from msop_harness.text import encoding_of, parse_json, read_text

Row = tuple[str, dict[str, JSON]]
"""A row's place, and its cells."""


def json_rows(path: Path) -> Iterator[Row | InputError]:
    """A `.json` file holds a list of objects; any other file, an object a line."""
    for item in _listed(path) if path.suffix.lower() == ".json" else _lines(path):
        if isinstance(item, InputError) or isinstance(item[1], dict):
            yield item
        else:
            yield InputError(f"{item[0]}: expected a JSON object. Write one object for each sample.")


def _lines(path: Path) -> Iterator[Row | InputError]:
    try:
        with path.open(encoding=encoding_of(path)) as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    place = f"{path}, line {number}"
                    try:
                        yield place, parse_json(line, place)
                    except InputError as error:
                        yield error
    except UnicodeError:
        raise InputError(f"{path}: the text is not Unicode. Save the file as UTF-8.") from None


def _listed(path: Path) -> Iterator[Row | InputError]:
    rows = parse_json(read_text(path), str(path))
    if not isinstance(rows, list):
        raise InputError(f"{path}: expected a list of objects. If it has an object a line, name it .jsonl.")
    for number, row in enumerate(rows, 1):
        yield f"{path}, item {number}", row
