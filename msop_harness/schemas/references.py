"""Make a schema self-contained."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError

from .drafts import draft_of, from_draft_3, map_subschemas

_LOCATING = ("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$defs", "definitions")
_REFERRING = ("$ref", "$dynamicRef", "$recursiveRef")


def definition_name(reference: str) -> str:
    """Take the name from a reference of a flattened schema, which is always `#/$defs/NAME`."""
    return reference.rpartition("/")[2]


def flatten(schema: JSON, uri: str = "", read: Callable[[str], JSON] | None = None) -> JSON:
    """Return an equivalent of `schema` whose every reference is `#/$defs/NAME`, with the definitions that it uses.

    `uri` is the schema's own, and `read` gives the document at a `file:` URI. Standard metaschemas are copied in.
    Any other reference raises `InputError`: nothing is fetched. A dynamic reference keeps its initial target.
    """
    from jsonschema_specifications import REGISTRY
    from referencing import Registry, jsonschema
    from referencing.exceptions import Unresolvable

    draft = draft_of(schema)
    dialects = {3: jsonschema.DRAFT3, 4: jsonschema.DRAFT4, 6: jsonschema.DRAFT6, 7: jsonschema.DRAFT7}
    dialect = {**dialects, 2019: jsonschema.DRAFT201909, 2020: jsonschema.DRAFT202012}[draft]
    documents: dict[str, Any] = {}

    def retrieve(target: str) -> Any:
        if read is None or not target.startswith("file:"):
            raise LookupError(target)
        if target not in documents:
            documents[target] = dialect.create_resource(read(target))
        return documents[target]

    names: dict[int, str] = {}
    pending: list[tuple[str, Any]] = []

    def resolve(reference: str, resolver: Any) -> str:
        try:
            resolved = resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError, AttributeError) as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, InputError):
                cause = cause.__cause__
            why = cause or "Correct it, or copy the schema that it means into $defs: no URL is ever fetched."
            raise InputError(f"the reference {reference!r} does not resolve. {why}") from None
        if id(resolved.contents) not in names:
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", re.split("[/#]", reference)[-1].removesuffix(".json")) or "root"
            names[id(resolved.contents)] = name = f"{stem}_{len(names)}" if stem in names.values() else stem
            pending.append((name, resolved))
        return f"#/$defs/{names[id(resolved.contents)]}"

    def copy(node: JSON, resolver: Any, entered: bool = False) -> JSON:
        if not isinstance(node, dict):
            return node
        if draft <= 7 and isinstance(node.get("$ref"), str):  # These drafts ignore all that stands beside it.
            return {"$ref": resolve(node["$ref"], resolver)}
        if not entered and isinstance(node.get("id" if draft <= 4 else "$id"), str):
            resolver = resolver.in_subresource(dialect.create_resource(node))
        new = {key: value for key, value in node.items() if key not in _LOCATING}
        new = map_subschemas(from_draft_3(new) if draft == 3 else new, lambda sub: copy(sub, resolver))
        for key in _REFERRING:
            if isinstance(new.get(key), str):
                new["$ref"] = resolve(new.pop(key), resolver)
        return new

    root = dialect.create_resource(schema)
    base = uri or (root.id() if isinstance(schema, dict) else None) or ""
    registry: Any = Registry(retrieve=retrieve)  # type: ignore[call-arg]
    flat = copy(schema, registry.combine(REGISTRY).with_resource(base, root).resolver(base), entered=True)
    definitions = {}
    while pending:
        name, resolved = pending.pop(0)
        definitions[name] = copy(resolved.contents, resolved.resolver, entered=True)
    if definitions:
        flat["$defs"] = definitions
    if isinstance(schema, dict) and "$schema" in schema:
        flat = {"$schema": "http://json-schema.org/draft-04/schema#" if draft == 3 else schema["$schema"], **flat}
    return flat
