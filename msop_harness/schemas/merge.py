"""Reduce a schema node to plain alternatives: no `allOf`, no `oneOf`, and one type each."""

from collections.abc import Callable

from msop_harness.base.codec import JSON
from msop_harness.base.errors import Unsupported

from .drafts import modernised
from .references import definition_name

MAX_ALTERNATIVES = 64
MAX_STEPS = 200_000
KEYWORDS_OF = {
    "object": frozenset(
        "properties required additionalProperties patternProperties propertyNames minProperties maxProperties "
        "dependencies dependentRequired dependentSchemas unevaluatedProperties".split()
    ),
    "array": frozenset(("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains", "unevaluatedItems")),
    "string": frozenset(("pattern", "minLength", "maxLength", "format")),
    "number": frozenset(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")),
}
_TYPED = frozenset().union(*KEYWORDS_OF.values())
ASSERTING = _TYPED | {"type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if"}
_SHAPING = frozenset(("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "properties", "items"))
_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}

Node = dict[str, JSON]


def type_of(value: JSON) -> str:
    return _TYPE_NAMES.get(type(value), "null")


class Merger:
    """Works on the nodes of one flattened schema. `drop` is called with each keyword that cannot be kept."""

    def __init__(self, definitions: Node, draft: int, drop: Callable[[str], None]) -> None:
        self.definitions = definitions
        self.draft = draft
        self.drop = drop
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        """Merging and unrolling can grow without bound, so all the work on one schema is counted."""
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unsupported(f"it expands past the limit of {MAX_STEPS:,} steps")

    def alternatives(self, node: JSON) -> list[Node]:
        """Each is a lone `$ref`, or has one `type`, or takes any value. There are none if no value fits the node."""
        return [typed for plain in self._expand(node, ()) for typed in self._by_type(plain)]

    def _expand(self, node: JSON, within: tuple[str, ...], inline: bool = False) -> list[Node]:
        """`within` has the references that led here. With `inline`, even a lone reference is replaced by its target."""
        self.spend()
        if not isinstance(node, dict):
            return [{}] if node else []
        own = modernised(node, self.draft)
        if "const" in own:
            own["enum"] = [own["const"]]
        parts = list(own.pop("allOf", ()))
        if "$ref" in own:
            if not inline and not parts and own.keys() & ASSERTING == {"$ref"}:
                return [{"$ref": own["$ref"]}]
            reference = own.pop("$ref")
            if reference not in within:
                within += (reference,)
                parts.insert(0, self.definitions[definition_name(reference)])
        choices = {keyword: own.pop(keyword) for keyword in ("anyOf", "oneOf") if keyword in own}
        inline = inline or len(parts) + len(choices) + bool(own.keys() & ASSERTING) > 1 or "$ref" in node
        if not inline and parts:
            return self._expand(parts[0], within)
        found = [own]
        for part in parts:
            found = self._cross(found, self._expand(part, within, inline), "allOf")
        for keyword, branches in choices.items():
            shaped = any(isinstance(branch, dict) and branch.keys() & _SHAPING for branch in branches)
            if keyword == "oneOf" or not shaped:
                self.drop(keyword)
            if shaped:
                options = [option for branch in branches for option in self._expand(branch, within, inline)]
                found = self._cross(found, options, keyword) if inline else options
        return found

    def _cross(self, left: list[Node], right: list[Node], keyword: str) -> list[Node]:
        """Combine each alternative on the left with each on the right, unless that gives too many."""
        if min(len(left), len(right)) > 1 and len(left) * len(right) > MAX_ALTERNATIVES:
            self.drop(keyword)
            return left
        return [self._both(a, b) for a in left for b in right]

    def _both(self, a: Node, b: Node) -> Node:
        self.spend()
        both = b | a
        for key in a.keys() & b.keys() & ASSERTING:
            x, y = a[key], b[key]
            if key == "type":
                xs, ys = _types(x), _types(y)
                both[key] = list(dict.fromkeys(t for t in xs + ys if _allows(xs, t) and _allows(ys, t)))
            elif key == "enum":
                both[key] = [value for value in x if value in y]
            elif key == "required":
                both[key] = list(dict.fromkeys(x + y))
            elif key in ("properties", "patternProperties"):
                both[key] = x | y | {name: _all_of(x[name], y[name]) for name in x if name in y}
            elif key in ("items", "additionalProperties"):
                both[key] = _all_of(x, y)
            elif key.startswith(("min", "exclusiveMin")):
                both[key] = max(x, y)
            elif key.startswith(("max", "exclusiveMax")):
                both[key] = min(x, y)
            elif x != y and key != "const":
                self.drop(key)
        for side in (a, b):  # A closed side forbids the other side's properties too.
            if side.get("additionalProperties") is False and "patternProperties" not in side:
                allowed = side.get("properties", {})
                both["properties"] = {name: sub for name, sub in both.get("properties", {}).items() if name in allowed}
        return both

    def _by_type(self, node: Node) -> list[Node]:
        if "$ref" in node:
            return [node]
        if "type" in node:
            types = _types(node["type"])
        elif "enum" in node:
            types = list(dict.fromkeys(map(type_of, node["enum"])))
        else:
            types = [name for name, keywords in KEYWORDS_OF.items() if node.keys() & keywords]
            if not types:
                return [node]
        found = []
        for name in types:
            if name == "integer" and "number" in types:
                continue
            foreign = _TYPED - KEYWORDS_OF.get("number" if name == "integer" else name, frozenset())
            typed = {key: value for key, value in node.items() if key not in foreign} | {"type": name}
            if "enum" in node:
                typed["enum"] = [value for value in node["enum"] if _is_a(value, name)]
            if typed.get("enum") != []:
                found.append(typed)
        return found


def _types(value: JSON) -> list[str]:
    return value if isinstance(value, list) else [value]


def _allows(types: list[str], name: str) -> bool:
    return name in types or (name == "integer" and "number" in types)


def _is_a(value: JSON, name: str) -> bool:
    return _allows([name], type_of(value)) or (name == "integer" and isinstance(value, float) and value.is_integer())


def _all_of(a: JSON, b: JSON) -> JSON:
    if a is False or b is False:
        return False
    if a == b or b is True:
        return a
    return b if a is True else {"allOf": [a, b]}
