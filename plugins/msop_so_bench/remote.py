"""Read files over HTTP as if they were local, so that only the parts in use are fetched.

fsspec does the seeking and the buffering. The requests go through the hub's client, which has the user's token and
proxy. fsspec's own HTTP client neither retries nor checks that it got the range which it asked for.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, TypeVar, cast

from fsspec.spec import AbstractBufferedFile
from huggingface_hub import HfApi, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from msop_harness.api import http_error

T = TypeVar("T")
_ATTEMPTS = 4
_LONGEST_WAIT = 600
_LASTING_STATUSES = (401, 403, 404, 410)
log = logging.getLogger("msop_harness.so_bench")


class HostError(Exception):
    """The host did not give what was asked for. As on the hub's own errors, `response` is its answer.

    It is no `OSError`, as zipfile would report that as a file that is not a zip.
    """

    def __init__(self, message: str, response: Any = None) -> None:
        super().__init__(message)
        self.response = response


class Unavailable(HostError):
    """Asking again cannot help: the host has no such file, or will not give us the file or the part."""


@dataclass(frozen=True)
class Remote:
    url: str
    size: int
    version: str | None = None
    on_hub: bool = False


@dataclass
class Web:
    mirror: str | None = None
    on_bytes: Callable[[int], None] = lambda count: None
    """It is told the size of each piece that has been fetched."""

    def file(self, url: str) -> Remote:
        """Ask for a file's size and version."""
        if self.mirror:
            url = f"{self.mirror.rstrip('/')}/{url.partition('://')[2]}"

        def ask() -> Remote:
            with _get(Remote(url, 0), "bytes=0-0") as reply:
                size = reply.headers.get("content-length", 0)
                if reply.status_code == 206:
                    size = reply.headers["content-range"].rpartition("/")[2]
                return Remote(url, int(size), reply.headers.get("etag"))

        return _retried(ask)

    def dataset(self, repository: str, revision: str | None) -> tuple[str, dict[str, Remote]]:
        """Return a hub data set's commit, and its files by their paths."""
        info = _retried(partial(HfApi().dataset_info, repository, revision=revision, files_metadata=True, timeout=60))
        commit, files = str(info.sha), {}
        for file in info.siblings or ():
            url = hf_hub_url(repository, file.rfilename, repo_type="dataset", revision=commit)
            files[file.rfilename] = Remote(url, file.size or 0, on_hub=True)
        return commit, files

    def read(self, remote: Remote) -> bytes:
        """Fetch a whole file."""

        def whole() -> bytes:
            with _get(remote, None) as reply:
                return bytes(reply.read())

        data = _retried(whole)
        self.on_bytes(len(data))
        return data

    def open(self, parts: Sequence[Remote], block_size: int) -> IO[bytes]:
        """Open the `parts` as one file, which reads ahead by `block_size` bytes."""
        return cast(IO[bytes], _JoinedFile(parts, block_size, self.on_bytes))


class _JoinedFile(AbstractBufferedFile):  # type: ignore[misc]
    def __init__(self, parts: Sequence[Remote], block_size: int, on_bytes: Callable[[int], None]) -> None:
        self._parts = parts
        self._on_bytes = on_bytes
        name, size = " + ".join(part.url for part in parts), sum(part.size for part in parts)
        self.details = {"name": name, "size": size}
        super().__init__(fs=None, path=name, block_size=block_size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        data = b""
        for part in self._parts:
            if start < part.size and end > 0:
                data += _retried(partial(_fetch, part, max(start, 0), min(end, part.size)))
            start, end = start - part.size, end - part.size
        self._on_bytes(len(data))
        return data


def _fetch(remote: Remote, start: int, end: int) -> bytes:
    """Return exactly those bytes. A reply with any others is left unread, as it may be a whole file of gigabytes."""
    with _get(remote, f"bytes={start}-{end - 1}") as reply:
        if reply.status_code == 206:
            is_that_part = reply.headers.get("content-range", "").startswith(f"bytes {start}-")
        else:
            is_that_part = end - start == remote.size
        if not is_that_part:
            raise Unavailable(f"{remote.url} does not give the parts that are asked for with the header Range")
        data = bytes(reply.read())
    if len(data) != end - start:
        raise HostError(f"{remote.url} gave {len(data)} bytes of {end - start}")
    return data


@contextmanager
def _get(remote: Remote, byte_range: str | None) -> Iterator[Any]:
    headers = build_hf_headers() if remote.on_hub else {}
    headers["Accept-Encoding"] = "identity"
    if byte_range:
        headers["Range"] = byte_range
    with get_session().stream("GET", remote.url, headers=headers, follow_redirects=True, timeout=60) as reply:
        if reply.status_code not in (200, 206):
            lasting = reply.status_code in _LASTING_STATUSES and "retry-after" not in reply.headers
            error_class = Unavailable if lasting else HostError
            raise error_class(f"{remote.url} answered with HTTP {reply.status_code}", reply)
        yield reply


def _retried(action: Callable[[], T]) -> T:
    for attempt in range(_ATTEMPTS - 1):
        try:
            return action()
        except Unavailable:
            raise
        except Exception as error:  # The hub's HTTP library has many names for a broken connection.
            response = getattr(error, "response", None)
            asked = None if response is None else getattr(http_error(429, "", response.headers), "after", None)
            if asked is None and response is not None and response.status_code in _LASTING_STATUSES:
                raise
            if asked and asked > _LONGEST_WAIT:
                raise HostError(f"{error}, and asks for a wait of {asked:.0f} s. Run this again then") from None
            if asked:
                log.info("The host asks for a wait of %.0f s.", asked)
            time.sleep(0.5 * 3**attempt if asked is None else asked)
    return action()
