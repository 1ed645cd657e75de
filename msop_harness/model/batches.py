"""Fill the cache through a provider's batch API, after which a run finds every answer there."""

import asyncio
import logging
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msop_harness.api import Fatal, HarnessError, Request, Response, SampleFailed, Unsupported

from .model import Model, described

log = logging.getLogger(__name__)


async def fill_cache(model: Model, requests: Iterable[Request]) -> None:
    """Submit all that is neither cached nor already submitted, then wait for every batch that holds a request."""
    submitted = {key: batch for batch, keys in model.cache.batches(model.identity_digest).items() for key in keys}
    awaited: set[str] = set()
    stop: Fatal | None = None
    with tempfile.TemporaryDirectory(prefix="batch-", dir=model.cache.path.parent) as folder:
        spool = _Spool(model, Path(folder) / "requests.jsonl")
        for request in requests:
            try:
                request, _ = model.prepared(request)
                key = model.key(request)
            except HarnessError:  # `ask` meets the same fault later, and records it.
                continue
            if key in model.outcomes or model.stored(key):
                continue
            model.outcomes[key] = SampleFailed("its batch ended without an answer to it")
            if key in submitted:
                awaited.add(submitted[key])
                continue
            try:
                if stop or not model.settings.batch:
                    raise stop or Fatal("not batched")
                await spool.add(key, request)
            except Fatal as error:
                stop = stop or error
                del model.outcomes[key]
            except HarnessError as error:
                model.outcomes[key] = error
        try:
            await spool.submit()
        except Fatal as error:
            stop = error
    try:
        await _collect(model, awaited | spool.batches)
    except Exception as error:
        stop = Fatal(f"a batch could not be collected: {described(error)}. Its id is stored: run again to collect it.")
    if stop and model.settings.batch:
        model.pace.stop(stop)


class _Spool:
    """The entries of the next batch, on disk."""

    def __init__(self, model: Model, path: Path) -> None:
        self.model = model
        self.path = path
        self.batches: set[str] = set()
        self._keys: list[str] = []
        self._bytes = 0

    async def add(self, key: str, request: Request) -> None:
        model = self.model
        await model.open()
        entry = model.backend.batch_entry(key, request) + b"\n"
        most_requests, most_bytes = model.backend.batch_limits
        if len(entry) > most_bytes:
            raise Unsupported(f"the request has {len(entry):,} bytes, and a batch takes {most_bytes:,}")
        if len(self._keys) >= most_requests or self._bytes + len(entry) > most_bytes:
            await self.submit()
        if model.budget:
            model.budget.require(most := model.most_cost(request) or 0)
            model.budget.spent += most
        with self.path.open("ab") as file:
            file.write(entry)
        self._keys.append(key)
        self._bytes += len(entry)

    async def submit(self) -> None:
        keys, self._keys, self._bytes = self._keys, [], 0
        if not keys:
            return
        sending = asyncio.ensure_future(self._send(keys))
        try:
            await asyncio.shield(sending)
        except asyncio.CancelledError:  # The provider may already have it: wait for its id.
            await asyncio.wait([sending], timeout=600)
            raise
        except Exception as error:  # Never tried again: a second try could make, and bill, a second batch.
            self.model.outcomes |= dict.fromkeys(keys, SampleFailed(f"its batch was not submitted: {described(error)}"))
            raise Fatal(f"a batch was not submitted: {described(error)}") from None
        self.path.unlink()

    async def _send(self, keys: list[str]) -> None:
        batch = await self.model.backend.submit(self.path)
        self.model.cache.add_batch(batch, self.model.identity_digest, keys)
        self.batches.add(batch)
        log.info("%s: submitted the batch %s of %d requests.", self.model.name, batch, len(keys))


async def _collect(model: Model, batches: set[str]) -> None:
    if batches:
        await model.open()
        log.info("%s: waiting for %d batches. You can stop now, and run again later.", model.name, len(batches))
    wait = min(1.0, model.settings.poll)
    while batches:
        for batch in sorted(batches):
            results = await model.pace.call(lambda batch=batch: model.backend.collect(batch))  # type: ignore[misc]
            if results is None:
                continue
            if why := results.pop("*", None):
                keys = model.cache.batches(model.identity_digest).get(batch, ())
                results = dict.fromkeys(keys, why) | results
            for key, result in results.items():
                if isinstance(result, Response):
                    model.store(key, replace(result, details={**result.details, "batch": batch}))
                else:
                    model.outcomes[key] = result if isinstance(result, Unsupported) else SampleFailed(str(result))
            if model.pace.stopped:  # The cache has failed, so the provider's copy is the only one.
                raise model.pace.stopped
            model.cache.drop_batch(batch)
            batches.remove(batch)
        if batches:
            await asyncio.sleep(wait)
            wait = min(2 * wait, model.settings.poll)
