"""Rewrite a flattened schema, node by node, into what a dialect takes."""

import re

from msop_harness.base.codec import JSON
from msop_harness.schemas.merge import ASSERTING, Merger, Node, type_of
from msop_harness.schemas.references import definition_name

from .dialects import Dialect
from .shapes import Shape

UNROLLED = 3
"""A definition may stand within itself this often where a dialect has no recursion."""
_ANY = "any_value"
_SCALARS = ("string", "number", "boolean", "null")
_REBUILT = frozenset(
    "type enum const format properties required additionalProperties patternProperties items prefixItems".split()
)
_NO_EFFECT = {"uniqueItems": False, "minItems": 0, "minLength": 0, "minProperties": 0}


class Rewriter:
    """Rewrites one schema, and notes what it changed and what is no longer enforced."""

    def __init__(self, definitions: Node, draft: int, dialect: Dialect) -> None:
        self.dialect = dialect
        self.changes: set[str] = set()
        self.unenforced: set[str] = set()
        self.definitions: dict[str, Shape] = {}
        self._any = _unused_name(_ANY, definitions)
        self._sources = definitions | {self._any: {"type": [*_SCALARS, "array", "object"]}}
        self._merger = Merger(self._sources, draft, self.unenforced.add)
        self._open: list[str] = []  # The nodes being rewritten, outermost first, as text.
        self._names: dict[str, str] = {}
        self._cuts = 0  # A definition whose recursion was cut off depends on where it stands, so it is not shared.

    def shape(self, node: JSON) -> Shape | None:
        """Rewrite one node, or return `None` if no value fits it."""
        if isinstance(node, dict) and ("allOf" in node or "oneOf" in node):
            self.changes.add("allOf and oneOf are merged into plain alternatives")
        # Merging copies definitions in, so a cycle can come back as the same node without a lone reference.
        if isinstance(node, dict) and node.keys() & {"allOf", "anyOf", "oneOf", "$ref"} and node.keys() != {"$ref"}:
            key = repr(node)
            self._merger.spend(len(key) // 500)
            if key in self._open:
                name = self._names.setdefault(key, _unused_name(f"merged_{len(self._names)}", self._sources))
                self._sources[name] = node
                return self._reference(name)
            self._open.append(key)
            try:
                return self._union(node)
            finally:
                self._open.pop()
        return self._union(node)

    def _union(self, node: JSON) -> Shape | None:
        options = [shape for plain in self._merger.alternatives(node) if (shape := self._alternative(plain))]
        return self._either(options) if options else None

    def _either(self, shapes: list[Shape]) -> Shape:
        if len(shapes) == 1:
            return shapes[0]
        distinct = {repr(one.schema): one for shape in shapes for one in shape.options or [shape]}
        self._merger.spend(sum(map(len, distinct)) // 500)
        options = list(distinct.values())
        return options[0] if len(options) == 1 else Shape({"anyOf": [one.schema for one in options]}, options=options)

    def _alternative(self, node: Node) -> Shape | None:
        if "$ref" in node:
            return self._reference(definition_name(node["$ref"]))
        schema = self._kept(node)
        if "type" not in node:
            if not self.dialect.closed:
                return Shape(schema)
            self.changes.add("a value of any type is spelled out as a union")
            return self._reference(self._any)
        if "enum" in node:
            return self._enum(node, schema)
        if node["type"] == "object":
            return self._object(node, schema)
        return self._array(node, schema) if node["type"] == "array" else Shape(schema)

    def _kept(self, node: Node) -> Node:
        """Copy the keywords that the dialect enforces and that need no rewriting."""
        dialect = self.dialect
        schema = {key: node[key] for key in ("type", "description") if isinstance(node.get(key), str)}
        if node.get("format") in dialect.formats:
            schema["format"] = node["format"]
        elif "format" in node:
            self.unenforced.add("format")
        for key, value in node.items():
            if key not in ASSERTING or key in _REBUILT or _NO_EFFECT.get(key, ...) == value:
                continue
            refused = key == "pattern" and dialect.refused_patterns and re.search(dialect.refused_patterns, value)
            if key == "minItems" and dialect.max_min_items is not None and value > dialect.max_min_items:
                schema[key] = dialect.max_min_items
                self.unenforced.add(key)
            elif key in dialect.keywords and not refused:
                schema[key] = value
            else:
                self.unenforced.add(key)
        for first, second in dialect.exclusive:
            if first in schema and schema.pop(second, None) is not None:
                self.unenforced.add(second)
        return schema

    def _reference(self, name: str) -> Shape | None:
        marker = f"#{name}"
        if self.dialect.recursion == "none":
            if self._open.count(marker) >= (2 if name == self._any else UNROLLED):
                self.changes.add(f"recursion is cut off after {UNROLLED} levels, so deeper values cannot be written")
                self._cuts += 1
                return None
        elif marker in self._open:
            return Shape({"$ref": f"#/$defs/{name}"}, reference=name)
        if name not in self.definitions:
            cuts = self._cuts
            self._open.append(marker)
            source = self._sources[name]
            shape = self._union(source) if name in self._names.values() else self.shape(source)
            self._open.pop()
            if cuts != self._cuts:
                return shape
            if shape is None or shape.reference == name:
                return None
            self.definitions[name] = shape
        return Shape({"$ref": f"#/$defs/{name}"}, reference=name)

    def _enum(self, node: Node, schema: Node) -> Shape | None:
        kind, values = node["type"], node["enum"]
        if kind in ("object", "array"):
            self.changes.add("an enum of objects or lists is spelled out as a union")
            return self.shape({"anyOf": [_exactly(value) for value in values]})
        schema = {key: schema[key] for key in ("type", "description") if key in schema}
        if kind == "null" or (kind == "boolean" and len(set(values)) == 2):
            return Shape(schema)
        if kind == "boolean" and "const" not in self.dialect.keywords:
            self.unenforced.add("enum")
            return Shape(schema)
        return Shape(schema | {"enum": values})

    def _array(self, node: Node, schema: Node) -> Shape | None:
        items, prefix = node.get("items", True), node.get("prefixItems", [])
        if prefix and items is False:
            node = node | {"maxItems": min(len(prefix), node.get("maxItems", len(prefix)))}
            schema = self._kept(node)
        if prefix and "prefixItems" in self.dialect.keywords:
            heads = [self.shape(sub) for sub in prefix]
            schema["prefixItems"] = [head.schema if head else {} for head in heads]
            items = True if items is False else items
        elif prefix:
            self.unenforced.add("prefixItems")
            items = {"anyOf": prefix if node.get("maxItems") == len(prefix) else [*prefix, items]}
        rest = self.shape(items)
        if rest is None:
            if node.get("minItems"):
                return None
            rest = Shape({"type": "null"})
            if "maxItems" in self.dialect.keywords:
                schema["maxItems"] = 0
            else:
                self.unenforced.add("items")
        return Shape(schema | {"items": rest.schema}, rest=rest)

    def _object(self, node: Node, schema: Node) -> Shape | None:
        dialect = self.dialect
        required = list(node.get("required", ()))
        patterns = node.get("patternProperties", {})
        rest = _undeclared(patterns, node.get("additionalProperties", True))
        if patterns:
            self.unenforced.add("patternProperties")
        declared = node.get("properties", {})
        shape = Shape(schema)
        for name, sub in (declared | {name: rest for name in required if name not in declared}).items():
            if (child := self.shape(sub)) is None:
                if name in required:
                    return None
                continue
            if dialect.all_required and name not in required:
                self.changes.add("optional properties are required, and may be null")
                required.append(name)
                if not self._takes_null(child):
                    shape.null_is_absent.add(name)
                    child = self._either([child, Shape({"type": "null"})])
            shape.properties[name] = child
        properties = {name: child.schema for name, child in shape.properties.items()}
        more: JSON = False
        if not dialect.closed:
            if rest is True:
                more = True
            elif values := self.shape(rest):
                more = values.schema
        elif declared and rest in (True, {}):
            self.changes.add("objects take only the properties that they declare")
        elif values := self.shape(rest):
            self.changes.add("maps are lists of key and value pairs")
            shape.entries, shape.rest = _unused_name("entries", properties), values
            pair = closed_object({"key": {"type": "string"}, "value": values.schema})
            properties[shape.entries] = {"type": "array", "items": pair}
            required.append(shape.entries)
        if properties or dialect.closed:
            schema |= {"properties": properties, "required": [name for name in properties if name in required]}
        if more is not True:
            schema["additionalProperties"] = more
        return shape

    def _takes_null(self, shape: Shape, seen: tuple[str, ...] = ()) -> bool:
        if shape.reference and shape.reference not in seen:
            source = self._merger.alternatives(self._sources[shape.reference])
            return any(
                self._takes_null(
                    Shape(node, reference=definition_name(node.get("$ref", "")) or None), (*seen, shape.reference)
                )
                for node in source
            )
        if shape.options:
            return any(self._takes_null(option, seen) for option in shape.options)
        return not shape.reference and shape.schema.get("type", "null") == "null"


def closed_object(properties: Node) -> Node:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _undeclared(patterns: Node, additional: JSON) -> JSON:
    """Return one schema for the values of all the keys that an object does not declare."""
    schemas = list(patterns.values())
    if additional is not False and not (patterns and additional is True):
        schemas.append(additional)
    if not schemas:
        return False
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _exactly(value: JSON) -> Node:
    if isinstance(value, dict):
        return closed_object({key: _exactly(item) for key, item in value.items()})
    if isinstance(value, list):
        return {"type": "array", "prefixItems": list(map(_exactly, value)), "items": False, "minItems": len(value)}
    return {"type": type_of(value), "enum": [value]}


def _unused_name(name: str, taken: Node) -> str:
    while name in taken:
        name += "_"
    return name
