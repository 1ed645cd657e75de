"""Write tables and paragraphs as Markdown."""

from collections.abc import Iterator, Sequence

from msop_harness.base import escape
from msop_harness.report.blocks import Cell, Paragraph, Table


def paragraph(block: Paragraph) -> Iterator[str]:
    yield escape.markdown(" ".join(block.sentences))


def table(block: Table) -> Iterator[str]:
    width = len(block.header)
    if block.title:
        yield f"### {escape.markdown(block.title)}\n"
    yield _line(block.full_header)
    yield f"|{' --- |' * block.labels}{' ---: |' * (width - block.labels)}"
    for index, row in enumerate(block.rows):
        if index in block.sections:
            before = 0 if block.header[0] else 1  # A first column with no heading holds only marks.
            yield f"|{' |' * before} **{escape.markdown(block.sections[index])}** |{' |' * (width - 1 - before)}"
        yield _line(row)
    for note in filter(None, [block.legend, *block.notes]):
        yield f"\n{escape.markdown(note)}"


def _line(cells: Sequence[Cell]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape.markdown(cell)
    value = escape.markdown(cell.value)
    if cell.best:
        value = f"**{value}**"
    elif cell.worse:
        value += "†"
    return f"{value} [{cell.interval}]" if cell.interval else value
