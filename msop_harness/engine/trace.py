"""Find the field that each token of an answer belongs to: for its confidence, and for what the mask did."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any, NamedTuple

from rapidfuzz.distance import Prefix

from msop_harness.base.paths import ROOT, child_path, item_path, leaves
from msop_harness.core.parsing import extract
from msop_harness.core.reply import Reply
from msop_harness.core.score import Answer
from msop_harness.store.records import Override, Trace

_PART = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|\[\s*+\]|\{\s*+\}|[\[\]{}]|[^\s\[\]{},:"]++', re.DOTALL)
_MOST_SPACES = 50


class _Span(NamedTuple):
    start: int
    end: int
    path: str
    is_key: bool


def confidence_of(reply: Reply, scored: Answer) -> dict[str, float] | None:
    """The probability of each value's tokens together, where an empty list or object is a value too.

    A value that was changed after the model wrote it has none.
    """
    if not (scored.parsed and reply.tokens):
        return None
    text, values = "".join(token.text for token in reply.tokens), dict(leaves(scored.value, empty=True))
    ends = list(accumulate(len(token.text) for token in reply.tokens))
    found, wrapper = {}, _wrapper(extract(text), scored)
    for span in _spans(text):
        written, path = extract(text[span.start : span.end]), _unwrapped(span.path, wrapper)
        if not span.is_key and path in values and written.parsed and written.value == values[path]:
            # The opening quote is left out: its token also holds the colon and the spaces, which are a matter of style.
            start = span.start + (text[span.start] == '"')
            own = reply.tokens[bisect_left(ends, start) : bisect_left(ends, span.end) + 1]
            own = own[1:] if start in ends else own
            found[path] = round(min(1, math.exp(sum(token.logprob for token in own))), 6)
    return found


def _wrapper(written: Answer, scored: Answer) -> str | None:
    """The path at which the model wrote a root that is no object, where the backend needed one around it."""
    if isinstance(written.value, dict) and len(written.value) == 1 and not isinstance(scored.value, dict):
        return child_path(ROOT, next(iter(written.value)))
    return None


def _unwrapped(path: str, wrapper: str | None) -> str:
    return path if wrapper is None else path.removeprefix(wrapper) or ROOT


def trace_of(reply: Reply) -> Trace | None:
    if not (kept := [token.kept for token in reply.tokens if token.kept is not None]):
        return None
    text = reply.text or ""
    spans = list(_spans(text))
    ends = [span.end for span in spans]
    overrides = []
    for token, start in zip(
        reply.tokens, accumulate((len(each.text) for each in reply.tokens), initial=0), strict=False
    ):
        if token.wanted is not None:
            span = _span_at(spans, ends, start, token.text, token.wanted)
            part: Any = ("key" if span.is_key else "value") if span else "syntax"
            if _is_spacing(text, start, token.wanted, span):
                span, part = None, "spacing"
            path, share = span.path if span else None, token.kept or 0
            overrides.append(
                Override(start=start, token=token.text, wanted=token.wanted, kept=share, path=path, part=part)
            )
    return Trace(tokens=len(kept), kept=sum(kept) / len(kept), overrides=overrides)


def _is_spacing(text: str, start: int, wanted: str, span: _Span | None) -> bool:
    """Whether the text goes on as the model wanted, but for its split into tokens or white space between its parts."""
    written = text[start : start + 2 * len(wanted) + _MOST_SPACES]
    same = Prefix.similarity(written, wanted)
    if not wanted or (same < len(wanted) and span and span.start < start + same < span.end):
        return False
    return "".join(written.split()).startswith("".join(wanted.split()))


def _span_at(spans: list[_Span], ends: list[int], start: int, token: str, wanted: str) -> _Span | None:
    """The one in which the two tokens part. A number that the model wanted to go on with counts too."""
    same = Prefix.similarity(token, wanted)
    place = start + len(token) - len(token[same:].lstrip()) if token[same:].strip() else start + same
    index = bisect_right(ends, place - bool(re.match(r"[\d.]", wanted[same:])))
    return spans[index] if index < len(spans) and spans[index].start <= place else None


def _spans(text: str) -> Iterator[_Span]:
    """The keys and leaves of the JSON in `text`, which may be cut off."""
    opened: list[tuple[str, int | None]] = []  # The path of each open container; for a list, its number of items too.
    member = None
    for part in _PART.finditer(text, _start(text)):
        if part[0] in ("]", "}"):
            del opened[-1:]
        elif opened and opened[-1][1] is None and member is None:
            member = child_path(opened[-1][0], str(extract(part[0]).value or part[0].strip('"')))
            yield _Span(*part.span(), member, is_key=True)
        else:
            path, member = member or ROOT, None
            if opened and (count := opened[-1][1]) is not None:
                path, opened[-1] = item_path(opened[-1][0], count), (opened[-1][0], count + 1)
            if part[0] in ("[", "{"):
                opened.append((path, 0 if part[0] == "[" else None))
            else:
                yield _Span(*part.span(), path, is_key=False)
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
