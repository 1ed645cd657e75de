"""The paths of fields, as rules and verdicts write them."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from .codec import JSON

ROOT = "$"


def field_path(steps: Iterable[str | int], *, indices: bool = False) -> str:
    """The path by which rules and reports name a field in every item: `("lines", 0, "price")` gives `lines[].price`.

    With `indices` it gives `lines[0].price`, as verdicts and confidences have it.
    """
    path = ROOT
    for step in steps:
        path = item_path(path, step if indices else "") if isinstance(step, int) else child_path(path, step)
    return path


def child_path(path: str, key: str) -> str:
    """`lines[0].price`; a key that is not a plain word stands in brackets and quotes."""
    return _step(key).removeprefix(".") if path == ROOT else path + _step(key)


@lru_cache(maxsize=4096)
def _step(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[\w -]+", key) else f"[{json.dumps(key, ensure_ascii=False)}]"


def item_path(path: str, index: int | str) -> str:
    return f"{'' if path == ROOT else path}[{index}]"


def general_path(path: str) -> str:
    """`lines[].price`: the path of the same field in every item."""
    if '"' in path:  # A quoted key may hold what looks like an index.
        return re.sub(r'("(?:[^"\\]|\\.)*")|(?<=\[)\d+(?=\])', r"\1", path)
    return re.sub(r"\[\d+\]", "[]", path) if "[" in path else path


def general_paths(value: JSON, path: str = ROOT) -> Iterator[str]:
    """The general path of each node of `value`."""
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from general_paths(item, child_path(path, key))
    elif isinstance(value, list):
        for item in value:
            yield from general_paths(item, item_path(path, ""))


def leaves(value: JSON, path: str = ROOT, *, empty: bool = False) -> Iterator[tuple[str, JSON]]:
    """Each string, number, boolean and null with its path. With `empty`, each empty list and object too."""
    if empty and value in ([], {}):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, child_path(path, key), empty=empty)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, item_path(path, index), empty=empty)
    else:
        yield path, value
