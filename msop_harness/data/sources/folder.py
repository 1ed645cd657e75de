"""The source `folder`: images or PDFs, each with its target in a JSON file of the same name."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msop_harness.base.codec import JSON
from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError
from msop_harness.core.protocols import Dataset
from msop_harness.core.sample import Sample
from msop_harness.data.messages import few_paths
from msop_harness.data.rows.listing import files_beneath
from msop_harness.data.rows.named_files import NamedFiles, plain
from msop_harness.images.pages import SUFFIXES, PageSettings

_NO_DOCUMENTS = (".json", ".jsonl", ".yaml", ".yml", ".txt", ".md", ".j2", ".csv", ".xlsx", ".py", ".db", ".ini", "")
"""Files with these suffixes usually lie beside a task's images, and are no documents."""


@dataclass(frozen=True, kw_only=True)
class Settings(PageSettings):
    path: str
    targets: str | None = None
    suffix: str = ".json"
    unpaired: Literal["fault", "skip"] = "fault"


@dataclass(frozen=True)
class Pairing:
    targets: dict[Path, list[Path]]
    """Each image has a list of the files that are named after it."""
    orphans: list[Path]
    unreadable: list[Path]
    """These files may be documents, but are of a kind that is not read."""

    @property
    def unpaired(self) -> list[Path]:
        return [*(image for image, found in self.targets.items() if not found), *self.orphans]


class FolderSource:
    def __init__(self, dataset: Dataset) -> None:
        spec = dataset.spec
        self.settings = spec.read(Settings)
        self.folder = spec.path("path")
        self.target_folder = spec.path("targets") if self.settings.targets else self.folder
        for key, folder in (("path", self.folder), ("targets", self.target_folder)):
            if not folder.is_dir():
                raise spec.error(f"there is no folder {folder}. `{key}` is relative to the file that names it.")
        self.files = NamedFiles(Path(), dataset.folder, self.settings)

    @property
    def provenance(self) -> dict[str, JSON]:
        return self.files.provenance

    def samples(self) -> Iterator[Sample | InputError]:
        pairing = paired(self.folder, self.target_folder, self.settings.suffix)
        skip = self.settings.unpaired == "skip"
        tell, folder = self.files.omissions.tell, self.folder
        if skip and pairing.unpaired:
            tell(f"{folder}: left out, for want of a partner: {few_paths(pairing.unpaired, folder)}.")
        if pairing.unreadable:
            names = few_paths(pairing.unreadable, folder)
            tell(f"{folder}: left out, as they are no image or PDF that is read: {names}.")
        for image, targets in pairing.targets.items():
            try:
                if targets or not skip:
                    yield self._sample(image, targets)
            except InputError as error:
                yield error
        if skip:
            return
        for path in pairing.orphans:
            yield InputError(f"{path}: an orphan, with no image of that name. Add the image, or move the file away.")

    def _sample(self, image: Path, targets: list[Path]) -> Sample:
        if not targets:
            where = f"in {self.target_folder}" if self.settings.targets else "beside it"
            raise InputError(
                f"{image}: there is no {image.stem}{self.settings.suffix} {where}. "
                "Add one, move the image away, or set dataset.unpaired to skip."
            )
        if len(targets) > 1:
            raise InputError(f"{image}: its target could be {targets[0].name} or {targets[1].name}. Keep one.")
        name = image.relative_to(self.folder).with_suffix("").as_posix()
        images = tuple(self.files.pages(image))
        return Sample(id=name, targets=(read_document(targets[0]),), images=images, place=str(image))


def paired(folder: Path, target_folder: Path, suffix: str) -> Pairing:
    """`a.png` pairs with `a.json` or `a.png.json`, at the same place beneath `target_folder`."""
    paths = list(files_beneath(folder))
    named: dict[str, list[Path]] = {}
    for path in paths if target_folder == folder else files_beneath(target_folder):
        if plain(path.name).endswith(plain(suffix)):
            named.setdefault(plain(path.relative_to(target_folder).as_posix()), []).append(path)
    targets = {}
    for image in (path for path in paths if path.suffix.lower() in SUFFIXES):
        name = image.relative_to(folder)
        found = [
            path for stem in (name.with_suffix(""), name) for path in named.get(plain(stem.as_posix() + suffix), ())
        ]
        targets[image] = [path for path in found if path.name.startswith(image.stem)] or found
    taken = {path for found in targets.values() for path in found}
    left = (path for found in named.values() for path in found if path not in taken)
    orphans = sorted(path for path in left if not path.name.endswith("schema.json") and path.name != "results.json")
    known = (*SUFFIXES, *_NO_DOCUMENTS, Path(f"a{suffix}").suffix.lower())
    return Pairing(targets, orphans, [path for path in paths if path.suffix.lower() not in known])
