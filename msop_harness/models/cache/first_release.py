"""Answers of the first release, which cached as finished whatever a server had no known word for."""

from dataclasses import replace

from msop_harness.base.errors import Retry
from msop_harness.core.parsing import extract as parse_answer
from msop_harness.core.parsing import without_reasoning
from msop_harness.core.request import Request, Response
from msop_harness.models.http.endings import SILENT_TOKENS

from .database import Stored


def with_true_ending(request: Request, stored: Stored) -> Response:
    """Raises `Retry` for an API's answer that was lost or broken off. The server's own word was not stored."""
    response, usage = stored.response, stored.response.usage
    if stored.from_first_release is False or response.status != "ok":
        return response
    if reason := response.details.get("finish_reason"):
        if reason == "MALFORMED_RESPONSE":
            raise Retry("the server broke off the answer")
        return response
    most = request.generation.max_tokens
    if most and (usage.output_tokens or 0) >= most and not parse_answer(response.text).parsed:
        return replace(response, status="truncated")
    written = (usage.output_tokens or 0) - (usage.reasoning_tokens or 0)
    if not response.text.strip() and not 0 < written <= SILENT_TOKENS:
        raise Retry("the answer's text was lost")
    if stored.from_first_release and not request.generation.stop and _ends_within_json(response.text):
        raise Retry("the server broke off the answer")
    return response


def _ends_within_json(text: str) -> bool:
    text = without_reasoning(text).strip()
    opened, closed = text.count("{") + text.count("["), text.count("}") + text.count("]")
    return opened > closed and not text.endswith("```") and not parse_answer(text).parsed
