"""Remember the unsaved typing and the port of a review, so that they outlast its server."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from msop_harness.api import JSON, atomic_path


class Memory:
    """There is one memory for each file of decisions, and it lies in the cache directory."""

    def __init__(self, folder: Path, decisions: Path) -> None:
        self.key = _digest(str(decisions.resolve()))
        self._folder = folder / self.key

    def port(self) -> int:
        """Return the last port, or 0. The browser stores unsaved typing for one port only, so it is used again."""
        try:
            return int((self._folder / "port").read_text())
        except (OSError, ValueError):
            return 0

    def keep_port(self, port: int) -> None:
        self._write("port", str(port))

    def drafts(self) -> dict[str, JSON]:
        found: dict[str, JSON] = {}
        for path in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, TypeError):  # The browser has a copy.
                found |= json.loads(path.read_bytes())
        return found

    def keep_drafts(self, drafts: dict[str, JSON]) -> None:
        """A draft that is null is removed."""
        for key, draft in drafts.items():
            if draft is None:
                (self._folder / f"{_digest(key)}.json").unlink(missing_ok=True)
            else:
                self._write(f"{_digest(key)}.json", json.dumps({key: draft}))

    def _write(self, name: str, text: str) -> None:
        with atomic_path(self._folder / name) as partial:
            partial.write_text(text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
