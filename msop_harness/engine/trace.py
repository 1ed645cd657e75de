"""What the mask did to an answer: the tokens at which it overruled the model, and the fields that they fall in."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from rapidfuzz.distance import Prefix

from msop_harness.core.reply import Reply
from msop_harness.core.spans import Span, spans_of
from msop_harness.store.records import Override, Trace

_MOST_SPACES = 50


def trace_of(reply: Reply) -> Trace | None:
    if not (kept := [token.kept for token in reply.tokens if token.kept is not None]):
        return None
    text = reply.text or ""
    spans = list(spans_of(text))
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


def _is_spacing(text: str, start: int, wanted: str, span: Span | None) -> bool:
    """Whether the text goes on as the model wanted, but for its split into tokens or white space between its parts."""
    written = text[start : start + 2 * len(wanted) + _MOST_SPACES]
    same = Prefix.similarity(written, wanted)
    if not wanted or (same < len(wanted) and span and span.start < start + same < span.end):
        return False
    return "".join(written.split()).startswith("".join(wanted.split()))


def _span_at(spans: list[Span], ends: list[int], start: int, token: str, wanted: str) -> Span | None:
    """The one in which the two tokens part. A number that the model wanted to go on with counts too."""
    same = Prefix.similarity(token, wanted)
    place = start + len(token) - len(token[same:].lstrip()) if token[same:].strip() else start + same
    index = bisect_right(ends, place - bool(re.match(r"[\d.]", wanted[same:])))
    return spans[index] if index < len(spans) and spans[index].start <= place else None
