"""Plain functions that may be slow, called one at a time and beside the event loop: metrics, strategies, recording."""

import asyncio
import contextvars
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_QUICK, _SLOW = 0.002, 0.05
_SWITCH_SECONDS = 0.0002
"""The loop gives up the GIL at each read and write. By default it would wait 5 ms each time to get it back."""
_WRONG_THREAD = re.compile(r"thread|event loop", re.IGNORECASE)


class Worker:
    """Waking a thread costs more than scoring a receipt. So what has been quick at a size is then called in place."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._is_in_thread = False
        self._thread = ThreadPoolExecutor(1, "msop-worker")
        self._quick_up_to: dict[Hashable, int] = {}
        self._owed: Counter[Hashable] = Counter()
        """For those that were quick and then held up the loop: how many quick calls must now come first."""
        self._bound: set[Hashable] = set()
        """Those that work only in the thread that built them, as SQLite and signals do."""

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    async def idle(self) -> None:
        """Afterwards, until the caller next waits, no call is at work."""
        if self._is_in_thread:
            async with self._turn:
                pass

    async def call(self, kind: Hashable, size: int, function: Callable[..., T], *arguments: Any) -> T:
        """Calls of one `kind` are taken to be no slower at a smaller `size`."""
        async with self._turn:
            if kind in self._bound or size <= self._quick_up_to.get(kind, -1):
                result, seconds = _timed(function, *arguments)
                if seconds > _SLOW:
                    self._quick_up_to.pop(kind, None)
                    self._owed[kind] = round(seconds / _QUICK)
                return result
            try:
                result, seconds = await self._in_thread(function, *arguments)
            except Exception as error:
                if not _WRONG_THREAD.search(str(error)):
                    raise
                result = function(*arguments)
                self._bound.add(kind)
            else:
                self._owed[kind] -= seconds < _QUICK
                if seconds < _QUICK and self._owed[kind] < 0:
                    self._quick_up_to[kind] = 2 * size
            return result

    async def _in_thread(self, function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        future = self._thread.submit(contextvars.copy_context().run, _timed, function, *arguments)
        self._is_in_thread = True
        try:
            return await asyncio.wrap_future(future)
        finally:
            with suppress(Exception):  # If the asker was cancelled, the next call must still not overlap this one.
                future.exception()
            self._is_in_thread = False
            sys.setswitchinterval(usual)


def _timed(function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began
