"""Which row is best, and which rows are not significantly different from it."""

from collections.abc import Sequence
from typing import NamedTuple

from msop_harness.store.comparisons import Comparison, Difference, Ranking
from msop_harness.store.results import Result, Summary

from .options import Rows

_QUICKER, _LEAST_SECONDS_SAVED = 0.5, 0.25
"""Load and the time of day alone can make one row's answers take up to twice as long as another's."""


class Cheapest(NamedTuple):
    row: int
    prices: dict[int, float]
    """The price of each row that was considered and has one."""
    in_dollars: bool
    """If this is false, the prices are seconds."""


def best_row(rows: Rows, figure: str) -> int | None:
    """Choose among the complete rows that cover the most samples, or among all if none is complete."""
    if not (values := _merits(rows, figure)):
        return None
    complete = [index for index in values if not rows[index].incomplete]
    most = max((rows[index].samples for index in complete), default=0)
    return max([index for index in complete if rows[index].samples == most] or values, key=values.__getitem__)


def _merits(rows: Rows, figure: str) -> dict[int, float]:
    """Give each row's figure, with its sign turned where lower is better."""
    found = {index: row.metrics[figure].value for index, row in rows.items() if figure in row.metrics}
    return {index: _sign(rows[index], figure) * value for index, value in found.items() if value is not None}


def _sign(row: Result, figure: str) -> int:
    return 1 if row.scale(figure).higher_is_better else -1


def rank(rows: Rows, figure: str, comparisons: Sequence[Comparison]) -> Ranking | None:
    if (best := best_row(rows, figure)) is None:
        return None
    values, sign = _merits(rows, figure), _sign(rows[best], figure)
    ranking = Ranking(task=rows[best].task, figure=figure, best=best, indistinct=[], worse=[], better=[], unpaired=[])
    own = [each for each in comparisons if each.metric == figure and best in (each.a, each.b)]
    for index in sorted(rows.keys() - {best}, key=lambda index: (-values.get(index, 0), index)):
        if (test := comparison_of(own, best, index, figure)) is None or test.p_adjusted is None:
            ranking.unpaired.append(index)
        elif not test.significant:
            ranking.indistinct.append(index)
        elif sign * (test.delta or 0) > 0:
            ranking.better.append(index)
        else:
            ranking.worse.append(index)
    return ranking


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
    """Choose among the best and the whole rows that are not significantly different from it: by cost, or else by time.

    It takes two different prices to call one the lowest.
    """
    close = [index for index in (ranking.best, *ranking.indistinct) if not is_partial(rows[index], rows)]
    if ranking.best not in close:
        return None
    costs = {index: cost for index in close if (cost := rows[index].cost_per_1000) is not None}
    if ranking.best in costs and len(set(costs.values())) > 1:
        return Cheapest(min(costs, key=costs.__getitem__), costs, in_dollars=True)
    times = {index: time for index in close if (latency := rows[index].seconds) and (time := latency.p50) is not None}
    if ranking.best not in times or (costs and len(costs) < len(close)):
        return None
    quickest = min(times, key=times.__getitem__)
    is_clear = times[quickest] <= min(_QUICKER * times[ranking.best], times[ranking.best] - _LEAST_SECONDS_SAVED)
    return Cheapest(quickest, times, in_dollars=False) if is_clear else None


def standings(ranking: Ranking | None, rows: Rows) -> dict[int, str]:
    """Give the key of the ranking under which each row stands. None is the best if none scored, or none is complete."""
    if not ranking or rows[ranking.best].incomplete:
        return {}
    kinds = ("indistinct", "worse", "better", "unpaired")
    places = {index: kind for kind in kinds for index in getattr(ranking, kind)}
    return places | {ranking.best: "indistinct" if nothing_scored(ranking, rows) else "best"}


def nothing_scored(ranking: Ranking, rows: Rows) -> bool:
    row = rows[ranking.best]
    values = (each.metrics[ranking.figure].value for each in rows.values() if ranking.figure in each.metrics)
    return row.scale(ranking.figure).higher_is_better and not any(values)
