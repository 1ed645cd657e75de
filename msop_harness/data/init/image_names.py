"""Find the column that names the images, and the folders that they lie in."""

import filecmp
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msop_harness.data.rows.document_names import TEXT_SUFFIXES, as_page, is_image, is_text, own_folders
from msop_harness.data.rows.named_files import as_uploaded, is_foreign, plain, tails, upload_name
from msop_harness.data.sources.sheet_rows import names_in
from msop_harness.images.pages import SUFFIXES

from .choice import rival_images

NAMED_AS_IMAGES = re.compile("file|image|img|path|scan|photo|pic|pdf|datei|bild", re.IGNORECASE)
Found = dict[Path, Path]
"""This holds the files that one name could mean, each under the folder that the name would be relative to."""


class Images:
    """This finds a folder's documents by name. A text file is one unless an image has its name, or it holds JSON."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self.root = root
        self.paths = {Path(os.path.normpath(path)): path for path in files if is_image(path)}
        self._by_tail: dict[str, list[Path]] = {}
        self._by_place: dict[tuple[Path, str], list[Path]] = {}
        self._by_upload: dict[str, list[Path]] = {}
        self._of_pages: dict[str, Counter[Path]] = {}
        for path in self.paths.values():
            self._add(path)
            if page := as_page(path):
                self._add_whole(page.document.with_suffix("") if is_image(page.document) else page.document)
        self.texts = [
            path
            for path in files
            if is_text(path) and not (self.called(path.stem) or self.of_pages(path.stem) or _holds_json(path))
        ]
        for path in self.texts:
            self._add(path)
        for path in (*self.paths.values(), *self.texts):
            for folder in own_folders(path):
                if root in folder.parents:
                    self._add_whole(folder)

    def _add(self, path: Path) -> None:
        folders = path.relative_to(self.root).parts[:-1]
        self._by_upload.setdefault(as_uploaded(path.name), []).append(path)
        for name in (path.name, path.stem):
            self._by_place.setdefault((path.parent, plain(name)), []).append(path)
            for start in range(len(folders) + 1):
                self._by_tail.setdefault(plain("/".join((*folders[start:], name))), []).append(path)

    def _add_whole(self, document: Path) -> None:
        self._of_pages.setdefault(plain(document.name), Counter())[document] += 1

    def of_pages(self, name: str) -> list[Path]:
        """Find the documents of this name that may consist of several files, such as `memo` for `memo_p1.png`."""
        return list(self._of_pages.get(plain(name), ()))

    def file_count(self, document: Path) -> int:
        return self._of_pages.get(plain(document.name), Counter())[document] or 1

    def called(self, name: str, within: Path | None = None) -> list[Path]:
        """Find the images whose path ends in `name`, with or without its suffix. `within` limits it to one folder."""
        return self._by_place.get((within, plain(name)), []) if within else self._by_tail.get(plain(name), [])

    def names_in(self, text: str) -> list[str]:
        if text.startswith('["'):
            return re.findall(r'"([^"]+)"', text)
        return [text] if self.called(text) else names_in(text)

    def found(self, name: str, beside: Path) -> Found:
        if len(name := name.replace("\\", "/")) > 1000:
            return {}
        if name.startswith(("/", "../")) and (path := self.paths.get(Path(os.path.normpath(beside / name)))):
            return {beside: path}
        found = next(filter(None, map(self._ending_in, tails(name) if is_foreign(name) else [name])), {})
        paths = self._by_upload.get(upload_name(name) or "") or self.of_pages(name)
        return found or {path.parent: path for path in paths}

    def _ending_in(self, name: str) -> Found:
        steps = [step for step in name.split("/") if step not in ("", ".")]
        return {path.parents[len(steps) - 1]: path for path in self.called("/".join(steps))}


def _holds_json(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(re.match(rb'[\xef\xbb\xbf\s]*(\[\s*)?{\s*"', file.read(200)))
    return False


@dataclass(frozen=True)
class Naming:
    """A naming records which images the cells of one column name."""

    column: str
    names: list[str]
    found: dict[str, Found]
    beside: Path
    table: Mapping[str, Sequence[str]]

    @cached_property
    def mentioned(self) -> set[str]:
        """Collect the last step of the path in each cell of the table, since one may be the folder of a name."""
        cells = (text.replace("\\", "/").rstrip("/") for texts in self.table.values() for text in texts)
        return {plain(text.rpartition("/")[2]) for text in cells}

    @property
    def has_suffixes(self) -> bool:
        return any(name.lower().endswith((*SUFFIXES, *TEXT_SUFFIXES)) for name in self.found)

    @property
    def weight(self) -> int:
        """A bare number may be a file's name by chance, so a name with its suffix counts double."""
        return 2 if self.has_suffixes else 1

    @property
    def rank(self) -> tuple[int, bool]:
        return len(self.found) * self.weight, bool(NAMED_AS_IMAGES.search(self.column))

    @property
    def files(self) -> set[Path]:
        return {found.get(self.beside) or next(iter(found.values())) for found in self.found.values()}


def namings(columns: Mapping[str, Sequence[str]], images: Images, beside: Path) -> list[Naming]:
    """Find the columns that name any image, with the likeliest first."""
    every = []
    for column, texts in columns.items():
        names = [name for text in texts for name in images.names_in(text)]
        found = {name: files for name in dict.fromkeys(names) if (files := images.found(name, beside))}
        naming = Naming(column, names, found, beside, columns)
        # A word in a cell may be the name of some note or of a subfolder by chance.
        is_meant = 2 * len(found) > len(set(names) if naming.has_suffixes else names) and "text" not in columns
        if any(map(is_image, naming.files)) or is_meant:
            every.append(naming)
    return sorted(every, key=lambda naming: naming.rank, reverse=True)


def image_columns(every: Sequence[Naming]) -> list[Naming]:
    """Choose the likeliest column, and any other that gives whole names of other files, as for a front and a back."""
    chosen = list(every[:1])
    for naming in every[1:]:
        if (
            naming.has_suffixes
            and any(map(is_image, naming.files))
            and not any(naming.files & each.files for each in chosen)
        ):
            chosen.append(naming)
    return chosen


def image_folders(chosen: Sequence[Naming], root: Path) -> list[Path]:
    """Return the folders that the names are relative to, or none if that is their table's folder.

    A name that could mean different files is refused.
    """
    names = [(naming, name, found) for naming in chosen for name, found in naming.found.items()]
    as_written = all(naming.beside in found for naming, _, found in names)
    from_root = all(root in found for _, _, found in names)
    repeated = {name for naming in chosen for name, count in Counter(naming.names).items() if count > 1}
    for naming, name, found in names:
        first, *others = found.values()
        elsewhere = (plain(each.name) in naming.mentioned for each in found if each not in (naming.beside, root))
        if others and (name in repeated or any(elsewhere) or not (as_written or from_root)):
            for other in others:
                if not (first.is_file() and other.is_file()) or not filecmp.cmp(first, other, shallow=False):
                    raise rival_images(f"The name {name!r}", first, other)
    if as_written or from_root:
        return [] if as_written else [root]
    folders, left = [], [found for _, _, found in names]
    while left:
        folders.append(Counter(folder for found in left for folder in found).most_common(1)[0][0])
        left = [found for found in left if folders[-1] not in found]
    return sorted(folders)
