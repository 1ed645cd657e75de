"""Where subschemas lie, and how the drafts differ."""

import re
from collections.abc import Callable

from msop_harness.base.codec import JSON

_ONE_OR_LIST = frozenset(
    "items additionalItems prefixItems unevaluatedItems contains additionalProperties unevaluatedProperties "
    "propertyNames allOf anyOf oneOf not if then else extends".split()
)
_BY_NAME = frozenset(("properties", "patternProperties", "dependentSchemas", "dependencies"))


def draft_of(schema: JSON) -> int:
    """Read 3, 4, 6, 7, 2019 or 2020 from `$schema`. An absent or unknown one means the latest."""
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    found = re.search(r"json-schema\.org/draft[-/](0[3467]|2019)", uri) if isinstance(uri, str) else None
    return int(found[1]) if found else 2020


def map_subschemas(node: dict[str, JSON], change: Callable[[JSON], JSON]) -> dict[str, JSON]:
    """Copy `node` with `change` applied to each schema directly beneath it. Definitions are not visited."""
    copy = dict(node)
    for key, value in node.items():
        if key in _ONE_OR_LIST:
            copy[key] = [change(item) for item in value] if isinstance(value, list) else change(value)
        elif key in _BY_NAME and isinstance(value, dict):
            copy[key] = {name: change(item) for name, item in value.items()}
    return copy


def from_draft_3(node: dict[str, JSON]) -> dict[str, JSON]:
    """Put one node of draft 3 into draft 4's words."""
    new = {key: value for key, value in node.items() if key not in ("required", "extends", "divisibleBy")}
    properties = node.get("properties", {})
    if required := [name for name, sub in properties.items() if isinstance(sub, dict) and sub.get("required") is True]:
        new["required"] = required
    if "extends" in node:
        new["allOf"] = node["extends"] if isinstance(node["extends"], list) else [node["extends"]]
    if "divisibleBy" in node:
        new["multipleOf"] = node["divisibleBy"]
    if new.get("type") == "any":
        del new["type"]
    return new


def modernised(node: dict[str, JSON], draft: int) -> dict[str, JSON]:
    """Put one node into the words of draft 2020-12."""
    if draft <= 7 and "$ref" in node:
        return {"$ref": node["$ref"]}
    new = dict(node)
    if isinstance(new.get("items"), list):
        new["prefixItems"], new["items"] = new["items"], new.get("additionalItems", True)
    new.pop("additionalItems", None)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(new.get(exclusive), bool):  # In draft 4 it is a flag on the bound.
            is_exclusive = new.pop(exclusive)
            if is_exclusive and bound in new:
                new[exclusive] = new.pop(bound)
    return new
