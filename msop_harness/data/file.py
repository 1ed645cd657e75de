"""The source `file`."""

from collections.abc import Iterator
from dataclasses import dataclass

from msop_harness.api import Dataset, InputError, Sample

from .columns import Columns
from .json_rows import json_rows


@dataclass(frozen=True)
class Settings:
    path: str


class FileSource:
    def __init__(self, dataset: Dataset) -> None:
        self.spec = dataset.spec
        self.spec.read(Settings)
        self.path = self.spec.path("path")
        if not self.path.is_file():
            raise self.spec.error(f"there is no file {self.path}. `path` is relative to the file that names it.")
        if self.path.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
            raise self.spec.error(f"{self.path} is neither .jsonl nor .json. Convert it, or correct its name.")
        self.columns = Columns(dataset.columns, self.path.parent)

    def samples(self) -> Iterator[Sample | InputError]:
        unseen = {
            name for names in self.columns.named.values() for name in ([names] if isinstance(names, str) else names)
        }
        for number, row in enumerate(json_rows(self.path), 1):
            if isinstance(row, InputError):
                yield row
                continue
            place, cells = row
            unseen -= cells.keys()
            try:
                yield self.columns.sample(cells, place, number)
            except InputError as error:
                yield error
        if unseen:
            yield self.spec.error(f"`columns` names {sorted(unseen)}, which no row of {self.path} has. Correct it.")
