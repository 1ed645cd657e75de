"""Turn one saved answer into a reply, with its status, its seconds and its cost."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from msop_harness.base.codec import JSON, to_json
from msop_harness.base.errors import InputError
from msop_harness.base.validation import faults
from msop_harness.core.reply import Reply, Status

_STATUSES: dict[str, Status] = {"truncated": "truncated", "refused": "refused", "unsupported": "unsupported"}
_STATUSES |= dict.fromkeys(("ok", "success", "succeeded", "completed", "complete", "done", "stop", "200", "true"), "ok")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_SECONDS = (
    "seconds", "time_sec", "time_s", "time_seconds", "test_time", "duration_s", "duration_sec", "duration_seconds",
    "latency_s", "latency_sec", "latency_seconds", "elapsed_s", "elapsed_sec", "elapsed_seconds",
)  # fmt: skip
_MILLISECONDS = ("time_ms", "duration_ms", "latency_ms", "elapsed_ms")
_DOLLARS = ("cost", "cost_usd", "total_cost", "total_cost_usd", "estimated_cost_usd")
_Amount = Annotated[float, Field(ge=0)]
_Share = Annotated[float, Field(ge=0, le=1)]


class _Measured(BaseModel):
    model_config = ConfigDict(defer_build=True)
    seconds: _Amount | None = None
    cost: _Amount | None = None
    confidence: _Share | dict[str, _Share] | None = None


def saved_reply(answer: JSON, record: dict[str, JSON], place: str) -> Reply:
    """`record` holds what was saved beside the answer. Whatever may be no answer of the model's is `failed`."""
    measured = _measured(record, place)
    written = record.get("status", record.get("success"))
    has_status = written not in (None, "")
    status = _STATUSES.get(str(written).lower()) if has_status else None
    if not has_status and not record.get("error"):
        status = "ok"
    if status == "ok" and str(_first(record, ("finish_reason", "stop_reason"))).lower() in _CUT_OFF:
        status = "truncated"
    if status and (answer is not None or status != "ok"):
        text = answer if isinstance(answer, str | None) else to_json(answer).decode()
        return Reply(status=status, text=text, **measured)
    why = record.get("error") or ("it is null" if status else f"its status is {written!r}")
    return Reply(status="failed", error=f"the prediction is no answer: {why}"[:1000], lasting=True, **measured)


def _measured(record: dict[str, JSON], place: str) -> dict[str, JSON]:
    """A time whose name gives no unit, such as `duration`, is not read."""
    seconds, milliseconds = _first(record, _SECONDS), _first(record, _MILLISECONDS)
    given = {"seconds": seconds, "cost": _first(record, _DOLLARS), "confidence": record.get("confidence")}
    if seconds is None and type(milliseconds) in (int, float):
        given["seconds"] = milliseconds / 1000
    try:
        return dict(_Measured.model_validate(given))
    except ValidationError as error:
        key = faults(error)[0].key(depth=1)
        form = "a number from 0 to 1, or an object of paths and such" if key == "confidence" else "a number, 0 or more"
        raise InputError(f"{place}: `{key}` must be {form}. Correct it, or leave it out.") from None


def _first(record: dict[str, JSON], keys: tuple[str, ...]) -> JSON:
    values = (part.get(key) for part in _parts(record) for key in keys)
    return next((value for value in values if value is not None and not isinstance(value, dict)), None)


def _parts(record: dict[str, JSON]) -> Iterator[dict[str, JSON]]:
    """The record, and the objects within it in which programs keep their figures."""
    yield record
    for key in ("meta", "usage"):
        if isinstance(record.get(key), dict):
            yield from _parts(record[key])
