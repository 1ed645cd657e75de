"""Make a sample of a row, by the task's `columns`."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from msop_harness.api import JSON, Image, InputError, Sample
from msop_harness.schemas import load_schema

ROLES = ("id", "image", "text", "instruction", "target", "targets", "schema", "labels", "ocr_text", "category")


class Columns:
    def __init__(self, columns: Mapping[str, str | Sequence[str]], folder: Path) -> None:
        self.folder = folder
        self.named = columns
        taken = {name for names in columns.values() for name in _listed(names)}
        self.names = {role: role for role in ROLES if role not in taken} | dict(columns)
        # `category` stays in the metadata as well, so that a report can be split by it.
        self.used = {name for role, names in self.names.items() if role != "category" for name in _listed(names)}
        self._schema_file: Callable[[str], JSON] = lru_cache(maxsize=64)(lambda name: load_schema(folder / name))

    def sample(self, row: Mapping[str, JSON], place: str, number: int) -> Sample:
        """`number` is the id of a row that has none."""
        for role in ("id", "target", "targets"):
            if isinstance(name := self.named.get(role), str) and name not in row:
                raise _fault(place, f"`columns` names {name!r}, which is not among {', '.join(row)}. Correct it.")
        identifier = self._cell(row, "id")
        if isinstance(identifier, bool) or not isinstance(identifier, str | int | None) or identifier == "":
            raise _fault(place, "the id must be text or a whole number.")
        ocr_text, category = self._text(row, "ocr_text", place), self._cell(row, "category")
        return Sample(
            id=str(number if identifier is None else identifier),
            targets=self._targets(row, place),
            images=self._images(row, place),
            text=self._text(row, "text", place),
            instruction=self._text(row, "instruction", place),
            schema=self._schema(row, place),
            labels=self._cell(row, "labels"),
            metadata={name: value for name, value in row.items() if name not in self.used},
            category=None if category is None else str(category),
            read_ocr_text=None if ocr_text is None else lambda: ocr_text,
            place=place,
        )

    def _cell(self, row: Mapping[str, JSON], role: str) -> JSON:
        name = self.names.get(role)
        return row.get(name) if isinstance(name, str) else None

    def _text(self, row: Mapping[str, JSON], role: str, place: str) -> str | None:
        value = self._cell(row, role)
        if not isinstance(value, str | None):
            raise _fault(place, f"{self.names[role]!r} must be text. Put it in quotes.")
        return value or None

    def _targets(self, row: Mapping[str, JSON], place: str) -> tuple[JSON, ...]:
        names = self.names.get("target", "")
        if not isinstance(names, str):
            return ({name: row.get(name) for name in names},)
        target, targets = self._cell(row, "target"), self._cell(row, "targets")
        if not isinstance(targets, list | None):
            raise _fault(place, "`targets` must be a list of valid answers. For one answer, use `target`.")
        found = (*([] if target is None else [target]), *(targets or ()))
        if not found:
            raise _fault(place, f"no target among {', '.join(row)}. Add `target`, or set columns: {{target: NAME}}.")
        return found

    def _images(self, row: Mapping[str, JSON], place: str) -> tuple[Image, ...]:
        cells = [row.get(name) for name in _listed(self.names.get("image", ()))]
        paths = [path for cell in cells if cell for path in (cell if isinstance(cell, list) else [cell])]
        if not all(isinstance(path, str) for path in paths):
            raise _fault(place, "an image must be a path, or a list of paths.")
        if any(path.startswith(("http://", "https://", "data:")) for path in paths):
            raise _fault(place, "an image is a URL, and none is fetched. Save it as a file, and give its path.")
        return tuple(Image.from_file(self.folder / path.replace("\\", "/")) for path in paths)

    def _schema(self, row: Mapping[str, JSON], place: str) -> JSON:
        schema = self._cell(row, "schema")
        try:
            if isinstance(schema, str):
                return self._schema_file(schema.replace("\\", "/"))
            return None if schema is None else load_schema(schema, self.folder)
        except InputError as error:
            raise _fault(place, f"its schema: {error}") from None


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _fault(place: str, message: str) -> InputError:
    return InputError(f"{place}: {message}")
