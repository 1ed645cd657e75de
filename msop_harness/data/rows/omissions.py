"""Tell the user what a source leaves out, and count it for the results."""

import logging
from collections import Counter

from msop_harness.base.codec import JSON

log = logging.getLogger(__name__)


class Omissions:
    """A source is read several times, so each message is said, and counted, only the first time."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._counts: Counter[str] = Counter()

    def tell(self, message: str, **counts: int) -> None:
        if message not in self._said:
            self._said.add(message)
            self._counts.update(counts)
            log.warning("%s", message)

    @property
    def provenance(self) -> dict[str, JSON]:
        """It holds only numbers, as even the name of what is hidden may be private."""
        return {"left_out": dict(self._counts)} if self._counts else {}
