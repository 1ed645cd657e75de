"""Find answers that lie in a file for each image, beside it or in another folder."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError
from msop_harness.data.sources.folder import paired

from .choice import Choice, is_named_as_answers, relative, rival_answers, rival_images
from .image_names import Images

SUFFIXES = (".json", ".txt", ".yaml", ".yml")
_MOST_NAMESAKES = 20


@dataclass
class Sidecars:
    """These are files that are all named after their images in the same way."""

    root: Path
    images: Path
    targets: Path
    suffix: str
    files: dict[Path, Path] = field(default_factory=dict)
    """Each image's path leads to the path of its answer."""

    def __str__(self) -> str:
        return str(next(iter(self.files.values())))

    @cached_property
    def examples(self) -> list[JSON]:
        """Text files that hold no JSON, such as the boxes of an OCR engine, give none."""
        found = []
        for path in list(self.files.values())[:20]:
            try:
                found.append(read_document(path))
            except InputError:
                continue
        return found if self.suffix.endswith(".json") else [each for each in found if isinstance(each, dict)]

    @property
    def keys(self) -> set[str]:
        return {key for example in self.examples if isinstance(example, dict) for key in example}

    @property
    def is_named_as_answers(self) -> bool:
        return is_named_as_answers(f"{relative(self.targets, self.root)} {self.suffix}")


def namesakes(path: Path, images: Images) -> Iterator[tuple[Path, str]]:
    """Yield each image whose name this file's starts with, and the rest, such as `.gold.json` or `_gt.txt`."""
    for mark in reversed(list(re.finditer(r"[._ -]", path.name))):
        if found := images.called(path.name[: mark.start()]):
            beside = images.called(path.name[: mark.start()], path.parent)
            if not beside and len(found) > _MOST_NAMESAKES:
                return
            for image in beside or found:
                yield image, path.name[mark.start() :].lower()
            return


def find_sidecars(root: Path, files: Sequence[Path], images: Images) -> Sidecars | None:
    groups: dict[tuple[Path, Path, str], Sidecars] = {}
    for path in (path for path in files if path.suffix.lower() in SUFFIXES):
        for image, suffix in namesakes(path, images):
            own, theirs = image.parent, path.parent
            while own.name == theirs.name and root not in (own, theirs):
                own, theirs = own.parent, theirs.parent
            key = own, theirs, suffix
            groups.setdefault(key, Sidecars(root, *key)).files[image] = path
    usable = [each for each in groups.values() if each.suffix.endswith(".json") or each.examples]
    if not usable:
        return None
    most = max(len(each.files) for each in usable)
    serious = [each for each in usable if 2 * len(each.files) > most]
    best = max(serious, key=lambda each: (each.is_named_as_answers, len(each.files)))
    for other in (each for each in serious if each is not best):
        if (other.targets, other.suffix) == (best.targets, best.suffix):
            by_target = {path: image for image, path in other.files.items()}
            for image, path in best.files.items():
                if path in by_target:
                    raise rival_images(str(path), image, by_target[path])
        elif not other.files.keys() & best.files.keys() and other.images != best.images:
            raise InputError(
                f"{best.targets} and {other.targets} answer the images of different folders. "
                "Run init on each, or name one with --answers."
            )
        elif other.is_named_as_answers == best.is_named_as_answers:
            raise rival_answers(best, other)
    return best


def from_sidecars(found: Sidecars, *, whole: bool) -> Choice:
    """`whole` is true if no file of the folder has been ruled out."""
    folder = found.images
    if found.targets == found.images and not (whole and found.suffix == ".json"):
        folder = Path(os.path.commonpath([image.parent for image in found.files]))
    targets = folder if found.targets == found.images else found.targets
    dataset: dict[str, JSON] = {"source": "folder", "path": relative(folder, found.root)}
    if targets != folder:
        dataset["targets"] = relative(targets, found.root)
    if found.suffix != ".json":
        dataset["suffix"] = found.suffix
    if paired(folder, targets, found.suffix).unpaired:
        dataset["unpaired"] = "skip"
    where = "beside it" if targets == folder else f"in {relative(targets, found.root)}"
    note = f"The answers are in a file for each image: NAME{found.suffix} {where}."
    return Choice(dataset, {*found.files, *found.files.values()}, notes=[note])
