"""A run from its options to its folder."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msop_harness.api import InputError, suggestion
from msop_harness.model.cache import Cache
from msop_harness.model.cost import capped
from msop_harness.model.model import Model
from msop_harness.registry import Registry
from msop_harness.report.draft import Draft
from msop_harness.report.results import Results
from msop_harness.task.load import Task
from msop_harness.task.survey import Selection

from .grid import Grid, Runner
from .plan import plan_tasks
from .predictions import Predictions
from .progress import Progress
from .thumbnails import thumbnails

T = TypeVar("T")
DECODINGS = ("free", "constrained")


@dataclass(frozen=True)
class Options:
    models: Sequence[str]
    strategies: Sequence[str]
    decodings: Sequence[str]
    repeats: int
    concurrency: int | None
    max_cost: float | None
    refresh: bool

    def __post_init__(self) -> None:
        if not self.models:
            raise InputError("No model was given. Name one, such as transformers:smolvlm.")
        for decoding in self.decodings or [""]:
            if decoding not in DECODINGS:
                raise InputError(f"--decoding {decoding!r} is unknown. {suggestion(decoding, DECODINGS)}")
        if self.repeats < 1:
            raise InputError("--repeats must be 1 or more.")


@contextmanager
def open_grid(tasks: list[Task], options: Options, selection: Selection, registry: Registry) -> Iterator[Grid]:
    budget = capped(options.max_cost)
    with closing(Cache(registry.cache_dir)) as cache:
        models = [
            Model(spec, registry, cache, concurrency=options.concurrency, budget=budget, refresh=options.refresh)
            for spec in options.models
        ]
        plans = plan_tasks(tasks, options.strategies, selection)
        for plan in plans:
            plan.task.require(plan.samples(), whole=selection.limit is None and selection.ids is None)
        yield Grid(plans, models, list(dict.fromkeys(options.decodings)), options.repeats)


def evaluate(grid: Grid, selection: Selection, output: Path | None, *, show_progress: bool) -> Results:
    for model in grid.models:
        model.preflight()
    grid.prepare()
    with Draft(output, grid.rows(selection)) as draft:
        with Progress(show_progress) as progress:
            complete(Runner(grid, draft, progress).run())
        return draft.publish(partial(thumbnails, grid.plans))


def score_predictions(tasks: list[Task], path: Path, selection: Selection, output: Path | None) -> Results:
    plans = plan_tasks(tasks, ["zero_shot"], selection)
    predictions = Predictions(path, plans)
    with Draft(output, predictions.rows(selection)) as draft:
        predictions.score(draft)
        return draft.publish(partial(thumbnails, plans))


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(coroutine)
    return asyncio.run(coroutine)


def _in_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as pool:
        task = loop.create_task(coroutine)
        try:
            return pool.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
