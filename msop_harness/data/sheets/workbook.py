"""Read the sheets of an XLSX file as Excel shows them."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from msop_harness.base.errors import InputError

from . import hiding
from .cells import Cell, Line, NoValue, Sheet, Struck, cell_of
from .number_formats import LOCAL_DATE, LOCAL_TIME
from .rich_text import RichText, inline_texts, text_of

SUFFIXES = (".xlsx", ".xlsm")
MAX_SHEET_BYTES = 60_000_000
MAX_MERGED_CELLS = 100_000
_EAST_ASIAN = dict.fromkeys([*range(27, 32), 36, *range(50, 59)], LOCAL_DATE) | dict.fromkeys(range(32, 36), LOCAL_TIME)
"""These built-in formats, given by their numbers, are dates and times, which openpyxl takes for plain numbers."""
_AFTER_FORMULA = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f(?: [^>]*)?/>)\s*(?:<(?:\w+:)?v>([^<]*))?")
Rows = dict[int, list[Cell | None]]


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Return the visible sheets that hold anything. A merged cell's value fills its range."""
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
            if sum(part.file_size for part in parts) > MAX_SHEET_BYTES:
                raise InputError(
                    f"{path}: it unpacks to over the limit of {MAX_SHEET_BYTES // 10**6} MB. Save it as CSV."
                )
            main = b"".join(archive.read(part) for part in parts if part.filename.endswith("workbook.xml"))
        recomputes = bool(re.search(rb"fullCalcOnLoad=.(1|true)", main))
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            visible = (sheet for sheet in _book(file, values=True).worksheets if sheet.sheet_state == "visible")
            sheets = {each.title: _sheet(each, f"{path}, sheet {each.title!r}", file, recomputes) for each in visible}
        return {name: sheet for name, sheet in sheets.items() if sheet.lines}
    except InputError:
        raise
    except Exception as error:  # openpyxl raises errors of many types for a damaged file.
        raise InputError(
            f"{path}: not a workbook that can be read ({error}). Save it again as .xlsx, without a password."
        ) from None


def _book(file: IO[bytes], *, values: bool) -> Any:
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            """openpyxl's own method undoes half of the escapes, after which the rest look like ordinary text."""
            package: Any = self.package
            if (part := package.find(SHARED_STRINGS)) is not None:
                with self.archive.open(part.PartName[1:]) as source:
                    self.shared_strings = list(strings(source))

    def strings(source: Any) -> Iterator[Any]:
        for _, node in iterparse(source):
            if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                yield text_of(node)
                node.clear()

    reader = Reader(file, read_only=True, data_only=values)
    reader.read()
    return reader.wb


def _sheet(sheet: Any, place: str, file: IO[bytes], recomputes: bool) -> Sheet:
    with sheet._get_source() as source:  # The streaming reader tells of no merged cell and no hidden row.
        xml = source.read()
    columns, hidden = hiding.hidden_columns(xml), hiding.hidden_rows(xml)
    filtered = hiding.filtered_rows(hidden, xml, sheet.parent._archive, sheet._worksheet_path)
    rows, struck_in_part = _rows(sheet, xml, file, recomputes)
    _fill_merged(rows, xml)
    shown = [name for name, (row, column) in struck_in_part.items() if row not in hidden and column not in columns]
    return replace(_as_seen(place, rows, columns, hidden - filtered, filtered), struck_in_part=shown)


def _as_seen(place: str, rows: Rows, columns: set[int], by_hand: set[int], filtered: set[int]) -> Sheet:
    """Separate what is read from the hidden `columns`, the rows hidden `by_hand`, and the rows struck out."""
    lines: list[Line] = []
    left_out: list[Line] = []
    hidden_columns: dict[int, dict[int, Cell]] = {}
    for number, cells in rows.items():
        for column, cell in enumerate(cells, 1) if columns else ():
            if cell and column in columns:
                hidden_columns.setdefault(column, {})[number] = _unstruck(cell)
                cells[column - 1] = None
        if not any(cells):
            continue
        if number in by_hand or all(isinstance(cell.value, Struck) for cell in cells if cell):
            left_out.append((number, [cell and _unstruck(cell) for cell in cells]))
        else:
            lines.append((number, cells))
    under_filter = frozenset(number for number, _ in lines if number in filtered)
    return Sheet(place, lines, left_out=left_out, filtered=under_filter, hidden_columns=hidden_columns)


def _unstruck(cell: Cell) -> Cell:
    return cell.value.cell if isinstance(cell.value, Struck) else cell


def _rows(sheet: Any, xml: bytes, file: IO[bytes], recomputes: bool) -> tuple[Rows, dict[str, tuple[int, int]]]:
    """Return the rows that hold anything, and the row and column of each cell that is struck through in part."""
    sheet.reset_dimensions()
    stored = set(_AFTER_FORMULA.findall(xml))
    # Libraries that write formulas store nothing or 0 for each, and leave it to Excel to work them out.
    placeholders = (None, 0) if recomputes and stored == {b"0"} else (None,)
    formula_rows = None
    if b"" in stored or 0 in placeholders:  # Only these need the second, slower reading.
        formulas = _book(file, values=False)[sheet.title]
        formulas.reset_dimensions()
        formula_rows = formulas.iter_rows()
    rows: Rows = {}
    struck_in_part = {}
    has_strike, inline = any(font.strike for font in sheet.parent._fonts), inline_texts(xml)
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_cell(cell, cell.value) for cell in row]
        for index, formula in enumerate(next(formula_rows) if formula_rows else ()):
            if formula.data_type == "f" and row[index].data_type == "n" and row[index].value in placeholders:
                cells[index] = Cell(NoValue(f"{formula.coordinate}: a formula with no stored value"))
        for index, (source, cell) in enumerate(zip(row, cells, strict=True)):
            if not cell:
                continue
            is_struck = has_strike and bool(source.font.strike)
            if isinstance(text := inline.get((number, index + 1), source.value), RichText):
                cells[index] = rest = _cell(source, text.unstruck(cell_is_struck=is_struck))
                is_struck = rest is None
                if rest and rest != cell:
                    struck_in_part[source.coordinate] = number, index + 1
            if is_struck:
                cells[index] = Cell(Struck(f"{source.coordinate} is struck through", cell))
        if any(cells):
            rows[number] = cells
    return rows, struck_in_part


def _cell(cell: Any, value: Any) -> Cell | None:
    if value is None:
        return None
    if cell.data_type == "e":
        return Cell(NoValue(f"{cell.coordinate}: {value}"))
    if isinstance(value, str):
        return cell_of(_as_plain_text(value), cell.number_format)
    if type(value) in (int, float) and (local := _EAST_ASIAN.get(cell.style_array.numFmtId)):
        from openpyxl.utils.datetime import from_excel

        return Cell(from_excel(value, cell.parent.parent.epoch), local)
    return Cell(value, cell.number_format)


def unescaped(text: str) -> str:
    """A workbook writes `_x000D_` for a character that XML would lose."""
    return re.sub("_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), text)


def _as_plain_text(text: str) -> str:
    """Undo the escapes, join surrogate pairs, and make line ends those of any text file."""
    if "_x" in text:
        text = unescaped(text).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _fill_merged(rows: Rows, xml: bytes) -> None:
    from openpyxl.utils import range_boundaries

    for area in re.findall(rb"mergeCell ref=.([A-Z]+\d+:[A-Z]+\d+)", xml):
        left, top, right, bottom = (edge or 0 for edge in range_boundaries(area.decode()))
        first_row = rows.get(top, [])
        value = first_row[left - 1] if left <= len(first_row) else None
        if value and (right - left + 1) * (bottom - top + 1) <= MAX_MERGED_CELLS:
            for cells in (rows[number] for number in range(top, bottom + 1) if number in rows):
                cells += [None] * (right - len(cells))
                cells[left - 1 : right] = [value] * (right - left + 1)
