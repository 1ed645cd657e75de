"""When two leaves are the same."""

import unicodedata
from decimal import Decimal
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from msop_harness.api import JSON

_KINDS = {int: "number", float: "number", Decimal: "number"}


def same_kind(a: JSON, b: JSON) -> bool:
    return _KINDS.get(type(a), type(a)) == _KINDS.get(type(b), type(b))


def exact(target: JSON, answer: JSON) -> bool:
    if type(target) is type(answer):
        return bool(target == answer or (isinstance(target, str) and normal_form(target) == normal_form(answer)))
    return same_kind(target, answer) and _decimal(target) == _decimal(answer)


def fuzzy(target: JSON, answer: JSON) -> bool:
    """Similarity above 0.8, or a difference under 5%. No float is divided, so the bounds themselves are excluded."""
    if isinstance(target, str) and isinstance(answer, str):
        a, b = normal_form(target), normal_form(answer)
        length = max(len(a), len(b))
        return 5 * Levenshtein.distance(a, b, score_cutoff=length // 5) < length
    difference = _difference(target, answer)
    return difference is not None and 20 * difference < max(abs(_decimal(target)), abs(_decimal(answer)))


def within(target: JSON, answer: JSON, tolerance: float) -> bool:
    difference = _difference(target, answer)
    return difference is not None and difference <= _decimal(tolerance)


def _difference(a: JSON, b: JSON) -> Decimal | None:
    if type(a) not in _KINDS or type(b) not in _KINDS or max(_decimal(a).adjusted(), _decimal(b).adjusted()) > 10**5:
        return None
    return abs(_decimal(a) - _decimal(b))


def _decimal(number: JSON) -> Decimal:
    return Decimal(repr(number) if isinstance(number, float) else number)


@lru_cache(maxsize=1024)
def normal_form(text: str) -> str:
    """NFKC, case folded, with no white space, and no punctuation but that which is part of a number."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    kept: list[str] = []
    gap = ""  # The white space and marks since the last character that was kept.
    for character in folded:
        if character.isspace() or unicodedata.category(character)[0] == "P":
            gap += character
            continue
        if gap:
            kept.append(_part_of_number(kept[-1] if kept else "", gap, character))
            gap = ""
        kept.append(character)
    return "".join(kept) or "".join(folded.split())


def _part_of_number(before: str, gap: str, after: str) -> str:
    """What to keep of the `gap` between two characters."""
    if not (after.isdecimal() or unicodedata.category(after) == "Sc"):
        return ""
    if before.isdecimal() and after.isdecimal():
        return "".join(gap.split())
    if not before:
        gap = "".join(gap.split())
    rest = gap.removesuffix(".") if after.isdecimal() and not gap.endswith("..") else gap
    if rest and unicodedata.category(rest[-1]) == "Pd":
        rest = rest[:-1]
    # Straight after a letter, a dash is a hyphen and a point ends an abbreviation: "A-1", "No.5".
    return "" if before.isalnum() and not rest else gap[len(rest) :]
