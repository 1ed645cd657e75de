"""Tables and paragraphs for a terminal."""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from msop_harness.base import escape
from msop_harness.report.blocks import Cell, Paragraph, Table

WIDTH = 100
_NARROWEST_LABEL = 20
_Grid = list[list[list[str]]]
"""The lines of each cell of each row, the header's first."""


def paragraph(found: Paragraph) -> Iterator[str]:
    for place, sentence in enumerate(found.sentences):
        yield _filled(sentence, "  " * bool(place))


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(
        escape.one_line(text), WIDTH, initial_indent=indent, subsequent_indent=indent + "  ",
        break_on_hyphens=False, break_long_words=False,
    )  # fmt: skip


def table(found: Table) -> Iterator[str]:
    if found.title:
        yield _filled(found.title)
    grid = _fitted(found)
    widths = _widths(grid)
    for columns in _fitting(widths, found.labels):
        for place, row in enumerate(grid):
            if place - 1 in found.sections:
                yield _filled(found.sections[place - 1])
            tallest = max(len(row[index]) for index in columns)
            cells = [[""] * (0 if place else tallest - len(row[index])) + row[index] for index in columns]
            for texts in zip_longest(*cells, fillvalue=""):
                pads = (" " * (widths[index] - cell_len(text)) for index, text in zip(columns, texts, strict=True))
                yield "  ".join(
                    text + pad if index < found.labels else pad + text
                    for index, text, pad in zip(columns, texts, pads, strict=True)
                ).rstrip()
            if not place:
                yield "─" * _total([widths[index] for index in columns])
    yield from map(_filled, filter(None, [found.legend, *found.notes]))


def _fitted(found: Table) -> _Grid:
    """What gives way, in turn: a summary's later intervals, the headings' single lines, and then long names."""
    spans = found.spans or [""] * len(found.header)
    header = [escape.one_line(f"{span} {name}") for span, name in zip(spans, found.header, strict=True)]
    marked = {index for row in found.rows for index, cell in enumerate(row) if not isinstance(cell, str) and cell.worse}

    def body(intervals: int) -> _Grid:
        return [
            [[_text(cell, interval=index <= intervals, marked=index in marked)] for index, cell in enumerate(row)]
            for row in found.rows
        ]

    grid = [[[name] for name in header], *body(len(header))]
    if _total(_widths(grid)) > WIDTH and found.is_summary:
        figures = (index for row in found.rows for index, cell in enumerate(row) if not isinstance(cell, str))
        grid[1:] = body(min(figures, default=0))
    for breaks in (" ", " _"):
        if _total(_widths(grid)) > WIDTH and (breaks == " " or found.is_summary):
            grid[0] = [
                _folded(name, max(width, min(_longest(name, breaks), 30)), breaks)
                for name, width in zip(header, _widths(grid[1:]), strict=True)
            ]
    widths = _widths(grid)
    labels, rest = widths[: found.labels], widths[found.labels :]
    if _total([min(width, _NARROWEST_LABEL) for width in labels] + rest) > WIDTH:
        rest = [max(*rest, 40)] if rest else []  # It is split in any case.
    while _total(labels + rest) > WIDTH and max(labels) > 8:
        labels[labels.index(max(labels))] -= 1
    for row in grid:
        for index, width in enumerate(labels):
            row[index] = [line for text in row[index] for line in _folded(text, width, " ,:/")]
    return grid


def _text(cell: Cell, *, interval: bool, marked: bool) -> str:
    if isinstance(cell, str):
        return escape.one_line(cell)
    value = cell.value + ("†" if cell.worse else " " * marked)
    return f"{value} {f'[{cell.interval}]':>13}" if cell.interval and interval else value


def _pieces(text: str, breaks: str) -> list[str]:
    return re.split(f"(?<=[{breaks}])", text)


def _longest(text: str, breaks: str) -> int:
    return max(cell_len(piece.rstrip()) for piece in _pieces(text, breaks))


def _folded(text: str, width: int, breaks: str) -> list[str]:
    lines = [""]
    for piece in _pieces(text, breaks):
        if cell_len((lines[-1] + piece).rstrip()) <= width:
            lines[-1] += piece
        else:
            lines += [piece] if cell_len(piece.rstrip()) <= width else chop_cells(piece, width)
    return [line.rstrip() for line in lines if line.strip()] or [""]


def _widths(grid: _Grid) -> list[int]:
    return [max(cell_len(line) for cell in column for line in cell) for column in zip(*grid, strict=True)]


def _total(widths: list[int]) -> int:
    return sum(width + 2 for width in widths if width) - 2


def _fitting(widths: list[int], labels: int) -> Iterator[list[int]]:
    """Split the columns into tables that fit, each with the labels again."""
    first = [index for index in range(labels) if widths[index]]
    chosen: list[int] = []
    for index in range(labels, len(widths)):
        if chosen and _total([widths[each] for each in (*first, *chosen, index)]) > WIDTH:
            yield [*first, *chosen]
            chosen = []
        chosen.append(index)
    yield [*first, *chosen]
