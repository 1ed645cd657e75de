"""Write the report as text: for a terminal, Markdown, LaTeX, CSV and JSON."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from functools import partial

from msop_harness.analysis.options import ReportOptions
from msop_harness.base import escape
from msop_harness.base.codec import JSON, to_json
from msop_harness.report.blocks import Paragraph, Table
from msop_harness.report.outline import report_blocks
from msop_harness.report.words.notes import warnings
from msop_harness.store.confidence import Acceptance
from msop_harness.store.results import Interval, Result, Summary
from msop_harness.store.writer import as_json

from . import latex, markdown

_LABELS = ("task", "model", "strategy", "decoding")
_COUNTS = ("samples", "failed", "unsupported", "truncated", "refused")


def render(summary: Summary, form: str, options: ReportOptions, *, warn: bool = True) -> str:
    """`warn` is for text that goes where the log does not."""
    if form == "json":
        return json.dumps(as_json(summary), indent=1)
    if form == "csv":
        return _csv(summary)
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


def flat_row(row: Result) -> dict[str, JSON]:
    """Give a result as scalars only: each figure, with `_low` and `_high`, beside the labels, counts and usage."""
    figures = row.metrics | {name: note.right for name, note in row.notes.items() if note.right}
    judging = {f"judge_{name}": amount for name, amount in row.judge_usage.items()}
    return (
        _keys(row, *_LABELS, *_COUNTS, "incomplete", "stopped_early")
        | _flat(figures)
        | row.usage
        | judging
        | {f"seconds_{name}": value for name, value in row.seconds or ()}
        | {"calls_per_sample": row.per_sample.get("calls"), "cost_per_1000": row.cost_per_1000}
    )


def _keys(stored: object, *names: str) -> dict[str, JSON]:
    return {name: getattr(stored, name) for name in names}


def _flat(figures: dict[str, Interval]) -> dict[str, JSON]:
    ends = (("value", ""), ("low", "_low"), ("high", "_high"))
    return {name + suffix: getattr(figure, end) for name, figure in figures.items() for end, suffix in ends}


def _csv(summary: Summary) -> str:
    """Write one table, with shares from 0 to 1: the analysis that was asked for, or else the results."""
    results, breakdown = summary.results, summary.breakdown
    labels = [_keys(row, *_LABELS, "incomplete") for row in results]
    if summary.correlations:
        rows = [
            _keys(each, "task", "strategy", "decoding", "metric", "benchmark", "n")
            | _flat({"pearson": each.pearson, "spearman": each.spearman})
            for each in summary.correlations
        ]
    elif summary.suspects is not None:
        rows = [
            {key: value if isinstance(value, str) else to_json(value).decode() for key, value in each}
            for each in summary.suspects
        ]
    elif not breakdown:
        rows = list(map(flat_row, results))
    elif breakdown.by == "path":
        rows = [
            labels[i] | {"path": path} | found.model_dump(exclude_unset=True)
            for i, row in enumerate(results)
            for path, found in row.paths.items()
        ]
    elif not breakdown.parts and breakdown.by == "confidence":
        rows = [
            labels[i] | {"path": path} | _keys(found, *Acceptance.model_fields)
            for i, row in enumerate(results)
            if row.confidence
            for path, found in ({"": row.confidence} | row.confidence.paths).items()
        ]
    elif breakdown.by == "error":
        rows = [
            labels[i] | {"error": kind, unit: n}
            for i, row in enumerate(results)
            for unit, counts in (("answers", row.errors), ("count", row.totals))
            for kind, n in counts.items()
        ]
    else:
        rows = [
            labels[part.row] | {"by": breakdown.by} | _keys(part, "value", *_COUNTS) | _flat(part.metrics)
            for part in breakdown.parts
        ]
    header = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    lines: list[list[JSON]] = [header, *([row.get(key) for key in header] for row in rows)]
    for cells in lines:
        writer.writerow([escape.spreadsheet(cell) if isinstance(cell, str) else cell for cell in cells])
    return buffer.getvalue().removesuffix("\n")
