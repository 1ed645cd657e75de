"""Which of several replies is the best, as far as that can be told without the target."""

import json
from collections.abc import Sequence

from msop_harness.api import JSON, Reply
from msop_harness.schemas import Violation, compiled


def violations(value: JSON, schema: JSON) -> list[Violation]:
    """A schema that is unusable finds no fault."""
    return [] if compiled(schema).problem else compiled(schema).violations(value)


def best(replies: Sequence[Reply], schema: JSON) -> Reply:
    """Of equals, the last."""
    return max(reversed(replies), key=lambda reply: _rank(reply, schema))


def _rank(reply: Reply, schema: JSON) -> tuple[int, ...]:
    """JSON comes first, then JSON that fits the schema, then a finished answer, then one with more to keep."""
    if not (answer := reply.answer).parsed:
        return False, reply.text is not None
    faults = violations(answer.value, schema)
    sound = _asked_values(answer.value, compiled(schema).text) - len(faults) if faults else 0
    return True, reply.status != "refused", not faults, reply.status == "ok", sound


def _asked_values(value: JSON, schema_text: str) -> int:
    """How many values stand under keys that the schema names."""
    count, pending = 0, [value] if isinstance(value, dict | list) else []
    while pending:
        if isinstance(node := pending.pop(), dict):
            pending += (item for key, item in node.items() if json.dumps(key, ensure_ascii=False) in schema_text)
        elif isinstance(node, list):
            pending += node
        elif node is not None:
            count += 1
    return count
