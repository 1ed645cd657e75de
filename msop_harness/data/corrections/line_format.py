"""The keys of a line of the corrections file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.base.validation import faults


class _Taken(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)
    path: str
    value: JSON = None
    models: list[str]


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)
    format: int
    id: str
    action: Literal["accepted", "corrected", "rejected", "unreviewed"]
    time: str = ""
    original: list[JSON]
    inputs: str = ""
    targets: list[JSON] = []
    taken: list[_Taken] = []
    sample: dict[str, JSON] = {}


def require_valid(line: dict[str, JSON], place: str) -> None:
    try:
        _Line.model_validate(line)
    except ValidationError as error:
        fault = faults(error)[0]
        raise InputError(
            f"{place}, key {fault.key()!r}: {fault.message}. Correct it as docs/guides/review.md describes."
        ) from None
    if bool(targets := line.get("targets", [])) != (line["action"] == "corrected") or None in targets:
        raise InputError(f"{place}: a `corrected` line, and no other, has `targets`, none of them null. Correct it.")
