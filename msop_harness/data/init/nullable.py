"""Let a drafted schema say "not found", so that a constrained model need not invent a value."""

import copy
from collections.abc import Iterator, Sequence

from msop_harness.base.codec import JSON

_MOST_UNIONS = 16
"""Anthropic's strict mode refuses a schema with more fields of several types, and a nullable field is one."""
_SCALARS = ("string", "number", "integer", "boolean")


def with_nulls(draft: JSON, targets: Sequence[JSON]) -> tuple[JSON, str | None]:
    """Allow null in each field that holds one value. Return the schema, and a note if there was no room for all.

    The fields that some label lacks come first. The others follow a level at a time, from the top.
    """
    draft = copy.deepcopy(draft)
    room = _MOST_UNIONS - _unions(draft)
    groups: dict[int, list[dict[str, JSON]]] = {}
    for field, rank in _fields(draft, targets, 1):
        groups.setdefault(rank, []).append(field)
    for rank in sorted(groups):
        if rank and len(groups[rank]) > room:
            break
        for field in groups[rank][: max(room, 0)]:
            field["type"] = [field["type"], "null"]
            room -= 1
    if left := sum(isinstance(field["type"], str) for fields in groups.values() for field in fields):
        return draft, (
            f"Fields that may not be null: {left:,}, as Anthropic's strict mode takes at most {_MOST_UNIONS} that may. "
            'Add "null" to the type of any that a document may lack.'
        )
    return draft, None


def _fields(schema: JSON, values: Sequence[JSON], depth: int) -> Iterator[tuple[dict[str, JSON], int]]:
    """Yield each field that could become nullable, with 0 if some label lacks it, and otherwise with its depth."""
    for branch in schema.get("anyOf", ()):
        yield from _fields(branch, values, depth)
    if "items" in schema:
        yield from _fields(schema["items"], [item for each in values if isinstance(each, list) for item in each], depth)
    for name, field in schema.get("properties", {}).items():
        own = [each.get(name) for each in values if isinstance(each, dict)]
        is_lacking = None in own or "" in own
        if field.get("type") in _SCALARS or (field.get("type") == "object" and is_lacking):
            yield field, 0 if is_lacking else depth
        yield from _fields(field, own, depth + 1)


def _unions(schema: JSON) -> int:
    beneath = [*schema.get("anyOf", ()), *schema.get("properties", {}).values()]
    if "items" in schema:
        beneath.append(schema["items"])
    return int("anyOf" in schema or isinstance(schema.get("type"), list)) + sum(map(_unions, beneath))
