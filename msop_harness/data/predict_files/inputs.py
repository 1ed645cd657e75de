"""Make samples for `predict` of files that have no labels."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msop_harness.base.codec import digest
from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text
from msop_harness.core.sample import Sample
from msop_harness.data.messages import first_few
from msop_harness.data.rows.listing import files_beneath
from msop_harness.images.pages import SUFFIXES, PageSettings, images_of

_TEXTS = (".txt", ".md")
_MOST_NAMED = 30
log = logging.getLogger(__name__)


class Inputs:
    def __init__(self, paths: Sequence[Path], like: Sample, settings: PageSettings) -> None:
        """The sample `like` gives the schema and the instruction."""
        self._like, self._settings = like, settings
        names: dict[Path, tuple[Path, Path]] = {}
        left_out: dict[Path, tuple[Path, str]] = {}
        for path in paths:
            for file, why in _files(path):
                if why:
                    left_out[file.resolve()] = file, why
                else:
                    name = file.relative_to(path) if path.is_dir() else Path(file.name)
                    names.setdefault(file.resolve(), (file, name))
        _tell([each for file, each in left_out.items() if file not in names])
        if not names:
            raise InputError(f"--inputs: there is no image, PDF or text in {', '.join(map(str, paths))}.")
        forms = [(name.with_suffix(""), name, file) for file, name in names.values()]
        taken = Counter(each for own in forms for each in set(own))
        self.files = {next((each for each in own if taken[each] == 1), own[-1]).as_posix(): own[-1] for own in forms}
        """A file's id is its name without the suffix, unless more is needed to tell files apart."""

    def samples(self) -> Iterator[Sample]:
        for name, file in self.files.items():
            sample = replace(self._like, id=name, place=str(file))
            if _is_text(file):
                yield replace(sample, text=read_text(file))
            else:
                yield replace(sample, images=tuple(images_of(file, self._settings)))


def inputs_digest(file: Path) -> str | None:
    """Return the digest that a correction has as `inputs` for this file, or `None` if it cannot be read."""
    try:
        if _is_text(file):
            return digest([read_text(file)])[:16]
        with file.open("rb") as stream:
            return digest([None, hashlib.file_digest(stream, "sha256").hexdigest()])[:16]
    except (InputError, OSError, ValueError):
        return None


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in _TEXTS


def _files(path: Path) -> Iterator[tuple[Path, str | None]]:
    """Yield each file, with the reason if it is left out."""
    if not path.exists():
        raise InputError(f"--inputs: there is no file or folder {path}. Correct the path.")
    found = list(files_beneath(path)) if path.is_dir() else [path]
    images = [each for each in found if each.suffix.lower() in SUFFIXES]
    stems = {*images, *(each.with_suffix("") for each in images)}
    for file in found:
        if not _is_text(file):
            yield file, None if file.suffix.lower() in SUFFIXES or file == path else "they are no image, PDF or text"
        elif file.with_suffix("") in stems:
            yield file, "each belongs to the image or PDF of its name"
        else:
            yield file, None if read_text(file).strip() else "they are empty"


def _tell(left_out: Sequence[tuple[Path, str]]) -> None:
    for reason in dict.fromkeys(why for _, why in left_out):
        files = [str(file) for file, why in left_out if why == reason]
        log.warning("These files are left out, as %s: %s.", reason, first_few(files, _MOST_NAMED))
