"""Pair the documents of a folder with the files that hold their targets."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msop_harness.data.messages import few_paths
from msop_harness.data.rows.document_names import (
    TEXT_SUFFIXES,
    WITH_PAGES,
    are_pages,
    as_page,
    is_image,
    is_text,
    numbers_in_folder,
    own_folders,
    page_numbers,
)
from msop_harness.data.rows.listing import files_beneath
from msop_harness.data.rows.named_files import plain
from msop_harness.images.pages import SUFFIXES

_NO_DOCUMENTS = (".json", ".jsonl", ".yaml", ".yml", ".j2", ".xlsx", ".py", ".db", ".ini", "", *TEXT_SUFFIXES)
"""Files with these suffixes usually lie beside a task's images, and are no documents unless they have a target."""


@dataclass
class Document:
    name: str
    files: list[Path]
    """It is one file, or a file for each page."""
    targets: list[Path]
    """These files are named after it. There should be one."""
    fault: str | None = None


@dataclass
class Pairing:
    documents: list[Document] = field(default_factory=list)
    orphans: list[Path] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)
    """These files may be documents, but are of a kind that is not read."""
    untaken: dict[Path, Path] = field(default_factory=dict)
    """Each of these targets leads to its document, which is of a kind that is not read."""
    copies: list[Path] = field(default_factory=list)
    """These images are left out, as their document is read in another format."""
    gaps: list[str] = field(default_factory=list)
    """The page numbers of these documents are not consecutive."""

    @property
    def unpaired(self) -> list[Path]:
        return [*(each.files[0] for each in self.documents if not each.targets), *self.orphans]


def paired(
    folder: Path, target_folder: Path, suffix: str, prefer: str | None = None, schemas: Collection[Path] = ()
) -> Pairing:
    """`a.png` pairs with `a.json` or `a.png.json`, at the same place beneath `target_folder`.

    A target that has no such image takes the pages `a_p1.png` and so on, or the files in the folder `a`, or `a.txt`.
    """
    return _Pairer(folder, target_folder, suffix, prefer, schemas).pairing()


class _Pairer:
    def __init__(
        self, folder: Path, target_folder: Path, suffix: str, prefer: str | None, schemas: Collection[Path]
    ) -> None:
        self.folder, self.suffix, self.schemas = folder, suffix, schemas
        self._depth = len(folder.parts)
        self.preferred = f".{prefer.lower().lstrip('.')}" if prefer else None
        self.order = [self.preferred, *WITH_PAGES, ".png", *SUFFIXES, *TEXT_SUFFIXES]
        paths = list(files_beneath(folder))
        self.targets: dict[str, list[Path]] = defaultdict(list)
        self.names: dict[str, str] = {}
        for path in paths if target_folder == folder else files_beneath(target_folder):
            name = "/".join(path.parts[len(target_folder.parts) :])
            if plain(name).endswith(plain(suffix)):
                key = plain(name).removesuffix(plain(suffix))
                self.targets[key].append(path)
                self.names[key] = name[: len(name) - len(suffix)]
        every_target = {path for found in self.targets.values() for path in found}
        self.paths = [path for path in paths if path not in every_target]
        self.keys: dict[Path, tuple[str, str]] = {}
        self.whole: dict[str, list[Path]] = defaultdict(list)
        self.pages: dict[str, list[Path]] = defaultdict(list)
        self.within: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._index(path)
        self.found = Pairing()
        self.used: set[Path] = set()

    def _key(self, path: Path) -> str:
        return plain("/".join(path.parts[self._depth :]))

    def _index(self, path: Path) -> None:
        whole = self._key(path)
        self.keys[path] = (whole.removesuffix(plain(path.suffix)), whole)
        for key in set(self.keys[path]):
            self.whole[key].append(path)
        if is_image(path) and (page := as_page(path)):
            self.pages[self._key(page.document)].append(path)
            if is_image(page.document):  # As in `memo.pdf-1.png`.
                self.pages[self._key(page.document.with_suffix(""))].append(path)
        for folder in own_folders(path):
            if (key := self._key(folder)) and (is_image(path) or is_text(path)):
                self.within[key].append(path)
                self.within[f"{key}/{plain(folder.name)}"].append(path)

    def _targets_of(self, path: Path) -> list[Path]:
        found = [target for key in self.keys[path] for target in self.targets.get(key, ())]
        return [target for target in found if target.name.startswith(path.stem)] or found

    def pairing(self) -> Pairing:
        found = self.found
        self._pair_images()
        text_suffixes = self._text_suffixes()
        taken = {target for each in found.documents for target in each.targets}
        for key, targets in self.targets.items():
            if taken.isdisjoint(targets) and not self._pair_target(key, text_suffixes):
                self._leave(key)
        lone = (path for path in self.paths if is_image(path) and path not in self.used)
        found.documents += [Document(self._name(path), [path], []) for path in lone]
        found.documents.sort(key=lambda each: (each.name + each.files[0].suffix).split("/"))
        self._tell_namesakes_apart()
        known = (*SUFFIXES, *_NO_DOCUMENTS, Path(f"a{self.suffix}").suffix.lower())
        unknown = (path for path in self.paths if path.suffix.lower() not in known)
        found.unreadable = sorted({*unknown, *found.untaken.values()})
        found.orphans.sort()
        return found

    def _name(self, path: Path) -> str:
        return "/".join((*path.parts[self._depth : -1], path.stem))

    def _pair_images(self) -> None:
        """Pair each image that has a target of its own name. Such an image is never a page of another document."""
        formats: dict[tuple[str, tuple[Path, ...]], list[Path]] = defaultdict(list)
        for path in filter(is_image, self.paths):
            if targets := self._targets_of(path):
                formats[self._name(path), tuple(targets)].append(path)
        self.labelled = {path for paths in formats.values() for path in paths}
        for (name, own), paths in formats.items():
            texts = [path for path in self.whole[plain(name)] if is_text(path)]
            best = self._best([*paths, *texts])
            self._add(Document(name, self._with_pages(best, plain(name)), list(own)), paths)

    def _with_pages(self, path: Path, key: str) -> list[Path]:
        """`memo.png` goes on in `memo_p2.png`. Beside `memo.pdf`, `memo_p1.png` is a page in another format."""
        pages = [each for each in self.pages.get(key, ()) if (page := as_page(each)) and page.is_certain]
        if not pages or not self.labelled.isdisjoint(pages) or not is_image(path):
            return [path]
        numbers = page_numbers(pages)
        if path.suffix.lower() not in WITH_PAGES and min(numbers.values()) == 2:
            return [path, *self._in_order(numbers)]
        if path.suffix.lower() in WITH_PAGES:
            self.used.update(pages)
            if self._best([path, *pages]).suffix.lower() == self.preferred != path.suffix.lower():
                return self._in_order(numbers)
            self.found.copies += pages
        return [path]

    def _text_suffixes(self) -> set[str]:
        """Where the images have their OCR text beside them, a text file without an image is no document."""
        beside, alone = Counter[str](), Counter[str]()
        for key in self.targets:
            files = self.whole.get(key, [])
            counter = beside if any(map(is_image, files)) else alone
            counter.update(path.suffix.lower() for path in files if is_text(path))
        images = len(self.found.documents)
        return {suffix for suffix, count in alone.items() if beside[suffix] <= max(count, images / 2)}

    def _pair_target(self, key: str, text_suffixes: Collection[str]) -> bool:
        document = Document(self.names[key], [], self.targets[key])
        pages, within = self.pages.get(key, []), self.within.get(key, [])
        images = list(filter(is_image, within))
        texts = [path for path in self.whole.get(key, ()) if path.suffix.lower() in text_suffixes]
        if pages and self.used.isdisjoint(pages) and are_pages(pages):
            self._add_pages(document, page_numbers(pages))
        elif texts:
            document.files = [self._best(texts)]
            self._add(document, texts)
        elif images and self.used.isdisjoint(images):
            self._add_folder(document, images)
        elif within and not images and not any(map(self._targets_of, within)):
            self._add_folder(document, within)
        return bool(document.files)

    def _add_folder(self, document: Document, files: list[Path]) -> None:
        """A document's folder holds one file, in one format or more, or its pages, or both."""
        long = [path for path in files if path.suffix.lower() in WITH_PAGES]
        others = [path for path in files if path not in long]
        if len({path.stem for path in files}) == 1:
            document.files = [self._best(files)]
        elif len(long) == 1 and (numbers := numbers_in_folder(others)):
            document.files = long if self._best(files) in long else self._in_order(numbers)
        elif is_image(files[0]) and (numbers := numbers_in_folder(files)):
            self._add_pages(document, numbers)
            return
        else:
            document.files = files
            document.fault = (
                f"it is not plain whether {few_paths(files, self.folder)} are the pages of one document. "
                "If they are, number them alike, as 1.png and 2.png. Move any other file away."
            )
        self._add(document, files)

    def _add_pages(self, document: Document, numbers: dict[Path, int]) -> None:
        document.files = self._in_order(numbers)
        first: dict[int, Path] = {}
        for path, number in numbers.items():
            if first.setdefault(number, path).stem != path.stem:
                document.fault = f"{first[number].name} and {path.name} could each be its page {number}. Keep one."
        if max(first) - min(first) >= len(first):
            self.found.gaps.append(document.name)
        self._add(document, numbers)

    def _in_order(self, numbers: dict[Path, int]) -> list[Path]:
        formats: dict[int, list[Path]] = defaultdict(list)
        for path, number in numbers.items():
            formats[number].append(path)
        return [self._best(formats[number]) for number in sorted(formats)]

    def _best(self, formats: Sequence[Path]) -> Path:
        return min(formats, key=lambda path: self.order.index(path.suffix.lower()))

    def _add(self, document: Document, every_format: Collection[Path]) -> None:
        self.found.documents.append(document)
        self.found.copies += [path for path in every_format if path not in document.files]
        self.used.update(every_format, document.files)

    def _leave(self, key: str) -> None:
        others = [path for path in self.whole.get(key, ()) if path.suffix.lower() == ".xlsx" or _is_unknown(path)]
        for path in self.targets[key]:
            if path in self.schemas or path.name.endswith("schema.json") or path.name == "results.json":
                continue
            self.found.orphans.append(path)
            if others:
                self.found.untaken[path] = others[0]

    def _tell_namesakes_apart(self) -> None:
        """`a.pdf` with `a.pdf.json` and `a.png` with `a.png.json` are two samples, so their ids have the suffix."""
        labelled = [each for each in self.found.documents if each.targets]
        counts = Counter(each.name for each in labelled)
        for document in labelled:
            if counts[document.name] > 1:
                document.name += document.files[0].suffix


def _is_unknown(path: Path) -> bool:
    return path.suffix.lower() not in (*SUFFIXES, *_NO_DOCUMENTS)
