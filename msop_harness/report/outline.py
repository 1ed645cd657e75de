"""What a printed report holds, and in which order."""

from collections.abc import Iterator

from msop_harness.analysis.options import ReportOptions, Rows, first_row, tasks_of
from msop_harness.store.results import Breakdown, Summary

from .blocks import Paragraph, Table
from .tables import breakdowns, confidence, figures
from .tables.differences import correlations, differences
from .tables.mistakes import mistake_tables
from .tables.overview import overviews
from .tables.paper import paper_tables
from .words.constraint import constraint_details
from .words.notes import notes
from .words.verdict import verdict

_FIELDS_IN_DETAILS = 5


def report_blocks(summary: Summary, options: ReportOptions, *, captioned: bool) -> Iterator[Table | Paragraph]:
    """`captioned` tables each stand alone, as a paper's must."""
    tasks = tasks_of(summary)
    if options.paper or captioned:
        groups_first = sorted(tasks, key=lambda task: not first_row(tasks[task]).members)
        for task in groups_first:
            yield from paper_tables(task, tasks[task], summary, options)
    else:
        yield from overviews(summary, options)
    for task, rows in tasks.items():
        if sentences := list(verdict(rows, summary)):
            if len(tasks) > 1:
                sentences[0] = f"{task}: {sentences[0]}"
            yield Paragraph(sentences)
    yield from (Paragraph([note]) for note in notes(summary, details=options.details))
    for task, rows in tasks.items():
        if any(row.trace for row in rows.values()):
            yield figures.traces(task, rows)
        if options.details:
            yield figures.prices(task, rows)
            yield differences(task, rows, summary)
            yield from (Paragraph([each]) for each in constraint_details(rows, summary))
            yield figures.all_figures(task, rows)
        if summary.breakdown:
            yield _breakdown(task, rows, summary.breakdown, options)
        if captioned:  # Values may be in any script, which a paper's LaTeX could not set.
            continue
        if summary.breakdown and summary.breakdown.by == "path":
            yield from mistake_tables(task, rows)
        elif options.details:
            yield from mistake_tables(task, rows, _FIELDS_IN_DETAILS)
    if summary.suspects is not None:
        table = confidence.suspect_labels(summary.suspects)
        yield table if table.rows else Paragraph(table.notes)
    if summary.correlations:
        yield correlations(summary.correlations)


def _breakdown(task: str, rows: Rows, breakdown: Breakdown, options: ReportOptions) -> Table:
    if breakdown.by == "path":
        return breakdowns.by_path(task, rows)
    if breakdown.by == "error":
        return breakdowns.by_error(task, rows)
    if breakdown.parts:
        return breakdowns.by_key(task, rows, breakdown, options.columns(rows.values()))
    return confidence.acceptance(task, rows)
