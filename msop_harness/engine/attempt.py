"""One job from start to end: its strategy solves the sample, and the metrics score the reply."""

import traceback
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from msop_harness.base.errors import HarnessError, SampleFailed, Unsupported, described
from msop_harness.core.confidence import document_confidence
from msop_harness.core.protocols import Metric
from msop_harness.core.reply import Reply
from msop_harness.core.request import Request
from msop_harness.core.sample import Sample
from msop_harness.core.score import Answer, Score
from msop_harness.models.calls import Call, Calls
from msop_harness.models.model import Model, reply_of
from msop_harness.schemas import compiled
from msop_harness.scoring.scorer import Scores, TaskMetric, score

from .plan import Job
from .trace import confidence_of
from .worker import Worker


@dataclass
class Attempt:
    job: Job
    solving: Calls[Model]
    judging: Calls[Model] = field(default_factory=partial(Calls, judging=True))
    reply: Reply = field(default_factory=Reply)
    answer: Answer = field(default_factory=partial(Answer, ""))
    scores: Scores = field(default_factory=Scores)
    """For a failed reply, those of an empty answer, which tell what the sample would have weighed."""

    @property
    def calls(self) -> list[Call[Model]]:
        return self.solving.made + self.judging.made

    @property
    def last_reply(self) -> Reply:
        """What the model itself said last, unless the strategy kept an earlier answer."""
        said = [call.reply for call in reversed(self.solving.made) if call.reply]
        kept = [reply for reply in said if reply.text == self.reply.text]
        return next(iter(kept or [reply for reply in said if reply.text is not None]), self.reply)

    @cached_property
    def confidence(self) -> float | Mapping[str, float] | None:
        """The strategy's or the prediction's; else that of the tokens of the call that is scored."""
        if self.reply.confidence is not None or self.reply.status == "failed":
            return self.reply.confidence
        return confidence_of(self.reply if self.reply.tokens else self.last_reply, self.answer)

    @property
    def document_confidence(self) -> float | None:
        """What a threshold is measured on, and applied to. Only a finished and valid answer has one."""
        if self.reply.status != "ok" or (confidence := document_confidence(self.confidence, self.answer)) is None:
            return None
        return None if compiled(self.job.sample.schema).violations(self.answer.value) else confidence

    @property
    def own_calls(self) -> list[tuple[Request, Reply]]:
        """Those that the row's own model has answered."""
        own = (call for call in self.solving.made if call.model is self.job.row.model)
        return [(call.request, call.reply) for call in own if call.reply]

    @property
    def served_models(self) -> list[str]:
        """What the service said that the row's model was."""
        return sorted({reply.details["served_model"] for _, reply in self.own_calls if "served_model" in reply.details})

    @property
    def waiting(self) -> list[Call[Model]]:
        """The calls that keep it from an end: they are in a batch, or this is a dry run."""
        return [call for calls in (self.solving, self.judging) if not calls.ending for call in calls.waiting]

    def fail(self, reason: str, *, lasting: bool = True) -> None:
        self.reply = replace(self.reply, status="failed", error=reason, lasting=lasting)


async def attempt(job: Job, metrics: Sequence[TaskMetric], worker: Worker) -> Attempt:
    row, schema = job.row, job.shown.schema
    solving: Calls[Model] = Calls(
        schema=schema, targets=job.sample.targets if schema == job.sample.schema else (),
        generation=row.plan.task.generation, repeat=job.repeat,
        row=(row.plan.task.name, row.strategy.name, row.decoding),
    )  # fmt: skip
    made = Attempt(job, solving)
    if not (reply := await _solved(job, made.solving, worker)):
        return made
    made.reply = reply

    def beside(metric: Metric, sample: Sample, answer: Answer) -> Awaitable[Score | Awaitable[Score]]:
        return worker.call(id(metric), len(answer.text), metric.score, sample, answer)

    if reply.status != "failed":
        made.answer = await worker.call(_answer, len(reply.text or ""), _answer, made)
        try:
            if scores := await made.judging.during(score(metrics, job.sample, made.answer, beside)):
                made.scores = scores
            elif made.judging.ending:
                made.fail(str(made.judging.ending.error), lasting=made.judging.ending.lasting)
        except SampleFailed as error:
            made.fail(str(error), lasting=error.lasting)
    if made.reply.status == "failed":
        with suppress(SampleFailed):
            plain = (each for each in metrics if not each.is_async)
            made.scores = await score(plain, job.sample, Answer(""), beside)
    return made


def _answer(made: Attempt) -> Answer:
    answer = made.job.row.strategy.variant.restored(made.reply.answer, made.job.sample.schema)
    if answer.bare and (last := made.last_reply).text != made.reply.text:
        return replace(answer, bare=last.answer.bare)
    return answer


async def _solved(job: Job, calls: Calls[Model], worker: Worker) -> Reply | None:
    """`None` if a call waits."""
    row = job.row

    async def ask(request: Request, *, decoding: str | None = None, draw: int = 0) -> Reply:
        assert row.model
        return await row.model.ask(request, decoding=decoding or row.decoding, draw=draw)

    async def solve() -> Reply:
        if row.predictions:
            return row.predictions.reply(job.sample, job.repeat)
        if one_call := row.strategy.one_call:
            return await ask(await worker.call(one_call, 0, one_call.shared_request, job.shown))
        reply = await row.strategy.solver.solve(job.shown, ask)
        if not isinstance(reply, Reply) or not isinstance(reply.text, str | None):
            raise SampleFailed(f"the strategy {row.strategy.name} must return a Reply whose text is a string")
        return reply

    try:
        return await calls.during(solve()) or calls.ending
    except (SampleFailed, Unsupported) as error:
        return reply_of(error)
    except HarnessError:
        raise
    except Exception as error:  # Other samples' calls are in flight, and paid for.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename}, line {frame.lineno}"
        return reply_of(SampleFailed(f"the strategy {row.strategy.name} raised {described(error)} ({place})"))
