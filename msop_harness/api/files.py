"""Read a user's text file, write a file whole, and keep the one that it replaces."""

import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from .errors import InputError

MAX_BYTES = 100_000_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_CONTROL = re.compile(rb"[\x00-\x08]")
"""UTF-16 and UTF-32 without a mark can be valid UTF-8, but then hold these bytes."""
_OR_SET = ", or for a data file set dataset.encoding."
log = logging.getLogger(__name__)


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file in Unicode or, with a warning, in cp1252. Each line ends with `\\n`.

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


@lru_cache(maxsize=256)
def _encoding(path: Path, *stamp: object) -> str:
    data = path.read_bytes()
    with suppress(UnicodeDecodeError):  # Importing chardet costs as much as fifty requests.
        if not _CONTROL.search(data) and not data.decode().startswith("\ufeff"):
            return "utf-8"
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) or 1, compat_names=False)
    if found["encoding"] == "cp1252":
        log.warning("%s is not Unicode, so it is read as cp1252. If that is wrong, save it as UTF-8%s", path, _OR_SET)
    return found["encoding"] or "utf-8"


def not_text(path: Path, encoding: str) -> InputError:
    return InputError(f"{path}: it cannot be read as {encoding}. Save it as UTF-8{_OR_SET}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Gives a hidden path to write to, which replaces `path` in one step if the block ends without an error.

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
    """Renames a file or folder that is about to be replaced, says so, and returns its new path.

    It stays in its folder, as `NAME.previous-DATE` with a file's suffix. `reason` ends the sentence that begins with
    the path, such as "has been edited".
    """
    stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix)
    name = f"{stem}.previous-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{name}-{number}{suffix}" if number > 1 else name + suffix for number in count(1))
    kept = path.rename(next(free for free in map(path.with_name, names) if not free.exists()))
    log.warning("%s %s, so it is kept as %s.", path, reason, kept.name)
    return kept
