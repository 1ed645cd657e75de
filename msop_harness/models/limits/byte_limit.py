"""A bound on the bytes that are held at once."""

import asyncio
from collections import deque


class ByteLimit:
    """Lets callers in by turns while their bytes fit. One that is too large by itself gets in alone."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._held = 0
        self._queue: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def take(self, size: int) -> None:
        self._queue.append((size, turn := asyncio.get_running_loop().create_future()))
        self.give_back(0)
        try:
            await turn
        except asyncio.CancelledError:
            self.give_back(0 if turn.cancelled() else size)
            raise

    def give_back(self, size: int) -> None:
        """A negative size takes more, without waiting."""
        self._held -= size
        while self._queue:
            wanted, turn = self._queue[0]
            if not turn.cancelled():
                if self._held and self._held + wanted > self._most:
                    return
                self._held += wanted
                turn.set_result(None)
            self._queue.popleft()
