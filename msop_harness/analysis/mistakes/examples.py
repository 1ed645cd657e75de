"""Write a target and its answer as short text, in which their difference can still be seen."""

import re
from itertools import zip_longest

from msop_harness.base.codec import JSON, to_json
from msop_harness.base.escape import printable

_LONGEST = 44
_CONTEXT = 12
"""About so many characters are kept before the first difference."""


def shown_pair(target: JSON, answer: JSON) -> tuple[str, str]:
    """Each is JSON text, in which `…` stands for what was cut."""
    a, b = (value if isinstance(value, str) else to_json(value).decode() for value in (target, answer))
    start_a, start_b = _first_difference(a, b) if max(len(a), len(b)) > _LONGEST else (0, 0)
    return _part(a, start_a, quoted=isinstance(target, str)), _part(b, start_b, quoted=isinstance(answer, str))


def _first_difference(a: str, b: str) -> tuple[int, int]:
    """Give its place in each text. Case, spaces and punctuation count only if nothing else differs."""
    for piece, form in ((r"\w{1,20}", str.casefold), (r"(?s).", str)):
        for ours, theirs in zip_longest(re.finditer(piece, a), re.finditer(piece, b)):
            if not (ours and theirs and form(ours[0]) == form(theirs[0])):
                return ours.start() if ours else len(a), theirs.start() if theirs else len(b)
    return 0, 0


def _part(text: str, difference: int, *, quoted: bool) -> str:
    start = 0
    if difference > 2 * _CONTEXT:
        start = text.find(" ", difference - _CONTEXT - 6, difference - 6) + 1 or difference - _CONTEXT
    part = text[start : start + _LONGEST]
    if start > 0:
        part = f"…{part}"
    if len(text) > start + _LONGEST:
        part = f"{part}…"
    return printable(to_json(part).decode() if quoted else part)
