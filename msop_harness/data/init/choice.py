"""The result of `init`'s search, and what its steps share."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError

_ANSWERS = re.compile(r"answer|gold|truth|label|target|expected|annotat|entit|(?<![a-z])(gt|keys?|ann)(?![a-z])")


@dataclass
class Choice:
    """A choice is the task's `dataset` and `columns`, with the notes that its user is to read."""

    dataset: dict[str, JSON]
    read: set[Path]
    """These are the files of answers that the task reads, and the images that they name."""
    columns: dict[str, JSON] = field(default_factory=dict)
    draft: JSON = None
    """This is a drafted schema, if the targets cannot be read without one."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Given:
    """These are the user's answers to what `init` cannot tell from the files."""

    filtered_rows: str | None = None
    target_key: str | None = None


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def is_named_as_answers(name: str) -> bool:
    return bool(_ANSWERS.search(name.lower()))


def rival_answers(one: object, other: object) -> InputError:
    return InputError(
        f"{one} and {other} could each hold the right answers. "
        "Name the one that does with --answers, or move or hide the other."
    )


def rival_images(name: str, one: Path, other: Path) -> InputError:
    return InputError(
        f"{name} could mean {one} or {other}. If one folder holds copies, name the other with --images. "
        "If both are meant, give each file's folder with its name, as in 2024/a.png."
    )
