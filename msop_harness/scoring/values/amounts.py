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
    r"(?P<digits>(?P<whole>[1-9]\d{0,2}(?P<group>[, '])\d{3}(?:(?P=group)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})"
    r"(?:\.(?P<part>\d*))?"
    r"|(?P<whole>\d+)(?:\.(?P<part>\d*))?|\.(?P<part>\d+)"
    r"|(?P<whole>[1-9]\d{0,2}(?P<group>[. '])\d{3}(?:(?P=group)\d{3})*|\d+)(?:,(?P<part>\d+))?)"
    r"(?P<power>e[-+]?\d{1,5})?(?P<after>[-) ]*(?P<unit>[\p{L}\p{Sc}%‰°][\p{L}\p{Sc}/. ]*[23]?)?[-) ]*)"
)
_DOUBTFUL = regex.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_IS_CURRENCY = regex.compile(CURRENCY)
_DOLLARS = "usd cad aud nzd sgd hkd mxn twd"
_CURRENCY_CODES = {
    "$": _DOLLARS, "dollar": _DOLLARS, "dollars": _DOLLARS, "us$": "usd", "u$": "usd", "c$": "cad", "ca$": "cad",
    "a$": "aud", "au$": "aud", "nz$": "nzd", "s$": "sgd", "sg$": "sgd", "hk$": "hkd", "mx$": "mxn", "nt$": "twd",
    "r$": "brl", "€": "eur", "euro": "eur", "euros": "eur", "£": "gbp", "¥": "jpy cny", "円": "jpy", "yen": "jpy",
    "元": "cny twd", "rmb": "cny", "₹": "inr", "rs": "inr pkr lkr", "rm": "myr", "rp": "idr", "kr": "sek nok dkk",
    "fr": "chf", "zł": "pln", "kč": "czk", "₩": "krw", "฿": "thb", "₽": "rub", "₪": "ils", "₺": "try", "₱": "php",
    "₫": "vnd",
}  # fmt: skip
"""The currencies that each sign or word can stand for."""


class Amount(NamedTuple):
    number: Decimal
    unit: str = ""
    decimal_mark: str | None = None
    """The decimal mark that its spelling shows, by having one or by the other mark between its thousands."""
    doubtful_mark: str | None = None
    """In `1.250` and `1,250` the one mark could have either meaning. `number` takes a point for the decimal mark."""
    decimals: int = 0
    has_leading_zero: bool = False

    def under(self, decimal_mark: str) -> Decimal:
        """The number in a document that has this decimal mark."""
        if self.doubtful_mark is None or decimal_mark == ".":
            return self.number
        return self.number.scaleb(3 if self.doubtful_mark == "." else -3)


@lru_cache(maxsize=256)
def currencies(unit: str) -> frozenset[str]:
    """The codes of the currencies that a unit can stand for. There are none if it is no currency."""
    codes = _CURRENCY_CODES.get(unit)
    if codes is None and (
        _IS_CURRENCY.fullmatch(unit) or any(unit in each.split() for each in _CURRENCY_CODES.values())
    ):
        codes = unit
    return frozenset((codes or "").split())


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


@lru_cache(maxsize=16384)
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
    digits = found["digits"]
    is_doubtful = bool(_DOUBTFUL.fullmatch(digits)) and not found["power"]
    return Amount(
        number,
        unit=_normal_unit(unit),
        decimal_mark=None if is_doubtful else _decimal_mark(digits, len(found["part"] or "")),
        doubtful_mark=digits[-4] if is_doubtful else None,
        decimals=len(found["part"] or ""),
        has_leading_zero=digits[0] == "0" and digits[1:2].isdecimal(),
    )


@lru_cache(maxsize=256)
def _normal_unit(unit: str) -> str:
    """Some units keep their case or their marks only after a digit, such as mW and MW."""
    return normal_form(f"1 {unit}").removeprefix("1")


def _decimal_mark(digits: str, decimals: int) -> str | None:
    if decimals:
        return digits[-decimals - 1]
    if "," in digits:
        return "."
    return "," if "." in digits.rstrip(".") else None
