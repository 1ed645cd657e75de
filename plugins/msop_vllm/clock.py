"""Work out the seconds that each request is charged."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class SharedClock:
    """This divides the engine's time among the requests in flight, so that their seconds add up to the run's."""

    def __init__(self) -> None:
        self._active = 0
        self._share = self._read_at = 0.0

    def _advance(self, change: int) -> float:
        now = time.monotonic()
        if self._active:
            self._share += (now - self._read_at) / self._active
        self._read_at = now
        self._active += change
        return self._share

    @contextmanager
    def share(self) -> Iterator[list[float]]:
        """Yield a list, which holds the request's seconds once the block has ended."""
        began = self._advance(+1)
        seconds: list[float] = []
        try:
            yield seconds
        finally:
            seconds.append(round(self._advance(-1) - began, 4))
