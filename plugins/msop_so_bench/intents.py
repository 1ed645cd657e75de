"""The official JSONL has no field for a sample's intent, so it is taken back out of the prompt."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from msop_harness.api import JSON

from .prompts import Wording

_MOST_BRACES = 20


class Intents:
    def __init__(self, wordings: Sequence[Wording], examples: Sequence[tuple[str, JSON]]) -> None:
        """Where no wording fits, the lines that the `examples` of prompts and schemas all have stand in for it."""
        self._patterns = [_pattern(wording) for wording in wordings]
        lines = [set(_without_schema(*example).splitlines()) for example in examples]
        self._shared = set.intersection(*lines) if lines else set()

    def of(self, prompt: str, schema: JSON) -> str:
        rest = _without_schema(prompt, schema)
        for pattern in self._patterns:
            if found := pattern.fullmatch(rest.strip()):
                return found[1].strip()
        return "\n".join(line for line in rest.splitlines() if line not in self._shared).strip() or rest.strip()


def _pattern(wording: Wording) -> re.Pattern[str]:
    before, _, after = wording.user.format(schema_json="", user_intent="\0").strip().partition("\0")
    return re.compile(f"{re.escape(before)}(.*){re.escape(after)}", re.DOTALL)


def _without_schema(prompt: str, schema: JSON) -> str:
    """Return the prompt without the schema, however that is spaced or escaped."""
    for brace in islice(re.finditer("{", prompt), _MOST_BRACES):
        with suppress(ValueError):
            value, end = json.JSONDecoder().raw_decode(prompt, brace.start())
            if value == schema:
                return prompt[: brace.start()] + prompt[end:]
    return prompt
