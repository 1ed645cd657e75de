"""Tell from a server's counts that it cut a prompt or an answer to fit its context. Ollama does so silently."""

import re
import zlib
from dataclasses import replace

from msop_harness.api import Message, Request, Response

CURE = "Raise the server's context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
_SMALLEST_CONTEXT = 500
_WORD = re.compile(r"[^\W_][^\s!-&(-/:-@\[-`{-~]*")
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_LIMIT_WORDS = re.compile("length|token|context", re.IGNORECASE)
_ROUNDING = 8
"""Servers differ by a few tokens in what they count, and in the room that they keep."""


def is_context_size(tokens: int) -> bool:
    """Whether a server could have cut something to this length. Ollama keeps all of its context, or half and 2."""
    return tokens >= _SMALLEST_CONTEXT and any(n % 512 == 0 or n % 1000 == 0 for n in range(tokens - 2, tokens + 2))


def prompt_was_cut(request: Request, response: Response) -> bool:
    """Whether the server counted fewer tokens than any tokenizer could make of the text."""
    counted, cached = response.usage.input_tokens or 0, response.usage.cached_tokens or 0
    if counted < _SMALLEST_CONTEXT:
        return False
    text = _text(request)
    if len(text) <= counted:
        return False
    # A word of any length may be one token, and so may a long run of one character.
    fewest = max(len(_WORD.findall(text)), len(_IDEOGRAPH.findall(text)) / 4, len(zlib.compress(_bytes(text), 1)) / 8)
    if is_context_size(counted):
        return counted < 0.9 * fewest
    return counted + cached < 0.7 * fewest  # Some tokenizers join words, and some servers count their cache apart.


def prompt_may_be_cut(request: Request, response: Response) -> bool:
    """Whether the count is what a cut would leave. A whole prompt can have that length by chance."""
    counted = response.usage.input_tokens or 0
    return is_context_size(counted) and (bool(request.images) or len(_bytes(_text(request))) > counted)


def lengthened(request: Request) -> Request:
    """Return a longer request for one token. Its input count is the same only if the server cuts prompts."""
    *earlier, last = request.messages
    longer = Message(last.role, (*last.parts, "one two three four five six seven eight"))
    return replace(
        request, messages=(*earlier, longer), generation=replace(request.generation, max_tokens=1), trace=False
    )


def answer_was_cut(request: Request, response: Response) -> bool:
    """Whether the server ended it for length, though neither `max_tokens` nor the model's own limit was reached."""
    written, most = response.usage.output_tokens, request.generation.max_tokens
    reason = response.details.get("finish_reason")
    if response.status != "truncated" or written is None or (most and written >= most - _ROUNDING):
        return False
    if reason and not _LIMIT_WORDS.search(str(reason)):
        return False
    total = (response.usage.input_tokens or 0) + written
    if is_context_size(total):
        return True
    return bool(reason and most) and total >= _SMALLEST_CONTEXT and not is_context_size(written)


def _text(request: Request) -> str:
    return " ".join(message.text for message in request.messages)


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
