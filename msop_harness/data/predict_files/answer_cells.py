"""Turn an answer into a row of cells, and back again.

A cell is read by the schema's type. Where that would not give the answer back, as for a number that the model wrote as
text, the row's `Exact` has the value. It counts for as long as the cell shows that value, so an edit wins.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Context, Decimal

from msop_harness.base.codec import JSON, parse_json, to_json
from msop_harness.base.errors import InputError
from msop_harness.data.corrections.edits import same
from msop_harness.data.sheets.cell_types import CellFormats, CellParser
from msop_harness.data.sheets.cells import Cell, NoValue
from msop_harness.data.sheets.workbook import unescaped
from msop_harness.schemas.fields import Field
from msop_harness.scoring.values.dates import parse_date

from .sheet_files import csv_text, fits_a_cell, without_apostrophe

Keys = tuple[str, ...]
"""These keys lead from an answer, or from an item of its list, to a value."""
CUT = " [cut: the whole value is under exact_values]"
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?")
_FIGURES = re.compile(r"(?i)(?=.*\d)[-+(]?[$€£¥]? ?[\d.,:/ ET-]+(%|\)| ?[$€£¥]| ?[AP]M)?")
_WITH_MONTH = re.compile(r"(?i)(\d\d?[-. ]+)?(jan|feb|ma|mä|apr|ju|aug|sep|o[ck]t|nov|de[cz])\w*[-., ]*[\d, -]*")
_BLANK = object()


@dataclass
class Exact:
    """This holds what a row's cells cannot express, by column."""

    values: dict[str, JSON] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    """The answer leaves out these keys, although a blank cell would be read as null."""

    def text(self) -> str:
        """The text is ASCII and has nothing that a workbook escapes, so that no program changes it."""
        parts = {name: part for name, part in vars(self).items() if part}
        return re.sub(r"_(?=x)|(?<=x005F)_", r"\\u005f", json.dumps(parts)) if parts else ""

    @classmethod
    def parse(cls, text: str, place: str) -> "Exact":
        with suppress(TypeError, ValueError):
            exact = cls(**json.loads(text or "{}"))
            if isinstance(exact.values, dict) and isinstance(exact.absent, list):
                return exact
        raise InputError(f"{place}: this cell is not as `predict` wrote it. Undo the change, or empty the cell.")


def cell_values(value: JSON, keys: Keys = ()) -> Iterator[tuple[Keys, JSON]]:
    """An object's members have cells of their own. Any other value is one cell."""
    if isinstance(value, dict) and value:
        for key, member in value.items():
            yield from cell_values(member, (*keys, key))
    else:
        yield keys, value


def field_at(root: Field, keys: Keys) -> Field:
    for key in keys:
        root = root.properties.get(key, root.unknown)
    return root


class CellCodec:
    def __init__(self, separator: str | None) -> None:
        """`separator` is a CSV file's, or `None` for a workbook."""
        self._separator, self._is_csv = separator, separator is not None
        self._parser = CellParser(CellFormats(), "", separator, ())
        self.restored = 0
        """This counts the cells that a spreadsheet program had retyped, and that were read as first written."""

    def cell(self, value: JSON) -> JSON:
        if isinstance(value, dict | list):
            value = to_json(value).decode()
        elif isinstance(value, int) and abs(value) >= 10**15:  # A spreadsheet rounds a number to 15 digits.
            value = str(value)
        if not isinstance(value, str):
            return value
        text = value.encode(errors="backslashreplace").decode()
        return text if self._is_csv or fits_a_cell(text) else text[:4000] + CUT

    def is_safe(self, value: JSON, field: Field) -> bool:
        """Tell whether the cell alone gives the value back, even after a spreadsheet program has saved the file."""
        cell = self.cell(value)
        if isinstance(cell, str):
            if not cell or _comparable(cell) != cell or (self._is_csv and _may_be_retyped(cell)):
                return False
        elif not isinstance(cell, bool) and float(f"{cell:.{9 if self._is_csv else 15}g}") != cell:
            return False
        return same(self._typed(Cell(without_apostrophe(csv_text(cell)) if self._is_csv else cell), field), value)

    def value(self, cell: Cell | None, field: Field, exact: Exact, column: str) -> JSON:
        """Return the cell's value, or `_BLANK` if it has none."""
        if column in exact.values and self._shows(cell, exact.values[column]):
            return exact.values[column]
        return _BLANK if cell is None else self._typed(cell, field)

    def optional(self, cell: Cell | None, field: Field, exact: Exact, column: str) -> JSON:
        return None if (value := self.value(cell, field, exact, column)) is _BLANK else value

    def _typed(self, cell: Cell, field: Field) -> JSON:
        """What is not of the schema's type stays as it is written, so that validation marks this one value."""
        content, types = cell.value, field.types - {"null"}
        if isinstance(content, str):
            return self._from_text(content, field)
        if isinstance(content, NoValue):
            return str(content)
        is_wanted = "boolean" in types if isinstance(content, bool) else bool(types & {"number", "integer"})
        if isinstance(content, int | float) and (is_wanted or "string" not in types):
            return content
        try:
            return self._parser.text(cell, field)
        except ValueError:
            return str(content).removesuffix(" 00:00:00")

    def _from_text(self, text: str, field: Field) -> JSON:
        types = field.types - {"null"}
        may_be_text = not types or "string" in types
        if text.startswith(("{", "[")) and (not types or types & {"object", "array"}):
            with suppress(InputError):
                return parse_json(text, "")
        if may_be_text and not self._is_csv:
            return text
        number = text.replace(",", ".") if self._separator == ";" else text  # Such files have decimal commas.
        if _NUMBER.fullmatch(number) and (not types or types & {"number", "integer"}):
            with suppress(InputError):
                return parse_json(number, "")
        if text.lower() in ("true", "false") and (not types or "boolean" in types):
            return text.lower() == "true"
        if may_be_text:
            return text
        if not text.strip():
            return _BLANK
        try:
            return None if text == "null" else self._parser.value(Cell(text.strip()), field)
        except (ValueError, ArithmeticError):
            return text

    def _shows(self, cell: Cell | None, value: JSON) -> bool:
        written = self.cell(value)
        if cell is None:
            return value in (None, "", {}, []) or (isinstance(value, str) and not value.strip())
        if isinstance(written, bool) or isinstance(cell.value, bool):
            return str(cell.value).lower() == str(written).lower()
        if not isinstance(cell.value, str):
            return isinstance(written, int | float) and _is_rounded(str(cell.value).upper(), str(written))
        if _comparable(cell.value) == _comparable(str("" if written is None else written)):
            return True
        is_retyped = self._is_csv and written is not None and _is_retyped(cell.value.strip(), str(written).strip())
        if is_retyped:
            self.restored += 1
        return is_retyped


def note_blanks(value: JSON, root: Field, columns: Iterable[Keys]) -> tuple[list[Keys], list[Keys]]:
    """Return the nulls that blank cells would not give back, and the absent keys that they would make null."""
    nulls: list[Keys] = []
    absent: list[Keys] = []
    members: dict[Keys, dict[str, None]] = {}
    for keys in columns:
        for depth, key in enumerate(keys):
            members.setdefault(keys[:depth], {})[key] = None

    def visit(node: JSON, keys: Keys, field: Field) -> None:
        if not isinstance(node, dict) or not node:
            return
        nullable = [key for key in members.get(keys, ()) if "null" in field_at(field, (key,)).types]
        absent.extend((*keys, key) for key in nullable if key not in node)
        is_all_null = all(member is None for member in node.values())
        for key, member in node.items():
            if member is None and (is_all_null or key not in nullable):
                nulls.append((*keys, key))
            visit(member, (*keys, key), field_at(field, (key,)))

    visit(value, (), root)
    return nulls, absent


def assembled(values: Mapping[Keys, JSON], root: Field, absent: Iterable[Keys]) -> JSON:
    """Build the answer from these values, or return `None` if all are blank. A blank is null where it may be."""
    left_out = set(absent)

    def build(keys: Keys, beneath: list[Keys], field: Field) -> JSON:
        groups: dict[str, list[Keys]] = {}
        for each in beneath:
            if each != keys:
                groups.setdefault(each[len(keys)], []).append(each)
        members = {key: build((*keys, key), group, field_at(field, (key,))) for key, group in groups.items()}
        if all(member is _BLANK for member in members.values()):
            return values.get(keys, _BLANK)
        return {
            key: None if member is _BLANK else member
            for key, member in members.items()
            if member is not _BLANK or ("null" in field_at(field, (key,)).types and (*keys, key) not in left_out)
        }

    return None if (answer := build((), list(values), root)) is _BLANK else answer


def is_blank(value: JSON) -> bool:
    return value is _BLANK


def _comparable(text: str) -> str:
    """Undo what programs change as they save text: line ends, escapes and the apostrophe before a formula."""
    return without_apostrophe(re.sub(r"\r\n?", "\n", unescaped(text.replace("x005F_", ""))))


def _may_be_retyped(text: str) -> bool:
    """Tell whether a spreadsheet program could take this text of a CSV file for a number, a date or a boolean."""
    text = text.strip()
    has_month = _WITH_MONTH.fullmatch(text) and re.search(r"\d", text)
    return len(text) < 400 and bool(_FIGURES.fullmatch(text) or has_month or text.lower() in ("", "true", "false"))


def _is_retyped(text: str, written: str) -> bool:
    """Tell whether `text` is what a spreadsheet program makes of `written`, as it makes `12` of `0012`."""
    if written.lower() in ("true", "false"):
        return text.lower() == written.lower()
    if text == written or _is_rounded(text.replace(",", "."), written):
        return True
    if ":" in text + written:  # `parse_date` drops a time.
        return False
    return any((day := parse_date(text, order)) and day == parse_date(written, order) for order in ("DMY", "MDY"))


def _is_rounded(text: str, written: str) -> bool:
    """Spreadsheet programs keep nine digits at least, unless they write an exponent."""
    try:
        shown, number = Decimal(text), Decimal(written)
        fewest = 9 if abs(number) < 1 else 10
        digits = range(1 if "E" in text else fewest, 17)
        return shown == number or any(shown == Context(n, ROUND_HALF_UP).plus(number) for n in digits)
    except ArithmeticError:
        return False
