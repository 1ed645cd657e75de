"""`predict`: use a task's prompt, schema and strategy on files that have no labels."""

import logging
from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from msop_harness.api import JSON, InputError, Sample, Spec
from msop_harness.api.codec import digest
from msop_harness.api.paths import leaves
from msop_harness.data.inputs import Inputs
from msop_harness.data.outputs import Output, Prediction
from msop_harness.data.pages import PageSettings
from msop_harness.loops import complete
from msop_harness.registry import Registry
from msop_harness.report.confidence import document_confidence
from msop_harness.report.escape import printable
from msop_harness.report.summary import Analyses
from msop_harness.runs.folder import RunFolder
from msop_harness.runs.summary import Row
from msop_harness.schemas import compiled
from msop_harness.task.survey import content_digest, survey
from msop_harness.task.task import Task

from .attempt import Attempt
from .execute import asking, named_tasks, running
from .experiment import Experiment, Keywords, Several
from .plan import TaskPlan
from .preview import preview
from .progress import Progress
from .reopen import reopen
from .rows import describe
from .runner import Runner

_PAGE_KEYS = [each.name for each in fields(PageSettings)]
log = logging.getLogger(__name__)


class Batch(Keywords):
    """What `predict` takes beside an experiment."""

    inputs: Annotated[Several[Path], Field(min_length=1)]
    output: Path | None = None
    accept_from: Path | None = None
    max_error: Annotated[float, Field(gt=0, lt=1)] = 0.05


def predict_files(experiment: Experiment, batch: Batch) -> list[Prediction]:
    """In the order of the files. A dry run prints its forecast, and gives none."""
    with running(experiment) as (context, models):
        tasks = named_tasks(experiment, context, needs_data=False)
        counts = {len(tasks), len(experiment.models), len(experiment.decoding), experiment.repeats}
        if counts != {1} or experiment.strategies[1:]:
            raise InputError("`predict` takes one task, one model, one strategy and one decoding. Choose the winner.")
        if experiment.fail_under or experiment.baseline or experiment.predictions or experiment.until:
            raise InputError(
                "`predict` has no targets to score. Leave out fail_under, baseline, until and predictions."
            )
        like = _pattern(tasks[0], needs_data=batch.accept_from is not None)
        pages = Spec("dataset", settings=_page_settings(tasks[0].resolved)).read(PageSettings)
        inputs = Inputs(batch.inputs, like, pages)
        output = batch.output and Output(batch.output, like.schema, context.folder("predict"))
        task = replace(tasks[0], source=inputs, metrics=())
        plan = TaskPlan(
            survey(task, experiment.selection), [task.built_strategy(next(iter(experiment.strategies), None))]
        )
        if not plan.survey.positions:
            raise InputError(f"No file was chosen. Ids look like {plan.survey.ids[0]!r}.")
        for sample in plan.samples():
            plan.strategies[0].prompt(sample)
        rows = asking(experiment, [plan], [models.get(experiment.models[0], context)], models)
        if rows[1:]:
            raise InputError("`predict` takes one decoding. Choose the winner.")
        threshold = (
            _threshold(tasks[0], describe(rows, experiment)[0], batch.accept_from, batch.max_error, context)
            if batch.accept_from
            else None
        )
        if experiment.dry_run:
            print(printable("\n".join(complete(preview(rows, models)))))
            return []
        made: dict[int, Prediction] = {}

        def finish(attempt: Attempt) -> None:
            made[attempt.job.position] = _prediction(attempt, inputs.files[attempt.job.sample.id], threshold)

        with Progress(experiment.progress) as progress:
            complete(Runner(models, finish, progress).run(rows))
    predictions = [made[position] for position in sorted(made)]
    if output:
        output.write(predictions)
    return predictions


def _pattern(task: Task, *, needs_data: bool) -> Sample:
    """What the task's samples have in common."""
    try:
        items = list(islice(task.items(), 100))
    except InputError as error:
        items = [error]
    seen = [each for each in items if isinstance(each, Sample)]
    if items and not seen:
        if needs_data:
            raise InputError(f"--accept-from needs the task's samples, to ask as that run did. {items[0]}")
        log.warning("New files get no instruction from the task's samples, which cannot be read. %s", items[0])
    schemas = {compiled(each.schema).digest: each.schema for each in seen}
    if (schema := task.schema if len(schemas) != 1 else next(iter(schemas.values()))) is None:
        raise InputError(f"{task.file}: `predict` needs one schema for all files. Give `schema` in the task file.")
    if len(instructions := {each.instruction for each in seen}) > 1 or any(each.prompt for each in seen):
        log.warning(
            "%s: its samples have wordings of their own, which new files lack. Give the task a `prompt`.", task.file
        )
    return Sample(
        id="", targets=(None,), schema=schema, instruction=instructions.pop() if len(instructions) == 1 else None
    )


def _page_settings(resolved: Mapping[str, JSON]) -> dict[str, JSON]:
    return {key: value for key, value in resolved.get("dataset", {}).items() if key in _PAGE_KEYS}


def _threshold(task: Task, row: Row, folder: Path, max_error: float, registry: Registry) -> float:
    """That of the folder's row which was asked in the same way. Infinity accepts nothing."""
    measured = [
        each for each in reopen([folder], Analyses(max_error=max_error), registry).summary.results if not each.members
    ]
    nearest = min(measured, key=lambda each: (len(_differences(each, row)), each.task != row.task))
    differences = _differences(nearest, row)
    if not differences and _samples_changed(task, RunFolder(folder)):
        differences = ["instruction, schema or labels in its samples"]
    if differences:
        raise InputError(
            f"--accept-from {folder}: its threshold does not hold here, as its nearest row ({nearest.model}, "
            f"{nearest.strategy}, {nearest.decoding}) has another {' and '.join(differences)}. "
            "Ask in the same way as it did."
        )
    if not nearest.confidence:
        raise InputError(
            f"--accept-from {folder}: its answers have no confidence. Use logprobs=true or --strategy vote."
        )
    if nearest.incomplete:
        raise InputError(f"--accept-from {folder}: it is incomplete. Finish that run first.")
    if nearest.confidence.threshold is None:
        log.warning("%s shows no threshold, so every file needs review. `report --by confidence` says why.", folder)
        return float("inf")
    return nearest.confidence.threshold


def _differences(a: Row, b: Row) -> list[str]:
    def facts(row: Row) -> dict[str, object]:
        return {
            "model": (row.model_identity, row.generation),
            "strategy": (row.strategy_settings, row.strategy_identity),
            "decoding": row.decoding,
            "prompt": row.prompt,
            "schema": row.resolved_task.get("schema"),
            "choice of pages": _page_settings(row.resolved_task),
        }

    return [name for name, fact in facts(a).items() if digest(fact) != digest(facts(b)[name])]


def _samples_changed(task: Task, folder: RunFolder) -> bool:
    """Whether all the samples that the run asked have changed since, in more than their targets."""
    records = (record for record, _ in folder.records() if record.task == task.name)
    if not (asked := {record.id: record for record in islice(records, 100)}):
        return False
    changed = False
    for sample in task.items():
        if isinstance(sample, Sample) and (record := asked.get(sample.id)):
            if content_digest(replace(sample, targets=tuple(record.targets or [record.target]))) == record.content:
                return False
            changed = True
    return changed


def _prediction(attempt: Attempt, file: Path, threshold: float | None) -> Prediction:
    reply, answer, schema = attempt.reply, attempt.answer, compiled(attempt.job.sample.schema)
    faults = (
        [each.message for each in schema.violations(answer.value)] if answer.parsed else ["the answer holds no JSON"]
    )
    given = attempt.confidence
    confidence = (
        None if given is None else document_confidence(given, dict(leaves(answer.value)) if answer.parsed else None)
    )
    accepted = threshold is not None and reply.status == "ok" and not faults and (confidence or 0) >= threshold
    return Prediction(
        id=attempt.job.sample.id, file=file, status=reply.status, answer=answer.value, valid=not faults,
        confidence=confidence, needs_review=None if threshold is None else not accepted,
        error=reply.error or next(iter(faults), None), lasting=reply.lasting,
    )  # fmt: skip
