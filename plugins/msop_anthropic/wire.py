"""The Messages API's requests and answers, as JSON."""

import json

from msop_harness.api import JSON, Image, Message, Request, Response, Unsupported, Usage, ended_response

_TOOL_NAME = "answer"
_COUNTS = {
    "input_tokens": "input_tokens + cache_read_input_tokens + cache_creation_input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
    "reasoning_tokens": "output_tokens_details.thinking_tokens",
}


def message_json(message: Message, image_size: int | None) -> JSON:
    return {"role": message.role, "content": [_block(part, image_size) for part in message.parts if part]}


def _block(part: str | Image, image_size: int | None) -> JSON:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    import pybase64

    data, media_type = part.encode(image_size)
    return {
        "type": "document" if media_type == "application/pdf" else "image",
        "source": {"type": "base64", "media_type": media_type, "data": pybase64.b64encode_as_string(data)},
    }


def tool_json(request: Request) -> dict[str, JSON]:
    return {
        "tools": [
            {"name": _TOOL_NAME, "description": "Give the answer.", "input_schema": request.schema, "strict": True}
        ],
        "tool_choice": {"type": "tool", "name": _TOOL_NAME, "disable_parallel_tool_use": True},
    }


def read(body: JSON, request: Request | None = None) -> Response:
    blocks, end, usage = body["content"], body.get("stop_reason"), Usage.read(body.get("usage"), **_COUNTS)
    if end == "schema_enforcement_failed":
        error = Unsupported(f"Anthropic could not hold the answer to the schema ({end})")
        error.usage = usage
        raise error
    if not isinstance(blocks, list):
        raise TypeError("no blocks")
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    text = "".join(texts) if texts or not blocks else None
    if calls := [block["input"] for block in blocks if block["type"] == "tool_use"]:
        # A call that is cut off before its first value comes as {}, which the model did not write.
        text = json.dumps({**calls[0]}, ensure_ascii=False) if calls[0] or end != "max_tokens" else ""
    details = {"served_model": body.get("model")}
    if request and request.decoding == "tool" and not calls and end == "end_turn":
        details["tool_call"] = "missing"
    if end == "refusal":
        details["refusal"] = (body.get("stop_details") or {}).get("category")
    return ended_response([end], text, usage, details)
