"""The tables of paired differences between rows, and of correlations with other benchmarks."""

from collections.abc import Sequence

from msop_harness.analysis.options import Rows
from msop_harness.analysis.statistics.ratios import ALPHA
from msop_harness.report.blocks import Cell, Table
from msop_harness.report.number_format import amount_cell, difference_cell, estimate_cell, p_value_cell, unit_of
from msop_harness.report.row_names import labels_of, names_of
from msop_harness.store.results import Correlation, Summary


def differences(task: str, rows: Rows, summary: Summary) -> Table:
    names, labels = names_of(rows), labels_of(rows)
    best = {each.figure: each.best for each in summary.rankings if each.best in rows}
    body: list[list[Cell]] = []
    own = [each for each in summary.comparisons if each.a in rows]
    figures = list(dict.fromkeys([*best, *(each.metric for each in own)]))
    units = {figure: unit_of(figure, rows.values()) for figure in figures}
    sections: dict[int, str] = {}
    for each in sorted(own, key=lambda each: (figures.index(each.metric), each.a)):
        factors = sum(a != b for a, b in zip(labels[each.a], labels[each.b], strict=True))
        if factors == 1 or best.get(each.metric, each.a) in (each.a, each.b):
            if (heading := f"{each.metric}, against {names[each.a]}:") not in sections.values():
                sections[len(body)] = heading
            better = ((each.delta or 0) > 0) == rows[each.a].scale(each.metric).higher_is_better
            outcome = ("better" if better else "worse") if each.p_adjusted < ALPHA else "not significant"
            body.append([
                names[each.b], amount_cell(each.n, "d"), difference_cell(each, units[each.metric]),
                p_value_cell(each.p), p_value_cell(each.p_adjusted), outcome,
            ])  # fmt: skip
    note = (
        "Rows that differ in one thing, and each row against the best, paired on the n samples that both have. "
        "Holm's p corrects for all this task's comparisons of a figure, which results.json lists."
    )
    header = ["row", "n", "difference", "p", "Holm", "at 5%"]
    caption = f"Paired differences on {task}, with 95% intervals."
    return Table(f"{task}: differences", header, body, notes=[note], caption=caption, sections=sections)


def correlations(found: Sequence[Correlation]) -> Table:
    body: list[list[Cell]] = [
        [
            f"{each.task}, {each.strategy}, {each.decoding}", each.metric, each.benchmark, str(each.n),
            estimate_cell(each.pearson, ""), estimate_cell(each.spearman, ""),
        ]
        for each in found
    ]  # fmt: skip
    header = ["rows", "figure", "benchmark", "n", "Pearson", "Spearman"]
    return Table("correlations across models", header, body, labels=3)
