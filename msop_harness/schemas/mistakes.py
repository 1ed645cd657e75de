"""Find what keeps a schema from saying what its author meant: a wrapper, or words that JSON Schema ignores."""

import difflib
from collections.abc import Iterator

from msop_harness.base.codec import JSON

from .merge import ASSERTING
from .walk import all_subschemas

_HOLDERS = ("schema_definition", "schema", "json_schema", "jsonSchema", "input_schema", "inputSchema", "parameters")
_WRAPPERS = ("function", "response_format", "format")
_ASSERTING = ASSERTING | {"$dynamicRef", "$recursiveRef", "extends", "additionalItems", "divisibleBy", "disallow"}
_ANNOTATING = frozenset(
    "$schema $id id $comment $anchor $dynamicAnchor $recursiveAnchor $vocabulary title description default examples "
    "deprecated readOnly writeOnly".split()
)
_OTHERS = frozenset("$defs definitions then else minContains maxContains contentEncoding contentMediaType".split())


def unwrapped(document: JSON) -> JSON:
    """Take a schema out of a wrapper such as `{"name": ..., "schema": ...}`, which APIs and some data sets add."""
    if not isinstance(document, dict):
        return document
    objects = [key for key, value in document.items() if isinstance(value, dict)]
    held = [key for key in objects if key in (*_HOLDERS, *_WRAPPERS)]
    own = (document.keys() & _ASSERTING) - set(held)
    if document.get("type") in ("json_schema", "function"):
        own.discard("type")
    # With other schemas beside it, it is one field of a list of them that lacks `properties`.
    if own or len(held) != 1 or any(document[key].keys() & _ASSERTING for key in objects if key not in held):
        return document
    inner = unwrapped(document[held[0]])
    return inner if inner.keys() & _ASSERTING else document


def why_anything_fits(schema: JSON) -> str | None:
    """Say why a schema that seems to demand something takes any value at all, and give the cure."""
    if not isinstance(schema, dict) or _asserts(schema):
        return None
    stray = [
        key
        for key in schema
        if not key.startswith("x-") and key != "type" and (key not in _ANNOTATING or _is_field(schema[key]))
    ]
    if not stray:
        return None
    cure = "Add a `$ref` to the one that is meant" if set(stray) <= _OTHERS else "Put the fields under `properties`"
    return f"it takes any answer, as JSON Schema asserts nothing by {', '.join(map(repr, stray[:5]))}. {cure}."


def _asserts(schema: dict[str, JSON]) -> bool:
    """Where fields stand in place of keywords, neither `type: object` nor a field named `items` counts."""
    words = schema.keys() & _ASSERTING
    if words <= {"type", "items"} and schema.get("type", "object") == "object":
        fields = [key for key, value in schema.items() if key not in ("items", *_OTHERS) and _is_field(value)]
        return bool(words) and all(key.startswith(("x-", "example", "default")) for key in fields)
    return bool(words)


def _is_field(value: JSON) -> bool:
    return isinstance(value, dict) and "type" in value


def misspellings(schema: JSON) -> Iterator[tuple[str, str]]:
    """Yield each unknown keyword that is nearly a known one, together with that one."""
    by_lower_case = {keyword.lower(): keyword for keyword in _ASSERTING}
    words = {word for node in all_subschemas(schema) for word in node}
    for word in sorted(words - _ASSERTING - _ANNOTATING - _OTHERS):
        if word[:1].isalpha() and not word.startswith("x-"):
            for close in difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.85):
                yield word, by_lower_case[close]
