"""Write the report as text: for a terminal, Markdown, LaTeX, CSV and JSON."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from msop_harness.analysis.options import ReportOptions
from msop_harness.report.blocks import Paragraph, Table
from msop_harness.report.outline import report_blocks
from msop_harness.report.words.notes import warnings
from msop_harness.store.results import Summary
from msop_harness.store.writer import as_json

from . import flat, latex, markdown


def render(summary: Summary, form: str, options: ReportOptions, *, warn: bool = True) -> str:
    """`warn` is for text that goes where the log does not."""
    if form == "json":
        return json.dumps(as_json(summary), indent=1)
    if form == "csv":
        return flat.to_csv(summary)
    blocks = list(report_blocks(summary, options, captioned=form == "latex"))
    if warn:
        blocks += [Paragraph([f"Warning: {each}"]) for each in warnings(summary)]
    draw_table, draw_paragraph = _drawers(form)
    lines: list[str] = []
    follows_paragraph = False
    for block in blocks:
        if isinstance(block, Paragraph):
            if form == "markdown" or not follows_paragraph:
                lines.append("")
            lines += draw_paragraph(block)
        elif block.rows:
            lines += ["", *draw_table(block)]
        follows_paragraph = isinstance(block, Paragraph)
    return "\n".join(lines).removeprefix("\n")


def _drawers(form: str) -> tuple[Callable[[Table], Iterator[str]], Callable[[Paragraph], Iterator[str]]]:
    if form == "markdown":
        return markdown.table, markdown.paragraph
    if form == "latex":
        return partial(latex.table, labels=set()), latex.paragraph
    from . import terminal  # Only this format needs rich.

    return terminal.table, terminal.paragraph
