"""Find the images and schemas that a data file names."""

import logging
import re
from functools import lru_cache
from pathlib import Path

from msop_harness.api import JSON, Image
from msop_harness.schemas import load_schema
from msop_harness.schemas.files import read_within

from .pages import SUFFIXES, images_of

log = logging.getLogger(__name__)


class Files:
    def __init__(self, folder: Path, task_folder: Path, *, images: Path | None = None, dpi: int) -> None:
        self.folder = folder
        self.image_folder = images or folder
        self.dpi = dpi
        self.has_pdf = False
        self._within = (folder, task_folder)
        self._warned = False
        self._schema_file = lru_cache(maxsize=64)(self._read_schema)

    def schema(self, cell: JSON) -> JSON:
        """One whose references do not resolve comes back as it is: that is a warning for its sample, not a fault."""
        return self._schema_file(cell) if isinstance(cell, str) else load_schema(cell, self.folder, within=self._within)

    def _read_schema(self, name: str) -> JSON:
        path = self.folder / name.replace("\\", "/")
        return load_schema(read_within(path, self._within), path.parent, within=self._within)

    def images(self, name: str) -> list[Image]:
        """Raises `ValueError` if the name could mean several files."""
        path = self.find(name)
        self.has_pdf = self.has_pdf or path.suffix.lower() == ".pdf"
        return images_of(path, self.dpi)

    def find(self, name: str) -> Path:
        name = name.replace("\\", "/")
        path = self.image_folder / name
        if re.match("[A-Za-z]:/|//", name) and not _is_file(path):  # From another computer: try the path's tails.
            parts = name.split("/")
            tails = (self.image_folder.joinpath(*parts[start:]) for start in range(1, len(parts)))
            if (path := next(filter(_is_file, tails), path)) != self.image_folder / name and not self._warned:
                self._warned = True
                log.warning("%s is not on this computer, so %s is read; and so for other such paths.", name, path)
        if path.suffix.lower() not in SUFFIXES and not _is_file(path):
            named = [Path(f"{path}{case(suffix)}") for suffix in SUFFIXES for case in (str, str.upper)]
            found = list({file.suffix.lower(): file for file in named if _is_file(file)}.values())
            if len(found) > 1:
                raise ValueError(f"{name!r} could be {found[0].name} or {found[1].name}. Write the whole name.")
            path = found[0] if found else path
        return path


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Such as a name that is too long.
        return False
