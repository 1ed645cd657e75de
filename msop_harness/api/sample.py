"""What a source yields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .image import Image

JSON: TypeAlias = Any
"""A value as `json.loads` gives it."""


@dataclass(frozen=True)
class Prompt:
    """Finished wording that a data set brings for one sample. The images follow the user's text."""

    user: str
    system: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One question, with its right answers."""

    id: str
    targets: tuple[JSON, ...]
    """The valid answers; usually one."""
    images: tuple[Image, ...] = ()
    text: str | None = None
    instruction: str | None = None
    schema: JSON = None
    """A JSON Schema that refers to no other file. A source leaves it `None` to get the task's."""
    labels: JSON = None
    """Match rules in the target's shape: `exact`, `fuzzy` or `ignore`."""
    metadata: Mapping[str, JSON] = field(default_factory=dict)
    prompt: Prompt | None = None
    """Used unless the task or the strategy names a prompt."""
    category: str | None = None
    read_ocr_text: Callable[[], str | None] | None = None
    """Gives the data set's own OCR text, so that it is read only by a strategy that wants it."""
    place: str = ""
    """Where the sample is written, for messages: `samples.jsonl, line 3`."""
