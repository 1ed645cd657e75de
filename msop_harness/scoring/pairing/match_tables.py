"""Make the comparisons of `values/compare.py` for every pair from two lists of leaves at once."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import attrgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from msop_harness.base.codec import JSON
from msop_harness.scoring.values import compare
from msop_harness.scoring.values.amounts import NUMBERS, amount, decimal
from msop_harness.scoring.values.excerpts import letters_of, parts_of
from msop_harness.scoring.values.kinds import Reading, conflict
from msop_harness.scoring.values.rules import Comparison
from msop_harness.scoring.values.text import normal_form, numbers_in

from .assignment import grouped

Matches: TypeAlias = NDArray[np.bool_]


def extraction_table(targets: Sequence[JSON], answers: Sequence[JSON], rule: Comparison) -> Matches:
    """Each cell says whether `compare.same` or `compare.forgiven` holds."""
    kind = rule.kind
    wanted, given = list(map(kind.read_target, targets)), list(map(kind.read_answer, answers))
    agreeing = _without_conflict(wanted, given)
    found = _same(wanted, given, attrgetter("key"))
    found &= agreeing
    if not rule.forgives:
        return found
    if rule.tolerance is not None and kind.name == "amount":
        ours, theirs = ([compare.bare_number(each) for each in side] for side in (wanted, given))
        are_numbers = np.logical_and.outer(*([each is not None for each in side] for side in (ours, theirs)))
        forgiven = close_table(ours, theirs, Comparison(tolerance=rule.tolerance)) & agreeing
        if not are_numbers.all():
            forgiven |= close_table(targets, answers, rule) & ~are_numbers
    else:
        forgiven = close_table(targets, answers, rule)
    may_be_forgiven = np.logical_or.outer(list(map(kind.is_odd, targets)), list(map(kind.admits, answers)))
    return found | (forgiven & may_be_forgiven)


def _without_conflict(wanted: Sequence[Reading], given: Sequence[Reading]) -> Matches | np.bool_:
    if not (any(each.details for each in wanted) and any(each.details for each in given)):
        return np.True_
    ours, theirs = ({each.details: None for each in side} for side in (wanted, given))
    index_in_ours, index_in_theirs = ({details: n for n, details in enumerate(side)} for side in (ours, theirs))
    agree = np.array([[not conflict(a, b) for b in theirs] for a in ours])
    rows, columns = [index_in_ours[each.details] for each in wanted], [index_in_theirs[each.details] for each in given]
    return np.asarray(agree[rows][:, columns])


def exact_table(targets: Sequence[JSON], answers: Sequence[JSON]) -> Matches:
    def key(value: JSON) -> Hashable:
        if isinstance(value, str):
            return normal_form(value)
        if type(value) in NUMBERS:
            return _number_key(value)
        if isinstance(value, dict | list) and value:
            return None
        return (repr(value),)  # It is null, a boolean, or an empty list or object.

    return _same(targets, answers, key)


def _number_key(number: JSON) -> Hashable:
    """Two numbers give equal keys where their decimals are equal. Most keys are quicker to make than a decimal."""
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
        found |= _same(targets, answers, partial(compare.day_of, order=order))
    if (tolerance := rule.tolerance) is not None:
        near = _near(targets, answers, partial(compare.within, tolerance=tolerance), lambda size: tolerance)
        found |= near & _same(targets, answers, lambda value: (read := amount(value)) and read.unit)
    if rule.excerpt:
        excerpts = [letters_of(answer) if isinstance(answer, str) else "" for answer in answers]
        for row, target in enumerate(targets):
            if isinstance(target, str):
                found[row] |= np.fromiter(map(parts_of(target).has, excerpts), bool)
    if rule.fuzzy:
        numbers = [[value if type(value) in NUMBERS else None for value in side] for side in (targets, answers)]
        found |= _near(numbers[0], numbers[1], compare.fuzzy, lambda size: size / 20)
    if rule.fuzzy or rule.typos:
        ours, theirs = ([normal_form(v) if isinstance(v, str) else None for v in side] for side in (targets, answers))
        our_groups, their_groups = _comparable(ours, rule), _comparable(theirs, rule)
        for key in our_groups.keys() & their_groups.keys():
            rows, columns = our_groups[key], their_groups[key]
            found[np.ix_(rows, columns)] |= _similar([ours[i] or "" for i in rows], [theirs[j] or "" for j in columns])
    return found


def _comparable(texts: list[str | None], rule: Comparison) -> dict[tuple[str, ...], list[int]]:
    """Group the indices of texts that may be similar. Where only typos are forgiven, those have the same digits."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for index, text in enumerate(texts):
        if text is not None:
            groups.setdefault(numbers_in(text) if rule.typos else (), []).append(index)
    return groups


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
    ours, theirs = _Amounts(targets), _Amounts(answers)
    with np.errstate(invalid="ignore", over="ignore"):
        size = np.maximum.outer(abs(ours.numbers), abs(theirs.numbers))
        excess = abs(np.subtract.outer(ours.numbers, theirs.numbers)) - allowed(size)
        near, sure = excess < 0, abs(excess) > size * 1e-12 + 1e-290
    readable = np.logical_and.outer(ours.readable, theirs.readable)
    for i, j in np.argwhere(readable & ~sure).tolist():
        near[i, j] = is_near(ours.examples[i], theirs.examples[j])
    return np.asarray((near & readable)[ours.indices][:, theirs.indices])


class _Amounts:
    """The distinct amounts among some values, so that each pair of amounts is compared once."""

    def __init__(self, values: Sequence[JSON]) -> None:
        amounts = [amount(value) for value in values]
        distinct = grouped(amounts)
        self.numbers = np.array([float(each.number) if each else 0 for each in distinct])
        self.readable = [each is not None for each in distinct]
        self.examples = [values[places[0]] for places in distinct.values()]
        index_of = {each: index for index, each in enumerate(distinct)}
        self.indices = [index_of[each] for each in amounts]
        """For each value, it has the index of its amount."""


def _similar(targets: list[str], answers: list[str]) -> Matches:
    longest = max(map(len, targets))
    # An answer may be the longer, so a fifth of its length is up to a quarter of the target's.
    distances = cdist(
        targets, answers, scorer=Levenshtein.distance, score_cutoff=longest // 4, score_hint=0, dtype=np.int32
    )
    lengths = np.maximum.outer(*(np.array([len(text) or 1 for text in side], np.int32) for side in (targets, answers)))
    return np.asarray((5 * distances < lengths) & (distances <= longest // 4))
