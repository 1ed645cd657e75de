"""Chat Completions' requests, responses and errors, as JSON."""

import json
from collections.abc import Mapping

from msop_harness.api import JSON, Fatal, HarnessError, Image, Message, Response, Retry, Usage, http_error

_NO_MONEY = ("insufficient_quota", "credit_balance_exhausted", "usage_limit_exceeded", "spend_limit_exceeded")
_BLOCKED = ("invalid_prompt", "content_policy_violation", "content_filter")
_RENAME = (
    "Leave a setting out with NAME=null, as in temperature=null; "
    "rename the token limit with max_tokens_field=max_tokens or max_tokens_field=max_completion_tokens."
)


def message_json(message: Message, image_size: int | None, detail: str | None) -> JSON:
    if not any(isinstance(part, Image) for part in message.parts):
        return {"role": message.role, "content": message.text}
    options = {"detail": detail} if detail else {}
    content = [
        {"type": "image_url", "image_url": {"url": part.data_url(image_size), **options}}
        if isinstance(part, Image)
        else {"type": "text", "text": part}
        for part in message.parts
    ]
    return {"role": message.role, "content": content}


def outcome(status: int, body: JSON, headers: Mapping[str, str]) -> Response | HarnessError:
    """`body` is the parsed JSON, or else the text. A status of 200 does not prove that it holds an answer."""
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") if isinstance(body, dict) else None
    if status == 200 and not error:
        try:
            return _response(body)
        except (LookupError, TypeError, AttributeError):
            return Retry(f"the server's reply is no chat completion: {_text(body)}")
    if not isinstance(error, dict):
        error = body if isinstance(body, dict) and not error else {"message": error or body}
    code, kind = str(error.get("code")), str(error.get("type"))
    reason = _text(error.get("message") or error) + (f" ({_text(error['metadata'])})" if error.get("metadata") else "")
    if status == 200:  # A gateway passes on an upstream error.
        status = int(code) if code.isdecimal() and int(code) >= 400 else 502
    if code.endswith(_NO_MONEY) or kind.endswith(_NO_MONEY):
        return Fatal(f"HTTP {status}, {code}: {reason}")
    if code in _BLOCKED or (status == 403 and "flagged" in reason):
        return Response("", "refused", Usage(input_tokens=0, output_tokens=0), {"refusal": code})
    if code in ("unsupported_parameter", "unsupported_value"):
        return Fatal(f"HTTP {status}, {error.get('param')}: {reason} {_RENAME}")
    if (status == 402 and "retry-after" in headers) or (status == 500 and kind == "exceed_context_size_error"):
        status = 429 if status == 402 else 400
    return http_error(status, reason, headers)


def _response(body: JSON) -> Response | HarnessError:
    choice = body["choices"][0]
    message, end = choice["message"], choice.get("finish_reason")
    if end in ("error", "abort") or choice.get("error"):
        return Retry(f"the server broke off the answer: {_text(choice.get('error') or end)}")
    text = message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    counts = body.get("usage") or {}
    usage = Usage(
        input_tokens=counts.get("prompt_tokens"),
        output_tokens=counts.get("completion_tokens"),
        cached_tokens=(counts.get("prompt_tokens_details") or {}).get("cached_tokens"),
        reasoning_tokens=(counts.get("completion_tokens_details") or {}).get("reasoning_tokens"),
    )
    details = {"served_model": body["model"]} if body.get("model") else {}
    if message.get("refusal") or end == "content_filter":
        return Response(text or str(message.get("refusal") or ""), "refused", usage, details)
    return Response(text, "truncated" if end == "length" else "ok", usage, details)


def _text(value: JSON) -> str:
    return " ".join((value if isinstance(value, str) else json.dumps(value)).split())
