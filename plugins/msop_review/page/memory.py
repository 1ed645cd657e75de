"""What outlasts a server beside the decisions: typing that is not saved yet, and the port."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from msop_harness.api import JSON, atomic_path


class Memory:
    """Kept in the cache directory, for one file of decisions."""

    def __init__(self, folder: Path, decisions: Path) -> None:
        self.key = _digest(str(decisions.resolve()))
        self._folder = folder / self.key

    def port(self) -> int:
        """The last one, or 0. A browser keeps what was typed while the server was away under the page's port."""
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
        """Null removes one."""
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
