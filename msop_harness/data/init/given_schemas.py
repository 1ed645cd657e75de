"""Find the schema that came with the data."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError
from msop_harness.data.sheets.spreadsheet import fold
from msop_harness.schemas import compiled, load_schema
from msop_harness.schemas.fields import Field, root_field
from msop_harness.schemas.mistakes import unwrapped, why_anything_fits

from .image_names import Images
from .sidecars import namesakes

_SUFFIXES = (".json", ".yaml", ".yml")
_MOST_BYTES = 5_000_000
_FOR_SCORERS = "evaluation_config"


class Schemas:
    """The candidates are the JSON Schemas within a folder, and those in the folder above with `schema` in the name."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        self.own = folder / "schema.json"
        self.chosen: Path | None = self.own if self.own.is_file() else None
        images = Images(folder, files)
        self.within = [path for path in files if not any(namesakes(path, images)) and _is_schema(path)]
        self.above: list[Path] = []
        with suppress(OSError):
            named = (path for path in sorted(folder.resolve().parent.iterdir()) if "schema" in path.name.lower())
            self.above = [folder / ".." / path.name for path in named if path.name[0] != "." and _is_schema(path)]

    def fitting(self, names: Collection[str]) -> Field | None:
        """Choose the schema whose properties are among the answers' `names`, and give its root."""
        known = {fold(name.partition(".")[0]) for name in names} | set(map(fold, names))
        for paths in (self.within, self.above):
            if self.chosen:
                break
            shares = {path: _share(path, known) for path in paths}
            fit = [path for path, share in shares.items() if share > 0.5] or [path for path in paths if shares[path]]
            if len(fit) > 1:
                raise InputError(
                    f"{fit[0]} and {fit[1]} could each be the schema. "
                    f"Run init on a folder that has only one, or copy the right one to {self.own}."
                )
            self.chosen = fit[0] if fit else None
        return _root(self.chosen) if self.chosen else None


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


def for_models(schema: JSON, names: bool = False) -> JSON:
    """Remove what some data sets write into a schema for their scorer. With `names`, its keys name properties."""
    if isinstance(schema, list):
        return [for_models(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: for_models(value, not names and key in ("properties", "$defs", "definitions"))
        for key, value in schema.items()
        if names or key != _FOR_SCORERS
    }
