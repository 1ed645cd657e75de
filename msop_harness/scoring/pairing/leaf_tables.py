"""The verdicts of `leaves.py` for every pair from two lists of leaves at once."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from msop_harness.base.codec import JSON
from msop_harness.scoring.values import leaves
from msop_harness.scoring.values.amounts import NUMBERS, amount, decimal
from msop_harness.scoring.values.excerpts import letters_of, parts_of
from msop_harness.scoring.values.rules import Comparison
from msop_harness.scoring.values.similarity import LONG, is_similar
from msop_harness.scoring.values.text import normal_form, numbers_in

from .assignment import grouped

Matches: TypeAlias = NDArray[np.bool_]


def exact_table(targets: Sequence[JSON], answers: Sequence[JSON], *, strict: bool = False) -> Matches:
    def key(value: JSON) -> Hashable:
        if isinstance(value, str):
            return value if strict else normal_form(value)
        if type(value) in NUMBERS:
            return _plain(value)
        return None if value and value is not True else (repr(value),)

    return _same(targets, answers, key)


def _plain(number: JSON) -> Hashable:
    """Equal where the decimals are, and quicker to make and to hash."""
    if type(number) is int:
        return number
    if type(number) is not float or abs(number) >= 2**53:
        exact = decimal(number)
        if abs(number := float(exact)) >= 2**53 or decimal(number) != exact:
            return exact
    return number if number.is_integer() else (number,)


def close_table(targets: Sequence[JSON], answers: Sequence[JSON], rule: Comparison) -> Matches:
    found = np.zeros((len(targets), len(answers)), bool)
    for order in rule.dates:
        found |= _same(targets, answers, partial(leaves.day_of, order=order))
    if (tolerance := rule.tolerance) is not None:
        near = _near(targets, answers, partial(leaves.within, tolerance=tolerance), lambda size: tolerance)
        found |= near & _same(targets, answers, lambda value: (read := amount(value)) and read.unit)
    if rule.excerpt:
        excerpts = [letters_of(answer) if isinstance(answer, str) else "" for answer in answers]
        for row, target in enumerate(targets):
            if isinstance(target, str):
                found[row] |= np.fromiter(map(parts_of(target).has, excerpts), bool)
    if rule.fuzzy:
        numbers = [[value if type(value) in NUMBERS else None for value in side] for side in (targets, answers)]
        found |= _near(numbers[0], numbers[1], leaves.fuzzy, lambda size: size / 20)
    if rule.fuzzy or rule.typos:
        ours, theirs = ([normal_form(v) if isinstance(v, str) else None for v in side] for side in (targets, answers))
        groups = [
            grouped(None if text is None else numbers_in(text) if rule.typos else () for text in side)
            for side in (ours, theirs)
        ]
        for key in groups[0].keys() & groups[1].keys() - {None}:
            rows, columns = groups[0][key], groups[1][key]
            found[np.ix_(rows, columns)] |= _similar([ours[i] or "" for i in rows], [theirs[j] or "" for j in columns])
    return found


def _same(targets: Sequence[JSON], answers: Sequence[JSON], key: Callable[[JSON], Hashable]) -> Matches:
    """A key of `None` equals nothing."""
    codes: dict[Hashable, int] = {None: -1}
    ours = np.array([codes.setdefault(key(value), len(codes)) for value in targets], np.int32)
    codes[None] = -2
    return np.equal.outer(ours, np.array([codes.get(key(value), -2) for value in answers], np.int32))


def _near(
    targets: Sequence[JSON],
    answers: Sequence[JSON],
    is_near: Callable[[JSON, JSON], bool],
    allowed: Callable[[NDArray[np.float64]], NDArray[np.float64] | float],
) -> Matches:
    """Floats settle all but the pairs at the bound, which `is_near` does exactly."""
    sides = [[amount(value) for value in side] for side in (targets, answers)]
    places = [grouped(side) for side in sides]
    numbers = [np.array([float(each.number) if each else 0 for each in side]) for side in places]
    with np.errstate(invalid="ignore", over="ignore"):
        size = np.maximum.outer(abs(numbers[0]), abs(numbers[1]))
        excess = abs(np.subtract.outer(numbers[0], numbers[1])) - allowed(size)
        near, sure = excess < 0, abs(excess) > size * 1e-12 + 1e-290
    readable = np.logical_and.outer(*([each is not None for each in side] for side in places))
    firsts = [[indices[0] for indices in side.values()] for side in places]
    for i, j in np.argwhere(readable & ~sure).tolist():
        near[i, j] = is_near(targets[firsts[0][i]], answers[firsts[1][j]])
    codes = [{each: code for code, each in enumerate(side)} for side in places]
    rows, columns = ([code[each] for each in side] for code, side in zip(codes, sides, strict=True))
    return np.asarray((near & readable)[rows][:, columns])


def _similar(targets: list[str], answers: list[str]) -> Matches:
    if (longest := max(map(len, targets))) >= LONG:
        return np.array([[is_similar(target, answer) for answer in answers] for target in targets])
    # An answer may be the longer, so a fifth of its length is up to a quarter of the target's.
    distances = cdist(targets, answers, scorer=Levenshtein.distance, score_cutoff=longest // 4, dtype=np.int32)
    lengths = np.maximum.outer(*(np.array([len(text) or 1 for text in side], np.int32) for side in (targets, answers)))
    return np.asarray((5 * distances < lengths) & (distances <= longest // 4))
