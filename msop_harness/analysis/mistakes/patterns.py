"""Tell how a wrong value differs from its target, from those two alone."""

import re
from datetime import date
from decimal import Decimal
from functools import lru_cache

import regex
from rapidfuzz.distance import OSA, Hamming

from msop_harness.base.codec import JSON
from msop_harness.scoring.values.amounts import Amount, currencies
from msop_harness.scoring.values.dates import WrittenDate
from msop_harness.scoring.values.excerpts import letters_of
from msop_harness.scoring.values.kinds import amount_in, conflict, date_in
from msop_harness.scoring.values.text import text_form, visible
from msop_harness.store.mistakes import Pattern

_PLACEHOLDERS = frozenset(("", "na", "none", "null", "nil", "unknown", "notfound", "notavailable", "notapplicable"))
_FEWEST_DIGITS = 3
"""Any two shorter numbers are likely to share all digits but one."""
_MOST_DIGITS = 25
_LONGEST_TEXT = 2000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}\p{{Sc}}\p{{So}}%]|\d+(?:[.,]\d+)+|[\w--[{_UNSPACED}]]+", regex.V1)
"""In a script without spaces, each character stands for a word."""


def is_placeholder(value: JSON) -> bool:
    """Tell whether the value is one that models write where they find nothing, such as 0 or "N/A"."""
    if found := amount_in(value):
        return found.number == 0
    return isinstance(value, str) and len(value) < 20 and letters_of(value) in _PLACEHOLDERS


@lru_cache(maxsize=1024, typed=True)
def difference(target: JSON, answer: JSON, reads_as: str | None, kinds_were_read: bool) -> Pattern | None:
    """The target and the answer are strings, numbers or booleans.

    `reads_as` is how the metric read the answer, if it recorded that. `kinds_were_read` tells whether the metric
    compared dates as days, and not as text.
    """
    if isinstance(target, bool) or isinstance(answer, bool):
        return "spelling" if str(target).lower() == str(answer).lower() else None
    if day := date_in(target):
        if given := date_in(reads_as) or date_in(answer):
            return _of_dates(day, given, kinds_were_read)
        if _lacks_the_year(day, answer):
            return "missing_year"
    a, b = amount_in(target), amount_in(answer)
    if a and b and not (a.has_leading_zero or b.has_leading_zero):
        return _of_amounts(a, b)
    return _of_texts(str(target), str(answer))


def _days(written: WrittenDate) -> set[date]:
    return {day for day in (written.day_first, written.month_first) if day}


def _lacks_the_year(target: WrittenDate, answer: JSON) -> bool:
    if not isinstance(answer, str):
        return False
    for day in _days(target):
        for completed in (f"{answer} {day.year}", f"{day.year}年{answer}"):
            if (found := date_in(completed)) and day in _days(found):
                return True
    return False


def _of_dates(target: WrittenDate, answer: WrittenDate, kinds_were_read: bool) -> Pattern | None:
    wanted, given = _days(target), _days(answer)
    if len(wanted) == len(given) == 2 and target.day_first == answer.month_first:
        return "day_and_month"
    if wanted & given:
        if target.time and answer.time and target.time != answer.time:
            return None
        if target.time and not answer.time:
            return "missing_words"
        # A target such as 04/05/2014 has two readings. As the answer is wrong, it has the one that is not meant.
        return "day_and_month" if kinds_were_read and len(wanted) > len(given) else "spelling"
    if any((a.year, a.month, a.day) == (b.year, b.day, b.month) for a in wanted for b in given):
        return "day_and_month"
    return "digit" if any(_one_digit_differs(str(a), str(b)) for a in wanted for b in given) else None


def _of_amounts(target: Amount, answer: Amount) -> Pattern | None:
    a, b = target.number, answer.number
    if not all(each.is_finite() and abs(each.adjusted()) < _MOST_DIGITS for each in (a, b)):
        return None
    units_differ = _units_differ(target.unit, answer.unit)
    if a == b:
        if units_differ and target.unit and answer.unit:
            return "scale"
        if units_differ:
            return "extra_words" if answer.unit else "missing_words"
        return "spelling"
    if a == -b:
        return "sign"
    if not a or not b:
        return None
    digits = a.normalize().as_tuple().digits
    # 1 for 10 is as likely to be any other slip.
    if digits == b.normalize().as_tuple().digits and (len(digits) > 1 or abs(a.adjusted() - b.adjusted()) > 1):
        return "scale"
    if units_differ:
        return None
    if _is_rounded(a, b):
        return "rounded"
    decimals = min(max(target.decimals, _decimals(a), _decimals(b)), _MOST_DIGITS)
    return "digit" if _one_digit_differs(f"{a:.{decimals}f}", f"{b:.{decimals}f}") else None


def _units_differ(a: str, b: str) -> bool:
    """A currency counts only if both sides have one."""
    if all(currencies(unit) for unit in (a, b) if unit):
        return conflict(currencies(a), currencies(b))
    return a != b


def _decimals(number: Decimal) -> int:
    return max(0, -int(number.normalize().as_tuple().exponent))


def _is_rounded(target: Decimal, answer: Decimal) -> bool:
    """A whole number counts as rounded only if it ends in two zeros and keeps two digits."""
    _, digits, exponent = answer.normalize().as_tuple()
    last_place = int(exponent) if int(exponent) >= 2 and len(digits) >= 2 else -_decimals(answer)
    return 2 * abs(target - answer) <= Decimal(1).scaleb(last_place)


def _one_digit_differs(a: str, b: str) -> bool:
    if len(a) != len(b) or Hamming.distance(a, b) != 1:
        return False
    return re.sub(r"\d", "0", a) == re.sub(r"\d", "0", b) and sum(map(str.isdecimal, a)) >= _FEWEST_DIGITS


def _of_texts(target: str, answer: str) -> Pattern | None:
    if max(len(target), len(answer)) > _LONGEST_TEXT:
        return _of_words(target.split(), answer.split())
    a, b = text_form(target), text_form(answer)
    if a == b:
        return "spelling"
    if _one_digit_differs(a, b):
        return "digit"
    wanted, given = _words(target), _words(answer)
    if found := _of_words(wanted, given):
        return found
    if wanted and "".join(wanted) == "".join(given):
        return "punctuation"
    shorter = min(len(a), len(b))
    allowed = 1 if shorter < 12 else 2
    return "typo" if shorter >= 4 and OSA.distance(a, b, score_cutoff=allowed) <= allowed else None


def _words(text: str) -> list[str]:
    return _WORD.findall(visible(text).casefold())


def _of_words(target: list[str], answer: list[str]) -> Pattern | None:
    shorter, longer = sorted((target, answer), key=len)
    rest = iter(longer)
    if not shorter or len(shorter) == len(longer) or not all(word in rest for word in shorter):
        return None
    return "extra_words" if longer is answer else "missing_words"
