"""Stream the rows' samples through their models, and yield a record for each answer."""

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from functools import partial

from pydantic import ValidationError

from msop_harness.base.errors import HarnessError
from msop_harness.base.validation import faults
from msop_harness.images.loading import LIGHT, held_bytes, read_digests
from msop_harness.models.batches.batches import Batches
from msop_harness.models.limits.byte_limit import ByteLimit
from msop_harness.models.model import Model
from msop_harness.models.pool import Models
from msop_harness.scoring.scorer import MetricFault
from msop_harness.store.records import Record

from .attempt import Attempt, attempts
from .plan import RowPlan, by_model
from .record import record_of

_AHEAD = 32
"""So many attempts are started beyond a model's concurrency."""
_BYTES_AHEAD = 100_000_000
"""The most that one model's attempts keep of images: small files, and all that a source's own reader gave."""
_Waiting = dict[tuple[int, int, int], list[Model]]
"""Attempts by their row, position and repeat, with the models whose batches they wait for."""


async def evaluate(
    rows: Sequence[RowPlan], models: Models, *, keep_loaded: bool = False
) -> AsyncGenerator[Record, None]:
    """Yield each record as its answer is scored, in no fixed order. Use it within `async with models`.

    API models run side by side, and beside them the local ones, one at a time. A model is unloaded once its rows are
    done. For a caller that will ask again, `keep_loaded` keeps all that need not make room for another.
    """
    queue: asyncio.Queue[Record | None] = asyncio.Queue()
    work = asyncio.create_task(_Evaluation(models, queue.put_nowait, keep_loaded).run(rows))
    work.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while record := await queue.get():
            yield record
        await work
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)


class _Evaluation:
    def __init__(self, models: Models, emit: Callable[[Record], None], keep_loaded: bool) -> None:
        self._models = models
        self._emit = emit
        self._keep_loaded = keep_loaded
        self._fault: HarnessError | None = None
        """It is raised once the requests in flight, which are paid for, have reached the cache."""

    async def run(self, rows: Sequence[RowPlan]) -> None:
        groups = by_model(rows).values()
        try:
            async with asyncio.TaskGroup() as tasks:
                for own in groups:
                    if not own[0].is_local:
                        tasks.create_task(self._run_in_turn([own]))
                tasks.create_task(self._run_in_turn([own for own in groups if own[0].is_local]))
        except ExceptionGroup as errors:
            first: BaseException = errors
            while isinstance(first, BaseExceptionGroup):
                first = first.exceptions[0]
            raise first from first.__cause__
        if isinstance(self._fault, MetricFault):
            raise MetricFault(f"{self._fault}. The answers are in the cache: mend that, and run again.")
        if self._fault:
            raise self._fault

    async def _run_in_turn(self, groups: list[list[RowPlan]]) -> None:
        """Each group holds one model's rows."""
        for rows in groups:
            await self._run_model(rows)
            model, stays = rows[0].model, self._keep_loaded and len(groups) == 1
            if model and not stays and model not in self._models.shared:
                await self._models.unload(model)

    async def _run_model(self, rows: list[RowPlan]) -> None:
        """An attempt that waits for a batch is started again, in another round, once that batch has ended."""
        waiting = None
        for round_number in itertools.count():
            if not (waiting := await self._run_round(rows, round_number, waiting)):
                return
            for model in dict.fromkeys(itertools.chain.from_iterable(waiting.values())):
                assert isinstance(model.batches, Batches)
                await model.batches.finish()

    async def _run_round(self, rows: list[RowPlan], round_number: int, only: _Waiting | None) -> _Waiting:
        waiting: _Waiting = {}
        asked = [rows[0].model] if rows[0].model else self._models.shared
        most = _AHEAD + max((model.concurrency for model in asked), default=0)
        window, memory = asyncio.Semaphore(most), ByteLimit(max(_BYTES_AHEAD, most * LIGHT))
        attempts_per_sample = Counter[str]()
        for row in rows:
            attempts_per_sample[row.task.name] += row.repeats

        def leave(held: int, _: object) -> None:
            window.release()
            memory.give_back(held)

        async with asyncio.TaskGroup() as tasks:
            for attempt in attempts(rows):
                if only is not None and _key(attempt) not in only:
                    continue
                await window.acquire()
                await read_digests(attempt.sample.images)
                held = held_bytes(attempt.sample.images) // attempts_per_sample[attempt.row.task.name]
                await memory.take(held)
                if self._fault and not isinstance(self._fault, MetricFault):
                    return {}
                tasks.create_task(self._finish(attempt, round_number, waiting)).add_done_callback(partial(leave, held))
        return waiting

    async def _finish(self, attempt: Attempt, round_number: int, waiting: _Waiting) -> None:
        try:
            await attempt.run(attempt.row.task.metrics)
            if calls := attempt.waiting:
                # Each round answers one more call at least, unless the plugin asks something new each time.
                if sum(call.reply is not None for call in attempt.calls) >= round_number - 1:
                    waiting[_key(attempt)] = [call.model for call in calls]
                    return
                attempt.fail(
                    "its requests differ each time, so a batch never holds their answers. Leave out batch=true"
                )
            self._emit(record_of(attempt))
        except ValidationError as error:
            key = faults(error)[0].key(depth=2)
            fault = MetricFault(f"A plugin gave a wrong type for {key} on sample {attempt.sample.id!r}")
            self._fault = self._fault or fault
        except HarnessError as error:
            self._fault = self._fault or error


def _key(attempt: Attempt) -> tuple[int, int, int]:
    return attempt.row.number, attempt.position, attempt.repeat
