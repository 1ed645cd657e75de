"""Join the new files that are pages of one document, where the task's own documents have a file for each page."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from msop_harness.core.sample import Sample
from msop_harness.data.rows.document_names import (
    as_page,
    is_called,
    may_be_a_page,
    own_folders,
    pages_in_order,
)


def page_styles(samples: Iterable[Sample]) -> set[str]:
    """Tell how the samples' pages are kept: `named` as `a_p1.png`, `numbered` as `a_1.png`, or in a `folder`."""
    styles = set()
    for sample in samples:
        files = list(dict.fromkeys(image.file for image in sample.images if image.file))
        if len(files) > 1:
            name, page = PurePosixPath(sample.id).name, as_page(files[-1])
            if page and is_called(page.document, name):
                styles.add("named" if page.is_certain else "numbered")
            elif any(folder.name == name for folder in own_folders(files[0])):
                styles.add("folder")
    return styles


def joined(files: Sequence[Path], styles: Collection[str]) -> dict[Path, list[Path]]:
    """Return the documents that consist of several of these files, each under its path without a suffix."""
    groups: dict[Path, list[Path]] = {}
    for file in filter(may_be_a_page, files):
        page = as_page(file)
        if page and ("named" if page.is_certain else "numbered") in styles:
            groups.setdefault(page.document, []).append(file)
        elif "folder" in styles:
            groups.setdefault(own_folders(file)[-1], []).append(file)
    wholes = {file.with_suffix("") for file in files}
    found = {}
    for document, own in groups.items():
        pages = pages_in_order(own, document.name)
        is_whole = len(pages) == len(own) and files_of(pages[0], document.name) == pages
        if is_whole and document not in wholes and (len(pages) > 1 or document not in pages[0].parents):
            found[document] = pages
    return found


def files_of(first: Path, name: str) -> list[Path]:
    """Return all the files of a row of `predict`'s output, which names its first file. Its id names the document."""
    name = PurePosixPath(name).name
    if name in (first.stem, first.name) or not may_be_a_page(first) or not first.is_file():
        return [first]
    pages = pages_in_order(list(filter(may_be_a_page, first.parent.iterdir())), name)
    return pages if pages[:1] == [first] else [first]
