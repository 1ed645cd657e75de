"""Tables for LaTeX. They need booktabs, and a wide one shrinks to the line if graphicx is loaded."""

import re
from collections.abc import Iterator
from itertools import groupby

from msop_harness.base import escape
from msop_harness.report.blocks import Cell, Paragraph, Table

_LINE = 60
"""About the characters that surely fit a line."""


def paragraph(found: Paragraph) -> Iterator[str]:
    """A comment, as the words around a table are the author's."""
    return (f"% {escape.latex(sentence)}" for sentence in found.sentences)


def table(found: Table, labels: set[str]) -> Iterator[str]:
    """`labels` holds those that the document has so far."""
    stem = "tab:" + re.sub(r"[^a-z0-9]+", "-", (found.key or found.title).lower()).strip("-")
    label = next(each for n in range(1, len(labels) + 2) if (each := stem if n == 1 else f"{stem}-{n}") not in labels)
    labels.add(label)
    bold = "The best is bold." * any(not isinstance(cell, str) and cell.best for row in found.rows for cell in row)
    caption = " ".join(filter(None, [found.caption or f"{found.title}.", found.legend, bold]))
    is_wide = _width(found) > _LINE
    yield r"\begin{table}[htbp]  % needs \usepackage{booktabs}" + r", and graphicx to shrink to the line" * is_wide
    yield r"\centering\small\setlength{\tabcolsep}{4pt}"
    yield rf"\caption{{{_text(caption)}}}"
    yield rf"\label{{{label}}}"
    yield r"\smallskip"
    if is_wide:
        yield r"\sbox0{%"
    yield from _tabular(found)
    if is_wide:
        yield r"}\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
    for note in found.notes:
        yield rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_text(note)}}}"
    yield r"\end{table}"


def _tabular(found: Table) -> Iterator[str]:
    width = len(found.header)
    yield rf"\begin{{tabular}}{{@{{}}{'l' * found.labels}{'r' * (width - found.labels)}@{{\hspace{{4pt}}}}}}"
    yield r"\toprule"
    if found.spans:
        runs = [(span, [place for place, _ in run]) for span, run in groupby(enumerate(found.spans, 1), lambda x: x[1])]
        yield " & ".join(rf"\multicolumn{{{len(places)}}}{{c}}{{{_text(span)}}}" for span, places in runs) + r" \\"
        yield " ".join(rf"\cmidrule(l){{{places[0]}-{places[-1]}}}" for span, places in runs if span)
    yield " & ".join(_heading(name, "l" if n < found.labels else "r") for n, name in enumerate(found.header)) + r" \\"
    for place, row in enumerate(found.rows):
        if not place or place in found.sections:
            yield r"\midrule"
        if place in found.sections:
            yield rf"\multicolumn{{{width}}}{{@{{}}l}}{{\emph{{{_text(found.sections[place])}}}}} \\"
        yield " & ".join(map(_cell, row)) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}%")


def _heading(name: str, side: str) -> str:
    """A long one takes two lines."""
    first, _, last = name.rpartition(" ")
    if not first or len(name) < 10:
        return _text(name)
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{_text(first)}\\{_text(last)}\end{{tabular}}"


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return _text(cell)
    value = "--" if cell.value == "-" else _text(cell.value).replace("-", "$-$")
    value = rf"\textbf{{{value}}}" if cell.best else value + r"\rlap{$^\dagger$}" * cell.worse
    interval = cell.interval.replace("-", "$-$")
    return rf"{value}\hspace{{5pt}}{{\scriptsize [{interval}]}}" if interval else value


def _text(text: str) -> str:
    return escape.latex(text).replace("†", r"$\dagger$").replace("--", "-{}-")


def _width(found: Table) -> int:
    def size(cell: Cell) -> int:
        return len(cell) if isinstance(cell, str) else len(cell.value) + len(cell.interval)

    return sum(max(map(size, column)) + 2 for column in zip(found.header, *found.rows, strict=True))
