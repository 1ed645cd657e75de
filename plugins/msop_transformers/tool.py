"""The one tool of the decoding `tool`, as a chat template or the prompt describes it."""

import json
from dataclasses import replace

from msop_harness.api import JSON, Message, Request

# No cache key holds these words, so a change to them needs a change of the identity too.
DESCRIPTION = "Give the answer."
_IN_WORDS = "Answer by calling this tool:\n{tool}\nWrite only the call's arguments, as JSON."
PROBE = Request((Message("user", ("?",)),), {"type": "object", "properties": {}}, decoding="tool")
"""A chat template takes tools if it writes `DESCRIPTION` for this request."""


def template_options(request: Request) -> dict[str, JSON]:
    """Return what the chat template needs to describe the request's tool, if it has one."""
    return {"tools": [{"type": "function", "function": _tool(request)}]} if request.decoding == "tool" else {}


def in_words(request: Request) -> Request:
    """Return a constrained request whose last user turn describes the tool, for a template that takes none."""
    words = _IN_WORDS.format(tool=json.dumps(_tool(request), ensure_ascii=False))
    messages = list(request.messages)
    place = max((n for n, message in enumerate(messages) if message.role == "user"), default=-1)
    parts = messages[place].parts
    # Some templates put nothing between two texts.
    parts = (*parts[:-1], f"{parts[-1]}\n\n{words}") if parts and isinstance(parts[-1], str) else (*parts, words)
    messages[place] = replace(messages[place], parts=parts)
    return replace(request, messages=tuple(messages), decoding="constrained")


def details(template_takes_tools: bool) -> dict[str, JSON]:
    """Return the facts to store with the answer."""
    return {"tool_in": "chat template" if template_takes_tools else "prompt"}


def _tool(request: Request) -> JSON:
    return {"name": "answer", "description": DESCRIPTION, "parameters": request.schema}
