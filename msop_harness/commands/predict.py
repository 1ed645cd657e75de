"""`predict`: use a task's prompt, schema and strategy on files that have no labels."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from msop_harness.base.errors import InputError
from msop_harness.base.escape import printable
from msop_harness.base.event_loops import complete
from msop_harness.core.sample import Sample
from msop_harness.core.spec import Spec
from msop_harness.data.predict_files.inputs import Inputs
from msop_harness.data.predict_files.output import Output, Prediction
from msop_harness.engine.attempt import Attempt
from msop_harness.engine.describe import describe
from msop_harness.engine.evaluate import Runner
from msop_harness.engine.plan import TaskPlan
from msop_harness.engine.progress import Progress
from msop_harness.experiment.experiment import Experiment, Keywords, Several
from msop_harness.experiment.pins import digests_of, page_settings
from msop_harness.images.pages import PageSettings
from msop_harness.schemas import compiled
from msop_harness.task.survey import survey
from msop_harness.task.task import Task

from .accept_from import Threshold, threshold_of
from .dry_run import preview
from .run import asking, named_tasks, running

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
        pages = Spec("dataset", settings=page_settings(tasks[0].resolved)).read(PageSettings)
        inputs = Inputs(batch.inputs, like, pages)
        output = batch.output and Output(batch.output, like.schema)
        if output:
            output.check("--output")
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
        described, strategy, threshold = describe(rows, experiment), plan.strategies[0], None
        experiment.pins.without(["ids"]).require(digests_of(described, [plan.survey]))
        if batch.accept_from:
            threshold = threshold_of(
                batch.accept_from, batch.max_error, tasks[0], described[0], like,
                lambda sample: strategy.prompt(strategy.shown(sample)), context,
            )  # fmt: skip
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
        items = list(task.items())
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


def _prediction(attempt: Attempt, file: Path, threshold: Threshold | None) -> Prediction:
    reply, answer, schema = attempt.reply, attempt.answer, compiled(attempt.job.sample.schema)
    faults = (
        [each.message for each in schema.violations(answer.value)] if answer.parsed else ["the answer holds no JSON"]
    )
    assert attempt.job.row.model
    return Prediction(
        id=attempt.job.sample.id, file=file, status=reply.status, answer=answer.value, valid=not faults,
        confidence=attempt.document_confidence, needs_review=not threshold.accepts(attempt) if threshold else None,
        error=reply.error or next(iter(faults), None), lasting=reply.lasting,
        labelled_by=attempt.job.row.model.identity["name"],
    )  # fmt: skip
