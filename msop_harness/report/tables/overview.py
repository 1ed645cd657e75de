"""The table that a report opens with: each row's figures, its standing and its price."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from msop_harness.analysis.options import ReportOptions, Rows, tasks_of
from msop_harness.analysis.ranking import is_void, rankings_of, shortfall, standings
from msop_harness.report.blocks import Cell, Table, counted, labels_of, way
from msop_harness.report.number_format import Shown, amount, shown, titled, unit_of
from msop_harness.report.words.verdict import deciding
from msop_harness.store.comparisons import Ranking
from msop_harness.store.results import Result, Summary

_MARKS = {
    "best": ("*", "best"),
    "indistinct": ("~", "cannot be told from it"),
    "better": ("+", "better on the samples that it has"),
    "unpaired": ("?", "not compared"),
}
COST, LATENCY = "$/1,000", "p50 s"


def overviews(summary: Summary, options: ReportOptions) -> Iterator[Table]:
    """One table for all the tasks that show the same figures."""
    alike: dict[tuple[str, ...], list[Rows]] = {}
    for rows in tasks_of(summary).values():
        alike.setdefault(tuple(options.columns(rows.values())), []).append(rows)
    tables = [_overview(figures, tasks, summary) for figures, tasks in alike.items()]
    used = {row[0] for table in tables for row in table.rows}
    legend = ["Percent, with 95% intervals."]
    if marks := [f"{mark} {meaning}" for mark, meaning in _MARKS.values() if mark in used]:
        legend.append(f"{'; '.join(marks)} (paired tests at 5%, Holm).")
    yield from tables[:-1]
    yield from (replace(table, notes=[" ".join(legend)]) for table in tables[-1:])


def _overview(figures: Sequence[str], tasks: list[Rows], summary: Summary) -> Table:
    every = {index: row for rows in tasks for index, row in rows.items()}
    keys = label_keys(every.values())
    model = {row.model for row in every.values()} if "strategy" in keys else set()
    keys = keys[len(model) == 1 :]
    uneven = any(map(is_uneven, tasks))
    prices = price_columns(every)
    body: list[list[Cell]] = []
    sections = {}
    for rows in tasks:
        first = next(iter(rows.values()))
        facts = [first.task, *[samples_of(first)] * (not is_uneven(rows)), *(model if len(model) == 1 else ())]
        sections[len(body)] = ", ".join(facts)
        places, labels = standings(deciding(rows, summary), rows), label_cells(rows, keys)
        columns = [column(rows, figure, rankings_of(summary, rows).get(figure)) for figure in figures]
        body += [
            [
                _MARKS.get(places.get(index, ""), ("",))[0], *labels[index], *[size_of(row)] * uneven,
                *(replace(cells[index], worse=False) for cells in columns),
                *(cells[index] for cells in prices.values()),
            ]
            for index, row in rows.items()
        ]  # fmt: skip
    titles = [titled(figure, every.values()) for figure in figures]
    header = ["", *keys, *["n"] * uneven, *titles, *prices]
    title = sections.pop(0) if len(tasks) == 1 else ""
    return Table(title, header, body, len(keys) + 1, sections=sections, is_summary=True)


def label_keys(rows: Collection[Result]) -> list[str]:
    return ["model", *(key for key in ("strategy", "decoding") if any(way(getattr(row, key)) for row in rows))]


def label_cells(rows: Rows, keys: Sequence[str]) -> dict[int, list[str]]:
    places = [("model", "strategy", "decoding").index(key) for key in keys]
    return {index: [label[place] for place in places] for index, label in labels_of(rows).items()}


def column(rows: Rows, figure: str, ranking: Ranking | None) -> dict[int, Shown]:
    """The best stands out only among the complete rows that cover the most samples."""
    unit = unit_of(figure, rows.values())
    cells = {index: shown(row.metrics.get(figure), unit) for index, row in rows.items()}
    if ranking and not is_void(ranking, rows):
        top = cells[ranking.best].numbers[0]
        for index in (ranking.best, *ranking.indistinct):
            if cells[index].numbers[:1] == (top,) and not shortfall(rows[index], rows):
                cells[index] = replace(cells[index], best=True)
        cells |= {index: replace(cells[index], worse=True) for index in ranking.worse}
    return cells


def price_columns(rows: Rows) -> dict[str, dict[int, Shown]]:
    """Calls are shown only where they tell rows apart, and a price that is unknown only where there is one to pay."""
    calls = {index: row.per_sample.get("calls") for index, row in rows.items()}
    seconds = {index: row.seconds.p50 if row.seconds else None for index, row in rows.items()}
    unpriced = {index: Shown("n/a") for index, row in rows.items() if row.local and row.cost_per_1000 is None}
    columns = {}
    if set(calls.values()) - {None, 1}:
        columns["calls"] = {index: amount(each, ".3g") for index, each in calls.items()}
    if len(unpriced) < len(rows):
        columns[COST] = {index: amount(row.cost_per_1000, "$") for index, row in rows.items()} | unpriced
    if set(seconds.values()) != {None}:
        columns[LATENCY] = {index: amount(each, ".2f") for index, each in seconds.items()}
    return columns


def is_uneven(rows: Rows) -> bool:
    """Whether one count of samples cannot speak for all the rows."""
    sizes = {(row.samples, row.repeats) for row in rows.values()}
    return len(sizes) > 1 or any(row.incomplete or row.stopped_early for row in rows.values())


def samples_of(row: Result) -> str:
    whole = row.data.samples
    part = f"{row.samples:,} of {whole:,} samples" if isinstance(whole, int) and row.samples < whole else ""
    return (part or counted(row.samples, "sample")) + f" asked {row.repeats} times" * (row.repeats > 1)


def size_of(row: Result) -> str:
    state = " incomplete" * row.incomplete + " stopped early" * row.stopped_early
    return f"{row.samples}{f'x{row.repeats}' * (row.repeats > 1)}{state}"
