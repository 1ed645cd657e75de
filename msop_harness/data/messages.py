"""Name a few of many things in a message."""

from collections.abc import Sequence
from pathlib import Path


def first_few(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """Join up to `most` names, and count the rest, as in `a, b and 3 more`."""
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def quoted_names(names: Sequence[str]) -> str:
    return first_few([repr(name) for name in names], 12)


def few_paths(paths: Sequence[Path], folder: Path, most: int = 4) -> str:
    """The paths within `folder` are named relative to it."""
    names = [(path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix() for path in paths]
    return first_few(names, most)
