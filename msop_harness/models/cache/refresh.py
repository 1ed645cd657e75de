"""`--refresh` goes on where an unfinished one stopped, so that repeating the command makes progress."""

import logging
import time

from .database import Cache

log = logging.getLogger(__name__)


class Refresh:
    """This is one model's refresh. The cache notes each request that it has reached, until a run finishes it."""

    def __init__(self, name: str, identity: str, cache: Cache, *, began: float, dry_run: bool) -> None:
        self.finished = True
        """Whether running again would get no more answers."""
        self._name = name
        self._identity = identity
        self._cache = cache
        self._began = began
        self._dry_run = dry_run
        self._told = False
        cache.close_idle_refreshes()

    def since(self, key: str, row: str | None = None) -> float:
        """Return the time before which an answer to this request is stale. `row` is the key of its row's note."""
        if row:
            self.since(row)
        since = self._cache.refreshed_since(key) or self._began
        if since < self._began and not self._told:
            self._told = True
            log.warning(
                "%s: continuing the --refresh of %s, which did not finish. The answers that it got are kept.",
                self._name, time.strftime("%Y-%m-%d %H:%M", time.localtime(since)),
            )  # fmt: skip
        if not self._dry_run:
            self._cache.note_refresh(key, self._identity, since, self._began)
        return since

    def end(self) -> None:
        if not self._dry_run:
            self._cache.end_refresh(self._began)
