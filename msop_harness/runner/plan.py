"""What a run will ask. Every fault of the input is found here, before a model is loaded or paid."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from msop_harness.api import JSON, Generation, InputError, Request, Sample, Spec, Strategy
from msop_harness.registry import Registry
from msop_harness.specs import parse_spec, public_settings, split
from msop_harness.task.load import Task
from msop_harness.task.prompt import PromptTemplate, prompt_file
from msop_harness.task.survey import Selection, Survey, doubts, survey

_SHOWN = 10
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Approach:
    """A strategy, built for one task."""

    name: str
    settings: dict[str, JSON]
    prompt: PromptTemplate
    strategy: Strategy

    def request(self, sample: Sample, task: Task) -> Request:
        request = self.strategy.request(replace(sample, targets=(), labels=None, category=None))
        return replace(request, schema=None, generation=Generation(**task.generation))


@dataclass(frozen=True)
class TaskPlan:
    survey: Survey
    approaches: list[Approach]

    @property
    def task(self) -> Task:
        return self.survey.task


def plan_tasks(
    tasks: list[Task], strategies: Sequence[str], selection: Selection, registry: Registry
) -> list[TaskPlan]:
    approaches = [build_approaches(task, strategies, registry) for task in tasks]
    surveys = [survey(task, selection) for task in tasks]
    if faults := [fault for found in surveys for fault in found.faults]:
        more = f"\n... and {len(faults) - _SHOWN} more. `msop-harness check` lists them all."
        raise InputError("\n".join(faults[:_SHOWN]) + (more if len(faults) > _SHOWN else ""))
    known = set(chain.from_iterable(found.ids for found in surveys))
    if unknown := [name for name in selection.ids or () if name not in known]:
        raise InputError(f"--ids: no sample has the id {', '.join(unknown)}. Ids look like {surveys[0].ids[0]!r}.")
    plans = [TaskPlan(found, built) for found, built in zip(surveys, approaches, strict=True) if found.unsharded]
    if not plans:
        raise InputError("--ids names no sample. Give at least one id, or leave it out.")
    for plan in plans:
        review_metrics(plan.task)
        warnings = list(_rehearse(plan))
        for warning in warnings[:3]:
            log.warning("%s", warning)
        if len(warnings) > 3:
            log.warning("%s: %d more such samples. `msop-harness check` lists them.", plan.task.name, len(warnings) - 3)
    return plans


def require_data(plans: list[TaskPlan], selection: Selection) -> None:
    for plan in plans:
        if require := getattr(plan.task.source, "require", None):
            require((sample for _, sample in plan.survey.samples()), selection.limit is None and selection.ids is None)


def review_metrics(task: Task) -> None:
    for _, metric in task.metrics:
        if review := getattr(metric, "review", None):
            review(task.samples())


def build_approaches(task: Task, strategies: Sequence[str], registry: Registry) -> list[Approach]:
    specs = [parse_spec(text, "strategy") for text in strategies] or [task.strategy]
    return [_approach(spec, task, registry) for spec in specs]


def _approach(spec: Spec, task: Task, registry: Registry) -> Approach:
    own, rest = split(spec, ("name", "prompt"))
    prompt = prompt_file(own.path("prompt")) if own.settings.get("prompt") else task.prompt
    settings = {"kind": spec.kind} | public_settings(split(spec, ["name"])[1])
    strategy = registry.strategy(replace(rest, taken=("name", "prompt")), prompt)
    return Approach(str(own.settings.get("name") or spec.kind), settings, prompt, strategy)


def _rehearse(plan: TaskPlan) -> Iterator[str]:
    """Render each of the user's own prompts, which raises if one fails, and yield what deserves a warning."""
    prompts = {approach.prompt for approach in plan.approaches if approach.prompt.place}
    for _, sample in plan.survey.samples():
        for prompt in prompts:
            prompt(sample)
        yield from doubts(sample)
