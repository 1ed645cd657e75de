"""Choose the best of several replies, as far as that can be told without the target."""

import json
from collections.abc import Sequence
from functools import cache

from msop_harness.api import JSON, Reply, walk_leaves
from msop_harness.schemas import Violation, compiled


def violations(value: JSON, schema: JSON) -> list[Violation]:
    """A schema that is unusable finds no fault."""
    return [] if compiled(schema).problem else compiled(schema).violations(value)


def best(replies: Sequence[Reply], schema: JSON) -> Reply:
    """The last reply wins a tie."""
    return max(reversed(replies), key=lambda reply: _rank(reply, schema))


def _rank(reply: Reply, schema: JSON) -> tuple[int, ...]:
    """JSON comes first, then JSON that fits the schema, then a finished answer, then one with more to keep."""
    answer = reply.answer
    if not answer.parsed:
        return False, reply.text is not None
    faults = violations(answer.value, schema)
    usable_values = _asked_values(answer.value, compiled(schema).text) - len(faults) if faults else 0
    return True, reply.status != "refused", not faults, reply.status == "ok", usable_values


def _asked_values(value: JSON, schema_text: str) -> int:
    """Count the values that stand under keys which the schema names."""

    @cache
    def is_named(step: str | int) -> bool:
        return isinstance(step, int) or json.dumps(step, ensure_ascii=False) in schema_text

    return sum(1 for steps, leaf in walk_leaves(value) if steps and leaf is not None and all(map(is_named, steps)))
