"""Which row is best, and which rows cannot be told from it."""

import math
from collections.abc import Sequence

from msop_harness.store.comparisons import Comparison, Difference, Ranking
from msop_harness.store.results import Result, Summary

from .options import Rows

ALPHA = 0.05


def rank(rows: Rows, figure: str, comparisons: Sequence[Comparison]) -> Ranking | None:
    """The best is chosen by the data, so its tests hold only because Holm's correction was over every pair of rows."""
    found = {index: row.metrics[figure].value for index, row in rows.items() if figure in row.metrics}
    if not (values := {index: value for index, value in found.items() if value is not None}):
        return None
    sign = 1 if rows[next(iter(values))].scale(figure).higher_is_better else -1
    whole = [index for index in values if not shortfall(rows[index], rows)]
    best = max(whole or values, key=lambda index: sign * values[index])
    ranking = Ranking(task=rows[best].task, figure=figure, best=best, indistinct=[], worse=[], better=[], unpaired=[])
    own = [each for each in comparisons if each.metric == figure and best in (each.a, each.b)]
    for index in sorted(rows.keys() - {best}, key=lambda index: (-sign * values.get(index, 0), index)):
        if (test := between(own, best, index, figure)) is None:
            ranking.unpaired.append(index)
        elif test.p_adjusted >= ALPHA:
            ranking.indistinct.append(index)
        else:
            (ranking.better if sign * (test.delta or 0) > 0 else ranking.worse).append(index)
    return ranking


def samples_needed(ranking: Ranking, summary: Summary) -> int | None:
    """The fewest with which any two of its rows could differ significantly, if they have fewer.

    On n samples no p is under 2 / 2**n, and Holm's correction multiplies the least by the number of comparisons.
    """
    tests = [
        each
        for each in summary.comparisons
        if each.metric == ranking.figure and summary.results[each.a].task == ranking.task
    ]
    needed = math.floor(math.log2(2 * len(tests) / ALPHA)) + 1
    return needed if all(each.n < needed and each.p_adjusted >= ALPHA for each in tests) else None


def shortfall(row: Result, rows: Rows) -> str:
    """Why its figures do not stand for the same samples as the other rows', if they do not."""
    if row.incomplete:
        return "is incomplete"
    most = max(each.samples for each in rows.values())
    return f"covers only {row.samples:,} of {most:,} samples" if row.samples < most else ""


def between(comparisons: Sequence[Comparison], a: int, b: int, figure: str) -> Comparison | None:
    """Row `b` minus row `a`, whichever way round it is stored."""
    for each in comparisons:
        if each.metric == figure and {each.a, each.b} == {a, b}:
            return each if each.a == a else each.model_copy(update={"a": a, "b": b} | _negated(each))
    return None


def _negated(found: Difference) -> dict[str, float | None]:
    ends = {"delta": found.delta, "low": found.high, "high": found.low}
    return {name: None if value is None else 0 - value for name, value in ends.items()}


def rankings_of(summary: Summary, rows: Rows) -> dict[str, Ranking]:
    """By figure, without those in which the best could be compared with no other row."""
    return {each.figure: each for each in summary.rankings if each.best in rows and len(each.unpaired) < len(rows) - 1}


def standings(ranking: Ranking | None, rows: Rows) -> dict[int, str]:
    """Each row's place, by the name of its key in the ranking. A best of nothing at all is no best."""
    if not ranking:
        return {}
    kinds = ("indistinct", "worse", "better", "unpaired")
    places = {index: kind for kind in kinds for index in getattr(ranking, kind)}
    return places | {ranking.best: "indistinct" if is_void(ranking, rows) else "best"}


def is_void(ranking: Ranking, rows: Rows) -> bool:
    row = rows[ranking.best]
    values = (each.metrics[ranking.figure].value for each in rows.values() if ranking.figure in each.metrics)
    return row.scale(ranking.figure).higher_is_better and not any(values)
