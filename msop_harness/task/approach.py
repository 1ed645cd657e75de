"""A strategy, built for one task. It is kept from each sample's answer here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from msop_harness.api import JSON, Generation, Request, Sample, Spec, Strategy
from msop_harness.registry import Registry
from msop_harness.specs import public_settings, split

from .prompt import PromptTemplate, prompt_file

Samples = Callable[[], Iterable[Sample]]


@dataclass(frozen=True)
class Approach:
    name: str
    settings: dict[str, JSON]
    prompt: PromptTemplate
    strategy: Strategy
    generation: Generation

    def prepare(self, samples: Samples, train: Samples | None) -> None:
        if prepare := getattr(self.strategy, "prepare", None):
            prepare(lambda: map(_blind, samples()), train)

    def request(self, sample: Sample) -> Request:
        made = self.strategy.request(_blind(sample))
        return Request(made.messages, generation=self.generation, retrieved=made.retrieved)


def build_approach(spec: Spec, prompt: PromptTemplate, generation: Generation, registry: Registry) -> Approach:
    own, rest = split(spec, ("name", "prompt"))
    prompt = prompt_file(own.path("prompt")) if own.settings.get("prompt") else prompt
    settings = {"kind": spec.kind} | public_settings(split(spec, ["name"])[1])
    strategy = registry.strategy(replace(rest, taken=("name", "prompt")), prompt)
    return Approach(str(own.settings.get("name") or spec.kind), settings, prompt, strategy, generation)


def _blind(sample: Sample) -> Sample:
    return replace(sample, targets=(), labels=None, category=None)
