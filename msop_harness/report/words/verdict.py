"""A task's verdict in words: which row is best, how sure that is, at what price, and what the constraint did."""

import math
from collections.abc import Iterator

from msop_harness.analysis.options import Rows
from msop_harness.analysis.ranking import ALPHA, between, is_void, rankings_of, samples_needed, shortfall
from msop_harness.report.blocks import counted, labels_of, listed, named, names_of
from msop_harness.report.number_format import change, dollars, points, shown, unit_of
from msop_harness.store.comparisons import Ablation, Ranking
from msop_harness.store.results import Interval, Result, Summary

_MOST_CHARACTERS = 70
"""Of a list of names. Past that, the rows are counted, and the table marks them."""
_QUICKER = 0.9
"""The share of the best row's time above which a saving may be noise."""


def verdict(rows: Rows, summary: Summary) -> Iterator[str]:
    ranking = deciding(rows, summary)
    if ranking and is_void(ranking, rows):
        yield f"No row scores above 0 on {ranking.figure}."
    elif ranking:
        yield from _best(ranking, rows, summary)
    elif len(rows) > 1:
        yield "No row is called the best, as the rows cannot be compared."
    yield from _until(rows)
    if ablations := [each for each in summary.ablations if each.free in rows]:
        yield " ".join(_constraint(ablations, ranking, rows, summary))


def deciding(rows: Rows, summary: Summary) -> Ranking | None:
    first = next((each.figure for each in summary.rankings if each.best in rows), "")
    return rankings_of(summary, rows).get(first)


def _some(indices: list[int], rows: Rows) -> str:
    names = names_of(rows)
    text = listed([names[index] for index in indices])
    return text if len(text) <= _MOST_CHARACTERS or len(indices) == 1 else f"{len(indices)} others"


def _best(ranking: Ranking, rows: Rows, summary: Summary) -> Iterator[str]:
    figure, best, names = ranking.figure, rows[ranking.best], names_of(rows)
    value, sign = best.metrics[figure].value or 0, 1 if best.scale(figure).higher_is_better else -1
    ahead = [
        index for index in (*ranking.better, *ranking.indistinct)
        if index in ranking.better or sign * ((rows[index].metrics[figure].value or 0) - value) > 0
    ]  # fmt: skip
    among = " of the complete rows with the most samples" * bool(ahead and not shortfall(best, rows))
    but = f", but it {why}" if (why := shortfall(best, rows)) else ", but it stopped early" * best.stopped_early
    score = shown(best.metrics[figure], unit_of(figure, rows.values())).value
    yield f"Best on {figure}{among} is {names[ranking.best]}, at {score}{but}."
    if ranking.indistinct:
        worse = f"It beats {counted(len(ranking.worse), 'row')}; " * bool(ranking.worse)
        few = f": that takes {needed} samples or more" if (needed := samples_needed(ranking, summary)) else ""
        close = f"{worse}{_some(ranking.indistinct, rows)} cannot be told from it{few}."
        yield " ".join([close, *_cheapest(ranking, rows, summary)])
    elif ranking.worse:
        others = (
            _some(ranking.worse, rows) if ranking.better or ranking.unpaired or len(rows) == 2 else "every other row"
        )
        yield f"It is significantly better than {others}."
    for index in ahead:
        how = "is significantly better on the samples that both have" if index in ranking.better else "scores better"
        yield f"{names[index]} {how}, but {shortfall(rows[index], rows) or 'not over all its samples'}."
    if ranking.unpaired:
        yield f"It could not be compared with {_some(ranking.unpaired, rows)}."


def cheapest(ranking: Ranking, rows: Rows) -> tuple[int, dict[int, float], bool] | None:
    """Of the best and those that cannot be told from it; with their prices, and whether those are dollars or time."""
    close = [ranking.best, *ranking.indistinct]
    costs = {index: cost for index in close if (cost := rows[index].cost_per_1000) is not None}
    prices = costs or {index: time for index in close if (time := rows[index].per_sample.get("seconds")) is not None}
    if not (prices and close[1:]):
        return None
    index = min(prices, key=prices.__getitem__)
    if not costs and index != ranking.best and prices[index] > _QUICKER * prices.get(ranking.best, math.inf):
        return None
    return index, prices, bool(costs)


def _cheapest(ranking: Ranking, rows: Rows, summary: Summary) -> Iterator[str]:
    if not (found := cheapest(ranking, rows)):
        return
    index, prices, is_money = found
    price = dollars if is_money else "{:.3g} s".format
    word, each = ("cheapest", "for 1,000") if is_money else ("quickest", "a sample")
    which = (
        "these" if len(prices) > len(ranking.indistinct) else f"those with a known {'price' if is_money else 'time'}"
    )
    if index == ranking.best:
        yield f"Of {which} the best is also the {word}, at {price(prices[index])} {each}."
        return
    against = f" against {price(prices[ranking.best])}" if ranking.best in prices else ""
    test = between(summary.comparisons, ranking.best, index, ranking.figure)
    higher = rows[index].scale(ranking.figure).higher_is_better
    score = shown(rows[index].metrics[ranking.figure], unit_of(ranking.figure, rows.values())).value
    if test is None or test.low is None or test.high is None:
        risk = f"It scores {score}, on too few samples to say how much worse it could be"
    else:
        loss = shown(Interval(value=max(0.0, -test.low if higher else test.high)), unit_of(test.metric, rows.values()))
        risk = f"It scores {score}, and could be up to {loss.value}{' points' * loss.share} worse"
    but = f". It {why}" if (why := shortfall(rows[index], rows)) else ""
    who = f"The {word} of {which} is {names_of(rows)[index]}"
    if against and ranking.indistinct == [index]:
        who = f"That row is {'cheaper' if is_money else 'quicker'}"
    yield f"{who}, at {price(prices[index])}{against} {each}. {risk}{but}."


def _constraint(ablations: list[Ablation], ranking: Ranking | None, rows: Rows, summary: Summary) -> Iterator[str]:
    if judged := [each for each in ablations if each.repaired is not None]:
        repaired, broken = sum(each.repaired or 0 for each in judged), sum(each.broken or 0 for each in judged)
        answers = counted(sum(each.answers for each in judged), "answer")
        yield f"The constraint repaired {repaired:,} and broke {broken:,} of {answers}."
    subject, figure = "It" if judged else "The constraint", ranking.figure if ranking else ""
    tests = [test for each in ablations if (test := between(summary.comparisons, each.free, each.constrained, figure))]
    unit, labels = unit_of(figure, rows.values()), labels_of(rows)
    if len(ablations) == 1 and tests:
        sure = "significant" if tests[0].p_adjusted < ALPHA else "not significant"
        after = " after Holm's correction" * (tests[0].p < ALPHA <= tests[0].p_adjusted)
        yield f"{subject} changed {figure} by {points(tests[0], unit)}, which is {sure}{after}."
    elif tests:
        effects: list[str] = []
        for verb, rose in (("raised", True), ("lowered", False)):
            own = [test for test in tests if test.p_adjusted < ALPHA and ((test.delta or 0) > 0) == rose]
            if len(own) == 1:
                whom = f"{named(*labels[own[0].a][:2])} ({change(own[0], unit).value})"
            else:
                whom = f"{len(own)} of {len(tests)} pairs of rows"
            effects += [f"{verb} {'it' if effects else figure} for {whom}"] * bool(own)
        yield (
            f"{subject} significantly {' and '.join(effects)}."
            if effects
            else (f"No change in {figure} {'' if judged else 'by the constraint '}is significant.")
        )
    if unsupported := sum(each.unsupported for each in ablations):
        yield f"The backend could not take {counted(unsupported, 'request')} under it; those count as misses."


def _until(rows: Rows) -> Iterator[str]:
    """How `--until` ended, and what it saved."""
    names, stops = names_of(rows), {index: row.until for index, row in rows.items() if row.until}
    for stop in {(each.figure, each.seed, each.outcome): each for each in stops.values()}.values():
        own = [index for index, each in stops.items() if each.model_copy(update={"dropped": stop.dropped}) == stop]
        left = listed([names[index] for index in own if not stops[index].dropped])
        margin = shown(Interval(value=stop.margin), unit_of(stop.figure, rows.values()))
        ending = {
            "decided": f"{left} is the best",
            "margin": f"{left} are within {margin.value}{' points' * margin.share} of each other",
            "data": f"the data ran out with {left} undecided",
            "cap": f"the cap ran out with {left} undecided",
            "failed": f"a model stopped with {left} undecided",
        }[stop.outcome]
        asked, whole = sum(rows[index].answers for index in own), sum(_whole(rows[index]) for index in own)
        costs = [(rows[index].cost_per_1000, _whole(rows[index]) - rows[index].answers) for index in own]
        saved = f", about {dollars(sum((cost or 0) * n for cost, n in costs) / 1000)}" * all(cost for cost, _ in costs)
        yield (
            f"--until {stop.figure}: {ending}. It took {asked:,} of {whole:,} answers, which saved "
            f"{1 - asked / whole:.0%}{saved}. These are estimates, not the full scores, and their intervals and p hold "
            "at any stop."
        )


def _whole(row: Result) -> int:
    return row.selection.samples * row.repeats
