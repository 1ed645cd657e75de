"""Field paths, and a task's match rules for them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from msop_harness.api import JSON


@dataclass(frozen=True)
class Tolerance:
    __pydantic_config__ = ConfigDict(extra="forbid")
    tolerance: Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class Date:
    """The order in which to read a date that is all digits and does not start with its year."""

    __pydantic_config__ = ConfigDict(extra="forbid")
    date: Literal["DMY", "MDY"]


Rule = Literal["exact", "fuzzy", "ignore", "unordered"] | Tolerance | Date
ROOT = "$"


@lru_cache(maxsize=4096)
def child_path(path: str, key: str) -> str:
    """`lines[0].price`; a key that is not a plain word stands in brackets and quotes."""
    parent = "" if path == ROOT else path
    if re.fullmatch(r"[\w -]+", key):
        return f"{parent}.{key}" if parent else key
    return f"{parent}[{json.dumps(key, ensure_ascii=False)}]"


def item_path(path: str, index: int) -> str:
    return f"{'' if path == ROOT else path}[{index}]"


def general_path(path: str) -> str:
    """`lines[].price`: the path of the same field in every item."""
    return re.sub(r"\[\d+\]", "[]", path) if "[" in path else path


def general_paths(value: JSON, path: str = ROOT) -> Iterator[str]:
    """The general path of each node of `value`."""
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from general_paths(item, child_path(path, key))
    elif isinstance(value, list):
        for item in value:
            yield from general_paths(item, general_path(item_path(path, 0)))
