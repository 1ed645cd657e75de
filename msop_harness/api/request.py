"""What a backend is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal, NamedTuple, Self

from .codec import JSON
from .endings import ending_of
from .errors import HarnessError
from .image import Image
from .note import Note

_MOST_TOKENS = 10**10


@dataclass(frozen=True)
class Message:
    """One turn of a chat: text and images, in the order in which the model gets them."""

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Image, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))


@dataclass(frozen=True, kw_only=True)
class Generation:
    """The settings that every backend takes. `None` means: do not send it."""

    max_tokens: int | None = 4096
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """One call to a model. All of it but its notes and `optional` goes into the cache key."""

    messages: tuple[Message, ...]
    schema: JSON = None
    """The schema to enforce, or the tool's parameters; else `None`. A backend gets it in its own dialect."""
    generation: Generation = field(default_factory=Generation)
    repeat: int = 0
    """Counts from 0. Each repeat is cached apart, and the harness adds it to `generation.seed`."""
    retrieved: tuple[Any, ...] = ()
    """`Retrieved` samples, which are recorded as a note. New code gives `notes`."""
    notes: tuple[Note, ...] = ()
    """For the record only: no backend sees them."""
    draw: int = 0
    """Counts from 0. Within a repeat, each draw is cached apart and has a seed of its own."""
    decoding: str | None = None
    """`free`, `json`, `tool` or `constrained`, of those that the backend has. `None` means: by the schema."""
    trace: bool = False
    """Whether the backend is to say in `Response.tokens` what the mask did. It changes no answer and no cache key."""
    optional: bool = False
    """Whether the strategy can do without it. `ask` then returns an `unsupported` reply, and the sample goes on."""

    @property
    def images(self) -> list[Image]:
        return [part for message in self.messages for part in message.parts if isinstance(part, Image)]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Token counts; `None` where the backend does not know."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    """The part of the input that came from a prompt cache."""
    reasoning_tokens: int | None = None
    """The part of the output that was reasoning."""
    cache_write_tokens: int | None = None
    """The part of the input that was written to a prompt cache, which can cost more."""

    @classmethod
    def read(cls, counts: JSON, **paths: str) -> Self:
        """From a server's `counts`, as in `input_tokens="a + b.c"`. What is missing or no count is unknown.

        Where `total_tokens` is named too, all that it holds beyond the input is output.
        """
        found: dict[str, int] = {}
        for name, terms in paths.items():
            if known := [count for term in terms.split(" + ") if (count := _count(counts, term)) is not None]:
                found[name] = sum(known)
        beyond = found.pop("total_tokens", 0) - found.get("input_tokens", _MOST_TOKENS)
        if beyond > found.get("output_tokens", -1):
            found["output_tokens"] = beyond
        if not found.get("cache_write_tokens"):
            found.pop("cache_write_tokens", None)
        return cls(**found)


def _count(value: JSON, path: str) -> int | None:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if 0 <= number < _MOST_TOKENS else None


class Token(NamedTuple):
    """One token of an answer. One that ends within a character has no text, and nor has the one that ends it all."""

    text: str
    logprob: float
    """Before any mask, where the backend can tell."""
    kept: float | None = None
    """When tracing, the probability that the mask kept."""
    wanted: str | None = None
    """When tracing, the model's first choice, if the mask forbade it."""


@dataclass(frozen=True)
class Response:
    """The model's answer, good or bad. It is cached. When there is no answer, raise an error instead."""

    text: str
    status: Literal["ok", "truncated", "refused"] = "ok"
    usage: Usage = field(default_factory=Usage)
    details: Mapping[str, JSON] = field(default_factory=dict)
    """Facts to store with the answer, such as the device. `unenforced` lists the keywords that an engine dropped."""
    seconds: float | None = None
    """The time spent on this answer, where the backend knows better than the time that the call took."""
    tokens: Sequence[Token] = ()
    """Where probabilities or a trace were asked for. Their texts, joined, are `text`."""

    @classmethod
    def ended(
        cls, reasons: Sequence[JSON], text: str | None, usage: Usage, details: Mapping[str, JSON],
        tokens: Sequence[Token] = (),
    ) -> Self:  # fmt: skip
        """With the status that a server's finish reason means. `reasons` is that, then any of servers behind it.

        Raises the fitting error if the reason is unknown or the server's own fault, or if the text was lost.
        """
        try:
            status = ending_of(reasons, text, (usage.output_tokens or 0) - (usage.reasoning_tokens or 0))
        except HarnessError as error:
            error.usage = usage
            raise
        if status == "truncated":
            details = {**details, "finish_reason": next((each for each in reversed(reasons) if each), None)}
        return cls(text or "", status, usage, details, tokens=_spelling(text or "", tokens))


def _spelling(text: str, tokens: Sequence[Token]) -> tuple[Token, ...]:
    """Those that spell the text. Servers also list the tokens of reasoning before it, and of the end after it."""
    start = "".join(token.text for token in tokens).rfind(text) if text else -1
    ends = accumulate(len(token.text) for token in tokens)
    kept = tuple(
        token for token, end in zip(tokens, ends, strict=True) if start <= end - len(token.text) < start + len(text)
    )
    return kept if "".join(token.text for token in kept) == text else ()
