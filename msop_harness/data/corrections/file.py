"""The lines of a corrections file: read them, and add one. docs/guides/review.md gives their format."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from msop_harness.base.codec import JSON, parse_json, to_json
from msop_harness.base.errors import InputError
from msop_harness.base.validation import faults

from .edits import same

FORMAT = 1
Line = dict[str, JSON]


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


def read_lines(path: Path) -> list[Line]:
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Mend that, or move it away.") from None
    lines = []
    for number, text in enumerate(texts := content.split(b"\n"), 1):
        if text.strip():
            try:
                lines.append(_parsed(text, f"{path}, line {number}"))
            except InputError as error:
                if number < len(texts):
                    raise
                cure = "If a crash cut this last line short, delete it: the others are whole."
                raise InputError(f"{error} {cure}") from None
    return lines


def add_line(path: Path, line: Line) -> Line:
    line = {"format": FORMAT} | line | {"time": datetime.now(UTC).isoformat(timespec="seconds")}
    if line["action"] == "corrected" and same(line["original"], line["targets"]):
        line = {key: line[key] for key in line if key not in ("targets", "taken")} | {"action": "accepted"}
    _parsed(content := to_json(line), "The correction")
    with path.open("a+b", buffering=0) as file:
        file.seek(max(0, (end := file.seek(0, os.SEEK_END)) - 1))
        if file.read(1) not in (b"", b"\n"):
            content = b"\n" + content
        content += b"\n"
        try:
            while content:
                content = content[file.write(content) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(end)
            raise
    return line


def _parsed(text: bytes, place: str) -> Line:
    try:
        line: Line = parse_json(text.decode(), place)
    except UnicodeError:
        raise InputError(f"{place}: it is not UTF-8. Save the file as UTF-8.") from None
    if not isinstance(line, dict):
        raise InputError(f"{place}: expected a JSON object. Correct or delete the line.")
    if (version := line.get("format", FORMAT)) != FORMAT:
        raise InputError(f"{place}: its format is {version!r}, and this release reads {FORMAT}. Upgrade msop-harness.")
    try:
        _Line.model_validate(line)
    except ValidationError as error:
        fault = faults(error)[0]
        raise InputError(
            f"{place}, key {fault.key()!r}: {fault.message}. Correct it as docs/guides/review.md describes."
        ) from None
    if bool(targets := line.get("targets", [])) != (line["action"] == "corrected") or None in targets:
        raise InputError(f"{place}: a `corrected` line, and no other, has `targets`, none of them null. Correct it.")
    return line
