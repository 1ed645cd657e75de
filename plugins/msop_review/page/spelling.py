"""Spell a model's value as the label does, wherever the metric would call the two the same.

The page then only has to see whether two values are equal, and it offers no answer that differs only in its spelling.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from msop_harness.api import JSON, Kind, field_path, kind_of, walk_leaves


class Spellings:
    """Each value keeps the first spelling in which it was seen, and the targets' come first."""

    def __init__(self, kinds: Mapping[str, Kind], targets: Iterable[JSON]) -> None:
        self._kinds = kinds
        self._seen: defaultdict[tuple[str, Hashable], list[JSON]] = defaultdict(list)
        for target in targets:
            for steps, value in walk_leaves(target):
                self._first(value, field_path(steps), is_target=True)

    def respelt(self, value: JSON, steps: tuple[str | int, ...] = ()) -> JSON:
        if isinstance(value, dict):
            return {key: self.respelt(item, (*steps, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.respelt(item, (*steps, 0)) for item in value]
        return self._first(value, field_path(steps))

    def _first(self, value: JSON, path: str, *, is_target: bool = False) -> JSON:
        kind = kind_of(self._kinds, path)
        if value is None or not (is_target or kind.admits(value)):  # The metric calls that answer wrong.
            return value
        seen = self._seen[path, kind.key(value)]
        for earlier in seen:
            if kind.same(earlier, value):
                return earlier
        seen.append(value)
        return value
