"""Gather requests for a provider's batch API, and put their answers into the cache."""

import asyncio
import logging
import tempfile
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.errors import Fatal, HarnessError, Retry, SampleFailed, Unsupported, described
from msop_harness.base.usage import Usage
from msop_harness.core.backend import BatchApi
from msop_harness.core.request import Request, Response
from msop_harness.models.cache.database import Batch
from msop_harness.models.cache.refresh import Refresh
from msop_harness.models.connection import Connection, with_details
from msop_harness.models.responses import cleaned_response
from msop_harness.models.settings import Settings

from .pending import Pending
from .submissions import Submissions

_SEND_ANEW = "--refresh sends its requests anew, and with --ids only those samples'."
log = logging.getLogger(__name__)


@dataclass
class _Spool:
    """A spool holds the entries of the next batch on disk."""

    folder: tempfile.TemporaryDirectory[str]
    keys: dict[str, JSON] = field(default_factory=dict)
    """Each request's cache key has what another run must know to collect its answer."""
    size: int = 0

    @property
    def path(self) -> Path:
        return Path(self.folder.name, "requests.jsonl")

    def leave_out(self, keys: set[str]) -> None:
        rest = self.path.with_suffix(".rest")
        with self.path.open("rb") as entries, rest.open("wb") as file:
            file.writelines(entry for key, entry in zip(self.keys, entries, strict=True) if key not in keys)
        rest.replace(self.path)
        self.keys = {key: noted for key, noted in self.keys.items() if key not in keys}


@dataclass(eq=False)
class Batches:
    api: BatchApi
    connection: Connection
    settings: Settings
    pending: Pending
    store: Callable[[str, str | None, Response], object]
    """This takes a cache key, its request's decoding, and the answer."""
    refresh: Refresh | None
    began: float

    def __post_init__(self) -> None:
        self._outcomes: dict[str, HarnessError | None] = {}
        """Each request that was added stands here, with an error if its batch has left it without an answer."""
        self.cache = self.pending.cache
        self._submissions = Submissions(self.api, self.connection, self.pending, self.settings.poll)
        self._awaited: dict[str, Batch] = {}
        self._own: set[str] = set()
        self._out_of_reach: dict[str, str] = {}
        """These batches of other runs cannot be collected. Each has the reason and the cure, and stays on record."""
        self._usages: dict[str, Usage] = {}
        self._spools: dict[bool, _Spool] = {}
        """Tool calls have a spool of their own, under `True`, as a provider may serve them at another endpoint."""
        self._stop: Fatal | None = None
        self._lock = asyncio.Lock()

    def takes(self, key: str) -> bool:
        """A batch that another run paid for is collected even without batch=true."""
        return self.settings.batch or self.holds(key) or bool(self._outcomes.get(key))

    def holds(self, key: str) -> bool:
        return self._holding(key) is not None

    def _holding(self, key: str) -> Batch | None:
        """Only a refresh that began after a batch was submitted gives it up, once it has proved out of reach."""
        batch = self.pending.holding(key)
        if batch and batch.id in self._out_of_reach and self.refresh and self.refresh.since(key) > batch.created:
            return None
        return batch

    async def add(self, key: str, request: Request) -> None:
        """After `finish`, the request is in the cache, or adding it again raises the reason why not."""
        async with self._lock:
            if error := self._outcomes.get(key) or self.connection.throttle.stopped:
                raise copy(error)
            if batch := self._holding(key):
                if batch.id in self._out_of_reach:
                    raise SampleFailed(self._out_of_reach[batch.id])
                self._awaited[batch.id] = batch
            elif key not in self._outcomes and not self._stop:
                try:
                    await self._write(key, request)
                    self._outcomes[key] = None
                except Fatal as fatal:  # The model stops only once what is paid for has been collected.
                    self._stop = fatal

    async def finish(self) -> None:
        """Submit the rest, then wait for every batch that holds a request."""
        async with self._lock:
            await self._drain()
            if self._stop:
                self.connection.throttle.stop(self._stop)

    async def _drain(self) -> None:
        try:
            for is_tool in list(self._spools):
                await self._submit(is_tool)
        except Fatal as error:
            self._stop = error
        try:
            await self._collect()
        except Exception as error:
            cure = "Its id is stored: run again to collect it."
            self._stop = Fatal(f"a batch could not be collected: {described(error)}. {cure}", lasting=False)
        self.connection.meter.settle(self._usages)
        self._usages.clear()

    async def _write(self, key: str, request: Request) -> None:
        await self.connection.open()
        async with self.connection.ready(request) as (sent, changes):
            entry = self.api.batch_entry(key, sent) + b"\n"
        most_requests, most_bytes = self.api.batch_limits
        if len(entry) > most_bytes:
            raise SampleFailed(f"it has {len(entry):,} bytes, and a batch takes {most_bytes:,}. Leave out batch=true.")
        if self.connection.meter.awaits_usage(request):
            await self._drain()
            if self._stop:
                raise self._stop
        is_tool = request.decoding == "tool"
        spool = self._spools.get(is_tool)
        if spool and (len(spool.keys) >= most_requests or spool.size + len(entry) > most_bytes):
            await self._submit(is_tool)
        self.connection.meter.commit(key, request)
        if is_tool not in self._spools:
            self._spools[is_tool] = _Spool(tempfile.TemporaryDirectory(prefix="batch-", dir=self.cache.path.parent))
        spool = self._spools[is_tool]
        with spool.path.open("ab") as file:
            spool.size += file.write(entry)
        spool.keys[key] = {"decoding": request.decoding, "details": changes}

    async def _submit(self, is_tool: bool) -> None:
        spool = self._spools.pop(is_tool)
        try:
            with spool.folder:
                async with self.pending.turn():
                    self._leave_out_paid(spool)
                    if spool.keys:
                        await self._send(spool)
        except Exception as error:  # Never tried again: a second try could make, and bill, a second batch.
            lasting = getattr(error, "lasting", False)
            raise Fatal(f"the submission of a batch failed: {described(error)}", lasting=lasting) from None

    def _leave_out_paid(self, spool: _Spool) -> None:
        """Another run may have submitted or answered these requests since they were gathered."""
        paid = set()
        for key in spool.keys:
            if batch := self._holding(key):
                self._awaited[batch.id] = batch
            if batch or self.cache.get(key, self.began):
                paid.add(key)
                self._outcomes.pop(key, None)
        if paid:
            spool.leave_out(paid)

    async def _send(self, spool: _Spool) -> None:
        sending = asyncio.ensure_future(self._submissions.submit(spool.path, spool.keys))
        try:
            batch = await asyncio.shield(sending)
        except asyncio.CancelledError:  # The provider may already have it: wait for its id.
            await asyncio.wait([sending], timeout=600)
            raise
        self._awaited[batch.id] = batch
        self._own.add(batch.id)
        log.info("%s: submitted the batch %s of %d requests.", self.connection.throttle.name, batch.id, len(batch.keys))

    async def _collect(self) -> None:
        throttle, wait = self.connection.throttle, min(1.0, self.settings.poll)
        if self._awaited:
            await self.connection.open()
            log.info(
                "%s: waiting for %d batches. You can stop now, and run again later.", throttle.name, len(self._awaited)
            )
        while self._awaited:
            for _, batch in sorted(self._awaited.items()):
                if not batch.confirmed:
                    await self._settle(batch)
                elif (results := await throttle.call(partial(self._results, batch.id))) is not None:
                    self._keep(batch, results)
            if self._awaited:
                await asyncio.sleep(wait)
                wait = min(2 * wait, self.settings.poll)

    async def _settle(self, batch: Batch) -> None:
        del self._awaited[batch.id]
        try:
            await self._submissions.settle(batch)
        except SampleFailed as error:
            self._out_of_reach[batch.id] = (
                f"its batch may have been paid for by a run that ended before it got the id, and {error}. Run again "
                f"with that run's key. If the provider's console shows no such batch, {_SEND_ANEW}"
            )
            return
        if confirmed := self.pending.holding(next(iter(batch.keys))):
            self._awaited[confirmed.id] = confirmed

    async def _results(self, batch: str) -> dict[str, Response | HarnessError] | None:
        """A provider answers alike for a batch that is gone and for one of another project, so neither is forgotten."""
        try:
            return await self.api.collect(batch)
        except HarnessError as error:
            if isinstance(error, Retry) or error.http_status not in (400, 403, 404, 410):
                raise
            if batch in self._own:  # It may only be slow to appear.
                raise SampleFailed(str(error)) from None
            self._out_of_reach[batch] = (
                f"it is paid for in the batch {batch}, which this API key cannot see (HTTP {error.http_status}). Run "
                f"again with a key of the project that submitted it. If the batch is gone, {_SEND_ANEW}"
            )
        del self._awaited[batch]
        return None

    def _keep(self, batch: Batch, results: dict[str, Response | HarnessError]) -> None:
        rest = results.get("*") or SampleFailed("its batch ended without an answer to it", lasting=False)
        for key, noted in batch.keys.items():
            try:
                result = results.get(key, rest)
                if isinstance(result, HarnessError):
                    raise copy(result)
                response = with_details(cleaned_response(result), noted.get("details", {}) | {"batch": batch.id})
            except HarnessError as error:
                failure = SampleFailed(str(error), lasting=getattr(error, "lasting", False))
                self._outcomes[key] = copy(error) if isinstance(error, Unsupported) else failure
            else:
                self.store(key, noted.get("decoding"), response)
                self._outcomes[key], self._usages[key] = None, response.usage
        if stopped := self.connection.throttle.stopped:  # The cache has failed, so the provider's copy is the only one.
            raise stopped
        self.cache.drop_batch(batch.id)
        del self._awaited[batch.id]
