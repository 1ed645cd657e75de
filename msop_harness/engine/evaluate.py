"""Stream every task's samples through every model."""

import asyncio
import itertools
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from pydantic import ValidationError

from msop_harness.base.errors import HarnessError
from msop_harness.images.loading import LIGHT, held_bytes, read_digests
from msop_harness.models.batches.batches import Batches
from msop_harness.models.limits.byte_limit import Gate
from msop_harness.models.model import Model
from msop_harness.models.pool import Models
from msop_harness.scoring.scorer import MetricFault

from .attempt import Attempt, attempt
from .plan import Job, RowPlan, by_model, jobs
from .progress import Progress
from .worker import Worker

_AHEAD = 32
"""Jobs that are started beyond a model's concurrency."""
_BYTES_AHEAD = 100_000_000
"""Of the images that one model's jobs keep: small files, and all that a source's own reader gave."""
_Waiting = dict[tuple[int, int, int], list[Model]]
"""Jobs by their row, position and repeat, with the models whose batches they wait for."""
log = logging.getLogger(__name__)


class Runner:
    def __init__(self, models: Models, finish: Callable[[Attempt], None], progress: Progress) -> None:
        self.models = models
        self.finish = finish
        self.progress = progress
        self._worker = Worker()
        self._fault: HarnessError | None = None
        """Raised once the requests in flight, which are paid for, have reached the cache."""

    async def run(self, rows: Sequence[RowPlan], stages: Iterable[Sequence[RowPlan]] | None = None) -> None:
        """API models run side by side, and beside them the local ones, one at a time.

        `stages` are parts of the rows, to run in turn in place of the whole.
        """
        for model, own in by_model(rows).items():
            self.progress.expect(model, sum(row.samples * row.repeats for row in own))
        try:
            for stage in stages or [rows]:
                groups = by_model(stage).values()
                async with asyncio.TaskGroup() as group:
                    for lane in (
                        *([own] for own in groups if not own[0].is_local),
                        [own for own in groups if own[0].is_local],
                    ):
                        group.create_task(self._lane(lane, unload=bool(lane[1:]) or not stages))
                if self._fault:
                    break
        except ExceptionGroup as errors:
            first: BaseException = errors
            while isinstance(first, BaseExceptionGroup):
                first = first.exceptions[0]
            raise first from first.__cause__
        finally:
            self._worker.close()
            for model in self.models:
                await self._unload(model, sys.exception())
        if isinstance(self._fault, MetricFault):
            raise MetricFault(f"{self._fault}. The answers are in the cache: mend that, and run again.")
        if self._fault:
            raise self._fault

    async def _lane(self, groups: list[list[RowPlan]], *, unload: bool) -> None:
        for rows in groups:
            await self._rounds(rows)
            if unload and (model := rows[0].model) and model not in self.models.shared:
                await self._unload(model)

    async def _unload(self, model: Model, error: BaseException | None = None) -> None:
        await self.models.unload(model, error)
        if model.stopped:
            log.error("%s stopped: %s", model.name, model.stopped)

    async def _rounds(self, rows: list[RowPlan]) -> None:
        """One model's rows. A job that waits for a batch is started again once that has ended."""
        waiting = None
        self.progress.start(rows[0].model)
        for number in itertools.count():
            if not (waiting := await self._round(rows, number, waiting)):
                return
            for each in dict.fromkeys(itertools.chain.from_iterable(waiting.values())):
                assert isinstance(each.batches, Batches)
                await each.batches.finish()

    async def _round(self, rows: list[RowPlan], number: int, only: _Waiting | None) -> _Waiting:
        waiting: _Waiting = {}
        most = _AHEAD + max((each.concurrency for each in self._asked_by(rows[0])), default=0)
        window, gate, sharers = asyncio.Semaphore(most), Gate(max(_BYTES_AHEAD, most * LIGHT)), Counter[int]()
        for row in rows:
            sharers[id(row.plan)] += row.repeats

        def leave(held: int, _: object) -> None:
            window.release()
            gate.give_back(held)

        async with asyncio.TaskGroup() as group:
            # A source and its readers may share a handle with what a strategy or a metric reads.
            await self._worker.idle()
            for job in jobs(rows):
                if only is None or (job.row.number, job.position, job.repeat) in only:
                    await window.acquire()
                    await self._worker.idle()
                    await read_digests(job.sample.images)
                    await gate.take(held := held_bytes(job.sample.images) // sharers[id(job.row.plan)])
                    if self._fault and not isinstance(self._fault, MetricFault):
                        return {}
                    group.create_task(self._do(job, number, waiting)).add_done_callback(partial(leave, held))
                    await self._worker.idle()
        return waiting

    def _asked_by(self, row: RowPlan) -> list[Model]:
        return [row.model] if row.model else self.models.shared

    async def _do(self, job: Job, round_number: int, waiting: _Waiting) -> None:
        try:
            made = await attempt(job, job.row.plan.task.metrics, self._worker)
            if calls := made.waiting:
                # Each round answers one more call at least, unless the plugin asks something new each time.
                if sum(call.reply is not None for call in made.calls) >= round_number - 1:
                    waiting[job.row.number, job.position, job.repeat] = [call.model for call in calls]
                    return
                made.fail("its requests differ each time, so a batch never holds their answers. Leave out batch=true")
            size = len(made.answer.text) + sum(map(len, made.scores.fields.values()))
            await self._worker.call(self.finish, size, self.finish, made)
            self.progress.advance(made)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"][:2]))
            self._fault = self._fault or MetricFault(
                f"A plugin gave a wrong type for {key} on sample {job.sample.id!r}"
            )
        except HarnessError as error:
            self._fault = self._fault or error
