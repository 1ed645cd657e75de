"""From an experiment to its run folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product

from msop_harness.analysis.row_scores import Reducers, empty_scores
from msop_harness.analysis.summarise import Analyses, summarise
from msop_harness.app.thumbnails import thumbnails
from msop_harness.base.errors import InputError
from msop_harness.base.escape import printable
from msop_harness.base.event_loops import complete
from msop_harness.engine.describe import describe, library_versions
from msop_harness.engine.evaluate import Runner
from msop_harness.engine.plan import RowPlan, TaskPlan, check_draws, plan_tasks
from msop_harness.engine.progress import Progress
from msop_harness.engine.record import Recorder
from msop_harness.engine.stored_answers import read_predictions
from msop_harness.engine.until import Until
from msop_harness.experiment.experiment import Experiment, TaskEntry, named_file
from msop_harness.experiment.pins import digests_of
from msop_harness.experiment.study import study_text
from msop_harness.images.image import Image
from msop_harness.models.context import PluginContext
from msop_harness.models.limits.cost import capped
from msop_harness.models.model import Model, Terms
from msop_harness.models.pool import Models
from msop_harness.registry.registry import Registry
from msop_harness.report.words.gate import gate_failures, gate_markdown
from msop_harness.store.folder import RunFolder
from msop_harness.store.naming import name_apart
from msop_harness.store.writer import RunWriter, add_gate
from msop_harness.task.load import load_tasks
from msop_harness.task.task import Task

from .baseline import compare_with, require_power
from .dry_run import preview
from .fail_under import Gates
from .publish import Publisher
from .results import Results

log = logging.getLogger(__name__)


def execute(experiment: Experiment) -> Results:
    """A dry run prints its forecast, and has no rows."""
    if bool(experiment.models) == bool(experiment.predictions):
        raise InputError(
            "Give either a model to `run`, such as --model transformers:smolvlm, or --predictions to `score`."
        )
    if experiment.until and (
        experiment.shard or experiment.baseline or experiment.fail_under or experiment.predictions
    ):
        raise InputError("--until chooses its own samples, so it goes with no shard, gate or predictions. Drop one.")
    if experiment.max_regressions is not None and not experiment.baseline:
        raise InputError("--max-regressions counts the samples that are worse than in a --baseline. Give one.")
    baseline = experiment.baseline and RunFolder(experiment.baseline)
    if baseline and baseline.rows and experiment.output and experiment.output.resolve() == baseline.path.resolve():
        raise InputError("--output would replace the --baseline. Choose another folder.")
    with running(experiment) as (context, models):
        tasks = named_tasks(experiment, context)
        asked = [models.get(spec, context) for spec in experiment.models]
        plans = plan_tasks(tasks, experiment.strategies if asked else ["zero_shot"], experiment.selection)
        gates = Gates(experiment.fail_under, plans)
        rows = asking(experiment, plans, asked, models) if asked else _scoring(experiment, plans, models)
        until = Until(experiment.until, experiment.draw, rows) if experiment.until else None
        described = describe(rows, experiment)
        digests = digests_of(described, [plan.survey for plan in plans]) if asked else {}
        experiment.pins.require(digests)
        name_apart(described)
        if baseline:
            chosen = {plan.task.name: {plan.survey.ids[n] for n in plan.survey.positions} for plan in plans}
            require_power(baseline, described, chosen, experiment.max_regressions)
        if experiment.dry_run:
            print(printable("\n".join(complete(preview(rows, models)))))
            return Results(summarise([], Analyses()), None)
        writer = RunWriter(experiment.output, described)
        if until:
            until.describe(writer.rows)
        with writer:
            publisher = Publisher(
                writer, partial(empty_scores, writer.rows, _reducers(plans)), Analyses(paths=gates.paths)
            )
            pictures = _record(experiment, rows, models, publisher, until)
            for row, planned in zip(writer.rows, rows, strict=True):
                row.versions = library_versions() | context.used | planned.plan.task.registry.used
            samples = ((plan.task.name, sample) for plan in plans for sample in plan.samples())
            results = publisher.publish(partial(thumbnails, samples, pictures), study_text(experiment, asked, digests))
    results.failed_gates = list(gates.failures(results.summary.results))
    if baseline and results.complete:
        gate = compare_with(baseline, RunFolder(writer.output), _reducers(plans), experiment.max_regressions)
        results.gate = gate_markdown(gate)
        results.failed_gates += gate_failures(gate)
        add_gate(writer.output, results.gate)
    elif baseline:
        results.failed_gates.append("The run is incomplete, so it was not compared with the baseline.")
    broken = dict(context.broken)
    context.call("run_finished", results=results)
    for plugin, why in context.broken.items() - broken.items():
        log.warning("The plugin %r failed once the run had finished: %s", plugin, why)
    return results


@contextmanager
def running(experiment: Experiment) -> Iterator[tuple[PluginContext, Models]]:
    """Within this, every model is under the experiment's cache, cap and dry run."""
    context = PluginContext(experiment.cache_dir, experiment.data_dir, experiment.plugins)
    context.task_folders = experiment.include_path
    terms = Terms(
        concurrency=experiment.concurrency, budgets=capped(experiment.max_cost),
        refresh=experiment.refresh, dry_run=experiment.dry_run, trace=experiment.trace,
    )  # fmt: skip
    with (models := Models(context.cache_dir, terms)).running():
        yield context, models


def named_tasks(experiment: Experiment, context: Registry, *, needs_data: bool = True) -> list[Task]:
    load = partial(load_tasks, registry=context, needs_data=needs_data)
    named: list[str | Task] = []
    for entry in experiment.tasks:
        named += load([entry.task], entry.overrides) if isinstance(entry, TaskEntry) else [entry]
    return load(named, experiment.overrides)


def asking(experiment: Experiment, plans: Sequence[TaskPlan], asked: Sequence[Model], models: Models) -> list[RowPlan]:
    """Tasks x models x strategies x decodings, with their data fetched and their strategies prepared."""
    rows: list[RowPlan] = []
    lacks: dict[str, None] = {}
    for plan, model in product(plans, asked):
        check_draws(plan, model)
        had = model.capabilities.decodings
        for strategy in plan.strategies:
            own = Experiment.of({"decoding": strategy.decoding}) if strategy.decoding else experiment
            for decoding in own.decoding:
                if decoding in had:
                    rows.append(RowPlan(len(rows), plan, model, strategy, decoding, experiment.repeats))
                else:
                    lacks[f"{model.name} has no decoding {decoding}, only {', '.join(had)}."] = None
    if not rows:
        raise InputError(f"{' '.join(lacks)} Choose another --decoding.")
    for sentence in lacks:
        log.warning("%s Those rows are left out.", sentence)
    for model in asked:
        if experiment.trace and not model.capabilities.traces:
            log.warning("%s cannot be traced, as its backend does not show what the mask did.", model.name)
    for plan in plans:
        plan.task.require(plan.samples(), whole=experiment.limit is None and experiment.ids is None)
    models.preflight()
    for plan in plans:
        for strategy in plan.strategies:
            plan.task.prepare(strategy, plan.samples)
    return rows


def _scoring(experiment: Experiment, plans: Sequence[TaskPlan], models: Models) -> list[RowPlan]:
    if experiment.decoding != ["free"] or experiment.strategies or experiment.repeats > 1 or experiment.trace:
        raise InputError("Predictions are scored as they are. Leave out decoding, strategies, repeats and trace.")
    surveys = [plan.survey for plan in plans]
    files = [read_predictions(*named_file(text), surveys) for text in experiment.predictions]
    models.preflight()
    crossed = [(plan, each) for plan in plans for file in files for each in file[plan.task.name]]
    return [
        RowPlan(number, plan, None, plan.strategies[0], "unknown", each.row.repeats if each.row else 1, each)
        for number, (plan, each) in enumerate(crossed)
    ]


def _reducers(plans: Sequence[TaskPlan]) -> Reducers:
    metrics = {plan.task.name: plan.task.metrics for plan in plans}
    return lambda row: {name: reduce for metric in metrics[row.task] for name, reduce in metric.reducers.items()}


def _record(
    experiment: Experiment, rows: Sequence[RowPlan], models: Models, publisher: Publisher, until: Until | None
) -> Mapping[str | None, Image]:
    """Get and record every answer. Gives the images that notes show."""
    recorder = Recorder(publisher.writer)
    for folder in filter(None, {row.predictions.folder for row in rows if row.predictions}):
        for digest, prompt in folder.kept("prompts"):
            publisher.writer.keep("prompts", prompt, digest)
    with Progress(experiment.progress and bool(experiment.models or models.shared)) as progress:
        keep = until.add if until else publisher.add
        runner = Runner(models, lambda attempt: keep(recorder.record(attempt)), progress)
        complete(runner.run(rows, until.stages(models, publisher.add) if until else None))
    if until:
        until.describe(publisher.writer.rows)
    return recorder.noted_images
