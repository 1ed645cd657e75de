"""Find what a workbook hides, from its XML. openpyxl's streaming reader tells none of it."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

_LAST_COLUMN, _LAST_ROW = 16_384, 1_048_576
_LEAST_WIDTH, _LEAST_HEIGHT = 0.5, 2
"""In characters and in points. Nothing can be read in less, so a column or row that was dragged shut is hidden."""
_TRUE = ("1", "true")
_FILTER = re.compile(rb"<(?:\w+:)?autoFilter(\s[^>]*)(?<!/)>(.*?)</(?:\w+:)?autoFilter>", re.DOTALL)
_CRITERION = re.compile(rb"<(?:\w+:)?(filters|customFilters|dynamicFilter|top10|colorFilter|iconFilter)\b")
_SAVED_VIEWS = re.compile(rb"<((?:\w+:)?customSheetViews)>.*</\1>", re.DOTALL)


def hidden_sheets(path: Path) -> list[str]:
    with ZipFile(path) as archive:
        books = [fromstring(archive.read(name)) for name in archive.namelist() if name.endswith("workbook.xml")]
    sheets = (sheet for book in books for sheet in book.iterfind("{*}sheets/{*}sheet"))
    return [sheet.get("name", "") for sheet in sheets if sheet.get("state", "visible") != "visible"]


def hidden_columns(xml: bytes) -> set[int]:
    """Columns are counted from 1. One in a collapsed group is hidden like any other."""
    numbers: set[int] = set()
    for column in _tags(xml, b"col"):
        if column.get("hidden") in _TRUE or float(column.get("width", _LEAST_WIDTH)) < _LEAST_WIDTH:
            numbers.update(range(int(column["min"]), min(int(column["max"]), _LAST_COLUMN) + 1))
    return numbers


def hidden_rows(xml: bytes) -> set[int]:
    numbers, number = set(), 0
    for row in _tags(xml, b"row"):
        number = int(float(row.get("r", number + 1)))
        if row.get("hidden") in _TRUE or float(row.get("ht", _LEAST_HEIGHT)) < _LEAST_HEIGHT:
            numbers.add(number)
    return numbers


def filtered_rows(hidden: set[int], xml: bytes, archive: ZipFile, part: str) -> set[int]:
    """Return those of the hidden rows that lie under a filter of the sheet, or of one of its tables.

    A filter's buttons hide nothing until a criterion is chosen. `part` is the sheet's name in the archive.
    """
    if not hidden:
        return set()
    spans = [span for each in (_SAVED_VIEWS.sub(b"", xml), *_tables(archive, part)) for span in _filter_spans(each)]
    if not spans and any(sheet.get("filterMode") in _TRUE for sheet in _tags(xml, b"sheetPr")):
        return hidden  # An advanced filter leaves only this mark.
    return {number for number in hidden if any(number in span for span in spans)}


def _filter_spans(xml: bytes) -> Iterator[range]:
    for written, content in _FILTER.findall(xml):
        if _CRITERION.search(content):
            rows = [int(number) for number in re.findall(r"\d+", _attributes(written).get("ref", ""))] or [1]
            # A range that is only the header, or whole columns, covers all rows beneath.
            yield range(rows[0] + 1, (rows[-1] if rows[-1] > rows[0] else _LAST_ROW) + 1)


def _tables(archive: ZipFile, part: str) -> Iterator[bytes]:
    folder, name = posixpath.split(part)
    if (links := posixpath.join(folder, "_rels", f"{name}.rels")) in archive.namelist():
        for link in fromstring(archive.read(links)):
            if link.get("Type", "").endswith("/table"):
                yield archive.read(posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/"))


def _tags(xml: bytes, tag: bytes) -> Iterator[dict[str, str]]:
    return map(_attributes, re.findall(rb"<(?:\w+:)?%s(\s[^>]*)?>" % tag, xml))


def _attributes(written: bytes) -> dict[str, str]:
    return dict(re.findall(r"""([\w:]+)\s*=\s*["']([^"']*)""", written.decode()))
