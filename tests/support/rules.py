"""What each provider's structured mode refuses, written from their documentation and not from our dialects."""

import re

FORMATS = {"date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def nodes(schema):
    yield schema
    if isinstance(schema, dict):
        children = [child for key in ("properties", "$defs", "definitions") for child in schema.get(key, {}).values()]
        children += [child for key in ("anyOf", "prefixItems") for child in schema.get(key, ())]
        children += [schema[key] for key in ("items", "additionalProperties") if isinstance(schema.get(key), dict)]
        for child in children:
            yield from nodes(child)


def _references(schema):
    for node in nodes(schema):
        if isinstance(node, dict) and "$ref" in node:
            if node["$ref"] != "#" and node["$ref"].removeprefix("#/$defs/") not in schema.get("$defs", {}):
                yield f"unresolved reference {node['$ref']}"
            if any(not key.startswith("$") for key in node):
                yield "$ref cannot have sibling keywords"


def _cyclic(schema, required_only):
    def reached(node):
        if "$ref" in node:
            yield node["$ref"].rpartition("/")[2]
        for name, child in node.get("properties", {}).items():
            if not required_only or name in node.get("required", ()):
                yield from reached(child)
        for child in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
            if isinstance(child, dict):
                yield from reached(child)

    edges = {name: set(reached(definition)) for name, definition in schema.get("$defs", {}).items()}
    while leaves := [name for name, targets in edges.items() if not targets & edges.keys()]:
        edges = {name: targets for name, targets in edges.items() if name not in leaves}
    return bool(edges)


def _closed(schema, banned, formats):
    if schema.get("type") != "object" or "anyOf" in schema:
        yield "the root must be an object"
    yield from _references(schema)
    for node in nodes(schema):
        if not isinstance(node, dict) or not node.keys() & {"type", "anyOf", "$ref"}:
            yield "a node must have a type"
            continue
        yield from (f"{key} is not permitted" for key in node.keys() & set(banned.split()))
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        if node.get("type") == "array" and not isinstance(node.get("items"), dict):
            yield "an array must have items"
        if node.get("format", "date") not in formats:
            yield "unknown format"


_NEITHER = "allOf oneOf not if then else dependentRequired dependentSchemas uniqueItems contains propertyNames "
_NEITHER += "minProperties maxProperties patternProperties prefixItems "


def openai_faults(schema):
    yield from _closed(schema, _NEITHER, FORMATS)
    every = [node for node in nodes(schema) if isinstance(node, dict)]
    if any(set(node.get("required", ())) != set(node.get("properties", ())) for node in every):
        yield "every property must be required"
    if sum(len(node.get("enum", ())) for node in every) > 1000:
        yield "too many enum values"


def anthropic_faults(schema, limits=True):
    bounds = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems"
    yield from _closed(schema, _NEITHER + bounds, FORMATS | {"uri"})
    every = [node for node in nodes(schema) if isinstance(node, dict)]
    for node in every:
        if node.get("minItems", 0) > 1 or ("anyOf" in node and node.keys() & {"type", "properties"}):
            yield "unsupported minItems or anyOf"
        if re.search(r"\(\?[=!<]|\\b", node.get("pattern", "")):
            yield "unsupported pattern"
    if _cyclic(schema, required_only=False):
        yield "recursion is not supported"
    if limits and sum(len(node.get("properties", ())) - len(node.get("required", ())) for node in every) > 24:
        yield "too many optional parameters"
    if limits and sum("anyOf" in node or isinstance(node.get("type"), list) for node in every) > 16:
        yield "too many parameters with union types"


def gemini_faults(schema):
    """The service ignores what it does not know; here that is a fault, as it would not be enforced."""
    known = "type title description enum items prefixItems minItems maxItems minimum maximum anyOf properties required "
    known += "additionalProperties format $ref $defs"
    yield from _references(schema)
    for node in nodes(schema):
        yield from (f"{key} would be ignored" for key in node.keys() - set(known.split()))
        if any(type(value) not in (str, int, float) for value in node.get("enum", ())):
            yield "an enum holds only strings and numbers"
    if _cyclic(schema, required_only=True):
        yield "a cycle must pass through a property that is not required"
