"""Tell from a file's name whether it is a text document, or a page of a longer document."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msop_harness.images.pages import SUFFIXES

TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".xml", ".csv", ".tsv")
WITH_PAGES = (".pdf", ".tif", ".tiff")
SIDES = {"front": 1, "recto": 1, "back": 2, "verso": 2}
_FOLDERS_OF_PAGES = ("pages", "images", "img", "scans")
_OF_ALL = r"(?:[ _-]?of[ _-]?\d+)?"
_NAMED_PAGE = re.compile(rf"(.+?)(?:[ ._-]+\(?|(?<=\d))(?:page|pg|p|seite)[ ._-]?(\d+){_OF_ALL}\)?", re.IGNORECASE)
_SIDE = re.compile(rf"(.+?)[ ._-]+({'|'.join(SIDES)})", re.IGNORECASE)
_NUMBERED = re.compile(rf"(.+?)[ ._-]+\(?(\d+){_OF_ALL}\)?", re.IGNORECASE)


@dataclass(frozen=True)
class Page:
    document: Path
    """This is the path of the document that the file would be a page of, without a suffix."""
    number: int
    is_certain: bool
    """The name says that it is a page, as `memo_p2` does and `memo_2` does not."""


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_text(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES


def as_page(path: Path) -> Page | None:
    """Read a name such as `memo_p2.png`, `memo-page-02.png`, `memo_back.png` or `memo_2.png`."""
    if found := _NAMED_PAGE.fullmatch(path.stem):
        return Page(path.parent / found[1], int(found[2]), is_certain=True)
    if found := _SIDE.fullmatch(path.stem):
        return Page(path.parent / found[1], SIDES[found[2].lower()], is_certain=True)
    if found := _NUMBERED.fullmatch(path.stem):
        return Page(path.parent / found[1], int(found[2]), is_certain=False)
    return None


def own_folders(path: Path) -> list[Path]:
    """Return the folders that could be named for this file's document, as `memo` is for `memo/pages/1.png`."""
    return list(path.parents[:2]) if path.parent.name.lower() in _FOLDERS_OF_PAGES else [path.parent]


def page_numbers(paths: Iterable[Path]) -> dict[Path, int]:
    return {path: page.number for path in paths if (page := as_page(path))}


def are_pages(paths: Sequence[Path]) -> bool:
    """Bare numbers are pages only if they start at 0 or 1, which `tax_2023` and `tax_2024` do not."""
    pages = [page for path in paths if (page := as_page(path))]
    return all(page.is_certain for page in pages) or min(page.number for page in pages) <= 1


def numbers_in_folder(paths: Sequence[Path]) -> dict[Path, int]:
    """Number files whose names differ in one number alone, or that are named as sides. Any others get none."""
    if all(path.stem.lower() in SIDES for path in paths):
        return {path: SIDES[path.stem.lower()] for path in paths}
    parts = [re.split(r"(\d+)", path.stem) for path in paths]
    if len({tuple(each[::2]) for each in parts}) > 1 or len(parts[0]) == 1:
        return page_numbers(paths) if all(map(as_page, paths)) and _share_a_document(paths) else {}
    differing = [n for n in range(1, len(parts[0]), 2) if len({each[n] for each in parts}) > 1] or [-2]
    if len(differing) > 1:
        return {}
    return {path: int(each[differing[0]]) for path, each in zip(paths, parts, strict=True)}


def _share_a_document(paths: Sequence[Path]) -> bool:
    return len({page.document for path in paths if (page := as_page(path))}) == 1


def pages_in_order(files: Sequence[Path], name: str) -> list[Path]:
    """Among the files of one folder, find the pages of the document `name`. If their order is in doubt, find none."""
    named = [file for file in files if (page := as_page(file)) and is_called(page.document, name)]
    numbers = {}
    if named and are_pages(named):
        numbers = page_numbers(named)
    elif files and any(folder.name == name for folder in own_folders(files[0])):
        numbers = numbers_in_folder(files) if len(files) > 1 else {files[0]: 1}
    return sorted(numbers, key=numbers.__getitem__) if len(set(numbers.values())) == len(numbers) else []


def is_called(document: Path, name: str) -> bool:
    return name == document.name or (is_image(document) and name == document.stem)


def may_be_a_page(file: Path) -> bool:
    return is_image(file) and file.suffix.lower() not in WITH_PAGES and not file.name.startswith(".")
