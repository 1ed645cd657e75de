"""Make a sample of a row, by the task's `columns`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.core.protocols import Dataset
from msop_harness.core.sample import Sample
from msop_harness.images.image import Image
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import root_field

from .document_names import is_text
from .json_rows import DataRow
from .named_files import NamedFiles

ROLES = ("id", "image", "text", "instruction", "target", "targets", "schema", "labels", "ocr_text", "category")
SHOWN = ("text", "instruction", "ocr_text")
"""A model is shown the columns that have these roles."""


class Columns:
    """A row's image cell holds paths, or `Image` objects from a reader that has the pictures itself."""

    def __init__(self, dataset: Dataset, files: NamedFiles) -> None:
        self.dataset = dataset
        self.files = files
        self.taken = {name for names in dataset.columns.values() for name in listed(names)}
        self.root = root_field(compiled(dataset.schema))
        # `ground_truth.gt_parse` takes all of `ground_truth`, which must not become metadata.
        within = {
            name.partition(".")[0] for role in ("target", "targets") for name in listed(dataset.columns.get(role, ()))
        }
        built = not isinstance(dataset.columns.get("target", ""), str)
        answers = self.taken | within | {role for role in SHOWN if built and role in self.root.properties}
        self.names = {role: role for role in ROLES if role not in answers} | dict(dataset.columns)
        # `category` stays in the metadata as well, so that a report can be split by it.
        self.used = {name for role, names in self.names.items() if role != "category" for name in listed(names)}
        self.used |= within

    def samples(
        self, rows: Iterable[DataRow | InputError | None], numbers: Iterator[int] | None = None
    ) -> Iterator[Sample | InputError]:
        """A row that is left out comes as `None`. It uses up its number, so that no other row's id changes."""
        unseen, has_rows = set(self.taken), False
        for row, number in zip(rows, numbers or itertools.count(1), strict=False):
            if row is None:
                continue
            has_rows = True
            if isinstance(row, InputError):
                unseen.clear()
                yield row
                continue
            place, cells = row
            unseen = {name for name in unseen if name not in cells and name.partition(".")[0] not in cells}
            try:
                yield self._sample(cells, place, number)
            except (ValueError, InputError) as error:
                yield InputError(f"{place}: {error}")
        if unseen and has_rows:
            yield self.dataset.spec.error(f"`columns` names {sorted(unseen)}, which no row has. Correct it.")

    def _sample(self, row: Mapping[str, JSON], place: str, number: int) -> Sample:
        """Rows are numbered only where the data has no ids at all."""
        for role in ("id", "target", "targets"):
            name = self.dataset.columns.get(role)
            if isinstance(name, str) and name not in row and name.partition(".")[0] not in row:
                raise ValueError(f"`columns` names {name!r}, which is not among {', '.join(row)}. Correct it.")
        identifier = row.get(name, number) if isinstance(name := self.names.get("id"), str) else number
        if type(identifier) not in (str, int) or identifier == "":
            raise ValueError("the id must be text or a whole number, and not blank. If this is no sample, remove it.")
        ocr_text, category, schema = self._text(row, "ocr_text"), self._cell(row, "category"), self._cell(row, "schema")
        parts = list(self._documents(row))
        texts = [self._text(row, "text"), *(part for part in parts if isinstance(part, str))]
        return Sample(
            id=str(identifier),
            targets=self._targets(row),
            images=tuple(part for part in parts if isinstance(part, Image)),
            text="\n\n".join(filter(None, texts)) or None,
            instruction=self._text(row, "instruction"),
            schema=None if schema is None else self.files.schema(schema),
            labels=self._cell(row, "labels"),
            metadata={name: value for name, value in row.items() if name not in self.used},
            category=None if category is None else str(category),
            read_ocr_text=None if ocr_text is None else lambda: ocr_text,
            place=place,
        )

    def _cell(self, row: Mapping[str, JSON], role: str) -> JSON:
        name = self.names.get(role)
        return row.get(name) if isinstance(name, str) else None

    def _answer(self, row: Mapping[str, JSON], role: str) -> JSON:
        """A column that `columns` names may hold its JSON in a string, and the name may go on to a key within."""
        if not isinstance(name := self.dataset.columns.get(role), str):
            return self._cell(row, role)
        head, *keys = [name] if name in row else name.split(".")
        value = row[head]
        if (
            isinstance(value, str)
            and value.lstrip().startswith(("{", "["))
            and (keys or "string" not in self.root.types)
        ):
            try:
                value = parse_json(value, f"column {head!r}")
            except InputError:
                if keys or self.root.types:  # Otherwise the text itself may be the answer.
                    raise
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                raise ValueError(f"{head.lstrip(chr(0))!r} has no key {key!r}. Correct it, or `columns`.")
            value = value[key]
        return value

    def _text(self, row: Mapping[str, JSON], role: str) -> str | None:
        value = self._cell(row, role)
        if not isinstance(value, str | None):
            raise ValueError(f"{self.names[role]!r} must be text. Put it in quotes.")
        return value or None

    def _targets(self, row: Mapping[str, JSON]) -> tuple[JSON, ...]:
        names = self.names.get("target", "")
        if not isinstance(names, str) and names:
            return ({name: row.get(name) for name in names},)
        target, targets = self._answer(row, "target"), self._answer(row, "targets")
        if not isinstance(targets, list | None):
            raise ValueError("`targets` must be a list of valid answers. For one answer, use `target`.")
        found = (*([] if target is None else [target]), *(targets or ()))
        if not found:
            raise ValueError(
                f"no target among {', '.join(row).replace(chr(0), '')}. Add `target`, or set columns: {{target: NAME}}."
            )
        return found

    def _documents(self, row: Mapping[str, JSON]) -> Iterator[Image | str]:
        """Yield the images that the row names, and the text of each text document."""
        for cell in filter(None, (row.get(name) for name in listed(self.names.get("image", ())))):
            for image in cell if isinstance(cell, list) else [cell]:
                if isinstance(image, Image):
                    yield image
                elif not isinstance(image, str):
                    raise ValueError("an image must be a path, or a list of paths.")
                elif is_text((paths := self.files.find_all(image))[0]):
                    yield self.files.text(paths[0])
                else:
                    yield from self.files.pages_of_all(paths)


def listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or ()
