"""Compare one leaf of a target with one leaf of an answer."""

from datetime import date
from decimal import Decimal

from rapidfuzz.distance import Levenshtein

from msop_harness.base.codec import JSON

from .amounts import NUMBERS, amount, decimal
from .dates import parse_date
from .excerpts import letters_of, parts_of
from .rules import Comparison
from .text import normal_form, numbers_in, visible

_KINDS = dict.fromkeys(NUMBERS, "number")


def same_kind(a: JSON, b: JSON) -> bool:
    return _KINDS.get(type(a), type(a)) == _KINDS.get(type(b), type(b))


def exact(target: JSON, answer: JSON) -> bool:
    if type(target) is type(answer):
        return bool(target == answer or (isinstance(target, str) and normal_form(target) == normal_form(answer)))
    return same_kind(target, answer) and decimal(target) == decimal(answer)


def close(target: JSON, answer: JSON, rule: Comparison) -> bool:
    """Tell whether a rule forgives the difference."""
    return (
        (rule.tolerance is not None and within(target, answer, rule.tolerance))
        or any((day := day_of(target, order)) and day == day_of(answer, order) for order in rule.dates)
        or (rule.fuzzy and fuzzy(target, answer))
        or (rule.typos and _has_typos(target, answer))
        or (rule.excerpt and _is_excerpt(target, answer))
    )


def fuzzy(target: JSON, answer: JSON) -> bool:
    """Strings match at a similarity above 0.8, and numbers at a difference under 5%.

    No float is divided, so a pair that lies exactly on a bound never matches.
    """
    if isinstance(target, str) and isinstance(answer, str):
        return is_similar(normal_form(target), normal_form(answer))
    if type(target) not in NUMBERS or type(answer) not in NUMBERS:
        return False
    a, b = decimal(target), decimal(answer)
    return (difference := _difference(a, b)) is not None and 20 * difference < max(abs(a), abs(b))


def is_similar(a: str, b: str) -> bool:
    """Tell whether the Levenshtein similarity is above 0.8."""
    allowed_edits = max(len(a) - 1, len(b) - 1, 0) // 5
    # The hint makes rapidfuzz try narrow bands first, which is quick for long strings that are nearly equal.
    return Levenshtein.distance(a, b, score_cutoff=allowed_edits, score_hint=0) <= allowed_edits


def _has_typos(target: JSON, answer: JSON) -> bool:
    if not (isinstance(target, str) and isinstance(answer, str)):
        return False
    a, b = normal_form(target), normal_form(answer)
    return is_similar(a, b) and numbers_in(a) == numbers_in(b)


def _is_excerpt(target: JSON, answer: JSON) -> bool:
    return isinstance(target, str) and isinstance(answer, str) and parts_of(target).has(letters_of(answer))


def within(target: JSON, answer: JSON, tolerance: float) -> bool:
    a, b = amount(target), amount(answer)
    if a is None or b is None or a.unit != b.unit:
        return False
    return (difference := _difference(a.number, b.number)) is not None and difference <= decimal(tolerance)


def day_of(value: JSON, order: str) -> date | None:
    return parse_date(visible(value), order) if isinstance(value, str) else None


def _difference(a: Decimal, b: Decimal) -> Decimal | None:
    """A number with a huge exponent is close to nothing, as its arithmetic could overflow."""
    return None if max(a.adjusted(), b.adjusted()) > 10**5 else abs(a - b)
