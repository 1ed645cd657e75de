"""Read a CSV, TSV or XLSX file as rows of cells under a header, wherever that header stands."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from msop_harness.base.errors import InputError
from msop_harness.base.files import MAX_BYTES
from msop_harness.data.messages import first_few
from msop_harness.data.rows.omissions import Omissions

from . import workbook
from .cells import Cell, Line, Sheet, Struck, cell_of

SUFFIXES = (".csv", ".tsv", ".txt", *workbook.SUFFIXES)
HEADER_WITHIN = 30
Cells = Mapping[str, Cell | None]
SheetRow = tuple[str, Cells]
"""A row is its place in the file, and its cells by their column."""


@dataclass(frozen=True)
class LeftOut:
    """This row is hidden or struck out. Its cells serve only to find the other rows that belong to it."""

    place: str
    cells: Cells


@dataclass(frozen=True)
class Spreadsheet:
    sheet: Sheet
    positions: dict[str, int]
    """Each column that is read has its index in a line here."""
    hidden_columns: list[str]
    """These columns are hidden, or their name is struck through."""
    index: int
    """This is the header's index among the sheet's lines."""

    @property
    def place(self) -> str:
        return self.sheet.place

    @cached_property
    def header(self) -> list[str]:
        return list(self.positions)

    @cached_property
    def _by_fold(self) -> dict[str, str]:
        return {fold(name): name for name in self.header}

    def column(self, name: str) -> str | None:
        return self._by_fold.get(fold(name))

    def hidden_column(self, name: str) -> str | None:
        """Return the hidden column of that name, unless a column that is read has the name too."""
        return next((each for each in self.hidden_columns if fold(each) == fold(name) and not self.column(name)), None)

    @cached_property
    def rows(self) -> list[SheetRow | InputError]:
        return [row for row in self.all_rows if not isinstance(row, LeftOut)]

    @cached_property
    def left_out(self) -> list[LeftOut]:
        return [row for row in self.all_rows if isinstance(row, LeftOut)]

    @cached_property
    def all_rows(self) -> list[SheetRow | InputError | LeftOut]:
        """Return the rows beneath the header, including those that are left out."""
        rows: list[SheetRow | InputError | LeftOut] = []
        top, written = self.sheet.lines[self.index]
        written = written[: max(index for index, cell in enumerate(written, 1) if cell)]
        left_out = {number: cells for number, cells in self.sheet.left_out if number > top}
        for number, cells in sorted((dict(self.sheet.lines[self.index + 1 :]) | left_out).items()):
            place = f"{self.place}, row {number}"
            row = {name: cells[index] if index < len(cells) else None for name, index in self.positions.items()}
            if number in left_out:
                rows.append(LeftOut(place, row))
            elif any(cells[len(written) :]):
                cure = "Name the column, "
                if self.sheet.separator:
                    cure += "put a value that holds the separator in quotes, set dataset.separator, "
                cure += "or set dataset.header_row."
                rows.append(InputError(f"{place}: more cells than the header has. {cure}"))
            elif any(row.values()) and not _repeats_header(cells, written):
                rows.append((place, row))
        return rows

    def tell(self, omissions: Omissions, *, header_is_given: bool) -> None:
        """Tell the user what the sheet holds that is not read."""
        sheet, place, top = self.sheet, self.place, self.sheet.lines[self.index][0]
        if self.index and not header_is_given:
            omissions.tell(
                f"{place}: the header is row {top}, and what stands above it is left out. "
                "If the header is another row, set dataset.header_row."
            )
        if columns := self.hidden_columns:
            omissions.tell(
                f"{place}: columns left out, as they are hidden or struck out: {_counted(list(map(repr, columns)))}.",
                columns=len(columns),
            )
        if rows := [f"row {number}" for number, _ in sorted(sheet.left_out, key=lambda line: line[0]) if number > top]:
            omissions.tell(
                f"{place}: rows left out, as they are hidden or struck out: {_counted(rows)}.", rows=len(rows)
            )
        if cells := sheet.struck_in_part:
            omissions.tell(
                f"{place}: cells read without the text that is struck through in them: {_counted(cells)}.",
                struck_texts=len(cells),
            )
        below = sheet.lines[self.index + 1 :] if sheet.separator else []
        if short := [f"row {number}" for number, cells in below if len(cells) < len(self.header)]:
            omissions.tell(f"{place}: rows that end early, and whose last cells are read as blank: {_counted(short)}.")


def _counted(names: Sequence[str]) -> str:
    return f"{len(names):,} ({first_few(names, 8)})"


def _repeats_header(cells: Sequence[Cell | None], header: Sequence[Cell | None]) -> bool:
    """Joined exports repeat their header."""
    return len(cells) >= len(header) and all(_name(a) == _name(b) for a, b in zip(cells, header, strict=False))


def fold(name: str) -> str:
    """`Unit Price`, `unit_price` and `unit-price` are one name."""
    return re.sub(r"[\s_\u00ad\u200b-\u200f\ufeff-]+", "", unicodedata.normalize("NFC", name).casefold())


def _name(cell: Cell | None) -> str:
    return fold(str(cell.value)) if cell else ""


def _names(cells: Sequence[Cell | None]) -> set[str]:
    return set(map(_name, cells)) - {""}


def parse_csv(
    text: str, place: str, expected: Collection[str] = (), header_row: int | None = None, separator: str | None = None
) -> Sheet:
    """The separator is the one that shows the most `expected` names, or else that cuts the most rows alike."""
    csv.field_size_limit(MAX_BYTES)
    if declared := re.match(r'"?sep=(.)"?[,;]*\n', text):
        separator, text = separator or declared[1], text[declared.end() - 1 :]

    def rank(candidate: str) -> tuple[int, int, int]:
        try:
            lines = list(islice(_csv_lines(text[:200_000], candidate, place, False), 60))
        except InputError:
            return -1, 0, 0
        (found, width), _ = _header(lines, expected, header_row)
        alike = Counter(len(cells) for _, cells in lines if len(cells) > 1)
        return found, 0 if found else max(alike.values(), default=0), width

    separator = separator or max(",;\t|", key=rank)
    return Sheet(place, list(_csv_lines(text, separator, place, True)), separator)


def _csv_lines(text: str, separator: str, place: str, strict: bool) -> Iterator[Line]:
    start = 1
    try:
        reader = csv.reader(io.StringIO(text.rstrip("\x1a")), delimiter=separator, skipinitialspace=True, strict=strict)
        for cells in reader:
            if any(row := [cell_of(cell) for cell in cells]):
                yield start, row
            start = reader.line_num + 1
    except (csv.Error, TypeError, ValueError) as error:
        raise InputError(
            f'{place}, row {start}: not CSV ({error}). Close each quote, and write a " inside one as "".'
        ) from None


def names_found(sheet: Sheet, expected: Collection[str], header_row: int | None) -> int:
    return _header(sheet.lines, expected, header_row)[0][0]


def _header(lines: Sequence[Line], expected: Collection[str], header_row: int | None) -> tuple[tuple[int, int], int]:
    """Return the best row's rank and index. With no name to go by, it is the first nearly as wide as the widest."""
    wanted = set(map(fold, expected))
    searched = enumerate(lines if header_row else lines[:HEADER_WITHIN])
    rows = [(index, _names(cells)) for index, (number, cells) in searched if header_row in (None, number)]
    widest = max((len(names) for _, names in rows), default=0)
    ranked = [((len(names & wanted), 3 * len(names) > 2 * widest), -index, len(names)) for index, names in rows]
    (found, _), index, width = max(ranked, default=((-1, False), 0, 0))
    return (found, width), -index


def with_header(sheet: Sheet, expected: Collection[str], header_row: int | None) -> Spreadsheet:
    """The header is the row that holds the most `expected` names."""
    (found, _), index = _header(sheet.lines, expected, header_row)
    if found < 0:
        what = f"row {header_row}" if header_row else "the file"
        state = "empty or hidden" if sheet.left_out else "empty"
        raise InputError(f"{sheet.place}: {what} is {state}. It needs a header row.")
    number, cells = sheet.lines[index][0], list(sheet.lines[index][1])
    while not cells[-1]:
        cells.pop()
    hidden = {
        column: str(own[number].value) if number in own else unnamed(column)
        for column, own in sheet.hidden_columns.items()
    }
    named = []
    for column, cell in enumerate(cells, 1):
        if cell and isinstance(cell.value, Struck):
            hidden[column] = str(cell.value.cell.value)
        elif column not in hidden:
            named.append((str(cell.value) if cell else unnamed(column), column - 1))
    header = [name for name, _ in named]
    if twice := [name for name, count in Counter(map(fold, header)).items() if count > 1]:
        raise InputError(
            f"{sheet.place}, row {number}: two columns are named {twice[0]!r}. Rename one, or set header_row."
        )
    return Spreadsheet(sheet, dict(named), [hidden[column] for column in sorted(hidden)], index)


def unnamed(number: int) -> str:
    return f"column {number}"
