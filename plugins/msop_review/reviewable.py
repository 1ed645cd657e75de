"""What the page needs of the place where samples and decisions are kept: a task, a build or predictions."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from filelock import BaseFileLock, FileLock

from msop_harness.api import JSON, Context, Image, InputError, parse_json
from msop_harness.schemas import compiled


class Entry(NamedTuple):
    """A sample in the queue."""

    id: str
    state: str
    """`unreviewed`, `accepted`, `corrected` or `rejected`."""
    disputed: bool = False
    originals: Sequence[JSON] = ()


class Fact(NamedTuple):
    """Something to read beside the target."""

    title: str
    text: str
    folded: bool = True


@dataclass(frozen=True, kw_only=True)
class Case:
    """All that is shown of one sample. Targets are text, as JavaScript would round numbers and reorder keys."""

    state: str
    why: str = ""
    targets: Sequence[str]
    originals: Sequence[str] = ()
    schema: JSON
    text: str | None = None
    facts: Sequence[Fact] = ()
    setup: Mapping[str, JSON] | None = None
    """The `instruction`, `schema` and `labels`, where a reviewer may change them."""
    taken: Sequence[JSON] = ()
    decisions: int
    """How many were ever made."""
    inputs: str = ""
    """Changes with the image."""


@dataclass(frozen=True)
class Edit:
    targets: Sequence[str]
    setup: Mapping[str, JSON] = field(default_factory=dict)
    taken: Sequence[JSON] = ()
    """What came from models: each with `path` and `models`, and the `value` if it is a single one."""


class Reviewable(Protocol):
    """A method that cannot do as it is asked raises `InputError`, for the reviewer to read."""

    name: str
    """The task's."""
    path: Path
    """The file that gets the decisions."""

    def opened(self) -> AbstractContextManager[object]:
        """Keeps other processes from deciding, and catches up with what they did. The next five are called within."""

    def entries(self) -> Iterable[Entry]:
        """In the order in which to review them."""

    def case(self, name: str) -> Case: ...

    def accept(self, name: str, edit: Edit) -> None: ...

    def reject(self, name: str) -> None: ...

    def restore(self, name: str, decisions: int) -> None:
        """Put the sample as it was after that many decisions. With 0, it is unreviewed."""

    def images(self, name: str) -> Sequence[Image]: ...

    def close(self) -> None: ...


def pretty(value: JSON) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def parsed(text: str, what: str) -> JSON:
    """It must also be readable further down, in a list of targets on a line of the data."""
    value = parse_json(text, what)
    parse_json(f"[[{text}]]", what)
    return value


def checked_targets(texts: Sequence[str], schema: JSON, excused: Sequence[JSON] = ()) -> list[JSON]:
    """A target may fail its schema only as those in `excused` do, so that one old fault blocks no correction."""
    targets = [parsed(text, f"Target {number}") for number, text in enumerate(texts, 1) if text.strip()]
    if not targets or None in targets:
        raise InputError("A sample needs a target that is not null. Write one, or reject the sample.")
    known = Counter(_kind(each.message) for target in excused for each in compiled(schema).violations(target))
    for number, target in enumerate(targets, 1):
        left = known.copy()
        for each in compiled(schema).violations(target):
            left[kind := _kind(each.message)] -= 1
            if left[kind] < 0 and known.total() < _LISTED:
                which = f"Target {number}" if targets[1:] else "The target"
                raise InputError(f"{which} does not fit the schema: {each.message}")
    return targets


_LISTED = 20
"""A schema lists no more violations than this, so past it a new one cannot be told from an old one."""


def _kind(message: str) -> str:
    """Without the places in lists, which a new row shifts, and the object that it quotes, which any edit changes."""
    return re.sub(r"(?<=[/ ])\d+(?=[/:])|[\[{].*", "", message, flags=re.DOTALL)


def lock_of(decisions: Path, context: Context) -> BaseFileLock:
    """Every process that adds to a file of decisions holds this lock. It lies in the cache, not beside the data."""
    key = hashlib.sha256(bytes(decisions.resolve())).hexdigest()[:16]
    return FileLock(context.folder("review") / f"{key}.lock")


def stamp(path: Path) -> object:
    """Return a value that changes whenever the file does."""
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
