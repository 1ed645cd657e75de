"""The walk over a JSON value, and the paths by which rules and verdicts name its parts."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from .codec import JSON

ROOT = "$"
Steps = tuple[str | int, ...]
"""The keys and indices that lead from the root of a value to one of its parts."""


def field_path(steps: Iterable[str | int], *, indices: bool = False) -> str:
    """Name a field in every item, as rules and reports do: `("lines", 0, "price")` gives `lines[].price`.

    With `indices` it gives `lines[0].price`, as verdicts and confidences have it.
    """
    path = ROOT
    for step in steps:
        path = item_path(path, step if indices else "") if isinstance(step, int) else child_path(path, step)
    return path


def child_path(path: str, key: str) -> str:
    """Add a key to a path. A key that is not a plain word stands in brackets and quotes."""
    return _step(key).removeprefix(".") if path == ROOT else path + _step(key)


@lru_cache(maxsize=4096)
def _step(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[\w -]+", key) else f"[{json.dumps(key, ensure_ascii=False)}]"


def item_path(path: str, index: int | str) -> str:
    return f"{'' if path == ROOT else path}[{index}]"


def general_path(path: str) -> str:
    """Take the indices out of a path, so that it names the same field in every item: `lines[].price`."""
    if '"' in path:  # A quoted key may hold what looks like an index.
        return re.sub(r'("(?:[^"\\]|\\.)*")|(?<=\[)\d+(?=\])', r"\1", path)
    return re.sub(r"\[\d+\]", "[]", path) if "[" in path else path


def walk(value: JSON, steps: Steps = ()) -> Iterator[tuple[Steps, JSON]]:
    """Yield the value and each part within it, in the order in which they are written."""
    yield steps, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, (*steps, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, (*steps, index))


def walk_leaves(value: JSON, *, empty: bool = False) -> Iterator[tuple[Steps, JSON]]:
    """Yield each string, number, boolean and null in a value, with the keys and indices that lead to it.

    With `empty`, each empty list and object is a leaf too. `field_path` turns the steps into a path.
    """
    for steps, part in walk(value):
        if not isinstance(part, dict | list) or (empty and not part):
            yield steps, part


def leaves(value: JSON, *, empty: bool = False) -> Iterator[tuple[str, JSON]]:
    """Yield what `walk_leaves` does, with each leaf's path, such as `lines[0].price`, in place of its steps."""
    return ((field_path(steps, indices=True), leaf) for steps, leaf in walk_leaves(value, empty=empty))
