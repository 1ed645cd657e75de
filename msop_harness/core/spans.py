"""Where each key and each value of an answer stands in the model's text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msop_harness.base.paths import ROOT, child_path, item_path

from .parsing import extract

_PART = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|\[\s*+\]|\{\s*+\}|[\[\]{}]|[^\s\[\]{},:"]++', re.DOTALL)


class Span(NamedTuple):
    start: int
    end: int
    path: str
    is_key: bool


def spans_of(text: str) -> Iterator[Span]:
    """The keys and leaves of the JSON in `text`, which may be cut off."""
    opened: list[tuple[str, int | None]] = []  # The path of each open container; for a list, its number of items too.
    member = None
    for part in _PART.finditer(text, _start(text)):
        if part[0] in ("]", "}"):
            del opened[-1:]
        elif opened and opened[-1][1] is None and member is None:
            member = child_path(opened[-1][0], str(extract(part[0]).value or part[0].strip('"')))
            yield Span(*part.span(), member, is_key=True)
        else:
            path, member = member or ROOT, None
            if opened and (count := opened[-1][1]) is not None:
                path, opened[-1] = item_path(opened[-1][0], count), (opened[-1][0], count + 1)
            if part[0] in ("[", "{"):
                opened.append((path, 0 if part[0] == "[" else None))
            else:
                yield Span(*part.span(), path, is_key=False)
        if not opened:
            return


def _start(text: str) -> int:
    """Where the JSON that was read from `text` begins."""
    answer, starts = extract(text), [mark.start() for mark in islice(re.finditer(r"[\[{]", text), 200)]
    if answer.bare:
        return 0
    for start in reversed(starts) if answer.parsed else ():
        with suppress(ValueError, RecursionError):
            if json.JSONDecoder().raw_decode(text, start)[0] == answer.value:
                return start
    return starts[0] if starts else 0
