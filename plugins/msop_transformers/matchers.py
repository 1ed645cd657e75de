"""Each engine's matcher, behind one method. Outlines' own processors would compile a grammar again for every row."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .engines import Engine

Bits = NDArray[np.int32]


class Matcher(Protocol):
    def step(self, token: int | None, allowed: Bits) -> None:
        """Take the last `token`, if there is one, and set the bit of each token that may follow."""


class _Guidance:
    def __init__(self, compiled: Any) -> None:
        self._matcher = compiled.deep_copy()

    def step(self, token: int | None, allowed: Bits) -> None:
        if token is not None:
            self._matcher.consume_token(token)
        self._matcher.unsafe_compute_mask_ptr(allowed.ctypes.data, allowed.nbytes)
        if self._matcher.is_error():
            raise ValueError(" ".join(self._matcher.get_error().split())[:300])


class _XGrammar:
    def __init__(self, compiled: Any) -> None:
        import xgrammar

        self._matcher = xgrammar.GrammarMatcher(compiled)

    def step(self, token: int | None, allowed: Bits) -> None:
        if token is not None and not self._matcher.accept_token(token):
            raise ValueError(f"it refused the token {token}")
        self._matcher.fill_next_token_bitmask(allowed[None])


class _OutlinesCore:
    def __init__(self, compiled: Any) -> None:
        from outlines_core import Guide

        self._guide = Guide(compiled)

    def step(self, token: int | None, allowed: Bits) -> None:
        if token is not None:
            self._guide.advance(token_id=token, return_tokens=False)
        self._guide.write_mask_into(allowed.ctypes.data, allowed.size, allowed.itemsize)


def new_matcher(engine: Engine, compiled: Any) -> Matcher:
    kinds: dict[str, Callable[[Any], Matcher]] = {
        "llguidance": _Guidance,
        "xgrammar": _XGrammar,
        "outlines_core": _OutlinesCore,
    }
    return kinds[engine](compiled)
