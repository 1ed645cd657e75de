"""Keep the folder in which checked predictions become a labelled task. A person's edits in it are preserved."""

from collections.abc import Mapping
from pathlib import Path

from msop_harness.api import JSON, InputError, parse_json, read_text, set_aside
from msop_review.tasks.export import write_rows, write_schema, write_task

Rows = Mapping[str, JSON]


class CheckedFolder:
    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.stem}.checked")
        self.task, self.unchecked = self.path / "task.yaml", self.path / "unchecked.yaml"
        self._name, self._predictions = output.stem, self.path / "unchecked.jsonl"
        if self.path.is_file() or (any(self.path.glob("*")) and not self._predictions.is_file()):
            raise InputError(f"{self.path}: it holds files that `review` did not write. Move it, or rename {output}.")

    def predictions(self) -> Rows:
        """Return the samples of the task `unchecked`, as the last review left them."""
        return _rows(self._predictions)

    def write_predictions(self, rows: Rows) -> None:
        write_rows(self._predictions, rows.values())

    def write_tasks(self, like: Mapping[str, JSON]) -> None:
        """`like` is the `resolved` of the task that `predict` used. schema.json changes only when its schema does."""
        ours, theirs = self.path / "unchecked.schema.json", self.path / "schema.json"
        before = _content(ours)
        write_schema(ours, like["schema"])
        if _content(ours) != before or not theirs.exists():
            if _content(theirs) not in (None, before, _content(ours)):
                set_aside(theirs, "differs from the task's schema")
            write_schema(theirs, like["schema"])
        write_task(self.unchecked, f"{self._name}_unchecked", self._predictions.name, like, ours.name)
        if not self.task.exists():
            write_task(self.task, self._name, "samples.jsonl", like, theirs.name)

    def write_checked(self, rows: Rows, decided: str | None = None) -> None:
        """Change only the lines of samples.jsonl that differ from last time. `decided` is the id just decided on."""
        path, record = self.path / "samples.jsonl", self.path / ".written.jsonl"
        before = _rows(record)
        try:
            now = _rows(path) if path.exists() else dict(before)
        except InputError:
            set_aside(path, "has been edited, and cannot be read")
            now = dict(before)
        if record.exists():
            changed = [name for name in {**before, **rows} if before.get(name) != rows.get(name)]
        else:
            changed = list({**now, **rows})
        lost = [name for name in changed if now.get(name) and not _includes(rows.get(name, {}), now[name])]
        if decided and decided in lost and now[decided] == before.get(decided):
            lost.remove(decided)
        if lost and path.exists():
            set_aside(path, f"has other values for {lost[0]}")
        for name in changed:
            now[name] = rows.get(name)
        write_rows(path, filter(None, now.values()))
        write_rows(record, rows.values())


def _includes(new: JSON, old: JSON) -> bool:
    return all(key in new and new[key] == value for key, value in old.items())


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _rows(path: Path) -> dict[str, JSON]:
    rows = {}
    for number, text in enumerate(read_text(path).split("\n") if path.is_file() else (), 1):
        if text.strip():
            row = parse_json(text, place := f"{path}, line {number}")
            if not (isinstance(row, dict) and isinstance(row.get("id"), str)) or row["id"] in rows:
                raise InputError(f"{place}: it needs an id of its own. Correct or delete the line.")
            rows[row["id"]] = row
    return rows
