"""Compare one leaf of a target with one leaf of an answer."""

from datetime import date
from decimal import Decimal

from rapidfuzz.distance import Levenshtein

from msop_harness.base.codec import JSON

from .amounts import NUMBERS, amount, decimal
from .dates import parse_date
from .excerpts import letters_of, parts_of
from .kinds import Kind, Reading, conflict
from .rules import Comparison
from .text import normal_form, numbers_in, visible

_TYPES = dict.fromkeys(NUMBERS, "number")


def same_type(a: JSON, b: JSON) -> bool:
    return _TYPES.get(type(a), type(a)) == _TYPES.get(type(b), type(b))


def same(target: JSON, answer: JSON, kind: Kind) -> bool:
    """Tell whether `extraction` takes the answer for the target, with no rule to forgive a difference."""
    if type(target) is type(answer) and target == answer and (kind.name == "text" or kind.admits(answer)):
        return True
    wanted, given = kind.read_target(target), kind.read_answer(answer)
    return wanted.key == given.key and not conflict(wanted.details, given.details)


def forgiven(target: JSON, answer: JSON, rule: Comparison) -> bool:
    """Tell whether a rule of `extraction` forgives the difference. None forgives a type or spelling that is fixed."""
    kind = rule.kind
    if not (kind.admits(answer) or kind.is_odd(target)):
        return False
    if rule.tolerance is not None and kind.name == "amount":
        wanted, given = kind.read_target(target), kind.read_answer(answer)
        a, b = bare_number(wanted), bare_number(given)
        if a is not None and b is not None:
            return within(a, b, rule.tolerance) and not conflict(wanted.details, given.details)
    return close(target, answer, rule)


def bare_number(reading: Reading) -> Decimal | None:
    """The number of an amount that has no unit but a currency."""
    key = reading.key
    return key[0] if isinstance(key, tuple) and isinstance(key[0], Decimal) and not key[1] else None


def exact(target: JSON, answer: JSON) -> bool:
    """Tell whether `structure` takes the answer for the target. It knows no kinds."""
    if type(target) is type(answer):
        return bool(target == answer or (isinstance(target, str) and normal_form(target) == normal_form(answer)))
    return same_type(target, answer) and decimal(target) == decimal(answer)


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
