"""Read a user's text file, write a file whole, and keep the one that it replaces."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from .errors import InputError

MAX_BYTES = 100_000_000
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
_GUESSED = ("utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030", "cp949")
"""With cp1250 among these, chardet misreads short Spanish files."""
_OR_SET = ", or for a data file set dataset.encoding."
log = logging.getLogger(__name__)


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read the text of a file, with a warning if its encoding is a guess. Each line ends with `\\n`.

    A file that is missing, is over 100 MB or holds no text raises `InputError`.
    """
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB. Split it, or use JSONL for data.")
    encoding = encoding or encoding_of(path)
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise not_text(path, encoding) from None


def encoding_of(path: Path) -> str:
    try:
        stat = path.stat()
        if not path.is_file():
            raise InputError(f"{path}: this is no file. Correct the path.")
        return _encoding(path, path.resolve(), stat.st_mtime_ns, stat.st_size)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', error)}). Correct the path.") from None


@lru_cache(maxsize=100_000)
def _encoding(path: Path, *stamp: object) -> str:
    """The result is kept, so that a guess is announced once. `stamp` changes when the file does."""
    import chardet

    data = path.read_bytes()
    encoding = chardet.detect(
        data, include_encodings=_CERTAIN + _GUESSED, max_bytes=len(data) or 1, compat_names=False
    )["encoding"]
    if encoding is None:
        raise not_text(path, "text")
    if encoding in _GUESSED:
        log.warning("%s is read as %s, which is a guess. If it is wrong, save it as UTF-8%s", path, encoding, _OR_SET)
    return encoding


def not_text(path: Path, encoding: str) -> InputError:
    return InputError(f"{path}: it cannot be read as {encoding}. Save it as UTF-8{_OR_SET}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which replaces `path` in one step if the block ends without an error.

    So a reader, or the next run after a kill, finds the old file or the new one and never a part. The folder is made.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def set_aside(path: Path, reason: str) -> Path:
    """Rename a file or folder that is about to be replaced, say so, and return its new path.

    It stays in its folder, as `NAME.previous-DATE` with a file's suffix. `reason` ends the sentence that begins with
    the path, such as "has been edited".
    """
    stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix)
    name = f"{stem}.previous-{time.strftime('%Y%m%d-%H%M%S')}"
    kept = path.with_name(name + suffix)
    number = 1
    while kept.exists():
        number += 1
        kept = path.with_name(f"{name}-{number}{suffix}")
    path.rename(kept)
    log.warning("%s %s, so it is kept as %s.", path, reason, kept.name)
    return kept
