"""A build's folder. docs/guides/build.md gives its format."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from filelock import FileLock

from msop_harness.api import JSON, InputError, atomic_path, to_json

FORMAT = 1
UNDONE_FORMAT = 2
"""Once a review has been taken back, which a reader of format 1 would count as a review."""
DraftSample: TypeAlias = dict[str, JSON]
"""All that the stages have made of one image. With `dropped`, it goes no further."""


def is_sound(draft: DraftSample) -> bool:
    return "dropped" not in draft and "waiting" not in draft


def revived(draft: DraftSample) -> DraftSample:
    """Without what stopped it, which a review overrules."""
    return {key: value for key, value in draft.items() if key not in ("dropped", "waiting")}


def digest(value: JSON) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stages = path / "stages"
        self._record = path / "build.json"
        self.lock = FileLock(path / ".lock")
        """Held to change the task, which a build and a review may both do."""

    def require_ours(self) -> None:
        """Before anything is written."""
        if self._record.is_file():
            self.record()
        elif self.path.is_file() or any(not held.name.startswith(".") for held in self.path.glob("*")):
            raise InputError(f"{self.path}: it holds files that `build` did not write. Choose another --output.")

    def create(self) -> None:
        if not self._record.is_file():
            self.path.mkdir(parents=True, exist_ok=True)
            self.note({})
        self.stages.mkdir(exist_ok=True)

    def record(self) -> dict[str, JSON]:
        try:
            record = dict(json.loads(self._record.read_bytes()))
        except OSError:
            raise InputError(f"{self.path}: it has no build.json. Name the --output of `build`.") from None
        except (ValueError, TypeError):
            raise InputError(f'{self._record}: damaged. Put {{"format": {FORMAT}}} in it, and build again.') from None
        if record.get("format") not in (FORMAT, UNDONE_FORMAT):
            raise InputError(
                f"{self._record}: its format is neither {FORMAT} nor {UNDONE_FORMAT}. Upgrade msop-harness."
            )
        return record

    def note(self, facts: dict[str, JSON]) -> None:
        earlier = self.record() if self._record.is_file() else {"format": FORMAT}
        replace_file(self._record, json.dumps(earlier | facts, indent=1).encode() + b"\n")

    def drafts(self) -> list[DraftSample]:
        return list(read_lines(self.stages / "drafts.jsonl", "id"))

    def keep_drafts(self, drafts: Iterable[DraftSample]) -> None:
        replace_file(self.stages / "drafts.jsonl", as_lines(drafts))

    def history(self) -> dict[str, list[JSON]]:
        """Each sample's reviews, in their order."""
        found: dict[str, list[JSON]] = {}
        for line in read_lines(self.path / "reviews.jsonl", "id", "action", "sample"):
            found.setdefault(line["id"], []).append(line)
        return found

    def reviews(self) -> dict[str, JSON]:
        """Each reviewed sample's latest."""
        return {name: lines[-1] for name, lines in self.history().items() if lines[-1]["action"] != "unreviewed"}

    def add_review(self, review: JSON) -> None:
        if review["action"] == "unreviewed" and self.record()["format"] != UNDONE_FORMAT:
            with self.lock:
                self.note({"format": UNDONE_FORMAT})
        append_line(self.path / "reviews.jsonl", review, durable=True)


class Results:
    """One stage's results, each under a digest of what it was made from."""

    def __init__(self, folder: Folder, stage: str) -> None:
        self.path = folder.stages / f"{stage}.jsonl"
        lines = read_lines(self.path, "id", "inputs", "result")
        self._known = {(line["id"], line["inputs"]): line["result"] for line in lines}

    def get(self, name: str, inputs: JSON) -> JSON:
        return self._known.get((name, digest(inputs)))

    def put(self, name: str, inputs: JSON, result: JSON) -> None:
        self._known[name, digest(inputs)] = result
        append_line(self.path, {"id": name, "inputs": digest(inputs), "result": result})


def as_lines(values: Iterable[JSON]) -> bytes:
    return b"".join(to_json(value) + b"\n" for value in values)


def read_lines(path: Path, *keys: str) -> Iterator[dict[str, JSON]]:
    """A last line that a kill cut short is left out."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            if (value := _object(line)) is None or not value.keys() >= set(keys):
                if not line.endswith(b"\n"):
                    return
                raise InputError(f"{path}, line {number}: no JSON object with {', '.join(keys)}. Correct or delete it.")
            yield value


def _object(line: bytes) -> dict[str, JSON] | None:
    try:
        value = json.loads(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def append_line(path: Path, value: JSON, *, durable: bool = False) -> None:
    with path.open("a+b") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        if file.read(1) not in (b"", b"\n"):
            file.seek(0)
            whole, newline, last = file.read().rpartition(b"\n")
            if _object(last) is None:
                file.truncate(len(whole + newline))
            else:
                file.write(b"\n")
        file.write(as_lines([value]))
        if durable:
            file.flush()
            os.fsync(file.fileno())


def replace_file(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
