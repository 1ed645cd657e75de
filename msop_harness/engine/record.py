"""Make the record of an attempt."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

from msop_harness.base.codec import JSON
from msop_harness.base.paths import walk
from msop_harness.base.usage import Usage
from msop_harness.core import released
from msop_harness.core.note import Note
from msop_harness.core.parsing import MAX_CHARACTERS, extract
from msop_harness.core.request import Request
from msop_harness.data.corrections.source import CORRECTIONS_NOTE
from msop_harness.images.image import Image
from msop_harness.models.calls import Calls
from msop_harness.models.model import Model
from msop_harness.schemas import compiled
from msop_harness.store.records import CallRecord, NoteRecord, Record, Verdicts
from msop_harness.store.writer import RunWriter
from msop_harness.task.survey import content_digest, image_digest, inputs_digest

from .attempt import Attempt
from .trace import trace_of


class Recorder:
    def __init__(self, writer: RunWriter) -> None:
        self.writer = writer
        self.noted_images: dict[str | None, Image] = {}
        """By digest and unread, for their thumbnails."""

    def record(self, attempt: Attempt) -> Record:
        job, reply, scores = attempt.job, attempt.reply, attempt.scores
        row, sample, schema = self.writer.rows[job.row.number], job.sample, compiled(job.sample.schema)
        calls, notes = self._calls(attempt.solving), self._notes(attempt, row.model_identity.get("name", row.model))
        generation = attempt.last_reply.text
        failed = reply.status == "failed"
        fields: dict[str, Verdicts] = {
            metric: {each.path: (*each[1:], dict(each.details)) if each.details else each[1:] for each in verdicts}
            for metric, verdicts in scores.fields.items()
            if not failed
        }
        details, error = dict(reply.details), reply.error
        if adapted := attempt.last_reply.adapted:
            unenforced = sorted({*adapted.unenforced, *details.get("unenforced", ())})
            details |= {"changes": list(adapted.changes), "unenforced": unenforced}
        if len(served := attempt.served_models) > 1:
            details["served_models"] = served
        if len(reply.text or "") > MAX_CHARACTERS:
            error = f"the answer is over the limit of {MAX_CHARACTERS:,} characters, so it counts as no JSON"
        traced = job.row.model and job.row.model.terms.trace and not failed
        record = Record(
            task=row.task,
            model=row.model,
            strategy=row.strategy,
            decoding=row.decoding,
            id=sample.id,
            repeat=job.repeat,
            row=job.row.number,
            position=job.position,
            status=reply.status,
            error=error,
            lasting=failed and reply.lasting,
            generation=generation,
            restored=None if attempt.answer.text == (generation or "") or reply.text is None else attempt.answer.text,
            parsed=attempt.answer.parsed,
            confidence=attempt.confidence,
            document_confidence=attempt.document_confidence,
            fits_constraint=_fits_constraint(attempt),
            trace=trace_of(attempt.last_reply) if traced else None,
            counts={} if failed else scores.counts,
            values={} if failed else scores.values,
            weights={name: total for name, (_, total) in scores.counts.items()} if failed else {},
            fields=fields.pop(next(iter(fields), ""), {}),
            other_fields=fields,
            violations=[] if failed else scores.violations,
            calls=calls,
            judge_calls=self._calls(attempt.judging),
            usage=_summed_usage(calls),
            seconds=_sum(call.seconds for call in calls) if calls else reply.seconds,
            cost=_sum(call.cost for call in calls) if calls else reply.cost,
            cached=bool(calls) and all(call.cached for call in calls),
            details=details,
            notes=notes,
            prompt=calls[-1].prompt if calls else None,
            target=sample.targets[0],
            targets=list(sample.targets) if sample.targets[1:] else [],
            metadata=dict(sample.metadata),
            images=list(map(image_digest, sample.images)),
            content=content_digest(sample),
            inputs=inputs_digest(sample),
            schema_digest=self.writer.keep("schemas", sample.schema, schema.digest),
            schema_depth=schema.depth,
            target_fields=sum(1 for _ in walk(sample.targets[0])),
        )
        carried = job.row.predictions.carried(sample, job.repeat) if job.row.predictions else {}
        if carried:  # The strategy's notes stay. Those of the data are as it is now.
            own = {CORRECTIONS_NOTE, *(note.name for note in notes)}
            carried = carried | {"notes": notes + [note for note in carried["notes"] if note.name not in own]}
        changes = carried | released.line_keys(carried.get("notes", notes))
        return record.model_copy(update=changes) if changes else record

    def _calls(self, calls: Calls[Model]) -> list[CallRecord]:
        """Those that have ended."""
        records = []
        for call in calls.made:
            if reply := call.reply:
                records.append(
                    CallRecord(
                        model=call.model.name,
                        decoding=str(call.request.decoding),
                        draw=call.request.draw,
                        prompt=self.writer.keep("prompts", _without_images(call.request)),
                        status=reply.status,
                        generation=reply.text,
                        usage=_known(reply.usage),
                        seconds=reply.seconds,
                        cost=reply.cost,
                        cached=reply.cached,
                    )
                )
        return records

    def _notes(self, attempt: Attempt, model: str) -> list[NoteRecord]:
        """Of the notes with one name, the last."""
        sample = attempt.job.sample
        notes: list[Note] = [*released.metadata_notes(sample.metadata), *sample.notes]
        for call in attempt.solving.made:
            notes += [*released.request_notes(call.request), *call.request.notes]
        return [
            NoteRecord(
                name=note.name,
                value=note.value,
                right=note.value == sample.category
                if note.guesses_category and None not in (note.value, sample.category)
                else None,
                warning=note.warning if model in note.warned else None,
                table=[
                    {key: self._images(cell) if key == "images" else cell for key, cell in row.items()}
                    for row in note.table
                ],
            )
            for note in {note.name: note for note in notes}.values()
        ]

    def _images(self, images: Sequence[Image]) -> list[str | None]:
        if digests := list(map(image_digest, images)):
            self.noted_images[digests[0]] = copy(images[0])
        return digests


def _fits_constraint(attempt: Attempt) -> bool | None:
    """Keywords that the engine said it would not enforce do not count."""
    if not (attempt.job.row.model and attempt.job.row.model.capabilities.enforces_schema):
        return None
    for request, reply in attempt.own_calls:
        if request.decoding == "constrained" and reply.status == "ok":
            sent, answer = (
                compiled(reply.adapted.schema if reply.adapted else request.schema),
                extract(reply.text or ""),
            )
            excused = reply.details.get("unenforced", ())
            return answer.parsed and all(each.keyword in excused for each in sent.violations(answer.value))
    return None


def _known(usage: Usage) -> dict[str, JSON]:
    return {name: count for name, count in vars(usage).items() if count is not None}


def _summed_usage(calls: Sequence[CallRecord]) -> dict[str, JSON]:
    totals = {name: _sum(call.usage.get(name) for call in calls) for call in calls[:1] for name in call.usage}
    return {name: total for name, total in totals.items() if total is not None}


def _sum(amounts: Iterable[Any]) -> Any:
    """Unknown if any part is."""
    parts = list(amounts)
    return None if not parts or None in parts else sum(parts[1:], parts[0])


def _without_images(request: Request) -> JSON:
    return [
        {
            "role": message.role,
            "parts": [{"image": True} if isinstance(part, Image) else part for part in message.parts],
        }
        for message in request.messages
    ]
