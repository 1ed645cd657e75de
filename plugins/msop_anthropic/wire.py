"""The Messages API's requests, responses and errors, as JSON."""

import base64
import json
from collections.abc import Mapping

from msop_harness.api import JSON, Fatal, HarnessError, Image, Message, Response, Retry, Unsupported, Usage, http_error

MAX_EDGE = 8000
GRAMMAR_LIMIT_SECONDS = 60
_NO_MONEY = ("credit balance is too low", "reached your specified API usage limits")


def message_json(message: Message, image_size: int | None) -> JSON:
    return {"role": message.role, "content": [_block(part, image_size) for part in message.parts if part]}


def _block(part: str | Image, image_size: int | None) -> JSON:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data, media_type = part.encode(image_size or MAX_EDGE)
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()},
    }


def outcome(status: int, body: JSON, headers: Mapping[str, str]) -> Response | HarnessError:
    """`body` is the parsed JSON, or else the text. A status of 200 does not prove that it holds an answer."""
    if status == 200:
        try:
            return _response(body)
        except (LookupError, TypeError, AttributeError):
            return Retry(f"the server's reply is no message: {json.dumps(body)}")
    error = body.get("error", body) if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error}
    reason = " ".join(str(error.get("message") or error).split())
    code = str((error.get("details") or {}).get("error_code"))
    if "Grammar compilation rate limit" in reason:  # It has been seen with the status 400.
        told = http_error(429, reason, headers)
        return Retry(reason, after=getattr(told, "after", None) or GRAMMAR_LIMIT_SECONDS, rate_limited=True)
    if code.endswith(("spend_limit_reached", "organization_on_hold")) or any(words in reason for words in _NO_MONEY):
        return Fatal(f"HTTP {status}: {reason}")
    if status == 400 and reason.startswith(("thinking", "output_config.effort")):
        return Fatal(f"HTTP {status}: {reason} Change the setting `thinking` or `effort`.")
    return http_error(status, reason, headers)


def _response(body: JSON) -> Response | HarnessError:
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    end, counts = body["stop_reason"], body.get("usage") or {}
    if end == "schema_enforcement_failed":
        return Unsupported("Anthropic could not hold the answer to the schema (schema_enforcement_failed)")
    inputs = [counts.get(name) for name in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")]
    usage = Usage(
        input_tokens=None if inputs[0] is None else sum(count or 0 for count in inputs),
        output_tokens=counts.get("output_tokens"),
        cached_tokens=inputs[1],
        reasoning_tokens=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
    )
    details = {"served_model": body["model"]} if body.get("model") else {}
    if end == "refusal":
        return Response(text, "refused", usage, details | {"refusal": (body.get("stop_details") or {}).get("category")})
    return Response(
        text, "truncated" if end in ("max_tokens", "model_context_window_exceeded") else "ok", usage, details
    )
