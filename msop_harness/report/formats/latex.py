"""Tables for LaTeX. They need booktabs, and a wide one shrinks to the line if graphicx is loaded."""

import re
from collections.abc import Iterator
from itertools import groupby

from msop_harness.base import escape
from msop_harness.report.blocks import Cell, Paragraph, Table

_LINE = 60
"""About so many characters surely fit a line."""


def paragraph(block: Paragraph) -> Iterator[str]:
    """A paragraph becomes a comment, as the words around a table are the author's."""
    return (f"% {escape.latex(sentence)}" for sentence in block.sentences)


def table(block: Table, labels: set[str]) -> Iterator[str]:
    """`labels` holds those that the document has so far."""
    stem = "tab:" + re.sub(r"[^a-z0-9]+", "-", (block.key or block.title).lower()).strip("-")
    label, number = stem, 1
    while label in labels:
        number += 1
        label = f"{stem}-{number}"
    labels.add(label)
    caption = " ".join(filter(None, [block.caption or f"{block.title}.", block.legend]))
    if any(not isinstance(cell, str) and cell.best for row in block.rows for cell in row):
        caption += " The best is bold."
    is_wide = _width(block) > _LINE
    also = ", and graphicx to shrink to the line" if is_wide else ""
    yield r"\begin{table}[htbp]  % needs \usepackage{booktabs}" + also
    yield r"\centering\small\setlength{\tabcolsep}{4pt}"
    yield rf"\caption{{{_text(caption)}}}"
    yield rf"\label{{{label}}}"
    yield r"\smallskip"
    if is_wide:
        yield r"\sbox0{%"
    yield from _tabular(block)
    if is_wide:
        yield r"}\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
    for note in block.notes:
        yield rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_text(note)}}}"
    yield r"\end{table}"


def _tabular(block: Table) -> Iterator[str]:
    width = len(block.header)
    yield rf"\begin{{tabular}}{{@{{}}{'l' * block.labels}{'r' * (width - block.labels)}@{{\hspace{{4pt}}}}}}"
    yield r"\toprule"
    if block.spans:
        runs = [(span, [place for place, _ in run]) for span, run in groupby(enumerate(block.spans, 1), lambda x: x[1])]
        yield " & ".join(rf"\multicolumn{{{len(places)}}}{{c}}{{{_text(span)}}}" for span, places in runs) + r" \\"
        yield " ".join(rf"\cmidrule(l){{{places[0]}-{places[-1]}}}" for span, places in runs if span)
    yield " & ".join(_heading(name, "l" if n < block.labels else "r") for n, name in enumerate(block.header)) + r" \\"
    for place, row in enumerate(block.rows):
        if place == 0 or place in block.sections:
            yield r"\midrule"
        if place in block.sections:
            yield rf"\multicolumn{{{width}}}{{@{{}}l}}{{\emph{{{_text(block.sections[place])}}}}} \\"
        yield " & ".join(map(_cell, row)) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}%")


def _heading(name: str, side: str) -> str:
    """A long heading takes two lines."""
    first, _, last = name.rpartition(" ")
    if not first or len(name) < 10:
        return _text(name)
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{_text(first)}\\{_text(last)}\end{{tabular}}"


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return _text(cell)
    value = "--" if cell.value == "-" else _text(cell.value).replace("-", "$-$")
    if cell.best:
        value = rf"\textbf{{{value}}}"
    elif cell.worse:
        value += r"\rlap{$^\dagger$}"
    interval = cell.interval.replace("-", "$-$")
    return rf"{value}\hspace{{5pt}}{{\scriptsize [{interval}]}}" if interval else value


def _text(text: str) -> str:
    return escape.latex(text).replace("†", r"$\dagger$").replace("--", "-{}-")


def _width(block: Table) -> int:
    def size(cell: Cell) -> int:
        return len(cell) if isinstance(cell, str) else len(cell.value) + len(cell.interval)

    return sum(max(map(size, column)) + 2 for column in zip(block.header, *block.rows, strict=True))
