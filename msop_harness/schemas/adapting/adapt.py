"""Adapt a whole schema to a dialect, within its limits."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError, Unsupported
from msop_harness.schemas.drafts import draft_of
from msop_harness.schemas.references import definition_name, flatten
from msop_harness.schemas.validate import Schema, compiled, nesting
from msop_harness.schemas.walk import all_subschemas

from .dialects import Dialect
from .rewrite import Rewriter, closed_object
from .shapes import Reshaper, Shape

_WRAPPER = "value"


@dataclass(frozen=True)
class Adapted:
    schema: JSON
    """This is the schema to send."""
    changes: tuple[str, ...]
    """Each says in words how its shape differs from the original's."""
    unenforced: tuple[str, ...]
    """It does not enforce these keywords of the original, in one place or more."""
    _root: Shape = field(repr=False)
    _reshaper: Reshaper = field(repr=False)
    _wrapped: bool = field(repr=False)

    def restore(self, answer: JSON) -> JSON:
        """Bring an answer to `schema` into the original's shape."""
        if self._wrapped and isinstance(answer, dict) and answer.keys() == {_WRAPPER}:
            answer = answer[_WRAPPER]
        return self._reshaper.restore(answer, self._root)

    def reshape(self, instance: JSON) -> JSON:
        """Turn an instance of the original into an answer to `schema`. This is the inverse of `restore`."""
        answer = self._reshaper.reshape(instance, self._root)
        return {_WRAPPER: answer} if self._wrapped else answer


def adapt(schema: JSON, dialect: Dialect) -> Adapted:
    """Rewrite `schema`, which is left as it is, or raise `Unsupported` with the reason."""
    result = _adapt(compiled(schema), dialect)
    if isinstance(result, str):
        raise Unsupported(f"the {dialect.name} dialect cannot express the schema: {result}")
    return result


@lru_cache(maxsize=32)
def _adapt(schema: Schema, dialect: Dialect) -> Adapted | str:
    """The reason for a refusal is returned, not raised, so that it is cached too."""
    try:
        return schema.problem or _rewritten(schema.document, dialect)
    except (Unsupported, InputError) as error:
        return str(error)
    except RecursionError:
        return "its references nest too deeply"
    except (TypeError, AttributeError):  # The metaschema has checked all the others.
        return "a keyword that its draft does not define has the wrong form"


def _rewritten(document: JSON, dialect: Dialect) -> Adapted:
    flat = flatten(document)
    rewriter = Rewriter(flat.pop("$defs", {}) if isinstance(flat, dict) else {}, draft_of(document), dialect)
    root = rewriter.shape(flat)
    _refuse_bare_cycles(rewriter.definitions)
    while root and root.reference:
        root = rewriter.definitions.get(root.reference)
    if root is None:
        raise Unsupported("no value satisfies it")
    wrapped = dialect.object_root and root.schema.get("type") != "object"
    if wrapped:
        rewriter.changes.add("the root is wrapped in an object")
    schema = closed_object({_WRAPPER: root.schema}) if wrapped else dict(root.schema)
    definitions = _used(schema, rewriter.definitions)
    if definitions:
        schema["$defs"] = {name: shape.schema for name, shape in definitions.items()}
    if dialect.recursion == "optional" and _loosen_cycles(schema, definitions):
        rewriter.unenforced.add("required")
    _check_limits(schema, dialect)
    changes = tuple(sorted(rewriter.changes))
    unenforced = tuple(sorted(rewriter.unenforced))
    return Adapted(schema, changes, unenforced, root, Reshaper(definitions), wrapped)


def _refuse_bare_cycles(definitions: dict[str, Shape]) -> None:
    """A definition that comes back to itself with no object or array between has no meaning."""
    beside = {
        name: [each.reference for each in shape.options or [shape] if each.reference]
        for name, shape in definitions.items()
    }
    try:
        TopologicalSorter(beside).prepare()
    except CycleError as error:
        raise Unsupported(f"its definition {error.args[1][0]!r} is defined as itself") from None


def _used(schema: JSON, definitions: dict[str, Shape]) -> dict[str, Shape]:
    """Find the definitions that a schema refers to, directly or through others."""
    used: dict[str, Shape] = {}
    pending = [schema]
    while pending:
        for node in all_subschemas(pending.pop()):
            if (name := definition_name(node.get("$ref", ""))) and name not in used:
                if name not in definitions:
                    raise Unsupported(f"no value satisfies its definition {name!r}")
                used[name] = definitions[name]
                pending.append(used[name].schema)
    return used


def _loosen_cycles(schema: JSON, definitions: dict[str, Shape]) -> bool:
    """Make optional each required property through which a definition comes back to itself."""
    loosened = False
    for name, shape in definitions.items():
        nodes = list(all_subschemas(shape.schema))
        if name in _used(shape.schema, definitions) and not any("properties" in node for node in nodes):
            if any(node.get("$ref") == f"#/$defs/{name}" for node in nodes):
                raise Unsupported(f"its definition {name!r} holds itself other than through a property")
            continue
        for node in nodes:
            for key in list(node.get("required", ())):
                if name in _used(node["properties"][key], definitions):
                    node["required"].remove(key)
                    loosened = True
    return loosened


def _check_limits(schema: JSON, dialect: Dialect) -> None:
    if not dialect.limits:
        return
    counts = Counter({"levels": nesting(schema, arrays=False)})
    for node in all_subschemas(schema):
        properties, values = node.get("properties", {}), node.get("enum", ())
        counts["properties"] += len(properties)
        counts["optional properties"] += len(properties) - len(node.get("required", ()))
        counts["unions"] += "anyOf" in node
        counts["enum values"] += len(values)
        counts["characters"] += sum(len(str(text)) for text in (*properties, *values, *node.get("$defs", ())))
    for what, limit in dialect.limits:
        if counts[what] > limit:
            raise Unsupported(f"it has {counts[what]:,} {what}, and the limit is {limit:,}")
