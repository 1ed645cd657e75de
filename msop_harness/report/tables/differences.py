"""The tables of paired differences between rows, and of correlations with other benchmarks."""

from collections.abc import Sequence

from msop_harness.analysis.options import Rows
from msop_harness.analysis.ranking import comparison_of, rankings_of
from msop_harness.report.blocks import Cell, Table
from msop_harness.report.number_format import amount_cell, difference_cell, estimate_cell, p_value_cell, unit_of
from msop_harness.report.row_names import names_of, with_state
from msop_harness.store.results import Correlation, Summary


def differences(task: str, rows: Rows, summary: Summary) -> Table:
    """Set each row against the best, on each figure that the report ranks."""
    names = names_of(rows)
    body: list[list[Cell]] = []
    sections: dict[int, str] = {}
    for figure, ranking in rankings_of(summary, rows).items():
        own = [each for each in summary.comparisons if each.metric == figure and ranking.best in (each.a, each.b)]
        sections[len(body)] = f"{figure}, against {with_state(names[ranking.best], rows[ranking.best])}:"
        for index, name in names.items():
            if test := comparison_of(own, ranking.best, index, figure):
                outcome = "better" if index in ranking.better else "worse" if test.significant else "not significant"
                body.append([
                    with_state(name, rows[index]), amount_cell(test.n, "d"),
                    difference_cell(test, unit_of(figure, rows.values())), p_value_cell(test.p_adjusted),
                    "" if test.p_adjusted is None else outcome,
                ])  # fmt: skip
    note = (
        "Each row is paired with the best on the n samples that both have. A figure's intervals hold together at 95%, "
        "and its p-values are corrected in the same way. results.json has every pair of rows."
    )
    header = ["row", "n", "difference", "p", "at 5%"]
    caption = f"Paired differences from the best row on {task}, with simultaneous 95% intervals."
    return Table(f"{task}: against the best", header, body, notes=[note], caption=caption, sections=sections)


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
