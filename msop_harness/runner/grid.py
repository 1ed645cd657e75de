"""Stream every task's samples through every model."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from msop_harness.api import HarnessError, Request, Sample, SampleFailed, Unsupported
from msop_harness.model.batches import fill_cache
from msop_harness.model.model import Model, Reply
from msop_harness.report.draft import Draft
from msop_harness.report.folder import Row
from msop_harness.task.survey import Selection

from .plan import TaskPlan
from .progress import Progress
from .record import MetricFault, record
from .rows import model_row, task_row

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    plan: TaskPlan
    position: int
    sample: Sample
    row: int
    repeat: int
    request: Request | HarnessError
    """An error if the strategy could not make a request."""


@dataclass(frozen=True)
class Grid:
    """Tasks x models x strategies x decodings."""

    plans: Sequence[TaskPlan]
    models: Sequence[Model]
    decodings: Sequence[str]
    repeats: int

    def prepare(self) -> None:
        for plan in self.plans:
            for approach in plan.approaches:
                plan.task.prepare(approach, plan.samples)

    def rows(self, selection: Selection) -> list[Row]:
        return [
            task_row(plan, selection) | model_row(model, approach, decoding, self.repeats)
            for plan in self.plans
            for model, approach, decoding in product(self.models, plan.approaches, self.decodings)
        ]

    @property
    def requests_per_model(self) -> int:
        asked = sum(len(plan.survey.positions) * len(plan.approaches) for plan in self.plans)
        return asked * len(self.decodings) * self.repeats

    def questions(self, model: Model) -> Iterator[Question]:
        """A sample's requests come together, so that an engine can reuse the work on their common prompt."""
        first = 0
        for plan in self.plans:
            width = len(plan.approaches) * len(self.decodings)
            for position, sample in plan.survey.samples():
                row = first + self.models.index(model) * width
                for approach in plan.approaches:
                    try:
                        made: Request | HarnessError = approach.request(sample)
                    except (SampleFailed, Unsupported) as error:
                        made = error
                    for decoding in self.decodings:
                        schema = sample.schema if decoding == "constrained" else None
                        for repeat in range(self.repeats):
                            request = replace(made, schema=schema, repeat=repeat) if isinstance(made, Request) else made
                            yield Question(plan, position, sample, row, repeat, request)
                        row += 1
            first += len(self.models) * width


class Runner:
    def __init__(self, grid: Grid, draft: Draft, progress: Progress) -> None:
        self.grid = grid
        self.draft = draft
        self.progress = progress
        self._unscored: MetricFault | None = None

    async def run(self) -> None:
        """API models run side by side, and beside them the local ones, one at a time."""
        lanes = [[model] for model in self.grid.models if not model.local]
        lanes.append([model for model in self.grid.models if model.local])
        try:
            async with asyncio.TaskGroup() as group:
                for lane in lanes:
                    group.create_task(self._lane(lane))
        except ExceptionGroup as errors:
            first: BaseException = errors
            while isinstance(first, BaseExceptionGroup):
                first = first.exceptions[0]
            raise first from first.__cause__
        if self._unscored:
            raise MetricFault(f"{self._unscored}. The answers are in the cache: mend that, and run again.")

    async def _lane(self, models: list[Model]) -> None:
        for model in models:
            async with model:
                await self._ask_all(model)
            if model.pace.stopped:
                log.error("%s stopped: %s", model.name, model.scrubbed(str(model.pace.stopped)))

    async def _ask_all(self, model: Model) -> None:
        self.progress.start(model, self.grid.requests_per_model)
        # Batches that an earlier run paid for are collected even without batch=true.
        if model.settings.batch or model.cache.batches(model.identity_digest):
            requests = (question.request for question in self.grid.questions(model))
            await fill_cache(model, (request for request in requests if isinstance(request, Request)))
        window = asyncio.Semaphore(model.concurrency + 32)
        async with asyncio.TaskGroup() as group:
            for question in self.grid.questions(model):
                await window.acquire()
                group.create_task(self._ask(model, question)).add_done_callback(lambda _: window.release())

    async def _ask(self, model: Model, question: Question) -> None:
        request = question.request if isinstance(question.request, Request) else None
        if request:
            reply = await model.ask(request)
        else:
            status = "unsupported" if isinstance(question.request, Unsupported) else "failed"
            reply = Reply(status=status, error=str(question.request))
        try:
            line = record(self.draft, question.plan.task, question.sample, request, reply)
            self.draft.add(question.row, question.position, question.repeat, line)
        except MetricFault as error:  # The requests in flight are paid for: let them reach the cache.
            self._unscored = self._unscored or error
        self.progress.advance(model, question.sample.id, reply)
