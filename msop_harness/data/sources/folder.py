"""The source `folder`: documents, each with its target in a JSON file of the same name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msop_harness.base.codec import JSON
from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text
from msop_harness.core.protocols import Dataset
from msop_harness.core.sample import Sample
from msop_harness.data.messages import few_paths, quoted_names
from msop_harness.data.rows.columns import listed
from msop_harness.data.rows.document_names import TEXT_SUFFIXES, is_text
from msop_harness.data.rows.named_files import NamedFiles
from msop_harness.data.rows.own_schemas import OwnSchemas
from msop_harness.data.rows.saved_records import label_within
from msop_harness.images.pages import SUFFIXES, PageSettings

from .folder_documents import Document, Pairing, paired


@dataclass(frozen=True, kw_only=True)
class Settings(PageSettings):
    path: str
    targets: str | None = None
    suffix: str = ".json"
    target_key: str | list[str] | None = None
    schemas: str | None = None
    prefer: str | None = None
    unpaired: Literal["fault", "skip"] = "fault"


class FolderSource:
    def __init__(self, dataset: Dataset) -> None:
        spec = dataset.spec
        self.settings = settings = spec.read(Settings)
        self.folder = spec.path("path")
        self.target_folder = spec.path("targets") if settings.targets else self.folder
        for key, folder in (("path", self.folder), ("targets", self.target_folder)):
            if not folder.is_dir():
                raise spec.error(f"there is no folder {folder}. `{key}` is relative to the file that names it.")
        if settings.prefer and f".{settings.prefer.lower().lstrip('.')}" not in (*SUFFIXES, *TEXT_SUFFIXES):
            raise spec.error(f"`prefer` cannot be {settings.prefer!r}. Give the suffix of a format, such as png.")
        self.files = NamedFiles(Path(), dataset.folder, settings)
        self.schemas = OwnSchemas(dataset, settings.schemas)
        self._task_schema = dataset.schema

    @property
    def provenance(self) -> dict[str, JSON]:
        return self.files.provenance

    def pairing(self) -> Pairing:
        return paired(self.folder, self.target_folder, self.settings.suffix, self.settings.prefer, self.schemas.files)

    def samples(self) -> Iterator[Sample | InputError]:
        pairing = self.pairing()
        skip = self.settings.unpaired == "skip"
        for message in self._omissions(pairing):
            self.files.omissions.tell(f"{self.folder}: {message}")
        for document in pairing.documents:
            try:
                if document.targets or not skip:
                    yield self._sample(document)
            except InputError as error:
                yield error
        if skip:
            return
        for path in pairing.orphans:
            if file := pairing.untaken.get(path):
                yield InputError(
                    f"{file}: this kind of document is not read. Save it as a PDF, or set dataset.unpaired to skip."
                )
            else:
                yield InputError(
                    f"{path}: an orphan, with no image of that name. Add the image, or move the file away."
                )

    def _omissions(self, pairing: Pairing) -> Iterator[str]:
        unpaired = [path for path in pairing.unpaired if path not in pairing.untaken]
        if unpaired and self.settings.unpaired == "skip":
            yield f"left out, for want of a partner: {few_paths(unpaired, self.folder)}."
        if pairing.unreadable:
            names = few_paths(pairing.unreadable, self.folder, most=30)
            yield f"left out, as they are no image, PDF or text that is read: {names}. Save a document as a PDF."
        if pairing.copies and not self.settings.prefer:
            yield (
                f"left out, as their documents are read in another format: {few_paths(pairing.copies, self.folder)}. "
                f"To read these, set dataset.prefer to {pairing.copies[0].suffix.lower()[1:]}."
            )
        if pairing.gaps:
            yield f"a page may be missing, as the page numbers have a gap: {quoted_names(pairing.gaps)}."

    def _sample(self, document: Document) -> Sample:
        first, targets = document.files[0], document.targets
        if not targets:
            where = f"in {self.target_folder}" if self.settings.targets else "beside it"
            raise InputError(
                f"{first}: there is no {first.stem}{self.settings.suffix} {where}. "
                "Add one, move the image away, or set dataset.unpaired to skip."
            )
        if len(targets) > 1:
            raise InputError(f"{first}: its target could be {targets[0].name} or {targets[1].name}. Keep one.")
        if document.fault:
            raise InputError(f"{targets[0]}: {document.fault}")
        sample = Sample(id=document.name, targets=(), place=str(first))
        if is_text(first):
            sample = replace(sample, text=read_text(first))
        else:
            sample = replace(sample, images=tuple(self.files.pages_of_all(document.files)))
        sample = self.schemas.given_to(sample)
        target = read_document(targets[0])
        if keys := listed(self.settings.target_key):
            schema = self._task_schema if sample.schema is None else sample.schema
            target = label_within(target, keys, schema, str(targets[0]))
        return replace(sample, targets=(target,))
