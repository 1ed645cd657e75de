"""Make samples for `predict` of files that have no labels."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msop_harness.base.codec import digest
from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text
from msop_harness.core.sample import Sample
from msop_harness.data.messages import first_few
from msop_harness.data.rows.document_names import is_text
from msop_harness.data.rows.listing import files_beneath
from msop_harness.data.rows.named_files import NamedFiles
from msop_harness.images.pages import SUFFIXES, PageSettings

from .page_files import files_of, joined, page_styles

_PLAIN_TEXTS = (".txt", ".md")
_MOST_NAMED = 30
log = logging.getLogger(__name__)


class Inputs:
    def __init__(
        self, paths: Sequence[Path], like: Sample, settings: PageSettings, labelled: Sequence[Sample] = (),
        output: Path | None = None,
    ) -> None:  # fmt: skip
        """The sample `like` gives the schema and the instruction. `labelled` shows what kinds of file are documents."""
        self._like, self._reader = like, NamedFiles(Path(), Path(), settings)
        has_texts = any(not sample.images for sample in labelled)
        names: dict[Path, tuple[Path, Path]] = {}
        left_out: dict[Path, tuple[Path, str]] = {}
        for path in paths:
            for file, why in _files(path, output, has_texts=has_texts):
                if why:
                    left_out[file.resolve()] = file, why
                else:
                    name = file.relative_to(path) if path.is_dir() else Path(file.name)
                    names.setdefault(file.resolve(), (file, name))
        _tell([each for file, each in left_out.items() if file not in names])
        if not names:
            raise InputError(f"--inputs: there is no image, PDF or text in {', '.join(map(str, paths))}.")
        forms = list(_forms(dict(names.values()), page_styles(labelled)))
        taken = Counter(each for own in forms for each in set(own))
        self.files = {next((each for each in own if taken[each] == 1), own[-1]).as_posix(): own[-1] for own in forms}
        """A file's id is its name without the suffix, unless more is needed to tell files apart."""

    def samples(self) -> Iterator[Sample]:
        for name, file in self.files.items():
            sample = replace(self._like, id=name, place=str(file))
            if is_text(file):
                yield replace(sample, text=read_text(file))
            else:
                yield replace(sample, images=tuple(self._reader.pages_of_all(files_of(file, name))))


def _forms(names: dict[Path, Path], styles: Collection[str]) -> Iterator[tuple[Path, ...]]:
    """Yield the ids that each document could have, the shortest first, and last its file or its first page."""
    documents = joined(list(names), styles)
    firsts = {pages[0]: document for document, pages in documents.items()}
    later = {page for pages in documents.values() for page in pages[1:]}
    if later:
        example = next(pages for pages in documents.values() if len(pages) > 1)
        shown = first_few([page.name for page in example], 4)
        log.info("Files are joined as the pages of one document, as the task's own are. One is %s.", shown)
    for file, name in names.items():
        if document := firsts.get(file):
            above = name.parts[: -len(file.relative_to(document.parent).parts)]
            yield Path(*above, document.name), document, file
        elif file not in later:
            yield name.with_suffix(""), name, file


def inputs_digest(file: Path, name: str) -> str | None:
    """Return the digest that a correction has as `inputs` for this row, or `None` if its file cannot be read."""
    try:
        if is_text(file):
            return digest([read_text(file)])[:16]
        return digest([None, *map(_file_digest, files_of(file, name))])[:16]
    except (InputError, OSError, ValueError):
        return None


def _file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _files(path: Path, output: Path | None, *, has_texts: bool) -> Iterator[tuple[Path, str | None]]:
    """Yield each file, with the reason if it is left out."""
    if not path.exists():
        raise InputError(f"--inputs: there is no file or folder {path}. Correct the path.")
    found = list(files_beneath(path)) if path.is_dir() else [path]
    images = [each for each in found if each.suffix.lower() in SUFFIXES]
    stems = {*images, *(each.with_suffix("") for each in images)}
    for file in found:
        if output and file.resolve() == output.resolve():
            continue
        if not is_text(file):
            yield file, None if file.suffix.lower() in SUFFIXES or file == path else "they are no image, PDF or text"
        elif file.with_suffix("") in stems:
            yield file, "each belongs to the image or PDF of its name"
        elif images and not has_texts and file.suffix.lower() not in _PLAIN_TEXTS:
            yield file, "the task has no text documents and --inputs does not name them one by one"
        else:
            yield file, None if read_text(file).strip() else "they are empty"


def _tell(left_out: Sequence[tuple[Path, str]]) -> None:
    for reason in dict.fromkeys(why for _, why in left_out):
        files = [str(file) for file, why in left_out if why == reason]
        log.warning("These files are left out, as %s: %s.", reason, first_few(files, _MOST_NAMED))
