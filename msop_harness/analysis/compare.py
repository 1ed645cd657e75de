"""Paired differences between rows, and what the constraint did."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from msop_harness.store import explanations
from msop_harness.store.comparisons import Ablation, Comparison, Difference, Unpaired
from msop_harness.store.naming import label
from msop_harness.store.results import Row

from .row_scores import ANSWERED, Indices, RowScores
from .statistics import bootstrap, sequences
from .statistics.ratios import Floats, difference, holm, paired_p


@dataclass(frozen=True)
class Pair:
    """Two rows, and the answers that they both have, in step."""

    a: RowScores
    b: RowScores
    in_a: Indices
    in_b: Indices

    def where(self, kept: NDArray[np.bool_]) -> "Pair":
        return Pair(self.a, self.b, self.in_a[kept], self.in_b[kept])

    def swapped(self) -> "Pair":
        return Pair(self.b, self.a, self.in_b, self.in_a)

    def answered(self) -> "Pair":
        """Keep the answers that the model itself gave in both rows."""
        return self.where(self.a.having(*ANSWERED)[self.in_a] & self.b.having(*ANSWERED)[self.in_b])

    def validity(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        return self.a.counts("schema_valid")[self.in_a, 0] > 0, self.b.counts("schema_valid")[self.in_b, 0] > 0

    @property
    def is_sequential(self) -> bool:
        return bool(self.a.row.until or self.b.row.until)

    def _sequence(self, figure: str) -> sequences.ConfidenceSequence:
        a, b = self.counts(figure)
        return sequences.sequence_of(b, a, repeats=self.a.row.repeats, share=self.a.row.is_share(figure))

    def delta(self, figure: str) -> Difference:
        if reduce := self.a.reducers.get(figure):
            delta, low, high = bootstrap.difference(reduce, *self._values(figure))
            low, high = (None, None) if self.is_sequential else (low, high)
        elif self.is_sequential:
            delta, low, high = self._sequence(figure).estimate()
        else:
            delta, low, high = difference(*self.counts(figure), share=self.a.row.scale(figure).unit == "%")
        return Difference(metric=figure, delta=delta, low=low, high=high, n=len(np.unique(self.a.owners[self.in_a])))

    def p(self, figure: str) -> float:
        reduce = self.a.reducers.get(figure)
        if self.is_sequential:
            return 1 if reduce else self._sequence(figure).p()
        return bootstrap.paired_p(reduce, *self._values(figure)) if reduce else paired_p(*self.counts(figure))

    def counts(self, figure: str) -> tuple[Floats, Floats]:
        return self.a.by_sample(figure, self.in_a), self.b.by_sample(figure, self.in_b, self.a.owners[self.in_a])

    def reduced(self, figure: str) -> tuple[float, float]:
        a, b = (self.a.reducers[figure]([each for own in side for each in own]) for side in self._values(figure))
        return a, b

    def _values(self, figure: str) -> tuple[bootstrap.Samples, bootstrap.Samples]:
        owners = self.a.owners[self.in_a]
        return self.a.values_by_sample(figure, self.in_a), self.b.values_by_sample(figure, self.in_b, owners)


def compare(
    rows: Sequence[RowScores], ranked: Mapping[str, Sequence[str]]
) -> tuple[list[Comparison], list[Ablation], list[Unpaired]]:
    """Compare every two rows of a task on its `ranked` figures, and related rows on all their headline figures."""
    comparisons, ablations, unpaired = [], [], []
    related = set(_related(rows))
    for i, j in combinations(range(len(rows)), 2):
        if rows[i].row.task != rows[j].row.task:
            continue
        pair = pair_up(rows[i], rows[j])
        if isinstance(pair, str):
            unpaired.append(Unpaired(a=i, b=j, reason=pair))
            continue
        row = rows[i].row
        everywhere = [*ranked[row.task], *(each.until.figure for each in (row, rows[j].row) if each.until)]
        for figure in dict.fromkeys([*row.headline, *everywhere]):
            if figure not in row.figures or not (figure in everywhere or (i, j) in related):
                continue
            if (found := pair.delta(figure)).delta is not None:
                comparisons.append(Comparison(a=i, b=j, p=pair.p(figure), **dict(found)))
        if is_ablation(rows[i], rows[j]):
            free_first = rows[i].row.decoding == "free"
            ablations.append(_ablation(pair, i, j) if free_first else _ablation(pair.swapped(), j, i))
    families: dict[tuple[str, str], list[Comparison]] = {}
    for each in comparisons:
        families.setdefault((rows[each.a].row.task, each.metric), []).append(each)
    for family in families.values():
        for each, adjusted in zip(family, holm([each.p for each in family]), strict=True):
            each.p_adjusted = adjusted
    return comparisons, ablations, unpaired


def values_figure(row: Row) -> str | None:
    """Name the figure that tells how right a valid answer is, if the row has that and `schema_valid`."""
    figure = next((each for each in row.figures if each in ("document_f1", "value_f1", "field_match")), None)
    return figure if "schema_valid" in row.figures else None


def is_ablation(a: RowScores, b: RowScores) -> bool:
    """Tell whether the rows differ only in that one is free and the other constrained."""
    same = (a.row.task, a.row.model, a.row.strategy) == (b.row.task, b.row.model, b.row.strategy)
    return same and {a.row.decoding, b.row.decoding} == {"free", "constrained"}


def _related(rows: Sequence[RowScores]) -> Iterator[tuple[int, int]]:
    """Rows are related if they differ in one factor, or if their models were never asked in the same way."""
    ways: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for each in rows:
        ways.setdefault((each.row.task, each.row.model), set()).add((each.row.strategy, each.row.decoding))
    for i, j in combinations(range(len(rows)), 2):
        a, b = rows[i].row, rows[j].row
        if a.task == b.task:
            apart = ways[a.task, a.model].isdisjoint(ways[b.task, b.model])
            if apart or (a.until and b.until) or sum(map(operator.ne, label(a), label(b))) == 1:
                yield i, j


def pair_up(a: RowScores, b: RowScores) -> Pair | str:
    """Pair the answers that both rows have, or say why the rows cannot be paired."""
    if reason := explanations.incomparable(a.row, b.row):
        return reason
    if a.faults or b.faults:
        return explanations.ONE_IS_FAULTY
    in_b = {
        (answer.sample, answer.repeat): index for index, answer in enumerate(b.answers) if answer.status != "failed"
    }
    shared = []
    for index, answer in enumerate(a.answers):
        if answer.status != "failed" and (other := in_b.get((answer.sample, answer.repeat))) is not None:
            if answer.images and (images := b.answers[other].images) and answer.images != images:
                return explanations.other_image(answer.sample[1])
            shared.append((index, other))
    return Pair(a, b, *np.array(shared, dtype=np.intp).T) if shared else explanations.NO_SHARED_SAMPLE


def _ablation(pair: Pair, free: int, constrained: int) -> Ablation:
    """`pair.a` is free. An answer that a backend refused to make is counted apart, not as broken."""
    asked = pair.answered()
    answers = len(asked.in_a)
    found = Ablation(free=free, constrained=constrained, answers=answers, unsupported=len(pair.in_a) - answers)
    if not answers:
        return found
    if found.unsupported:
        found.supported = [asked.delta(figure) for figure in pair.a.row.headline]
    if figure := values_figure(pair.a.row):
        before, after = asked.validity()
        found.repaired, found.broken = int((~before & after).sum()), int((before & ~after).sum())
        found.both_valid = asked.where(before & after).delta(figure) if (before & after).any() else None

    def totals(name: str) -> dict[Literal["free", "constrained"], float] | None:
        a, b = pair.a.amounts(name)[asked.in_a].sum(), pair.b.amounts(name)[asked.in_b].sum()
        return None if np.isnan(a + b) else {"free": float(a), "constrained": float(b)}

    found.output_tokens, found.seconds, found.cost = totals("output_tokens"), totals("seconds"), totals("cost")
    return found
