"""A build's folder. docs/guides/build.md gives its format."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from msop_harness.api import JSON, CorrectionsFile, InputError, atomic_path

from .drafts import DraftSample, build_decision
from .lines import append_line, as_lines, read_lines
from .migrations import FORMAT, MIGRATIONS


def digest(value: JSON) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stages = path / "stages"
        self.corrections = CorrectionsFile.of_task(path / "task.yaml")
        self._record = path / "build.json"
        self.lock = FileLock(path / ".lock")
        """A build and a review may both change the task, and each holds this lock while it does."""

    def open_if_built(self) -> None:
        """Open an earlier build. Any other folder must be empty or not exist yet."""
        if self._record.is_file():
            self.open()
        elif self.path.is_file() or any(not held.name.startswith(".") for held in self.path.glob("*")):
            raise InputError(f"{self.path}: it holds files that `build` did not write. Choose another --output.")

    def open(self) -> None:
        """Migrate the build in this folder to the current format. If there is none, raise `InputError`."""
        if self.record()["format"] == FORMAT:
            return
        with self.lock:
            for migration in MIGRATIONS[self.record()["format"] - 1 :]:
                migration(self.path)
            self.update_record({"format": FORMAT})

    def create(self) -> None:
        if not self._record.is_file():
            self.update_record({})
        self.stages.mkdir(exist_ok=True)

    def record(self) -> dict[str, JSON]:
        """Return the contents of build.json."""
        try:
            record = dict(json.loads(self._record.read_bytes()))
        except OSError:
            raise InputError(f"{self.path}: it has no build.json. Name the --output of `build`.") from None
        except (ValueError, TypeError):
            # Every migration is safe on a folder that is up to date already, so the oldest format suits any folder.
            raise InputError(f'{self._record}: damaged. Put {{"format": 1}} in it, and build again.') from None
        version = record.get("format")
        if type(version) is not int or not 1 <= version <= FORMAT:
            raise InputError(
                f"{self._record}: its format is {version!r}, and this release reads {FORMAT}. Upgrade msop-harness."
            )
        return record

    def update_record(self, facts: dict[str, JSON]) -> None:
        earlier = self.record() if self._record.is_file() else {"format": FORMAT}
        replace_file(self._record, json.dumps(earlier | facts, indent=1).encode() + b"\n")

    def drafts(self) -> list[DraftSample]:
        return list(read_lines(self.stages / "drafts.jsonl", "id"))

    def write_drafts(self, drafts: Iterable[DraftSample]) -> None:
        replace_file(self.stages / "drafts.jsonl", as_lines(drafts))

    def history(self) -> dict[str, list[JSON]]:
        """Return the lines of the corrections file, by their sample's id."""
        found: dict[str, list[JSON]] = {}
        for line in self.corrections.lines():
            found.setdefault(line["id"], []).append(line)
        return found

    def decisions(self) -> dict[str, JSON]:
        """Return the decisions of `build review` that stand, by their sample's id."""
        return {name: decision for name, lines in self.history().items() if (decision := build_decision(lines))}


class StageResults:
    """The stored results of one stage. Each is found by its image's id and a digest of what it was made from."""

    def __init__(self, folder: Folder, stage: str) -> None:
        self.path = folder.stages / f"{stage}.jsonl"
        lines = read_lines(self.path, "id", "inputs", "result")
        self._known = {(line["id"], line["inputs"]): line["result"] for line in lines}

    def get(self, name: str, inputs: JSON) -> JSON:
        return self._known.get((name, digest(inputs)))

    def put(self, name: str, inputs: JSON, result: JSON) -> None:
        self._known[name, digest(inputs)] = result
        append_line(self.path, {"id": name, "inputs": digest(inputs), "result": result})


def replace_file(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
