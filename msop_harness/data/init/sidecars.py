"""Find answers that lie in a file for each image, beside it or in another folder."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError
from msop_harness.data.rows.document_names import is_image
from msop_harness.data.rows.exports import layout_of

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
    """Yield each document whose name this file's starts with, and the rest, such as `.gold.json` or `_gt.txt`."""
    for mark in reversed(list(re.finditer(r"[._ -]", path.name))):
        name, rest = path.name[: mark.start()], path.name[mark.start() :].lower()
        found = [each for each in images.called(name) if each != path]
        beside = [each for each in images.called(name, path.parent) if each != path]
        if not found and mark.start() == len(path.stem) and path.parent in images.of_pages(name):
            beside = found = [path.parent / name]
        elif not found and (rest == path.suffix.lower() or is_named_as_answers(rest)):
            found = images.of_pages(name)
            beside = [each for each in found if each.parent == path.parent]
        if found:
            if beside or len(found) <= _MOST_NAMESAKES:
                documents = beside or found
                if any(map(is_image, documents)) or (path.suffix.lower() in SUFFIXES and not _is_table(path, images)):
                    yield from ((document, rest) for document in documents)
            return


def _is_table(path: Path, images: Images) -> bool:
    """`test.json` beside the folder `test` may list that folder's images, and not be the label of so many pages."""
    try:
        value = read_document(path)
    except InputError:
        return path.suffix.lower() == ".txt" or _has_lines_of_json(path)
    rows = value if isinstance(value, list) else []
    if layout_of(value) == "label_studio" or any(isinstance(row, dict) and "target" in row for row in rows):
        return True

    def count(names: Iterable[JSON]) -> int:
        return len({name for name in names if isinstance(name, str) and images.found(name, path.parent)})

    lists = [rows]
    if isinstance(value, dict):
        if 2 * count(value) > len(value):
            return True
        lists = [each for key, each in value.items() if isinstance(each, list) and "page" not in key.lower()]
    for items in lists:
        cells = [cell for row in items if isinstance(row, dict) for cell in row.values()]
        names = cells if items is rows else [cell for cell in cells if isinstance(cell, str) and is_image(Path(cell))]
        if items and 2 * count(names) > len(items):
            return True
    return False


def _has_lines_of_json(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return all(line.startswith(b"{") for line in (file.readline(), file.readline()))
    return False


def _in_own_folders(root: Path, files: Sequence[Path], images: Images) -> Iterator[Sidecars]:
    """Find files such as `memo1/label.json` and `memo2/label.json`, which have one name in each document's folder."""
    by_name: dict[str, dict[Path, Path]] = {}
    for path in files:
        if path.parent in images.of_pages(path.parent.name):
            by_name.setdefault(path.name.lower(), {})[path.parent] = path
    for name, found in by_name.items():
        if len(found) > 1 and not any(_is_table(path, images) for path in list(found.values())[:20]):
            folder = Path(os.path.commonpath(list(found)))
            yield Sidecars(root, folder, folder, f"/{name}", found)


def find_sidecars(root: Path, files: Sequence[Path], images: Images) -> Sidecars | None:
    groups: dict[tuple[Path, Path, str], Sidecars] = {}
    files = [path for path in files if path.suffix.lower() in SUFFIXES]
    for path in files:
        for image, suffix in namesakes(path, images):
            own, theirs = image.parent, path.parent
            while own.name == theirs.name and root not in (own, theirs):
                own, theirs = own.parent, theirs.parent
            key = own, theirs, suffix
            groups.setdefault(key, Sidecars(root, *key)).files[image] = path
    named = {path for each in groups.values() for path in each.files.values()}
    for each in _in_own_folders(root, files, images):
        if named.isdisjoint(each.files.values()):
            groups[each.images, each.targets, each.suffix] = each
    usable = [each for each in groups.values() if each.suffix.endswith(".json") or each.examples]
    if not usable:
        return None
    # A label for a whole document weighs as much as a file for each of its pages, such as an OCR engine writes.
    sizes = [sum(map(images.file_count, each.files)) for each in usable]
    serious = [each for each, size in zip(usable, sizes, strict=True) if 2 * size > max(sizes)]
    best = max(serious, key=lambda each: (each.is_named_as_answers, len(each.files)))
    for other in (each for each in serious if each is not best):
        if (other.targets, other.suffix) == (best.targets, best.suffix):
            by_target = {path: image for image, path in other.files.items()}
            for image, path in best.files.items():
                if path in by_target:
                    raise rival_images(str(path), image, by_target[path])
        if not other.files.keys() & best.files.keys() and other.images != best.images:
            if other.targets == best.targets:
                raise InputError(
                    f"{best.targets} answers the documents of both {best.images} and {other.images}. "
                    "Move them into one folder, or name one with --images."
                )
            raise InputError(
                f"{best.targets} and {other.targets} answer the images of different folders. "
                "Run init on each, or name one with --answers."
            )
        if other.is_named_as_answers == best.is_named_as_answers:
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
    where = "beside it" if targets == folder else f"in {relative(targets, found.root)}"
    if found.suffix.startswith("/"):
        where = "in its own folder"
    note = f"The answers are in a file for each document: NAME{found.suffix} {where}."
    return Choice(dataset, set(), notes=[note])
