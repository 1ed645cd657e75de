"""Give each wrong value of one answer its pattern."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from msop_harness.analysis.verdicts import RIGHT, cached_general_path
from msop_harness.base.codec import JSON
from msop_harness.base.paths import walk_leaves
from msop_harness.scoring.values.kinds import amount_in
from msop_harness.store.mistakes import Pattern
from msop_harness.store.records import Record, Verdicts

from .patterns import difference, is_placeholder

_QUOTED_KEY = r'\["(?:[^"\\]|\\.)*"\]'
_LAST_KEY = re.compile(rf"(?:{_QUOTED_KEY}|(?:^|\.)[\w -]+)$")
_LAST_INDEX = re.compile(rf"(.*)\[(\d+)\]((?:{_QUOTED_KEY}|\.[\w -]+)*)")
_ITEM = re.compile(r"\[\d+\]$")
_MARKS = re.compile(r"\W+")
_LONGEST_AMOUNT = 18
_COMMON_NUMBERS = frozenset([*range(-1, 11), 100])
_EMPTY: tuple[JSON, ...] = (None, "", [], {})
_SURE: tuple[Pattern, ...] = ("spelling", "missing_year", "day_and_month", "scale", "sign")
"""These explain a value even if a neighbour happens to have it, as a debit has its credit's amount."""


class Miss(NamedTuple):
    path: str
    """The field, without indices. For a missing or invented row it is the list's."""
    pattern: Pattern
    target: JSON
    answer: JSON
    values: int = 1


def misses_of(record: Record) -> Iterator[Miss]:
    """An answer without JSON has none, and what an unfinished answer lacks is no mistake of a field."""
    if not record.parsed or record.status in ("failed", "unsupported"):
        return
    # The verdicts are the first metric's, and only an `extraction` that knows kinds of value begins with this figure.
    document = _Document(record.fields, kinds_were_read=next(iter(record.counts), "") == "document_f1")
    rows: dict[tuple[Pattern, str], list[JSON]] = {}
    for path, field in record.fields.items():
        if field[0] in RIGHT or (field[0] == "missing" and record.status != "ok"):
            continue
        verdict, target, answer, *more = field
        details = more[0] if more else {}
        if row := document.unpaired_row(path, verdict, details):
            rows.setdefault(row, []).extend(leaf for _, leaf in walk_leaves(target if answer is None else answer))
        else:
            pattern = document.pattern(path, verdict, target, answer, details.get("reads_as"))
            yield Miss(cached_general_path(path), pattern, target, answer)
    for (pattern, path), values in rows.items():
        shown = values[0] if len(values) == 1 else values
        target, answer = (shown, None) if pattern == "missing_row" else (None, shown)
        yield Miss(cached_general_path(path), pattern, target, answer, max(1, len(values)))


def _parent(path: str) -> str:
    return _LAST_KEY.sub("", path) if path.endswith("]") else path.rpartition(".")[0]


def _key(value: JSON) -> str | Decimal | None:
    """Give what a value shares with a copy of it. This is asked of every neighbour, so it is quick and rough."""
    if isinstance(value, str) and len(value) > _LONGEST_AMOUNT:
        return _MARKS.sub("", value).casefold()
    if (found := amount_in(value)) and not found.has_leading_zero:
        return found.number
    return _MARKS.sub("", value).casefold() if isinstance(value, str) else None


def _is_distinctive(key: str | Decimal) -> bool:
    """Tell whether two fields are unlikely to share this value by chance, as they may 0, 1 or "yes"."""
    if isinstance(key, Decimal):
        return key not in _COMMON_NUMBERS
    return len(key) >= 3 and key not in ("yes", "true", "false")


class _Document:
    """The verdicts on one answer, in which a value's neighbours are looked up."""

    def __init__(self, fields: Verdicts, kinds_were_read: bool) -> None:
        self._kinds_were_read = kinds_were_read
        self._fields = fields
        self._keys_in_object: dict[str, set[object]] = {}
        self._keys_in_column: dict[str, Counter[object]] = {}

    @cached_property
    def _objects(self) -> dict[str, list[tuple[JSON, ...]]]:
        found: dict[str, list[tuple[JSON, ...]]] = {}
        for path, field in self._fields.items():
            found.setdefault(_parent(path), []).append(field)
        return found

    @cached_property
    def _columns(self) -> dict[str, list[JSON]]:
        found: dict[str, list[JSON]] = {}
        for path, field in self._fields.items():
            found.setdefault(cached_general_path(path), []).append(field[1])
        return found

    @cached_property
    def _answered_items(self) -> set[str]:
        """The paths of the list items in which the answer has any value."""
        answered = (path for path, field in self._fields.items() if field[0] != "missing" and field[2] is not None)
        return {path[: index.end()] for path in answered for index in re.finditer(r"\[\d+\]", path)}

    def unpaired_row(self, path: str, verdict: str, details: Mapping[str, JSON]) -> tuple[Pattern, str] | None:
        """Find the list item that only one side has. `extraction` records it, and for `structure` the verdicts tell."""
        if verdict == "invented":
            if "invented_row" in details or _ITEM.search(path):
                return "invented_row", details.get("invented_row", path)
        elif verdict == "missing":
            if "missing_row" in details:
                return "missing_row", details["missing_row"]
            for index in re.finditer(r"\[\d+\]", path):
                if path[: index.end()] not in self._answered_items:
                    return "missing_row", path[: index.end()]
        return None

    def pattern(self, path: str, verdict: str, target: JSON, answer: JSON, reads_as: str | None) -> Pattern:
        if verdict == "missing":
            return "empty"
        if target in _EMPTY:
            if answer in _EMPTY:
                return "spelling"
            if is_placeholder(answer):
                return "placeholder"
            return self._neighbour(path, None, answer) or "invented"
        if answer in _EMPTY:
            return "empty"
        unexplained: Pattern = "wrong_type" if verdict == "wrong_type" else "other"
        if isinstance(target, dict | list) or isinstance(answer, dict | list):
            return unexplained
        found = difference(target, answer, reads_as, self._kinds_were_read)
        if found in _SURE:
            return found
        if isinstance(answer, str) and not amount_in(answer) and is_placeholder(answer):
            return "empty"
        return self._neighbour(path, target, answer) or found or unexplained

    def _neighbour(self, path: str, target: JSON, answer: JSON) -> Pattern | None:
        key = _key(answer)
        if key is None or not _is_distinctive(key) or key == _key(target):
            return None
        if (parent := _parent(path)) not in self._keys_in_object:
            self._keys_in_object[parent] = {_key(field[1]) for field in self._objects[parent]}
        if key in self._keys_in_object[parent]:
            return "other_field"
        if item := _LAST_INDEX.fullmatch(path):
            for index in (int(item[2]) - 1, int(item[2]) + 1):
                beside = self._fields.get(f"{item[1]}[{index}]{item[3]}")
                if beside and _key(beside[1]) == key and self._is_alone_in_column(path, key):
                    return "other_row"
        return None

    def _is_alone_in_column(self, path: str, key: object) -> bool:
        """A value that several rows have, such as a category, is often the next row's by chance."""
        if (column := cached_general_path(path)) not in self._keys_in_column:
            self._keys_in_column[column] = Counter(map(_key, self._columns[column]))
        return self._keys_in_column[column][key] == 1
