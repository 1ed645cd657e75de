"""List the files of a user's folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msop_harness.base.errors import InputError
from msop_harness.store.folder import is_run_folder


def files_beneath(folder: Path, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files in the order of their names, without hidden files, Office's lock files or our run folders.

    A link to a folder is followed, unless it leads to files that are listed anyway.
    """
    above = (*_above, folder.resolve())
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: it cannot be listed ({error.strerror}). Allow it, or move it away.") from None
    for path in paths:
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if not path.is_dir():
            yield path
        elif not is_run_folder(path) and not (path.is_symlink() and _overlaps(path.resolve(), above)):
            yield from files_beneath(path, above)


def _overlaps(folder: Path, others: Sequence[Path]) -> bool:
    return any(folder.is_relative_to(other) or other.is_relative_to(folder) for other in others)
