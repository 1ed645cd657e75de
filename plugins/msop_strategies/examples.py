"""Show the model a few solved samples."""

import hashlib
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated

from pydantic import Field

from msop_harness.api import (
    JSON,
    Context,
    Message,
    Prompter,
    Request,
    Sample,
    SampleContent,
    SampleFailed,
    Spec,
    to_json,
)

Samples = Callable[[], Iterable[Sample]]
_SPARE = 2
"""So many more examples are chosen, to stand in for those that are copies of a sample."""


@dataclass(frozen=True)
class Settings:
    k: Annotated[int, Field(ge=1, le=100)] = 3
    seed: int = 0


class FewShot:
    def __init__(self, spec: Spec, prompter: Prompter, context: Context) -> None:
        self.spec = spec
        self.settings = spec.read(Settings)
        self.prompter = prompter
        self.identity: dict[str, JSON] = {}
        self._examples: list[Sample] = []
        self._contents: list[SampleContent] = []

    def prepare(self, samples: Samples, train: Samples | None) -> None:
        """The examples are chosen by digest, so a larger `k` keeps the examples of a smaller."""
        k, seed = self.settings.k, self.settings.seed
        if train is None:
            raise self.spec.error("it needs solved samples. Add `train: {source: file, path: ...}` to the task.")
        self._examples = heapq.nsmallest(k + _SPARE, train(), lambda each: _digest([seed, each.id]))
        if len(self._examples) < k:
            raise self.spec.error(f"`train` has {len(self._examples)} samples. Lower k, or add some.")
        try:
            contents = [[_content(each), each.instruction, each.answer] for each in self._examples]
        except SampleFailed as error:
            raise self.spec.error(f"an example cannot be shown: {error}") from None
        self._contents = list(map(SampleContent, self._examples))
        self.identity = {"examples": [each.id for each in self._examples[:k]], "digest": _digest(contents)[:16]}

    def request(self, sample: Sample) -> Request:
        """A sample that has a copy in `train` is not shown that copy's answer."""
        copies = SampleContent(sample).copies(self._contents)
        others = (each for each, is_copy in zip(self._examples, copies, strict=True) if not is_copy)
        examples = islice(others, self.settings.k)
        *system, question = self.prompter(sample).messages
        turns: list[Message] = []
        for example in examples:
            turns += [self.prompter(replace(example, targets=())).messages[-1], Message("assistant", (example.answer,))]
        return Request((*system, *turns, question))


def _content(sample: Sample) -> list[str | None]:
    return [sample.text, *(image.digest for image in sample.images)]


def _digest(value: JSON) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()
