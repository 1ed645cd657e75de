"""Tell from a file's name whether it is a text document, or a page of a longer document."""

import re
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
