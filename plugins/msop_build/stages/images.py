"""Find the user's images, and copy them into the build under their digests, so that a label never changes its image."""

import hashlib
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

from msop_build.output.drafts import DraftSample
from msop_build.output.folder import Folder, digest
from msop_build.output.lines import as_lines, read_lines
from msop_harness.api import Context, Dataset, Image, InputError, Sample, SampleFailed, Spec, atomic_path, read_text

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".gif", ".bmp", ".pdf")
_CONVERTED = {".heic": ".jpg", ".heif": ".jpg", ".gif": ".png", ".bmp": ".png"}


def find(root: Path, output: Path) -> dict[str, Path]:
    """Return the images by their ids. An id is the path beneath `root`, without a suffix unless it needs one."""
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder. Correct --images.")
    if root.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{root}: it lies within --output. Choose another --output, such as a folder beside it.")
    files = [
        path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(root).parts)
        and not path.resolve().is_relative_to(output.resolve())
    ]
    if not files:
        raise InputError(f"{root}: it holds no file that ends in {', '.join(SUFFIXES)}. Correct --images.")
    stems = Counter(path.with_suffix("") for path in files)
    names = (path if stems[path.with_suffix("")] > 1 else path.with_suffix("") for path in files)
    return {name.relative_to(root).as_posix(): path for name, path in zip(names, files, strict=True)}


def draw(files: dict[str, Path], limit: int | None, seed: int, folder: Folder) -> dict[str, Path]:
    """Choose up to `limit` images, but at least all those that an earlier build finished.

    Next come those that an earlier build has paid for, and then others at random. The order is by digest, so a larger
    limit keeps the images of a smaller one.
    """
    if limit is None:
        return files
    ended = files.keys() & {draft["id"] for draft in folder.drafts()}
    begun = {line["id"] for line in read_lines(folder.stages / "captions.jsonl", "id")}
    order = sorted(files, key=lambda name: (name not in ended, name not in begun, digest(["limit", seed, name])))
    chosen = set(order[: max(limit, len(ended))])
    return {name: path for name, path in files.items() if name in chosen}


def take_in(name: str, path: Path, pages: Sequence[Image], folder: Folder) -> DraftSample:
    """Copy an image into the build. An existing copy stays as it is, since answers are cached under its digest."""
    with path.open("rb") as file:
        stem, suffix = hashlib.file_digest(file, "sha256").hexdigest()[:20], path.suffix.lower()
    if not (folder.path / "images" / f"{stem}{suffix}").is_file():
        suffix = _CONVERTED.get(suffix, suffix)
    image = f"images/{stem}{suffix}"
    kept = folder.path / image
    if not kept.is_file():
        with suppress(SampleFailed), atomic_path(kept) as partial:  # The stage `images` drops it, and says why.
            _copy(path, list(map(copy, pages)), partial)
    draft = {"id": name, "image": image}
    if (sidecar := path.with_suffix(".txt")).is_file():
        draft["ocr_text"] = read_text(sidecar).strip()
    return draft


def _copy(path: Path, pages: list[Image], place: Path) -> None:
    """A picture is copied without its metadata. A PDF is copied as it is, since `pdf=native` sends the file."""
    from PIL.TiffImagePlugin import AppendingTiffWriter

    if pages[0].read_text:
        shutil.copyfile(path, place)
    elif pages[0].page or path.suffix.lower() in (".tif", ".tiff"):
        with AppendingTiffWriter(str(place), new=True) as tiff:
            while pages:  # Each page's bytes are let go once it is written.
                pages.pop(0).open().save(tiff, "TIFF", compression="tiff_adobe_deflate")
                tiff.newFrame()
    else:
        place.write_bytes(pages[0].clean_copy()[0])


def pages_of(drafts: Sequence[DraftSample], folder: Folder, context: Context) -> dict[str, tuple[Image, ...]]:
    """Read each draft's images through the source that the finished task will use, and return them by id."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = ({"id": each["id"], "image": each["image"], "target": {}} for each in drafts)
        (listing := Path(scratch, "images.jsonl")).write_bytes(as_lines(rows))
        spec = Spec("file", settings={"path": str(listing), "images": str(folder.path.resolve())})
        found = list(context.source(Dataset(spec, {}, None)).samples())
    for each in found:
        if isinstance(each, InputError):
            raise each
    return {each.id: each.images for each in found if isinstance(each, Sample)}
