"""Draw tables and paragraphs as plain text. They are fitted to a terminal, and never wrapped for a pipe or a log."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import TypeGuard

import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.text import Text

from msop_harness.base.escape import one_line
from msop_harness.report.blocks import Cell, Paragraph, Table
from msop_harness.report.number_format import Formatted

_GAP = 2
_NARROWEST_LABEL = 20
_NARROWEST_PIECE = 10
"""To keep a table in one part, a label may shrink to its longest piece, but not below this."""
_WIDEST_HEADING = 30
_BREAK = re.compile(r"(?<=[:/,])(?=\S)|(?<=\]\.)")


def paragraph(block: Paragraph) -> Iterator[str]:
    first, *others = block.sentences
    yield _wrapped(first)
    for sentence in others:
        yield _wrapped(sentence, indent="  ")


def table(block: Table) -> Iterator[str]:
    """A table that is too wide for the terminal is drawn in parts, each with the labels again."""
    if block.title:
        yield _wrapped(block.title)
    if block.has_spare_intervals and not _fits(block):
        compact = _with_intervals(block, 1)
        block = next(filter(_fits, (compact, _with_intervals(block, 0))), compact)
    headings, columns, widths = _measured(block)
    rows = list(zip(*columns, strict=True))
    for number, part in enumerate(_parts(widths, block.labels)):
        if number > 0:
            yield ""
        yield from _drawn([headings], part, block.labels, at_bottom=True)
        yield "─" * _total(part.values())
        # No cell of rich spans columns, so each section is a table of its own, beneath its heading.
        for start, end in pairwise(sorted({0, *block.sections, len(rows)})):
            if start in block.sections:
                yield _wrapped(block.sections[start])
            yield from _drawn(rows[start:end], part, block.labels)
    for note in filter(None, [block.legend, *block.notes]):
        yield _wrapped(note)


def _measured(block: Table) -> tuple[list[str], list[list[str]], list[int]]:
    """Give the headings, the columns' texts and the columns' widths."""
    headings = list(map(one_line, block.full_header))
    columns = list(map(_texts, zip(*block.rows, strict=True)))
    return headings, columns, _column_widths(headings, columns, block.labels)


def _fits(block: Table) -> bool:
    return _total(_measured(block)[2]) <= _room()


def _with_intervals(block: Table, kept: int) -> Table:
    """Only the first `kept` figures keep their intervals, and a figure's name may wrap between its words."""
    places = sorted({place for row in block.rows for place, cell in enumerate(row) if _has_interval(cell)})
    spare = places[kept:]
    rows = [
        [replace(cell, interval="") if at in spare and _has_interval(cell) else cell for at, cell in enumerate(row)]
        for row in block.rows
    ]
    notes = [*block.notes, "--details has the intervals that do not fit here."] if spare else block.notes
    return replace(block, header=[name.replace("_", " ") for name in block.header], rows=rows, notes=notes)


def _has_interval(cell: Cell) -> TypeGuard[Formatted]:
    return isinstance(cell, Formatted) and bool(cell.interval)


def _room() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def _wrapped(text: str, indent: str = "") -> str:
    """A long word stays whole, as it may be a path or a flag that the reader copies."""
    return textwrap.fill(
        one_line(text), _room(), initial_indent=indent, subsequent_indent=indent + "  ",
        break_on_hyphens=False, break_long_words=False,
    )  # fmt: skip


def _texts(column: Sequence[Cell]) -> list[str]:
    """Where a column has daggers, a number without one gets a space, so that the digits line up."""
    has_daggers = any(not isinstance(cell, str) and cell.worse for cell in column)
    no_dagger = " " if has_daggers else ""

    def text(cell: Cell) -> str:
        if isinstance(cell, str):
            return one_line(cell)
        value = cell.value + ("†" if cell.worse else no_dagger)
        return f"{value} {f'[{cell.interval}]':>13}" if cell.interval else value

    return list(map(text, column))


def _column_widths(headings: Sequence[str], columns: Sequence[Sequence[str]], labels: int) -> list[int]:
    """Where room is short, first the headings wrap and then long labels do. A number never wraps."""
    bodies = [max(map(cell_len, column)) for column in columns]
    widths = [max(body, cell_len(heading)) for body, heading in zip(bodies, headings, strict=True)]
    room = _room()
    if _total(widths) <= room:
        return widths
    words = [max(map(cell_len, heading.split()), default=0) for heading in headings]
    widths = [max(body, min(word, _WIDEST_HEADING)) for body, word in zip(bodies, words, strict=True)]
    left, right = widths[:labels], widths[labels:]
    beside, floors = right, [min(width, _narrowest(column)) for width, column in zip(left, columns, strict=False)]
    if _total(floors + right) > room:  # It is drawn in parts in any case.
        beside, floors = [max(right)] if right else [], [min(width, _NARROWEST_LABEL) for width in left]
    while _total(left + beside) > room and left != floors:
        widest = max((place for place in range(labels) if left[place] > floors[place]), key=left.__getitem__)
        left[widest] -= 1
    return left + right


def _narrowest(labels: Sequence[str]) -> int:
    pieces = (piece for label in labels for piece in _BREAK.sub(" ", label).split())
    return min(_NARROWEST_LABEL, max([_NARROWEST_PIECE, *map(cell_len, pieces)]))


def _total(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths if width) - _GAP


def _parts(widths: Sequence[int], labels: int) -> Iterator[dict[int, int]]:
    """Yield the columns of each part with their widths. A column that is wholly empty is in none."""
    left = {column: widths[column] for column in range(labels) if widths[column]}
    part: dict[int, int] = {}
    for column in range(labels, len(widths)):
        if part and _total([*left.values(), *part.values(), widths[column]]) > _room():
            yield left | part
            part = {}
        part[column] = widths[column]
    yield left | part


def _drawn(
    rows: Sequence[Sequence[str]], widths: dict[int, int], labels: int, at_bottom: bool = False
) -> Iterator[str]:
    grid = rich.table.Table(box=None, show_header=False, padding=(0, _GAP, 0, 0))
    for column, width in widths.items():
        side: JustifyMethod = "left" if column < labels else "right"
        grid.add_column(width=width, justify=side, vertical="bottom" if at_bottom else "top", overflow="fold")
    # rich is slow for each cell, so neighbouring rows that need no care share one row of tall cells.
    for are_plain, neighbours in groupby(rows, lambda row: _is_plain(row, widths)):
        if are_plain:
            columns = list(zip(*neighbours, strict=True))
            grid.add_row(*(Text("\n".join(columns[column])) for column in widths))
        else:
            for row in neighbours:
                grid.add_row(*(_renderable(row[column], width) for column, width in widths.items()))
    console = Console(width=_total(widths.values()) + _GAP, legacy_windows=False)
    for segments in console.render_lines(grid, pad=False):
        yield "".join(segment.text for segment in segments).rstrip()


def _is_plain(row: Sequence[str], widths: dict[int, int]) -> bool:
    return all(cell_len(row[column]) <= width and not row[column].endswith(" ") for column, width in widths.items())


def _renderable(text: str, width: int) -> Text | Padding:
    """rich reads no markup in a `Text`."""
    if text.endswith(" "):  # rich would drop the space that stands for a dagger.
        return Padding(Text(text.rstrip()), (0, 1, 0, 0))
    if any(cell_len(word) > width for word in text.split()):  # A name reads best if it is broken between its parts.
        text = _BREAK.sub("\n", text)
    return Text(text)
