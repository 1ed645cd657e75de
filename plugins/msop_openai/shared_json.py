"""What Chat Completions and the Responses API write alike."""

import codecs
import json
from collections.abc import Callable, Sequence

from msop_harness.api import JSON, Image, Message, Request, Token

TOOL_NAME = "answer"


def message_json(message: Message, part_json: Callable[[str | Image], JSON]) -> JSON:
    """A message with no image is sent as plain text, which every server takes."""
    if not any(isinstance(part, Image) for part in message.parts):
        return {"role": message.role, "content": message.text}
    return {"role": message.role, "content": [part_json(part) for part in message.parts]}


def file_json(url: str) -> dict[str, JSON] | None:
    """Return the part for a PDF, or `None` for a picture.

    The file's own name is not sent: it could give the answer away, and is in no cache key.
    """
    return {"filename": "document.pdf", "file_data": url} if url.startswith("data:application/pdf") else None


def schema_json(request: Request) -> dict[str, JSON]:
    return {"name": TOOL_NAME, "schema": {} if request.schema is True else request.schema, "strict": True}


def function_json(request: Request) -> dict[str, JSON]:
    return {"name": TOOL_NAME, "description": "Give the answer.", "parameters": request.schema, "strict": True}


def arguments_of(calls: Sequence[JSON]) -> str:
    """Return the first call's arguments as text. Some servers give them as an object."""
    arguments = calls[0]["arguments"]
    if not isinstance(arguments, dict | str):
        raise TypeError("no arguments")
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def tokens_of(entries: JSON) -> list[Token]:
    """Return the tokens, or none if they are malformed. A token's bytes may be only a part of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    try:
        return [
            Token(decoder.decode(bytes(list(each.get("bytes") or each["token"].encode()))), each["logprob"])
            for each in entries or ()
        ]
    except (LookupError, TypeError, AttributeError, ValueError):
        return []


def is_vllm(body: JSON) -> bool:
    """vLLM is known by its fingerprint, or by a key that only its replies have."""
    return str(body.get("system_fingerprint")).startswith("vllm") or "kv_transfer_params" in body
