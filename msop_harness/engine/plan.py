"""What a run will ask. Every fault of the input is found here, before a model is loaded or paid."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from msop_harness.base.errors import InputError
from msop_harness.core.request import Request
from msop_harness.core.sample import Sample
from msop_harness.models.calls import Calls
from msop_harness.models.model import Model
from msop_harness.task.strategy import TaskStrategy
from msop_harness.task.survey import Selection, Survey, sample_warnings, survey
from msop_harness.task.task import Task
from msop_harness.task.variant import Variant

from .stored_answers import Predictions

_SHOWN = 10
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskPlan:
    survey: Survey
    strategies: list[TaskStrategy]

    @property
    def task(self) -> Task:
        return self.survey.task

    def samples(self) -> Iterator[Sample]:
        return (sample for _, sample in self.survey.samples())


@dataclass(frozen=True)
class RowPlan:
    number: int
    plan: TaskPlan
    model: Model | None
    strategy: TaskStrategy
    decoding: str
    repeats: int
    predictions: Predictions | None = None
    """In place of the model and the strategy."""
    positions: Sequence[int] | None = None
    """The samples of one round of `--until`, in their drawn order."""

    @property
    def is_local(self) -> bool:
        return bool(self.model and self.model.capabilities.local)

    def covers(self, name: str) -> bool:
        return not self.predictions or self.predictions.covers(name)

    @property
    def samples(self) -> int:
        return sum(self.covers(self.plan.survey.ids[position]) for position in self.plan.survey.positions)


@dataclass(frozen=True)
class Job:
    """One answer to get."""

    row: RowPlan
    position: int
    repeat: int
    sample: Sample
    shown: Sample
    """What the strategy sees of it."""


def jobs(rows: Sequence[RowPlan]) -> Iterator[Job]:
    """A sample's jobs come together, so that an engine can reuse the work on their common prompt."""
    for _, group in groupby(rows, lambda row: row.plan.task.name):
        own = list(group)
        for position, sample in _samples(own[0]):
            shown = {id(each): each.shown(sample) for each in own[0].plan.strategies}
            for row in own:
                if row.covers(sample.id):
                    yield from (Job(row, position, n, sample, shown[id(row.strategy)]) for n in range(row.repeats))


def _samples(row: RowPlan) -> Iterator[tuple[int, Sample]]:
    if row.positions is None:
        return row.plan.survey.samples()
    found = dict(replace(row.plan.survey, positions=set(row.positions)).samples())
    return ((position, found.pop(position)) for position in row.positions)


def by_model(rows: Sequence[RowPlan]) -> dict[Model | None, list[RowPlan]]:
    return {model: [row for row in rows if row.model is model] for model in dict.fromkeys(row.model for row in rows)}


def plan_tasks(tasks: list[Task], strategies: Sequence[str], selection: Selection) -> list[TaskPlan]:
    written: Sequence[str | None] = strategies or [None]
    built = [[task.built_strategy(strategy) for strategy in written] for task in tasks]
    surveys = [survey(task, selection) for task in tasks]
    if faults := [fault for found in surveys for fault in found.faults]:
        more = f"\n... and {len(faults) - _SHOWN} more. `msop-harness check` lists them all."
        raise InputError("\n".join(faults[:_SHOWN]) + (more if len(faults) > _SHOWN else ""))
    known = set(chain.from_iterable(found.ids for found in surveys))
    if unknown := [name for name in selection.ids or () if name not in known]:
        raise InputError(f"--ids: no sample has the id {', '.join(unknown)}. Ids look like {surveys[0].ids[0]!r}.")
    plans = [TaskPlan(found, own) for found, own in zip(surveys, built, strict=True) if found.chosen]
    if not plans:
        raise InputError("--ids names no sample. Give at least one id, or leave it out.")
    for plan in plans:
        for metric in plan.task.metrics:
            metric.review(plan.task.samples())
        warnings = list(_rehearse(plan))
        for warning in warnings[:3]:
            log.warning("%s", warning)
        if len(warnings) > 3:
            log.warning("%s: %d more such samples. `msop-harness check` lists them.", plan.task.name, len(warnings) - 3)
    return plans


def check_draws(plan: TaskPlan, model: Model) -> None:
    """A local model is greedy unless it is told otherwise."""
    for strategy in plan.strategies:
        if strategy.draws:
            asked = model.generation(Calls(generation=plan.task.generation).settings(Request((), None, strategy.draws)))
            if asked.temperature == 0 or asked.top_p == 0 or (asked.temperature is None and model.capabilities.local):
                raise InputError(
                    f"strategy {strategy.name}: {model.name} would give the same answer at every draw. "
                    "Give the strategy temperature=0.7, and leave temperature=0 and top_p=0 out of the model."
                )


def _rehearse(plan: TaskPlan) -> Iterator[str]:
    """Render each of the user's own prompts, which raises if one fails, and yield what deserves a warning."""
    own = [each for each in plan.strategies if each.prompt.place or each.variant != Variant()]
    for sample in plan.samples():
        for strategy in own:
            strategy.prompt(strategy.shown(sample))
        yield from sample_warnings(sample)
