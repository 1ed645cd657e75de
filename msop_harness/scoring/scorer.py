"""The scoring stage: a task's metrics, applied to one answer."""

import inspect
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msop_harness.base.codec import JSON
from msop_harness.base.errors import HarnessError, SampleFailed, located
from msop_harness.base.event_loops import in_worker_thread
from msop_harness.core.protocols import Metric
from msop_harness.core.sample import Sample
from msop_harness.core.score import Answer, Figure, Score, Verdict
from msop_harness.core.spec import Spec
from msop_harness.schemas import compiled

QUICK_BELOW = 4000
"""Reading and scoring an answer of fewer characters takes little more time than waking a thread for it does."""


class MetricFault(HarnessError):
    """A metric raised an exception, or gave what is no score."""


class TaskMetric:
    """One of a task's metrics, with defaults for the attributes that a plugin may leave out."""

    def __init__(self, spec: Spec, metric: Metric) -> None:
        self.spec = spec
        self.metric = metric
        figures = [each if isinstance(each, Figure) else Figure(each) for each in metric.figures]
        self.figures = {figure.name: figure for figure in figures}
        headline = getattr(metric, "headline", [name for name in self.figures if not name.startswith("num_")])
        self.headline: list[str] = [each.name if isinstance(each, Figure) else each for each in headline]
        self.reducers = {name: figure.reduce for name, figure in self.figures.items() if figure.reduce}
        self.is_async = inspect.iscoroutinefunction(metric.score)
        self.any_thread = not self.is_async and bool(getattr(metric, "any_thread", False))
        """A metric must opt in to other threads, as one that times out by a signal would score 0 there."""
        self.quick_below: int = getattr(metric, "quick_below", 0)
        self.has_kinds, self.is_reviewed = hasattr(metric, "kinds"), False
        self.shared: list[str] = []
        """It gives these figures too, but an earlier metric owns them."""

    def review(self, samples: Iterable[Sample]) -> None:
        if review := getattr(self.metric, "review", None):
            review(samples)
        self.is_reviewed = True


def together(metrics: Sequence[TaskMetric]) -> tuple[TaskMetric, ...]:
    """Combine a task's metrics, so that each figure is given once.

    Two metrics that both give `schema_valid` are two views of one answer, so the first alone has a headline.
    """
    owners: dict[str, Spec] = {}
    for metric in metrics:
        for name in list(metric.figures):
            if (owner := owners.setdefault(name, metric.spec)) is metric.spec:
                continue
            if name != "schema_valid" or owner.kind == metric.spec.kind:
                raise metric.spec.error(
                    f"{owner.kind} and {metric.spec.kind} both give the figure {name!r}. Keep one of them."
                )
            del metric.figures[name]
            metric.shared.append(name)
            metric.headline = []
    return tuple(metrics)


@dataclass
class Scores:
    counts: dict[str, tuple[float, float]] = field(default_factory=dict)
    values: dict[str, JSON] = field(default_factory=dict)
    """Figures of the whole set are reduced from these values."""
    fields: dict[str, Sequence[Verdict]] = field(default_factory=dict)
    """Each metric that gives verdicts has them here, under its name."""
    violations: list[str] = field(default_factory=list)


async def score(metrics: Iterable[TaskMetric], sample: Sample, answer: Answer, *, in_thread: bool = False) -> Scores:
    """With `in_thread`, the metrics that allow it run in the worker thread, so that requests in flight go on."""
    scores = Scores()
    for each in metrics:
        try:
            if in_thread and each.any_thread and len(answer.text) >= each.quick_below:
                given = await in_worker_thread(each.metric.score, sample, answer)
            else:
                given = each.metric.score(sample, answer)
            if not isinstance(given, Score) and inspect.isawaitable(given):
                given = await given
            _add(each, given, scores)
        except SampleFailed:
            raise
        except Exception as error:
            fault = located(error)
            raise MetricFault(f"The metric {each.spec.kind} failed on sample {sample.id!r}: {fault}") from error
    if "schema_valid" in scores.counts and compiled(sample.schema).problem:  # No answer could fit it.
        scores.counts["schema_valid"] = 0, 0
    return scores


def _add(metric: TaskMetric, given: Score, scores: Scores) -> None:
    for name, figure in metric.figures.items():
        if not figure.reduce:
            right, total = scores.counts[name] = given.counts.get(name, (0, 0))
            if not math.isfinite(right + total):
                raise ValueError(f"its figure {name} is {right} over {total}. Give (0, 0) where it does not apply")
        elif name in given.counts:  # It goes through JSON now, so that a later report reduces the same values.
            scores.values[name] = json.loads(json.dumps(given.counts[name], allow_nan=False))
    for name in metric.shared:  # Either metric may be the one that asserts formats.
        scores.counts[name] = min(scores.counts.get(name, given.counts[name]), given.counts[name])
    if given.fields or "schema_valid" in metric.figures:  # The first view's verdicts are shown, even if it has none.
        kind = metric.spec.kind
        scores.fields[f"{kind} {len(scores.fields) + 1}" if kind in scores.fields else kind] = given.fields
    scores.violations += [keyword for keyword in given.violations if keyword not in scores.violations]
