"""The source `file`."""

import itertools
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text
from msop_harness.core.protocols import Dataset
from msop_harness.core.sample import Sample
from msop_harness.data.messages import quoted_names
from msop_harness.data.rows.columns import Columns, listed
from msop_harness.data.rows.exports import exported_rows
from msop_harness.data.rows.json_rows import DataRow, json_rows
from msop_harness.data.rows.named_files import NamedFiles
from msop_harness.data.rows.omissions import Omissions
from msop_harness.data.rows.own_schemas import OwnSchemas
from msop_harness.data.sheets import spreadsheet, workbook
from msop_harness.data.sheets.cell_types import CellFormats
from msop_harness.data.sheets.cells import Sheet
from msop_harness.data.sheets.hiding import hidden_sheets
from msop_harness.data.sheets.spreadsheet import Spreadsheet, names_found, parse_csv, with_header
from msop_harness.images.pages import PageSettings

from .sheet_rows import SheetRows, expected_names
from .sheet_targets import Items, Place, check_columns, refuse_hidden, tell_of_unused

SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", *spreadsheet.SUFFIXES)
OneOrMore = str | Annotated[list[str], Field(min_length=1)]
Rows = Iterable[DataRow | InputError | None]
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ListSettings:
    __pydantic_config__ = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    path: str | None = None
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None
    id: str | None = None
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Settings(CellFormats, PageSettings):
    __pydantic_config__ = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    path: OneOrMore
    images: OneOrMore | None = None
    layout: Literal["label_studio", "by_image"] | None = None
    schemas: str | None = None
    encoding: str | None = None
    sheet: OneOrMore | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    filtered_rows: Literal["read", "skip"] | None = None
    lists: dict[str, ListSettings] = field(default_factory=dict)


class FileSource:
    """Several files or sheets are read one after another, as one data set."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, spec = dataset, dataset.spec
        self.settings = settings = spec.read(Settings)
        self.paths = self._paths("path", settings.path)
        for path in self.paths:
            if not path.is_file():
                raise spec.error(f"there is no file {path}. `path` is relative to the file that names it.")
            if path.suffix.lower() not in SUFFIXES:
                raise spec.error(f"{path} is none of {', '.join(SUFFIXES)}. Save it as one of them.")
            if settings.lists and path.suffix.lower() not in spreadsheet.SUFFIXES:
                raise spec.error("`lists` is for CSV, TSV and XLSX files. Write the list into each target.")
            if settings.layout and path.suffix.lower() != ".json":
                raise spec.error(f"`layout` is for JSON files, and {path} is none. Leave it out.")
        images = self._paths("images", settings.images or [])
        self.omissions = Omissions()
        self.files = {
            folder: NamedFiles(folder, dataset.folder, settings, images=images, omissions=self.omissions)
            for folder in {path.parent for path in self.paths}
        }
        self.schemas = OwnSchemas(dataset, settings.schemas)
        self._sheets = cache(workbook.read_sheets)
        self._items: dict[tuple[str, Path], Items] = {}
        self._exported = cache(lambda path: list(exported_rows(path, str(settings.layout), settings.encoding)))

    def _paths(self, key: str, written: str | list[str]) -> list[Path]:
        return [replace(self.dataset.spec, settings={key: each}).path(key) for each in listed(written)]

    @property
    def provenance(self) -> dict[str, JSON]:
        found = {key: value for files in self.files.values() for key, value in files.provenance.items()}
        return found | self.omissions.provenance

    def samples(self) -> Iterator[Sample | InputError]:
        numbers = itertools.count(1)
        for path in self.paths:
            for columns, rows in self._parts(path):
                yield from map(self._with_schema, columns.samples(rows, numbers))
        for items in self._items.values():
            yield from items.faults(self.omissions)

    def _with_schema(self, item: Sample | InputError) -> Sample | InputError:
        try:
            return self.schemas.given_to(item) if isinstance(item, Sample) else item
        except InputError as error:
            return error

    def _parts(self, path: Path) -> list[tuple[Columns, Rows]]:
        if path.suffix.lower() in spreadsheet.SUFFIXES:
            return self._spreadsheet_parts[path]
        columns = Columns(self.dataset, self.files[path.parent])
        if path.suffix.lower() == ".parquet":
            from msop_harness.data.rows.parquet import local_rows

            return [(columns, local_rows(str(path), columns).announced())]
        return [(columns, self._exported(path) if self.settings.layout else json_rows(path, self.settings.encoding))]

    @cached_property
    def _spreadsheet_parts(self) -> dict[Path, list[tuple[Columns, Rows]]]:
        found = {}
        self._items.clear()
        for path in (path for path in self.paths if path.suffix.lower() in spreadsheet.SUFFIXES):
            sheets = listed(self.settings.sheet or ()) if path.suffix.lower() in workbook.SUFFIXES else ()
            found[path] = [self._sheet_part(path, sheet) for sheet in sheets] or [self._sheet_part(path, None)]
            if sheets:
                self._tell_of_other_sheets(path, sheets)
        self._sheets.cache_clear()
        return found

    def _tell_of_other_sheets(self, path: Path, named: Sequence[str]) -> None:
        """A sheet for a new month may have been added since the task was written."""
        expected, header_row = expected_names(self.dataset), self.settings.header_row
        ranks = {name: names_found(sheet, expected, header_row) for name, sheet in self._sheets(path).items()}
        used = {*named, *(each.sheet for each in self.settings.lists.values())}
        if alike := [name for name, rank in ranks.items() if name not in used and rank >= ranks[named[0]]]:
            log.info(
                "%s: sheets with the same columns are left out, as dataset.sheet lacks them: %s.",
                path,
                quoted_names(alike),
            )

    def _sheet_part(self, path: Path, sheet: str | None) -> tuple[Columns, Rows]:
        settings, files = self.settings, self.files[path.parent]
        own = [name for each in settings.lists.values() for name in each.columns]
        main = self._read(path, [*expected_names(self.dataset), *own], sheet, settings.header_row, settings.separator)
        table = SheetRows(self.dataset, main, settings, files, own)
        for name, each in settings.lists.items():
            if bool(each.path or each.sheet) == bool(each.columns):
                raise self.dataset.spec.error("each of `lists` needs a `sheet` or a `path`, or else `columns`.")
            if each.columns:
                table.group(name, each.columns)
                continue
            other = self._paths("lists", each.path)[0] if each.path else path
            if (name, other) not in self._items:
                self._items[name, other] = self._read_items(other, each, *table.list_place(name))
            table.joined.append(self._items[name, other])
        return Columns(table.dataset, files), list(table.rows())

    def _read_items(self, path: Path, settings: ListSettings, place: Place, own_key: str) -> Items:
        key, item = settings.id or own_key, place[1].items
        found = self._read(path, [key, *item.properties], settings.sheet, settings.header_row, None)
        refuse_hidden(found, [key], item)
        if not (column := found.column(key)):
            raise InputError(f"{found.place}: it needs the column {key!r}, and has {found.header}. See `lists`.")
        items = Items(place, found, column, [name for name in found.header if name != column])
        tell_of_unused(found, check_columns(found, [column, *items.places], item, items.places.values()))
        items.add_all(self.settings)
        return items

    def _read(
        self, path: Path, expected: Collection[str], name: str | None, header_row: int | None, separator: str | None
    ) -> Spreadsheet:
        if path.suffix.lower() not in workbook.SUFFIXES:
            sheet = parse_csv(read_text(path, self.settings.encoding), str(path), expected, header_row, separator)
        elif (name := name or self._best_sheet(path, expected, header_row)) in self._sheets(path):
            sheet = self._unfiltered(self._sheets(path)[name])
            if hidden := hidden_sheets(path):
                message = f"{path}: sheets left out, as they are hidden: {quoted_names(hidden)}."
                self.omissions.tell(message, sheets=len(hidden))
        else:
            known = ", ".join(self._sheets(path))
            raise InputError(f"{path}: it has no sheet {name!r}, or that is empty or hidden. Choose from: {known}.")
        found = with_header(sheet, expected, header_row)
        found.tell(self.omissions, header_is_given=header_row is not None)
        return found

    def _unfiltered(self, sheet: Sheet) -> Sheet:
        if sheet.filtered and not self.settings.filtered_rows:
            raise InputError(
                f"{sheet.place}: a filter hides {len(sheet.filtered):,} of its rows, first row {min(sheet.filtered)}, "
                "and they may or may not be meant. Clear the filter, or set dataset.filtered_rows to `read` or to "
                "`skip`. For `init`, that is --filtered-rows read or --filtered-rows skip."
            )
        return sheet.without_filtered() if self.settings.filtered_rows == "skip" else sheet

    def _best_sheet(self, path: Path, expected: Collection[str], header_row: int | None) -> str:
        """Another sheet is a rival if it has over half as many of the names that the task knows."""
        ranks = {name: names_found(sheet, expected, header_row) for name, sheet in self._sheets(path).items()}
        lists, most = {each.sheet for each in self.settings.lists.values()}, max(ranks.values(), default=0)
        best = [name for name, rank in ranks.items() if rank == most or (2 * rank > most and name not in lists)]
        if len(best) != 1:
            raise InputError(f"{path}: the samples could be on any of the sheets {best}. Name them in dataset.sheet.")
        if others := [name for name in ranks if name not in (*best, *lists)]:
            self.omissions.tell(
                f"{path}: the sheet {best[0]!r} is read, and not {quoted_names(others)}. dataset.sheet settles it."
            )
        return best[0]
