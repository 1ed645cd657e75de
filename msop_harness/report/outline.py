"""What a printed report holds, and in which order."""

from collections.abc import Iterator

from msop_harness.analysis.options import ReportOptions, Rows, tasks_of
from msop_harness.store.results import Summary

from .blocks import Paragraph, Table
from .tables import confidence, details
from .tables.overview import overviews
from .tables.paper import paper_tables
from .words import notes
from .words.verdict import verdict


def contents(summary: Summary, options: ReportOptions, *, captioned: bool) -> Iterator[Table | Paragraph]:
    """`captioned` tables each stand alone, as a paper's must."""
    tasks = tasks_of(summary)
    if options.paper or captioned:
        for task, rows in sorted(tasks.items(), key=lambda each: not next(iter(each[1].values())).members):
            yield from paper_tables(task, rows, summary, options)
    else:
        yield from overviews(summary, options)
    for task, rows in tasks.items():
        if said := list(verdict(rows, summary)):
            yield Paragraph([f"{task}: {said[0]}" if len(tasks) > 1 else said[0], *said[1:]])
    yield from (Paragraph([note]) for note in notes.notes(summary, details=options.details))
    for task, rows in tasks.items():
        if any(row.trace for row in rows.values()):
            yield details.traces(task, rows)
        if options.details:
            yield details.prices(task, rows)
            yield details.differences(task, rows, summary)
            yield from (Paragraph([each]) for each in details.ablations(rows, summary))
            yield details.all_figures(task, rows)
        yield from _asked_for(task, rows, summary, options)
    if summary.suspects is not None:
        table = confidence.suspect_labels(summary.suspects)
        yield table if table.rows else Paragraph(table.notes)
    if summary.correlations:
        yield details.correlations(summary.correlations)


def _asked_for(task: str, rows: Rows, summary: Summary, options: ReportOptions) -> Iterator[Table]:
    if not (found := summary.breakdown):
        return
    if found.by == "path":
        yield details.paths(task, rows)
    elif found.by == "error":
        yield details.errors(task, rows)
    elif found.parts:
        yield details.breakdown(task, rows, found, options.columns(rows.values()))
    else:
        yield confidence.acceptance(task, rows)
