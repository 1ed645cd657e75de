"""Gather the examples to train on: the tasks' `train` samples, with the requests that `run` would send."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import msop_harness
from msop_harness.api import JSON, Context, Image, InputError, Request, Sample, SampleContent, SampleFailed, Unsupported
from msop_harness.schemas import compiled

from .flags import ExampleFlags

log = logging.getLogger("msop_harness.train")


@dataclass(frozen=True)
class Example:
    task: Any
    sample: Sample
    _request: Request

    @property
    def request(self) -> Request:
        """The request has copies of its images, so that their bytes are freed after use."""
        messages = (replace(message, parts=tuple(map(copy, message.parts))) for message in self._request.messages)
        return replace(self._request, messages=tuple(messages))

    @property
    def place(self) -> str:
        return self.sample.place or f"{self.task.name}, train sample {self.sample.id!r}"


@dataclass(frozen=True)
class Examples:
    items: list[Example]
    digest: str
    """The digest covers every prompt, image and answer."""


def load_tasks(flags: ExampleFlags, context: Context) -> list[Any]:
    if not flags.tasks:
        raise InputError("No task was given. Name one that has `train` data.")
    tasks = []
    for name in dict.fromkeys(flags.tasks):
        task = msop_harness.load_task(name, cache_dir=context.cache_dir, data_dir=context.data_dir)
        tasks.append(task)
        if task.train is None:
            raise InputError(
                f"{name}: the task has no `train` data, and its test samples are never trained on. "
                "Add `train: {source: file, path: ...}`."
            )
    return tasks


def gather(tasks: Sequence[Any], flags: ExampleFlags) -> Examples:
    items = [example for task in tasks for example in _examples(task, flags)]
    if not items:
        raise InputError(f"{tasks[0].name}: its `train` data has no samples. Check `train`.")
    whole = hashlib.sha256()
    trained: dict[str, Example] = {}
    for example in items:
        try:
            for message in example.request.messages:
                whole.update(json.dumps([message.role, *map(_digest_of, message.parts)]).encode())
            trained |= dict.fromkeys(_input_digests(example.sample), example)
        except SampleFailed as error:
            raise InputError(f"{example.place}: {error}") from None
        whole.update(example.sample.answer.encode(errors="backslashreplace"))
    _refuse_tested(tasks, trained, items)
    if invalid := [each for each in items if compiled(each.sample.schema).violations(each.sample.targets[0])]:
        log.warning("%d train targets fail their schema, the first at %s.", len(invalid), invalid[0].place)
    return Examples(items, whole.hexdigest()[:16])


def _examples(task: Any, flags: ExampleFlags) -> Iterator[Example]:
    places: dict[str, str] = {}
    for sample in task.train.samples():
        if sample.id in places:
            raise InputError(f"{sample.place}: the id {sample.id!r} is also at {places[sample.id]}. Make ids unique.")
        if sample.schema is None or not (sample.images or sample.text):
            raise InputError(f"{sample.place}: a train sample needs a schema, and an image or text. Add what it lacks.")
        places[sample.id] = sample.place
    ids = None
    if flags.limit:  # The order is by digest, so that a larger limit keeps the samples of a smaller one.
        order = sorted(places, key=lambda name: hashlib.sha256(json.dumps([flags.seed, name]).encode()).digest())
        ids = set(order[: flags.limit])
    try:
        for sample, request in task.train.requests(flags.strategy, ids):
            yield _without_image_bytes(Example(task, sample, request))
    except (SampleFailed, Unsupported) as error:
        raise InputError(f"{task.name}, in `train`: {error}") from None


def _without_image_bytes(example: Example) -> Example:
    sample = replace(example.sample, images=tuple(map(copy, example.sample.images)))
    return Example(example.task, sample, example.request)


def _digest_of(part: str | Image) -> JSON:
    if isinstance(part, str):
        return part
    part.encode()
    return {"image": part.digest}


def _input_digests(sample: Sample) -> list[str]:
    return [copy(image).digest for image in sample.images] or [f"text {sample.text}"]


def _refuse_tested(tasks: Sequence[Any], trained: dict[str, Example], items: Sequence[Example]) -> None:
    """Refuse an example that any of the tasks also tests on.

    It has that sample's bytes, or else its target and a copy of its pictures or text.
    """
    by_answer: dict[str, list[Example]] = {}
    for example in items:
        by_answer.setdefault(example.sample.answer, []).append(example)
    contents = {answer: [SampleContent(each.sample) for each in own] for answer, own in by_answer.items()}
    clashes, unread = [], 0
    for sample in (sample for task in tasks for sample in task.samples()):
        alike = by_answer.get(answer := sample.answer, [])
        try:
            copied = next((trained[content] for content in _input_digests(sample) if content in trained), None)
            copies = SampleContent(sample).copies(contents.get(answer, []), by_id=False)
            copied = copied or next(compress(alike, copies), None)
        except SampleFailed:
            copied, unread = next((each for each in alike if each.sample.id == sample.id), None), unread + 1
        if copied:
            clashes.append(f"{copied.place}: this train sample is also tested, at {sample.place or sample.id}.")
    if clashes:
        raise InputError("\n".join([*clashes[:5], f"Remove them from `train`: there are {len(clashes)} in all."]))
    if unread:
        log.warning("%d test images cannot be read, so they were compared with `train` by id and target only.", unread)
