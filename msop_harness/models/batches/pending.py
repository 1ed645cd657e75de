"""The batches that any run on a cache has submitted for one model, and that have not been collected."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msop_harness.models.cache.database import Batch, Cache


class Pending:
    def __init__(self, cache: Cache, identity: str) -> None:
        self.cache = cache
        self.identity = identity
        self._ids: list[str] = []
        self._by_id: dict[str, Batch] = {}
        self._by_key: dict[str, Batch] = {}

    def holding(self, key: str) -> Batch | None:
        """Return the newest batch that holds a request. It looks each time, as another run may have submitted one."""
        ids = self.cache.batch_ids(self.identity)
        if ids != self._ids:
            batches = [batch for name in ids if (batch := self._by_id.get(name) or self.cache.batch(name))]
            self._ids = ids
            self._by_id = {batch.id: batch for batch in batches}
            self._by_key = {key: batch for batch in batches for key in batch.keys}
        return self._by_key.get(key)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Runs submit in turn. The system frees the lock of a run that is killed."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.cache.path.with_name(f"batches-{self.identity[:16]}.lock"))
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                await asyncio.sleep(0.1)
        try:
            yield
        finally:
            lock.release()
