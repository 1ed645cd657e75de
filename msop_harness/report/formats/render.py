"""The report as text: for a terminal, Markdown, LaTeX, CSV and JSON."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest

from msop_harness.analysis.options import ReportOptions
from msop_harness.base import escape
from msop_harness.base.codec import JSON, to_json
from msop_harness.core import released
from msop_harness.report.blocks import Cell, Paragraph, Table
from msop_harness.report.outline import contents
from msop_harness.report.words.notes import warnings
from msop_harness.store.confidence import Acceptance
from msop_harness.store.results import Interval, Result, Summary
from msop_harness.store.writer import as_json

from . import latex, terminal

_LABELS = ("task", "model", "strategy", "decoding")
_COUNTS = ("samples", "failed", "unsupported", "truncated", "refused")


def render(summary: Summary, form: str, options: ReportOptions, *, warn: bool = True) -> str:
    """`warn` is for text that goes where the log does not."""
    if form == "json":
        return json.dumps(as_json(summary), indent=1)
    if form == "csv":
        return _csv(summary)
    parts = [*contents(summary, options, captioned=form == "latex")]
    parts += [Paragraph([f"Warning: {each}"]) for each in warnings(summary) if warn]
    formats: dict[str, tuple[Callable[[Table], Iterator[str]], Callable[[Paragraph], Iterator[str]]]] = {
        "table": (terminal.table, terminal.paragraph),
        "markdown": (_markdown, _markdown_paragraph),
        "latex": (partial(latex.table, labels=set()), latex.paragraph),
    }
    draw_table, draw_paragraph = formats[form]
    lines: list[str] = []
    follows_words = False
    for part in parts:
        if isinstance(part, Paragraph):
            lines += [*[""] * (form == "markdown" or not follows_words), *draw_paragraph(part)]
        elif part.rows:
            lines += ["", *draw_table(part)]
        follows_words = isinstance(part, Paragraph)
    return "\n".join(lines[1:])


def _markdown(table: Table) -> Iterator[str]:
    def cell(content: Cell) -> str:
        if isinstance(content, str):
            return escape.markdown(content)
        value = f"**{content.value}**" if content.best else escape.markdown(content.value) + "†" * content.worse
        return f"{value} [{content.interval}]" if content.interval else value

    if table.title:
        yield f"### {escape.markdown(table.title)}\n"
    header = (f"{span} {name}" for span, name in zip_longest(table.spans, table.header, fillvalue=""))
    yield f"| {' | '.join(map(cell, header))} |"
    yield f"|{' --- |' * table.labels}{' ---: |' * (len(table.header) - table.labels)}"
    for place, row in enumerate(table.rows):
        if place in table.sections:
            before = int(not table.header[0])
            yield f"|{' |' * before} **{cell(table.sections[place])}** |{' |' * (len(row) - 1 - before)}"
        yield f"| {' | '.join(map(cell, row))} |"
    yield from (f"\n{escape.markdown(note)}" for note in (table.legend, *table.notes) if note)


def _markdown_paragraph(paragraph: Paragraph) -> Iterator[str]:
    yield escape.markdown(" ".join(paragraph.sentences))


def flat_row(row: Result) -> dict[str, JSON]:
    """A result as scalars only: each figure, with `_low` and `_high`, beside the labels, counts and usage."""
    figures = row.metrics | {name: note.right for name, note in row.notes.items() if note.right}
    judging = {f"judge_{name}": amount for name, amount in row.judge_usage.items()}
    return (
        _keys(row, *_LABELS, *_COUNTS, "incomplete", "stopped_early")
        | _flat(figures)
        | row.usage
        | judging
        | {f"seconds_{name}": value for name, value in row.seconds or ()}
        | {"calls_per_sample": row.per_sample.get("calls"), "cost_per_1000": row.cost_per_1000}
        | released.flat_keys(row.notes)
    )


def _keys(stored: object, *names: str) -> dict[str, JSON]:
    return {name: getattr(stored, name) for name in names}


def _flat(figures: dict[str, Interval]) -> dict[str, JSON]:
    ends = (("value", ""), ("low", "_low"), ("high", "_high"))
    return {name + suffix: getattr(figure, end) for name, figure in figures.items() for end, suffix in ends}


def _csv(summary: Summary) -> str:
    """One table, with shares from 0 to 1: the analysis that was asked for, or else the results."""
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
