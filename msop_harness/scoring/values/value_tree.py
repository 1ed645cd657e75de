"""A target or an answer as `extraction` sees it: a tree of values, with nothing that is empty or ignored."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal, TypeAlias

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, child_path, item_path

from .kinds import TEXT, Kind
from .labels import RULES_KEY, label_beneath
from .rules import NO_RULE, Comparison, FieldRule
from .text import visible

Shape: TypeAlias = Literal["value", "object", "ordered", "unordered", "ignored"]
_EXACT = Comparison()
_PLAIN = (int, float, bool)
_NO_CHILDREN: Mapping[str | int, Node] = MappingProxyType({})


class Scope:
    """What the rules and the kinds say of one path, with what it inherits."""

    def __init__(
        self,
        rules: Mapping[str, FieldRule],
        ignored: Collection[str],
        kinds: Mapping[str, Kind],
        path: str = ROOT,
        parent: Scope | None = None,
    ) -> None:
        rule = rules.get(path, NO_RULE)
        self.ruled: Comparison | None = rule.comparison or (parent.ruled if parent else None)
        self.kind = kinds.get(path, TEXT)
        self.comparison = (self.ruled or _EXACT).of_kind(self.kind)
        self.weight: float = (parent.weight if parent else 1) * (rule.weight or 1)
        self.ordered = rule.ordered
        self.ignore = self.ruled.ignore if self.ruled else path in ignored
        self._rules, self._ignored, self._kinds, self._path = rules, ignored, kinds, path
        self._children: dict[str | None, Scope] = {}

    def beneath(self, key: str | None) -> Scope:
        """`None` stands for any item of a list."""
        if not (self._rules or self._ignored or self._kinds):
            return self
        if key not in self._children:
            path = item_path(self._path, "") if key is None else child_path(self._path, key)
            self._children[key] = Scope(self._rules, self._ignored, self._kinds, path, self)
        return self._children[key]


@dataclass(slots=True, eq=False)
class Node:
    shape: Shape
    """`ignored` is a place that a label ignores in this item only, so that it excuses what its partner has there."""
    children: Mapping[str | int, Node]
    """They stand under their keys or indices as written."""
    size: int
    """It holds this many values."""
    value: JSON = None
    comparison: Comparison = _EXACT
    weight: float = 1
    is_row: bool = False
    _form: str = field(default="", repr=False)

    @property
    def form(self) -> str:
        """Two nodes have the same form if they differ only in the order of their keys and their unordered items."""
        if self.shape == "value":
            return repr(self.value)
        if not self._form:
            if self.shape == "unordered":
                parts = [each.form for each in self.children.values()]
            else:
                parts = [f"{key!r}:{each.form}" for key, each in self.children.items()]
            self._form = f"{self.shape}({','.join(sorted(parts))})"
        return self._form

    @property
    def text(self) -> str:
        """Its values are joined in an order that does not depend on how they were written."""
        if self.shape == "value":
            return str(self.value)
        if self.shape == "unordered":
            return " ".join(sorted(child.text for child in self.children.values()))
        return " ".join(self.children[key].text for key in sorted(self.children))


def tree(
    value: JSON,
    scope: Scope,
    label: JSON = None,
    of_label: Callable[[JSON], Comparison] | None = None,
    item: bool = False,
) -> Node | None:
    """Build the tree of a value, or return `None` if it holds nothing.

    Only a target has a `label`, which `of_label` turns into a comparison. `item` says that the value stands in a list.
    """
    if scope.ignore:
        return None
    # Most values take this shortcut. A string that starts with such a character cannot be blank.
    if label is None and (type(value) in _PLAIN or (type(value) is str and "0" <= value[:1] <= "z")):
        return Node("value", _NO_CHILDREN, 1, value, scope.comparison, scope.weight)
    if scope.ruled:
        label = None
    elif label == "ignore":
        return Node("ignored", _NO_CHILDREN, 0)
    pairs: Iterable[tuple[str | int, JSON]]
    if isinstance(value, list):
        shape: Shape = "ordered" if scope.ordered else "unordered"
        pairs = enumerate(value)
    elif isinstance(value, dict) or (value is None and isinstance(label, dict)):
        shape = "object"  # A label can ignore a key that the target lacks.
        pairs = value.items() if value else ()
        if isinstance(label, dict):
            pairs = [*pairs, *((key, None) for key in label if key not in (value or ()) and key != RULES_KEY)]
    elif value is None or (isinstance(value, str) and _is_blank(value, scope)):
        return None
    else:
        comparison = of_label(label).of_kind(scope.kind) if label and of_label else scope.comparison
        return Node("value", _NO_CHILDREN, 1, value, comparison, scope.weight)
    children, size = {}, 0
    items = None if shape == "object" else scope.beneath(None)
    for key, each in pairs:
        inner = items or scope.beneath(str(key))
        if child := tree(each, inner, label and label_beneath(label, key), of_label, items is not None):
            children[key] = child
            size += child.size
    if not children:
        return None
    return Node(shape, children, size, value, is_row=item and shape == "object" and size > 0)


def _is_blank(text: str, scope: Scope) -> bool:
    if scope.comparison.strict:
        return not text
    return not visible(text)
