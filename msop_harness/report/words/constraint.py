"""What the constraint did: in short for the verdict, and in full for `--details`."""

from collections.abc import Iterator

from msop_harness.analysis.options import Rows
from msop_harness.analysis.ranking import comparison_of
from msop_harness.analysis.statistics.ratios import ALPHA
from msop_harness.report.number_format import difference_cell, format_difference, format_dollars, unit_of
from msop_harness.report.row_names import labels_of, row_name
from msop_harness.report.words.grammar import counted
from msop_harness.store.comparisons import Ablation, Comparison
from msop_harness.store.results import Result, Summary


def constraint_verdict(ablations: list[Ablation], figure: str, rows: Rows, summary: Summary) -> Iterator[str]:
    judged = [each for each in ablations if each.repaired is not None]
    if judged:
        repaired, broken = sum(each.repaired or 0 for each in judged), sum(each.broken or 0 for each in judged)
        answers = counted(sum(each.answers for each in judged), "answer")
        yield f"The constraint repaired {repaired:,} and broke {broken:,} of {answers}."
    subject = "It" if judged else "The constraint"
    found = (comparison_of(summary.comparisons, each.free, each.constrained, figure) for each in ablations)
    tests = list(filter(None, found))
    if tests and len(ablations) == 1:
        change = format_difference(tests[0], unit_of(figure, rows.values()))
        yield f"{subject} changed {figure} by {change}, which is {_significance(tests[0])}."
    elif effects := _significant_effects(tests, figure, rows):
        yield f"{subject} significantly {' and '.join(effects)}."
    elif tests and judged:
        yield f"No change in {figure} is significant."
    elif tests:
        yield f"No change in {figure} by the constraint is significant."
    if unsupported := sum(each.unsupported for each in ablations):
        yield f"The backend could not take {counted(unsupported, 'request')} under it; those count as misses."


def _significance(test: Comparison) -> str:
    if test.p_adjusted < ALPHA:
        return "significant"
    return "not significant after Holm's correction" if test.p < ALPHA else "not significant"


def _significant_effects(tests: list[Comparison], figure: str, rows: Rows) -> list[str]:
    effects: list[str] = []
    for verb, rose in (("raised", True), ("lowered", False)):
        own = [test for test in tests if test.p_adjusted < ALPHA and ((test.delta or 0) > 0) == rose]
        if not own:
            continue
        whom = f"{len(own)} of {len(tests)} pairs of rows"
        if len(own) == 1:
            whom = f"{_pair_name(own[0].a, rows)} ({difference_cell(own[0], unit_of(figure, rows.values())).value})"
        effects.append(f"{verb} {'it' if effects else figure} for {whom}")
    return effects


def _pair_name(index: int, rows: Rows) -> str:
    model, strategy, _ = labels_of(rows)[index]
    return row_name(model, strategy)


def constraint_details(rows: Rows, summary: Summary) -> Iterator[str]:
    for each in summary.ablations:
        if each.free in rows:
            yield f"{_pair_name(each.free, rows)}: {' '.join(ablation_sentences(each, rows[each.free]))}"


def ablation_sentences(found: Ablation, row: Result) -> Iterator[str]:
    """Say all that the constraint did to one pair of rows."""
    if found.repaired is not None:
        yield f"Of {found.answers} answers, the constraint repaired {found.repaired} and broke {found.broken}."
        if both := found.both_valid:
            change = format_difference(both, unit_of(both.metric, [row]))
            yield f"Where both answers were valid (n = {both.n}), {both.metric} changed by {change}."
        else:
            yield "No sample had a valid answer both ways."
    if found.unsupported:
        yield f"The backend could not take {found.unsupported} more; they count as misses, not as broken."
    if supported := found.supported:
        changes = ", ".join(
            f"{each.metric} {format_difference(each, unit_of(each.metric, [row]))}" for each in supported
        )
        yield f"On the samples that both rows support (n = {supported[0].n}): {changes}."
    effects = []
    for amounts, show in (
        (found.output_tokens, "{:,.0f} output tokens".format),
        (found.seconds, "{:,.1f} s".format),
        (found.cost, format_dollars),
    ):
        if amounts and amounts["free"]:
            more = amounts["constrained"] - amounts["free"]
            effects.append(f"{'saved' if more < 0 else 'added'} {show(abs(more))} ({more / amounts['free']:+.0%})")
    if effects:
        yield f"It {', '.join(effects)}."
