"""Find the schema that came with the data."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError
from msop_harness.core.sample import Sample
from msop_harness.data.rows.own_schemas import names_of
from msop_harness.data.sheets.spreadsheet import fold
from msop_harness.schemas import compiled, load_schema
from msop_harness.schemas.fields import Field, root_field
from msop_harness.schemas.mistakes import unwrapped, why_anything_fits

from .choice import relative
from .image_names import Images
from .sidecars import namesakes

_SUFFIXES = (".json", ".yaml", ".yml")
_MOST_BYTES = 5_000_000


class Schemas:
    """The candidates are the JSON Schemas within a folder, and those in the folder above with `schema` in the name."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        self.folder = folder
        self.own = folder / "schema.json"
        self.chosen: Path | None = self.own if self.own.is_file() else None
        images = Images(folder, files)
        self.within = [
            path for path in files if _is_schema(path) and (_is_plainly_one(path) or not any(namesakes(path, images)))
        ]
        self.of_documents = [path for path in self.within if any(namesakes(path, images))]
        self.of_samples: set[Path] = set()
        self.above: list[Path] = []
        with suppress(OSError):
            named = (path for path in sorted(folder.resolve().parent.iterdir()) if "schema" in path.name.lower())
            self.above = [folder / ".." / path.name for path in named if path.name[0] != "." and _is_schema(path)]

    def pattern(self, samples: Sequence[Sample]) -> str | None:
        """Find how the samples' own schemas are named, as in `schemas/{name}.json`, if they have any."""
        marks: dict[str, set[str]] = {}
        for mark, name in (pair for sample in samples for pair in names_of(sample)):
            marks.setdefault(name, set()).add(mark)
        found: dict[str, set[Path]] = {}
        for path in self.within:
            for before, name, after in _divisions(relative(path, self.folder)):
                for mark in sorted(marks.get(name, ())):
                    found.setdefault(f"{before}{mark}{after}", set()).add(path)
        named = set(self.of_documents)
        found = {pattern: paths for pattern, paths in found.items() if len(paths) > 1 or paths <= named}
        if not found:
            return None
        best = max(found, key=lambda pattern: (len(found[pattern]), -len(pattern)))
        for paths in found.values():
            if paths.isdisjoint(found[best]) and 2 * len(paths) > len(found[best]):
                raise InputError(
                    f"{min(found[best])} and {min(paths)} are of two sets of schemas. "
                    "Move one set away, or name all the schemas alike."
                )
        self.of_samples |= found[best]
        return best

    def fitting(self, names: Collection[str]) -> Field | None:
        """Choose the schema whose properties are among the answers' `names`, and give its root."""
        known = {fold(name.partition(".")[0]) for name in names} | set(map(fold, names))
        for paths in (self.within, self.above):
            if self.chosen:
                break
            shares = {path: _share(path, known) for path in paths if path not in self.of_samples}
            fit = [path for path, share in shares.items() if share > 0.5] or [path for path in shares if shares[path]]
            if len(fit) > 1:
                raise InputError(
                    f"{fit[0]} and {fit[1]} could each be the schema. "
                    f"Run init on a folder that has only one, or copy the right one to {self.own}."
                )
            self.chosen = fit[0] if fit else None
        return _root(self.chosen) if self.chosen else None


def _divisions(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield each part of a path that stands between signs, with what is before it and after it."""
    signs = [sign.start() for sign in re.finditer(r"[/._ -]", text)]
    for start in (0, *(sign + 1 for sign in signs)):
        yield from ((text[:start], text[start:end], text[end:]) for end in signs if end > start)


def _is_plainly_one(path: Path) -> bool:
    """A label may have a field `properties`, or name its schema under `$schema`, and still be no schema."""
    schema = unwrapped(read_document(path))
    if isinstance(properties := schema.get("properties"), dict):
        is_typed = "type" in schema or "$schema" in schema or "schema" in f"{path.parent.name} {path.name}".lower()
        return is_typed and all(isinstance(each, dict | bool) for each in properties.values())
    return bool(schema.keys() & {"$ref", "$defs", "definitions"}) or schema.get("type") == "array"


def _is_schema(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return False
    with suppress(InputError):
        schema = unwrapped(read_document(path))
        return isinstance(schema, dict) and (
            bool(schema.keys() & {"$schema", "$ref", "$defs"})
            or (isinstance(schema.get("properties"), dict) and schema.get("type", "object") == "object")
            or (schema.get("type") == "array" and isinstance(schema.get("items"), dict))
        )
    return False


def _root(path: Path) -> Field:
    schema = compiled(load_schema(path))
    if problem := schema.problem or why_anything_fits(schema.document):
        raise InputError(f"{path}: it is unusable as the schema: {problem.rstrip('.')}. Correct it, or move it away.")
    return root_field(schema)


def _share(path: Path, known: set[str]) -> float:
    root = _root(path)
    properties = root.properties or root.items.properties
    return sum(fold(name) in known for name in properties) / max(len(properties), 1)
