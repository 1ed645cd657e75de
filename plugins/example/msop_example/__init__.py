"""A plugin as a third party would write it. docs/contributing/plugins.md builds it step by step."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from msop_harness.api import (
    JSON,
    Answer,
    Ask,
    Backend,
    Capabilities,
    Context,
    Dataset,
    Message,
    Metric,
    Prompter,
    Reply,
    Request,
    Response,
    Sample,
    Score,
    Solver,
    Source,
    Spec,
    Unsupported,
    hookimpl,
    parse_json,
    read_text,
)  # fmt: skip


@dataclass(frozen=True)
class Settings:
    separator: str = ":"


class Lines:
    """A baseline with no model: it reads `key: value` lines."""

    capabilities = Capabilities(concurrency=1)

    def __init__(self, spec: Spec, context: Context) -> None:
        self.settings = spec.read(Settings)

    async def generate(self, request: Request) -> Response:
        if request.images or request.schema is not None:
            raise Unsupported("this baseline reads text, and has no constrained mode")
        pairs = re.findall(
            rf"^(\w+){re.escape(self.settings.separator)} (.+)$", request.messages[-1].text, re.MULTILINE
        )
        return Response(json.dumps({key.lower(): value for key, value in pairs}))


class KeyRecall:
    """The share of the target's keys that the answer has, whatever their values."""

    figures = ("key_recall",)

    def __init__(self, spec: Spec, context: Context) -> None:
        pass

    def score(self, sample: Sample, answer: Answer) -> Score:
        wanted = sample.targets[0].keys()
        given = answer.value.keys() if isinstance(answer.value, dict) else set()
        return Score({"key_recall": (len(wanted & given), len(wanted))})


@dataclass(frozen=True)
class JudgeSettings:
    model: str


class SameMeaning:
    """The share of answers that another model takes to mean what the target does."""

    figures = ("same_meaning",)

    def __init__(self, spec: Spec, context: Context) -> None:
        self.judge = context.model(spec.read(JudgeSettings).model)

    async def score(self, sample: Sample, answer: Answer) -> Score:
        if not answer.parsed:
            return Score({"same_meaning": (0, 1)})
        question = Message("user", ("Do these two say the same? Answer yes or no.", sample.answer, answer.text))
        reply = await self.judge.ask(Request((question,)))
        return Score({"same_meaning": (int(str(reply.text).strip().lower().startswith("yes")), 1)})


class SecondLook:
    """Ask freely, then have the model check its own answer."""

    def __init__(self, spec: Spec, prompter: Prompter, context: Context) -> None:
        self.prompter = prompter

    async def solve(self, sample: Sample, ask: Ask) -> Reply:
        request = self.prompter(sample)
        first = await ask(request, decoding="free")
        turns = Message("assistant", (first.text or "",)), Message("user", ("Check each value, and answer again.",))
        return await ask(replace(request, messages=request.messages + turns))


@dataclass(frozen=True)
class NotebookSettings:
    path: str


class Notebook:
    """A text file of paragraphs. The last line of each is its target."""

    def __init__(self, dataset: Dataset, context: Context) -> None:
        dataset.spec.read(NotebookSettings)
        self.path = dataset.spec.path("path")

    def samples(self) -> Iterator[Sample]:
        for number, paragraph in enumerate(read_text(self.path).strip().split("\n\n"), 1):
            text, _, target = paragraph.rpartition("\n")
            place = f"{self.path}, paragraph {number}"
            yield Sample(id=str(number), text=text, targets=(parse_json(target, place),), place=place)


@click.command("parcels")
@click.pass_obj
def prepare_parcels(context: Context) -> None:
    """Write a notebook of one parcel label."""
    context.data_dir.mkdir(parents=True, exist_ok=True)
    path = context.data_dir / "parcels.txt"
    path.write_text('City: Elmbrook\n{"city": "Elmbrook"}\n', "utf-8")
    print(path)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"lines": Lines}


@hookimpl
def msop_metrics() -> dict[str, Callable[[Spec, Context], Metric]]:
    return {"key_recall": KeyRecall, "same_meaning": SameMeaning}


@hookimpl
def msop_strategies() -> dict[str, Callable[[Spec, Prompter, Context], Solver]]:
    return {"second_look": SecondLook}


@hookimpl
def msop_sources() -> dict[str, Callable[[Dataset, Context], Source]]:
    return {"notebook": Notebook}


@hookimpl
def msop_cli() -> list[click.Command]:
    return [click.Group("data", [click.Group("prepare", [prepare_parcels])])]


@hookimpl
def msop_task_folders() -> list[Path]:
    return [Path(__file__).parent / "tasks"]


@hookimpl
def msop_run_finished(results: Sequence[Mapping[str, JSON]]) -> None:
    """Append each row to the file that $EXAMPLE_TRACKER names. A tracker's `log(row)` would stand here."""
    if path := os.environ.get("EXAMPLE_TRACKER"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in results)
