"""The corrections file, which is the log of a task's reviews. docs/guides/review.md gives its format."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msop_harness.base.codec import JSON, parse_json, to_json
from msop_harness.base.errors import InputError
from msop_harness.base.files import atomic_path

from .edits import same

FORMAT = 1
Line = dict[str, JSON]


def file_beside(task_file: Path) -> Path:
    return task_file.with_name(f"{task_file.stem}.corrections.jsonl")


def is_in_the_data(line: Line) -> bool:
    """A tool that writes the data itself keeps the rest of the sample in its lines, and applies them on its own."""
    return "sample" in line


class CorrectionsFile:
    """A file with a line for each decision, of which the last for an id counts. The file need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of_task(cls, task_file: Path) -> "CorrectionsFile":
        return cls(file_beside(task_file))

    def lines(self) -> list[Line]:
        """Read every line. One that cannot be read raises `InputError`, so that no decision is skipped."""
        texts = self._content().split(b"\n")
        lines = []
        for number, text in enumerate(texts, 1):
            if not text.strip():
                continue
            try:
                lines.append(_parsed(text, f"{self.path}, line {number}"))
            except InputError as error:
                if number < len(texts):
                    raise
                cure = "If a crash cut this last line short, delete it: the others are whole."
                raise InputError(f"{error} {cure}") from None
        return lines

    def add(self, line: Line) -> Line:
        """Append a line with its format and time, whole or not at all. A correction of nothing becomes `accepted`."""
        line = {"format": FORMAT} | line | {"time": datetime.now(UTC).isoformat(timespec="seconds")}
        if line["action"] == "corrected" and same(line["original"], line["targets"]) and not is_in_the_data(line):
            line = {key: line[key] for key in line if key not in ("targets", "taken")} | {"action": "accepted"}
        content = _encoded(line)
        with self.path.open("a+b", buffering=0) as file:
            end = file.seek(0, os.SEEK_END)
            file.seek(max(0, end - 1))
            if file.read(1) not in (b"", b"\n"):
                content = b"\n" + content
            try:
                while content:
                    content = content[file.write(content) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise
        return line

    def prepend(self, lines: Sequence[Line]) -> None:
        """Put earlier decisions before those in the file. Doing so a second time changes nothing."""
        earlier = b"".join(_encoded({"format": FORMAT} | line) for line in lines)
        content = self._content()
        if not content.startswith(earlier):
            with atomic_path(self.path) as partial:
                partial.write_bytes(earlier + content)

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read ({error.strerror}). Mend that, or move it away.") from None


def _encoded(line: Line) -> bytes:
    """A line is written only if it can be read back."""
    text = to_json(line)
    _parsed(text, f"The decision on {line.get('id')!r}")
    return text + b"\n"


def _parsed(text: bytes, place: str) -> Line:
    from .line_format import require_valid  # Every command imports this module, and `--help` needs no pydantic.

    try:
        line: Line = parse_json(text.decode(), place)
    except UnicodeError:
        raise InputError(f"{place}: it is not UTF-8. Save the file as UTF-8.") from None
    if not isinstance(line, dict):
        raise InputError(f"{place}: expected a JSON object. Correct or delete the line.")
    if (version := line.get("format", FORMAT)) != FORMAT:
        raise InputError(f"{place}: its format is {version!r}, and this release reads {FORMAT}. Upgrade msop-harness.")
    require_valid(line, place)
    return line
