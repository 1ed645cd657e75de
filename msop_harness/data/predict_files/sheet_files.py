"""Write rows of cells to CSV or a workbook, and read them back unchanged.

Unlike the readers of users' data in `sheets/`, this trims nothing and reads hidden rows too.
"""

import csv
import io
import json
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.base.files import MAX_BYTES, read_text
from msop_harness.data.sheets.cells import Cell, NoValue
from msop_harness.data.sheets.workbook import unescaped

MOST_IN_A_CELL = 32_767
SheetCells = list[list[Cell | None]]


@dataclass
class SheetFile:
    sheets: dict[str, SheetCells] = field(default_factory=dict)
    """The sheets are listed by name. A CSV file has one, whose name is empty."""
    separator: str | None = None
    """A workbook has no separator."""
    is_annotated: bool = False
    """This is true if the file holds more than values, such as comments, colours or formulas."""
    struck: Collection[tuple[str, int]] = ()
    """This has the sheet and the number of each row in which something is struck through."""


def write_csv(path: Path, rows: Sequence[Sequence[JSON]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(csv_text, row) for row in rows)


def csv_text(value: JSON) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _is_formula(value) else value
    if value is None:
        return ""
    return json.dumps(value) if isinstance(value, bool) else str(value)


def without_apostrophe(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return bool(re.match(r"\s*[=+@-]|[\t\r]", text)) and not re.fullmatch(r"-[\d.,]+", text)


def read_csv(path: Path, names: Collection[str]) -> SheetFile:
    """The separator is the one with which a row holds all the `names`."""
    csv.field_size_limit(MAX_BYTES)
    text = read_text(path)
    for separator in ",;\t":
        rows = list(csv.reader(io.StringIO(text), delimiter=separator))
        if any(set(names) <= set(row) for row in rows):
            grid = [[Cell(without_apostrophe(cell)) if cell else None for cell in row] for row in rows]
            return SheetFile({"": grid}, separator)
    return SheetFile()


def write_workbook(path: Path, sheets: Mapping[str, Sequence[Sequence[JSON]]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    for name, rows in sheets.items():
        page = workbook.create_sheet(name)
        page.freeze_panes = "A2"
        for row in rows:
            cells = [WriteOnlyCell(page, _escaped(value) if isinstance(value, str) else value) for value in row]
            for cell, value in zip(cells, row, strict=True):
                if isinstance(value, str):
                    cell.data_type, cell.number_format = "s", "@"
            page.append(cells)
    workbook.save(path)


def fits_a_cell(text: str) -> bool:
    return len(_escaped(text).encode("utf-16-le")) <= 2 * MOST_IN_A_CELL


def _escaped(text: str) -> str:
    """Escape the characters that XML cannot hold, as a workbook does."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\da-fA-F]{4}_)",
        lambda found: f"_x{ord(found[0]):04X}_",
        text,
    )


def read_workbook(path: Path) -> SheetFile:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):
            written = load_workbook(path)
            cells = [cell for sheet in written.worksheets for row in sheet.iter_rows() for cell in row]
            stored = load_workbook(path, data_only=True) if any(cell.data_type == "f" for cell in cells) else None
    except Exception as error:  # openpyxl raises errors of many types for a damaged file.
        raise InputError(f"{path}: not a workbook that can be read ({error}). Save it again as .xlsx.") from None
    sheets = {
        sheet.title: [[_cell(cell, stored) for cell in row] for row in sheet.iter_rows()]
        for sheet in written.worksheets
    }
    annotated = list(filter(_is_annotated, cells))
    struck = {(cell.parent.title, cell.row) for cell in annotated if cell.font.strike and cell.value is not None}
    return SheetFile(sheets, is_annotated=bool(annotated), struck=struck)


def _cell(cell: Any, stored: Any) -> Cell | None:
    """`stored` is the workbook with each formula's result in its place."""
    if cell.data_type == "f":
        formula, cell = getattr(cell.value, "text", cell.value), stored[cell.parent.title][cell.coordinate]
        if cell.value is None and cell.data_type == "n":
            return Cell(NoValue(str(formula)))
    if cell.value in (None, ""):
        return None
    if cell.data_type == "e":
        return Cell(NoValue(cell.value))
    return Cell(unescaped(cell.value) if isinstance(cell.value, str) else cell.value, cell.number_format)


def _is_annotated(cell: Any) -> bool:
    if cell.comment or cell.hyperlink or cell.data_type == "f":
        return True
    if not cell.has_style:
        return False
    font = cell.font
    return bool(cell.fill.fill_type or font.b or font.i or font.u or font.strike or _is_coloured(font.color))


def _is_coloured(colour: Any) -> bool:
    return colour is not None and colour.value not in (1, "FF000000", "00000000")
