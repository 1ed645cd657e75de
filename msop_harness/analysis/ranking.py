"""Which row is best, and which rows are not significantly different from it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msop_harness.store.comparisons import Comparison, Difference, Ranking
from msop_harness.store.results import Result, Summary

from .options import Rows
from .statistics.ratios import ALPHA

_QUICKER = 0.9
"""A row that takes more than this share of the best row's time may be quicker by noise alone."""


class Cheapest(NamedTuple):
    row: int
    prices: dict[int, float]
    """The price of each row that was considered and has one."""
    in_dollars: bool
    """If this is false, the prices are seconds."""


def rank(rows: Rows, figure: str, comparisons: Sequence[Comparison]) -> Ranking | None:
    """The best is chosen by the data, so its tests hold only because Holm's correction was over every pair of rows."""
    found = {index: row.metrics[figure].value for index, row in rows.items() if figure in row.metrics}
    if not (values := {index: value for index, value in found.items() if value is not None}):
        return None
    sign = 1 if rows[next(iter(values))].scale(figure).higher_is_better else -1
    whole = [index for index in values if not is_partial(rows[index], rows)]
    best = max(whole or values, key=lambda index: sign * values[index])
    ranking = Ranking(task=rows[best].task, figure=figure, best=best, indistinct=[], worse=[], better=[], unpaired=[])
    own = [each for each in comparisons if each.metric == figure and best in (each.a, each.b)]
    for index in sorted(rows.keys() - {best}, key=lambda index: (-sign * values.get(index, 0), index)):
        if (test := comparison_of(own, best, index, figure)) is None:
            ranking.unpaired.append(index)
        elif test.p_adjusted >= ALPHA:
            ranking.indistinct.append(index)
        elif sign * (test.delta or 0) > 0:
            ranking.better.append(index)
        else:
            ranking.worse.append(index)
    return ranking


def samples_needed(ranking: Ranking, summary: Summary) -> int | None:
    """Give the fewest samples with which any two of its rows could differ significantly, if they have fewer.

    On n samples no p is under 2 / 2**n, and Holm's correction multiplies the least by the number of comparisons.
    """
    tests = [
        each
        for each in summary.comparisons
        if each.metric == ranking.figure and summary.results[each.a].task == ranking.task
    ]
    needed = math.floor(math.log2(2 * len(tests) / ALPHA)) + 1
    return needed if all(each.n < needed and each.p_adjusted >= ALPHA for each in tests) else None


def is_partial(row: Result, rows: Rows) -> bool:
    """Tell whether the row's figures stand for fewer answers than another row's could."""
    return row.incomplete or row.samples < max(each.samples for each in rows.values())


def comparison_of(comparisons: Sequence[Comparison], a: int, b: int, figure: str) -> Comparison | None:
    """Give row `b` minus row `a`, whichever way round it is stored."""
    for each in comparisons:
        if each.metric == figure and {each.a, each.b} == {a, b}:
            return each if each.a == a else each.model_copy(update={"a": a, "b": b} | _negated(each))
    return None


def _negated(found: Difference) -> dict[str, float | None]:
    ends = {"delta": found.delta, "low": found.high, "high": found.low}
    return {name: None if value is None else 0 - value for name, value in ends.items()}


def rankings_of(summary: Summary, rows: Rows) -> dict[str, Ranking]:
    """Give the rankings by figure, without those in which the best could be compared with no other row."""
    return {each.figure: each for each in summary.rankings if each.best in rows and len(each.unpaired) < len(rows) - 1}


def main_ranking(rows: Rows, summary: Summary) -> Ranking | None:
    """A task's first figure decides its verdict."""
    first = next((each.figure for each in summary.rankings if each.best in rows), "")
    return rankings_of(summary, rows).get(first)


def cheapest(ranking: Ranking, rows: Rows) -> Cheapest | None:
    """Choose among the best and the rows not significantly different from it: by cost, or else by time."""
    if not ranking.indistinct:
        return None
    close = [ranking.best, *ranking.indistinct]
    costs = {index: cost for index in close if (cost := rows[index].cost_per_1000) is not None}
    if costs:
        return Cheapest(min(costs, key=costs.__getitem__), costs, in_dollars=True)
    times = {index: time for index in close if (time := rows[index].per_sample.get("seconds")) is not None}
    if not times:
        return None
    quickest = min(times, key=times.__getitem__)
    if quickest != ranking.best and times[quickest] > _QUICKER * times.get(ranking.best, math.inf):
        return None
    return Cheapest(quickest, times, in_dollars=False)


def standings(ranking: Ranking | None, rows: Rows) -> dict[int, str]:
    """Give the key of the ranking under which each row stands. If no row scored at all, none is the best."""
    if not ranking:
        return {}
    kinds = ("indistinct", "worse", "better", "unpaired")
    places = {index: kind for kind in kinds for index in getattr(ranking, kind)}
    return places | {ranking.best: "indistinct" if nothing_scored(ranking, rows) else "best"}


def nothing_scored(ranking: Ranking, rows: Rows) -> bool:
    row = rows[ranking.best]
    values = (each.metrics[ranking.figure].value for each in rows.values() if ranking.figure in each.metrics)
    return row.scale(ranking.figure).higher_is_better and not any(values)
