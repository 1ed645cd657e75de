"""Put pydantic's errors into the harness's words. Its own text shows the values, and one of them may be an API key."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .errors import suggestion

if TYPE_CHECKING:
    from pydantic import ValidationError


@dataclass(frozen=True)
class Fault:
    """One thing that pydantic found wrong."""

    steps: tuple[str, ...]
    """The keys and indices that lead to it. Within a union, pydantic adds the name of the type that it tried."""
    kind: str
    message: str

    def key(self, depth: int | None = None) -> str:
        """Join its first steps with dots."""
        return ".".join(self.steps[:depth])

    def explained(self, known: Iterable[str] | None = None) -> str:
        """Say what is wrong, to follow a place and a colon. `known` has the keys that an unknown one may stand for."""
        if self.kind == "missing":
            return "missing. Add it."
        if self.kind == "extra_forbidden" and known is not None:
            return f"unknown key. {suggestion(self.steps[-1], known)}"
        return f"{self.message}."

    def of_setting(self, depth: int) -> str:
        """Say which setting of a spec is wrong, and why."""
        if not self.steps:
            return self.explained()
        if self.kind == "missing":
            return f"the setting {self.key(depth)!r} is {self.explained()}"
        return f"the setting {self.key(depth)!r} is wrong. {self.explained()}"


def faults(error: ValidationError) -> list[Fault]:
    return [
        Fault(tuple(map(str, each["loc"])), each["type"], each["msg"].removeprefix("Value error, ").rstrip("."))
        for each in error.errors()
    ]
