"""Read a number, whether it is written as one or as text."""

from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex

from msop_harness.base.codec import JSON

from .text import CURRENCY, normal_form, visible

NUMBERS = (int, float, Decimal)
_WRITTEN = regex.compile(
    rf"(?P<before>[-+( ]*(?:(?P<currency>{CURRENCY})[-+( ]*)?)"
    r"(?:(?P<whole>[1-9]\d{0,2}(?P<group>[, '])\d{3}(?:(?P=group)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(?P<part>\d*))?"
    r"|(?P<whole>\d+)(?:\.(?P<part>\d*))?|\.(?P<part>\d+)"
    r"|(?P<whole>[1-9]\d{0,2}(?P<group>[. '])\d{3}(?:(?P=group)\d{3})*|\d+)(?:,(?P<part>\d+))?)"
    r"(?P<power>e[-+]?\d{1,5})?(?P<after>[-) ]*(?P<unit>[\p{L}\p{Sc}%‰°][\p{L}\p{Sc}/. ]*[23]?)?[-) ]*)"
)


class Amount(NamedTuple):
    number: Decimal
    unit: str = ""


def decimal(number: JSON) -> Decimal:
    """A float stands for its shortest spelling, so that 0.1 is a tenth."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def amount(value: JSON) -> Amount | None:
    """Read a number, or a string that is one number with at most a sign and a unit."""
    if type(value) in NUMBERS:
        return Amount(decimal(value))
    if isinstance(value, str) and len(value) <= 100:
        return _read(value)
    return None


@lru_cache(maxsize=1024)
def _read(text: str) -> Amount | None:
    text = visible(text)
    if not (found := _WRITTEN.fullmatch(text.lower())):
        return None
    marks = [mark for mark in found["before"] + found["after"] if mark in "+-()"]
    if marks not in ([], ["+"], ["-"], ["(", ")"]):
        return None
    sign = "-" if marks and marks != ["+"] else ""
    whole = "".join(filter(str.isdecimal, found["whole"] or "0"))
    unit = (found["currency"] or "") + (text[slice(*found.span("unit"))] if found["unit"] else "")
    number = Decimal(f"{sign}{whole}.{found['part'] or 0}{found['power'] or ''}")
    # Some units keep their case or their marks only after a digit, such as mW and MW.
    return Amount(number, normal_form(f"1 {unit}").removeprefix("1"))
