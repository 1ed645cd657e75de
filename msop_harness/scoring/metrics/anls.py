"""The metric `anls_star` (arXiv 2402.03848). A test compares it with its authors' package, which is far slower."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.optimize import linear_sum_assignment

from msop_harness.base.codec import JSON
from msop_harness.core.sample import Sample
from msop_harness.core.score import Answer, Score
from msop_harness.core.spec import Spec
from msop_harness.scoring.pairing.assignment import CELLS, Matrix, add_at, best_pairs, by_key, grouped
from msop_harness.scoring.scorer import QUICK_BELOW
from msop_harness.scoring.values.checks import check_size


@dataclass(frozen=True)
class _NoSettings:
    pass


class AnlsStar:
    figures = ("anls_star",)
    any_thread = True
    quick_below = QUICK_BELOW

    def __init__(self, spec: Spec) -> None:
        spec.read(_NoSettings)

    def review(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            check_size(sample, {}, paired=True, cure="leave out the metric anls_star")

    def score(self, sample: Sample, answer: Answer) -> Score:
        if not answer.parsed:
            return Score({"anls_star": (0, 1)})
        targets = list(sample.targets)
        if isinstance(answer.value, str):  # As in question answering, a list of strings is then a choice of answers.
            targets += [each for target in targets if _is_choice(target) for each in target]
        return Score({"anls_star": (float(_means(targets, [answer.value]).max()), 1)})


def _is_choice(target: JSON) -> bool:
    return isinstance(target, list) and all(isinstance(each, str) for each in target)


def _means(targets: Sequence[JSON], answers: Sequence[JSON]) -> Matrix:
    return _divided(*_tables(targets, answers))


def _divided(sums: Matrix, sizes: Matrix) -> Matrix:
    return np.divide(sums, sizes, out=np.ones_like(sums), where=sizes > 0)


def _tables(targets: Sequence[JSON], answers: Sequence[JSON]) -> tuple[Matrix, Matrix]:
    """Return two tables: the summed likeness of each pair's leaves, and the number of leaves to divide it by."""
    sizes = np.maximum.outer(_sizes(targets), _sizes(answers))
    sums, theirs = np.zeros_like(sizes), grouped(map(_kind, answers))
    for kind, rows in grouped(map(_kind, targets)).items():
        if kind is None:
            sums[rows] = [answer in (None, "", [], {}) for answer in answers]
        elif columns := theirs.get(kind):
            ours, given, block = [targets[i] for i in rows], [answers[j] for j in columns], np.ix_(rows, columns)
            if kind is str:
                texts = ([_text(value) for value in side] for side in (ours, given))
                likeness = cdist(*texts, scorer=Levenshtein.normalized_similarity, score_cutoff=0.49, dtype=np.float64)
                add_at(sums, rows, columns, likeness * (likeness >= 0.5))
            elif kind is dict:
                sums[block], sizes[block] = _objects(ours, given)
            else:
                sums[block], sizes[block] = np.stack([_lists(each, given) for each in ours], axis=1)
    return sums, sizes


def _objects(targets: Sequence[JSON], answers: Sequence[JSON]) -> tuple[Matrix, Matrix]:
    """Each key counts as if the other side lacked it, and is then corrected where both have it."""
    alone = [[sum(max(_size(value), 1) for value in each.values()) for each in side] for side in (targets, answers)]
    sizes = np.add.outer(*alone, dtype=np.float64)
    sums = np.zeros_like(sizes) + [[sum(value is None for value in each.values())] for each in targets]
    given = by_key(answer.items() for answer in answers)
    for key, (rows, ours) in by_key(target.items() for target in targets).items():
        if key in given:
            columns, theirs = given[key]
            part, size = _tables(ours, theirs)
            add_at(sums, rows, columns, part - [[value is None] for value in ours])
            add_at(sizes, rows, columns, size - np.add.outer(_sizes(ours).clip(1), _sizes(theirs).clip(1)))
    return sums, sizes


def _lists(target: list[JSON], answers: Sequence[list[JSON]]) -> Matrix:
    """Stack the sums and sizes for one list of the target. Items count as unpaired, and each pair corrects that."""
    found = np.stack([np.zeros(len(answers)), _size(target) + _sizes(answers)])
    items = [item for answer in answers for item in answer]
    if len(target) * len(items) > CELLS:
        for n, answer in enumerate(answers):
            pairs = best_pairs(target, answer, _means)
            for part in (pairs[start : start + 50] for start in range(0, len(pairs), 50)):
                gains, _ = _gains([target[i] for i, _, _ in part], [answer[j] for _, j, _ in part])
                found[:, n] += gains.trace(axis1=1, axis2=2)
    elif target and items:
        gains, means = _gains(target, items)
        for n, (start, end) in enumerate(pairwise(accumulate(map(len, answers), initial=0))):
            rows, columns = linear_sum_assignment(means[:, start:end], maximize=True)
            found[:, n] += gains[:, rows, start + columns].sum(axis=1)
    return found


def _gains(targets: Sequence[JSON], answers: Sequence[JSON]) -> tuple[Matrix, Matrix]:
    """Return what pairing two items adds to the sum and to the size, and also the mean likeness of each pair."""
    sums, sizes = _tables(targets, answers)
    return np.stack([sums, sizes - np.add.outer(_sizes(targets), _sizes(answers))]), _divided(sums, sizes)


def _kind(value: JSON) -> type | None:
    if value is None:
        return None
    return type(value) if isinstance(value, dict | list) else str


def _text(value: JSON) -> str:
    return " ".join(str(float(value) if isinstance(value, Decimal) else value).lower().split())


def _size(value: JSON) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 1


def _sizes(values: Sequence[JSON]) -> Matrix:
    return np.array([_size(value) for value in values], np.float64)
