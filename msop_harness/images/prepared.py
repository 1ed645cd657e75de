"""Work on images beside the event loop, and keep what it made for the run's other rows and models."""

import asyncio
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Made = tuple[bytes, str]
"""Bytes, and a word about them."""
_IN_MEMORY = 16_000_000
_MOST_BYTES = 1_000_000_000
_MOST_THREADS = 8


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return ThreadPoolExecutor(min(cores, _MOST_THREADS), "msop-images")


async def beside(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_pool(os.getpid()).submit(work))


class Scratch:
    """A file without a name, so that even a killed run leaves nothing. When it is full, it begins anew."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: tempfile.SpooledTemporaryFile[bytes] | None = None
        self._places: dict[Hashable, tuple[int, int, str]] = {}
        self._making: dict[Hashable, Future[Made]] = {}
        self._lock = threading.Lock()

    async def made(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` gives, in a thread, unless it has been made under that key or is being made."""
        if not (future := self._making.get(key)):
            future = self._making[key] = _pool(os.getpid()).submit(self._get, key, make)
            future.add_done_callback(lambda _: self._making.pop(key, None))
        return await asyncio.shield(asyncio.wrap_future(future))

    def _get(self, key: Hashable, make: Callable[[], Made]) -> Made:
        with self._lock, suppress(OSError):
            if self._file and key in self._places:
                start, length, word = self._places[key]
                self._file.seek(start)
                return self._file.read(length), word
        made = make()
        with self._lock, suppress(OSError):  # What cannot be kept is made again.
            self._keep(key, *made)
        return made

    def _keep(self, key: Hashable, data: bytes, word: str) -> None:
        if not self._file:
            self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(self._folder))  # noqa: SIM115
            weakref.finalize(self, self._file.close)  # Outside a run, nobody calls `close`.
        file = self._file
        end = file.seek(0, os.SEEK_END) + len(data)
        # The cache's answers need the disk more.
        if end > _MOST_BYTES or (end > _IN_MEMORY and shutil.disk_usage(self._folder).free < _MOST_BYTES):
            self._places.clear()
            file.truncate(file.seek(0))
        start = file.tell()
        file.write(data)
        file.flush()
        self._places[key] = start, len(data), word

    def close(self) -> None:
        for future in list(self._making.values()):
            future.cancel()
        with self._lock, suppress(OSError):
            file, self._file, self._places = self._file, None, {}
            if file:
                file.close()
