"""Ask a model on behalf of the stages, and check what it answers."""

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
        """Constrain the answer to the schema if the backend can, and else ask freely. The caller validates it."""
        reply = await self.model.ask(Request(tuple(messages), schema))
        if reply.status == "unsupported" and schema is not None:
            return await self(messages)
        if reply.error:
            message = f"{self.model.name}: {reply.error}"
            if reply.stopped:
                raise Fatal(message)
            raise Unsupported(message) if reply.status == "unsupported" else SampleFailed(message)
        if not reply.cached:
            self.spent += reply.cost or 0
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
        text = f"{question}\n\nAnswer with one JSON object that fits this JSON Schema:\n{as_text(schema)}"
        value = (await self([Message("user", (*pictures, text))], schema)).value
        return {
            key: value[key]
            for key, rule in properties.items()
            if isinstance(value, dict)
            and key in value
            and not compiled(rule | {"maxLength": 10_000}).violations(value[key])
        }


def as_text(value: JSON) -> str:
    return json.dumps(value, ensure_ascii=False)


def faults(answer: Answer, schema: JSON) -> str | None:
    """Say why this answer cannot be stored as a value of `schema`, or return `None` if it can."""
    if not answer.parsed or answer.value is None:
        return "The answer holds no whole JSON value."
    try:
        json.dumps(answer.value, allow_nan=False)
    except (TypeError, ValueError):
        return "A number in the answer is too large."
    return "; ".join(violation.message for violation in compiled(schema).violations(answer.value)[:5]) or None


def rewrite_turns(answer: Answer, problems: str) -> list[Message]:
    """Return the turns that ask the model to rewrite its answer."""
    return [
        Message("assistant", (answer.text[:20_000] or "(nothing)",)),
        Message("user", (f"A check found this wrong: {problems}\nWrite the whole JSON again, corrected.",)),
    ]
