"""A plugin as a third party would write it. docs/plugins.md builds it step by step."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msop_harness.api import (
    Answer,
    Backend,
    Context,
    Metric,
    Request,
    Response,
    Sample,
    Score,
    Spec,
    Unsupported,
    hookimpl,
)


@dataclass(frozen=True)
class Settings:
    separator: str = ":"


class Lines:
    """A baseline with no model: it reads `key: value` lines."""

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


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"lines": Lines}


@hookimpl
def msop_metrics() -> dict[str, Callable[[Spec, Context], Metric]]:
    return {"key_recall": KeyRecall}


@hookimpl
def msop_task_folders() -> list[Path]:
    return [Path(__file__).parent / "tasks"]
