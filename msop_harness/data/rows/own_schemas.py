"""Give each sample the schema in a file that is named after it."""

import glob
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from msop_harness.base.codec import JSON
from msop_harness.core.protocols import Dataset
from msop_harness.core.sample import Sample
from msop_harness.schemas import load_schema

_FOR_SCORERS = "evaluation_config"


class OwnSchemas:
    """This reads `dataset.schemas`, a path with `{name}` or `{folder}` in it, such as `schemas/{name}.json`."""

    def __init__(self, dataset: Dataset, pattern: str | None) -> None:
        self._dataset, self._pattern = dataset, pattern
        if pattern is not None and "{name}" not in pattern and "{folder}" not in pattern:
            raise dataset.spec.error("`schemas` needs {name} or {folder} in it, as in schemas/{name}.json.")

    @cached_property
    def files(self) -> set[Path]:
        """These files fit the pattern, and so are no targets."""
        if self._pattern is None:
            return set()
        whole = glob.escape(str(self._dataset.spec.path("schemas")))
        found = glob.glob(whole.replace("{name}", "*").replace("{folder}", "*"))  # noqa: PTH207
        return {Path(each) for each in found}

    def given_to(self, sample: Sample) -> Sample:
        """A sample that has no such file keeps the task's schema."""
        if self._pattern is None or sample.schema is not None:
            return sample
        spec = self._dataset.spec
        paths = [
            replace(spec, settings={"schemas": self._pattern.replace(mark, name)}).path("schemas")
            for mark, name in names_of(sample)
            if mark in self._pattern
        ]
        if path := next(filter(Path.is_file, paths), None):
            within = (spec.path("schemas").parent, self._dataset.folder, spec.folders.get("schemas", Path()))
            return replace(sample, schema=for_models(load_schema(path, within=within)))
        return sample


def names_of(sample: Sample) -> list[tuple[str, str]]:
    """List what `{name}` and `{folder}` may stand for: the sample's id or its file's name, and the id's folder."""
    own = PurePosixPath(sample.id)
    names = [sample.id, own.name, *(image.file.stem for image in sample.images[:1] if image.file)]
    if own.suffix and not sample.images:
        names.append(own.stem)
    found = [("{name}", name) for name in dict.fromkeys(names)]
    return [*found, ("{folder}", str(own.parent))] if own.parent.name else found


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
