"""Read every table of a folder, whatever its kind, far enough to tell which images it names."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from msop_harness.base.codec import JSON, parse_json, to_json
from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text
from msop_harness.core.protocols import Dataset
from msop_harness.core.spec import Spec
from msop_harness.data.rows.columns import Columns
from msop_harness.data.rows.exports import exported_rows, layout_of
from msop_harness.data.rows.json_rows import json_rows
from msop_harness.data.rows.named_files import NamedFiles
from msop_harness.data.sheets import workbook
from msop_harness.data.sheets.cell_types import CellFormats, CellParser, looks_numeric
from msop_harness.data.sheets.cells import Cell, Sheet, Struck
from msop_harness.data.sheets.spreadsheet import LeftOut, Spreadsheet, fold, parse_csv, with_header
from msop_harness.images.pages import SUFFIXES, PageSettings

from .image_names import NAMED_AS_IMAGES, Images, Naming, image_columns, namings

_PLAIN = CellParser(CellFormats(), "", None, ())


@dataclass(eq=False)
class Table:
    path: Path
    place: str
    values: dict[str, list[JSON]] = field(default_factory=dict)
    """Each column holds a spreadsheet's cells, or JSON values."""
    namings: list[Naming] = field(default_factory=list)
    sheet: Sheet | None = None
    sheet_name: str | None = None
    spreadsheet: Spreadsheet | None = None
    """For a sheet that names no image, this is `None` until `headed` finds its header."""
    layout: str | None = None
    pictures: list[str] = field(default_factory=list)
    """These columns of a Parquet file hold the pictures themselves."""
    left_out: int = 0
    """Its hidden or struck rows name this many more images, which still speak for its holding the answers."""

    def __str__(self) -> str:
        return self.place

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        return {name: list(map(_text, values)) for name, values in self.values.items()}

    @cached_property
    def image_columns(self) -> list[Naming]:
        return image_columns(self.namings)

    @cached_property
    def _by_fold(self) -> dict[str, str]:
        return {fold(name): name for name in self.values}

    def column(self, name: str) -> str | None:
        return self._by_fold.get(fold(name))

    @cached_property
    def is_ours(self) -> bool:
        """Tell whether its rows have `target` or `targets`, as the harness's own files do."""
        has_input = self.namings or self.pictures or self.values.keys() & {"image", "text"}
        return bool(not self.sheet and has_input and self.values.keys() & {"target", "targets"})

    @cached_property
    def subjects(self) -> list[object]:
        """Return what its rows are about: their images, or else their ids or texts."""
        if self.image_columns:
            naming = self.image_columns[0]
            found = (naming.found[name] for name in naming.names if name in naming.found)
            return [each.get(naming.beside) or next(iter(each.values())) for each in found]
        return next((list(self.texts[name]) for name in ("id", "image", "text") if name in self.texts), [])

    @cached_property
    def fields(self) -> set[str]:
        """Return the folded names of the columns that hold anything and name no image."""
        names = {naming.column for naming in self.image_columns}
        return {fold(name) for name, texts in self.texts.items() if name not in names and any(texts)}

    def all_texts(self, column: str) -> list[str]:
        """Return the texts of a spreadsheet's column, including the rows that are hidden or struck out."""
        rows = self.spreadsheet.all_rows if self.spreadsheet else ()
        cells = (row.cells if isinstance(row, LeftOut) else row[1] for row in rows if not isinstance(row, InputError))
        return [_text(row.get(self.column(column) or "")) for row in cells]

    def headed(self, expected: Sequence[str], header_row: int | None = None) -> "Table":
        assert self.sheet
        found = with_header(self.sheet, expected, header_row)
        rows = [row[1] for row in found.rows if not isinstance(row, InputError)]
        return replace(self, spreadsheet=found, values={name: [row[name] for row in rows] for name in found.header})


def _text(value: JSON) -> str:
    if isinstance(value, Cell):
        if isinstance(value.value, Struck):  # The row still belongs to its image, and the source names the fault.
            return _text(value.value.cell)
        with suppress(ValueError):
            return _PLAIN.text(value)
        return str(value.value)
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value).decode()


def tables_in(path: Path, images: Images, filtered_rows: str | None) -> Iterator[Table]:
    """Rows under a filter count here unless they are to be skipped. The source stops at them if nothing is set."""
    kind = path.suffix.lower()
    if kind in workbook.SUFFIXES:
        for name, sheet in workbook.read_sheets(path).items():
            seen = sheet.without_filtered() if filtered_rows == "skip" else sheet
            yield _of_sheet(Table(path, sheet.place, sheet=seen, sheet_name=name), images)
    elif kind in (".csv", ".tsv", ".txt"):
        yield _of_sheet(Table(path, str(path), sheet=parse_csv(read_text(path), str(path))), images)
    elif kind in (".json", ".jsonl", ".ndjson", ".parquet"):
        yield _of_records(Table(path, str(path)), images)


def _of_sheet(table: Table, images: Images) -> Table:
    """The header is the row most like one, among those above the first that names an image."""
    assert table.sheet
    lines = table.sheet.lines[:200]
    width = max((len(cells) for _, cells in lines), default=0)
    texts = {str(n): [_text(cells[n]) if n < len(cells) else "" for _, cells in lines] for n in range(width)}
    found = namings(texts, images, table.path.parent)
    _refuse_hidden_images(table, found, images)
    if not found:
        return table
    own, known = texts[found[0].column], found[0].found.keys()
    first = next(n for n, text in enumerate(own) if text.lower().endswith(SUFFIXES) or known & images.names_in(text))
    if first == 0:
        raise InputError(
            f"{table.place}, row {lines[0][0]}: it names an image, so there is no header above it. "
            "Give each image a row, beneath a row that names the columns and is not hidden."
        )

    used = {n for _, cells in lines[first:] for n, cell in enumerate(cells) if cell}

    above = [[cell for n, cell in enumerate(cells) if cell and n in used] for _, cells in lines[:first]]
    widths = [len({cell.value for cell in cells}) for cells in above]

    def rank(index: int) -> tuple[bool, bool, int, bool, int]:
        words = {cell.value for cell in above[index] if isinstance(cell.value, str) and not looks_numeric(cell)}
        plain = not any(map(str.isdigit, own[index]))
        is_wide = 3 * widths[index] > 2 * max(widths)
        return is_wide, plain and bool(NAMED_AS_IMAGES.search(own[index])), len(words), plain, index

    table = table.headed((), lines[max(range(first), key=rank)][0])
    table.namings = namings(table.texts, images, table.path.parent)
    if table.namings:
        best = table.namings[0]
        (whole,) = namings({best.column: table.all_texts(best.column)}, images, table.path.parent)
        table.left_out = len(whole.found) - len(best.found)
    elif table.spreadsheet:
        for row in table.spreadsheet.rows:
            if isinstance(row, InputError):
                raise row
    return table


def _refuse_hidden_images(table: Table, shown: Sequence[Naming], images: Images) -> None:
    """If the column of images is hidden, a column of small numbers could be taken for the images' names."""
    assert table.sheet
    numbers = [number for number, _ in table.sheet.lines[:200]]
    texts = {str(n): [_text(cells.get(row)) for row in numbers] for n, cells in table.sheet.hidden_columns.items()}
    for naming in namings(texts, images, table.path.parent)[:1]:
        if naming.has_suffixes and (not shown or naming.rank[0] > shown[0].rank[0]):
            raise InputError(
                f"{table.place}: column {naming.column} names the images, and is hidden, so it is not read. "
                "Show it again."
            )


def _of_records(table: Table, images: Images) -> Table:
    path = table.path
    if path.suffix.lower() == ".parquet":
        from msop_harness.data.rows.parquet import local_rows

        files = NamedFiles(path.parent, path.parent, PageSettings())
        found = list(parquet := local_rows(str(path), Columns(Dataset(Spec("file"), {}, None), files)))
        table.pictures = parquet.binary
    else:
        table.layout = layout_of(parse_json(read_text(path), str(path))) if path.suffix.lower() == ".json" else None
        found = list(exported_rows(path, table.layout) if table.layout else json_rows(path))
    rows = [row[1] for row in found if not isinstance(row, InputError)]
    if not rows and found:
        raise next(row for row in found if isinstance(row, InputError))
    table.values = {name: [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)}
    named = {name: texts for name, texts in table.texts.items() if name != "id" or not table.layout}
    table.namings = [] if table.pictures else namings(named, images, path.parent)
    if table.layout == "by_image" and not table.namings:  # Any JSON object can be read so.
        table.values = {}
    return table
