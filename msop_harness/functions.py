"""The Python API. Each function does what its command does, and raises `InputError` where that exits with 2."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from msop_harness.api import JSON, InputError
from msop_harness.model.cache import Cache
from msop_harness.model.cost import capped
from msop_harness.model.model import Model
from msop_harness.registry import PathLike, Registry
from msop_harness.report.join import Joined
from msop_harness.report.results import Results
from msop_harness.report.summary import Analyses
from msop_harness.runner.evaluation import Options, evaluate, open_grid, score_predictions
from msop_harness.task.load import Task, load_tasks
from msop_harness.task.survey import Selection

Tasks = PathLike | Task | Sequence[PathLike | Task]


def run(
    tasks: Tasks,
    models: str | Sequence[str],
    *,
    decoding: str | Sequence[str] = "free",
    strategies: str | Sequence[str] = (),
    repeats: int = 1,
    limit: int | None = None,
    seed: int | None = None,
    ids: Sequence[str] | None = None,
    shard: tuple[int, int] | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    refresh: bool = False,
    overrides: Mapping[str, JSON] | None = None,
    output: PathLike | None = None,
    cache_dir: PathLike | None = None,
    data_dir: PathLike | None = None,
    plugins: Iterable[object] = (),
    progress: bool = True,
) -> Results:
    """Ask each model each task's samples, and write a run folder.

    Models and strategies are written as on the command line, and `overrides` is `--set`. `plugins` are modules or
    objects with hooks, for those that are not installed. Failed answers raise nothing: look at `Results.complete`.
    """
    registry = Registry(cache_dir, data_dir, plugins)
    selection = Selection(limit=limit, seed=seed, ids=None if ids is None else _several(ids), shard=shard)
    decodings = decoding.split(",") if isinstance(decoding, str) else decoding
    options = Options(_several(models), _several(strategies), decodings, repeats, concurrency, max_cost, refresh)
    with open_grid(_tasks(tasks, overrides, registry), options, selection, registry) as grid:
        return evaluate(grid, selection, _path(output), show_progress=progress)


def score(
    tasks: Tasks,
    predictions: PathLike,
    *,
    overrides: Mapping[str, JSON] | None = None,
    output: PathLike | None = None,
    data_dir: PathLike | None = None,
    plugins: Iterable[object] = (),
) -> Results:
    """Score a JSONL file of `{"id", "generation"}`, and write a run folder."""
    registry = Registry(None, data_dir, plugins)
    return score_predictions(_tasks(tasks, overrides, registry), Path(predictions), Selection(), _path(output))


def load_task(
    task: PathLike,
    *,
    schema: JSON = None,
    overrides: Mapping[str, JSON] | None = None,
    cache_dir: PathLike | None = None,
    data_dir: PathLike | None = None,
    plugins: Iterable[object] = (),
) -> Task:
    """One task, by its name or its file. `run` and `score` take the result.

    `schema` replaces the task's own: a JSON Schema, or a pydantic model.
    """
    overrides = {**(overrides or {}), **({} if schema is None else {"schema": schema})}
    first, *_ = loaded = _tasks(task, overrides, Registry(cache_dir, data_dir, plugins))
    if first.group:
        raise InputError(f"{task} is a group. Load one of its tasks: {', '.join(each.name for each in loaded)}.")
    return first


@asynccontextmanager
async def open_model(
    model: str,
    *,
    concurrency: int | None = None,
    max_cost: float | Model | None = None,
    cache_dir: PathLike | None = None,
    plugins: Iterable[object] = (),
) -> AsyncIterator[Model]:
    """A model behind the cache and retries: `async with open_model(...) as model: reply = await model.ask(request)`.

    `max_cost` is in dollars, or another open model whose cap this one shares.
    """
    registry = Registry(cache_dir, None, plugins)
    budget = max_cost.cap if isinstance(max_cost, Model) else capped(max_cost)
    with closing(Cache(registry.cache_dir)) as cache:
        async with Model(model, registry, cache, concurrency=concurrency, budget=budget) as opened:
            if opened.settings.batch:
                raise InputError(f"model {opened.alias}: only `run` uses batches. Leave out batch=true.")
            opened.preflight()
            yield opened


def load_results(*folders: PathLike, by: str | None = None) -> Results:
    """The results of one run folder, or of several joined. `by` is `report --by`."""
    return Joined([Path(folder) for folder in folders]).results(Analyses(by))


def _tasks(tasks: Tasks, overrides: Mapping[str, JSON] | None, registry: Registry) -> list[Task]:
    return load_tasks([tasks] if isinstance(tasks, str | os.PathLike | Task) else tasks, overrides or {}, registry)


def _several(value: str | Sequence[str]) -> Sequence[str]:
    return [value] if isinstance(value, str) else value


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
