"""Submit a batch so that, whenever the run is killed, the next one can tell whether it was paid for."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msop_harness.base.codec import JSON, digest
from msop_harness.base.errors import Fatal, HarnessError, SampleFailed, described
from msop_harness.core.backend import BatchApi, RecoverableBatchApi
from msop_harness.models.cache.database import Batch
from msop_harness.models.connection import Connection

from .pending import Pending

_CLOCK_ERROR = 600
"""The provider's clock may be so many seconds behind this machine's."""
_SETTLED = 3600
"""After so many seconds, a batch that was started is surely in the provider's list."""


@dataclass(eq=False)
class Submissions:
    api: BatchApi
    connection: Connection
    pending: Pending
    poll: float

    async def submit(self, path: Path, keys: dict[str, JSON]) -> Batch:
        """Call it within `pending.turn`. A failure that leaves open whether there is a batch stays on record."""
        api, cache, name = self.api, self.pending.cache, secrets.token_hex(8)
        cache.add_submission(name, self.pending.identity, keys, self._account(name))
        try:
            upload = await api.upload(path) if isinstance(api, RecoverableBatchApi) else ""
        except Exception:
            cache.drop_submission(name)
            raise
        cache.note_upload(name, upload)
        try:
            batch_id = await (api.submit(path, upload) if isinstance(api, RecoverableBatchApi) else api.submit(path))
        except HarnessError as error:
            if _surely_refused(error):
                cache.drop_submission(name)
            raise
        if not batch_id or not isinstance(batch_id, str):
            raise Fatal("the server's reply holds no id", lasting=False)
        return self._confirmed(name, batch_id, keys)

    async def settle(self, batch: Batch) -> None:
        """Wait until an unconfirmed batch is confirmed or dropped. Raises `SampleFailed` if neither can be done."""
        cache = self.pending.cache
        async with self.pending.turn():  # Whoever was submitting it has now finished, or is dead.
            noted = cache.submission(batch.id)
        if not noted:
            return
        account, upload = noted
        if upload is not None:
            if found := await self._find(batch, upload):
                self._confirmed(batch.id, found, batch.keys)
            elif account != self._account(batch.id):
                raise SampleFailed("it was sent under another API key")
        cache.drop_submission(batch.id)

    async def _find(self, batch: Batch, upload: str) -> str | None:
        if not isinstance(self.api, RecoverableBatchApi):
            raise SampleFailed("the backend cannot look for it")
        call = self.connection.throttle.call
        find = partial(self.api.find, upload, batch.created - _CLOCK_ERROR, len(batch.keys))
        try:
            candidates = await find()
            if not candidates and time.time() - batch.created < _SETTLED:
                await asyncio.sleep(self.poll)
                candidates = await find()
        except Exception as error:
            raise SampleFailed(f"the provider's batches cannot be listed ({described(error)})") from None
        for candidate in candidates:  # Only its results show that a batch is this one.
            while (results := await call(partial(self.api.collect, candidate))) is None:
                await asyncio.sleep(self.poll)
            if results.keys() & batch.keys.keys():
                return candidate
        return None

    def _confirmed(self, name: str, batch_id: str, keys: dict[str, JSON]) -> Batch:
        self.pending.cache.add_batch(batch_id, self.pending.identity, keys)
        self.pending.cache.drop_submission(name)
        return Batch(batch_id, time.time(), keys)

    def _account(self, salt: str) -> str:
        """Return a digest that tells one API key from another, and is too short to reveal the key."""
        return digest([salt, *self.connection.backend.capabilities.secrets])[:6]


def _surely_refused(error: HarnessError) -> bool:
    """After a server's own error or a broken connection, the batch may have been started all the same."""
    if error.http_status:
        return error.http_status < 500 and error.http_status != 408
    return error.usage is None
