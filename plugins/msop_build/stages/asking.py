"""A model, as the stages use it."""

import json
from collections.abc import Sequence
from typing import Any

from msop_harness.api import JSON, Answer, Fatal, Image, Message, Request, SampleFailed, Unsupported
from msop_harness.schemas import compiled

REWRITES = 3


class Asker:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.spent = 0.0

    async def __call__(self, messages: Sequence[Message], schema: JSON = None) -> Answer:
        """Under the schema where the backend takes it, else freely: what comes is checked either way."""
        reply = await self.model.ask(Request(tuple(messages), schema))
        if reply.status == "unsupported" and schema is not None:
            return await self(messages)
        if reply.error:
            kind = Fatal if reply.stopped else Unsupported if reply.status == "unsupported" else SampleFailed
            raise kind(f"{self.model.name}: {reply.error}")
        self.spent += 0 if reply.cached else reply.cost or 0
        answer: Answer = reply.answer
        return answer

    async def fields(self, parts: Sequence[str | Image], properties: dict[str, JSON]) -> dict[str, JSON]:
        """Ask for an object of these properties, and give those that came with the right type and an allowed value."""
        schema = {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }
        *pictures, question = parts
        text = f"{question}\n\nAnswer with one JSON object that fits this JSON Schema:\n{shown(schema)}"
        value = (await self([Message("user", (*pictures, text))], schema)).value
        return {
            key: value[key]
            for key, rule in properties.items()
            if isinstance(value, dict)
            and key in value
            and not compiled(rule | {"maxLength": 10_000}).violations(value[key])
        }


def shown(value: JSON) -> str:
    return json.dumps(value, ensure_ascii=False)


def faults(answer: Answer, schema: JSON) -> str | None:
    """Why this answer cannot be stored as a value of `schema`."""
    if not answer.parsed or answer.value is None:
        return "The answer holds no whole JSON value."
    try:
        json.dumps(answer.value, allow_nan=False)
    except (TypeError, ValueError):
        return "A number in the answer is too large."
    return "; ".join(violation.message for violation in compiled(schema).violations(answer.value)[:5]) or None


def again(answer: Answer, problems: str) -> list[Message]:
    """The turns that ask for a rewrite."""
    return [
        Message("assistant", (answer.text[:20_000] or "(nothing)",)),
        Message("user", (f"A check found this wrong: {problems}\nWrite the whole JSON again, corrected.",)),
    ]
