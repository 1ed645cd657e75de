"""The images of a file: one, or one for each page of a PDF or a TIFF."""

import hashlib
import io
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from msop_harness.api import Image, SampleFailed
from msop_harness.api.image import MAX_BYTES, MAX_PIXELS

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".gif", ".bmp", ".pdf")
T = TypeVar("T")
DPI = 150
MAX_PAGES = 200


def images_of(path: Path, dpi: int) -> list[Image]:
    """A file that cannot be read gives one image, which fails with the reason when it is used."""
    kind = path.suffix.lower()
    if kind not in (".pdf", ".tif", ".tiff") or not path.is_file() or path.stat().st_size > MAX_BYTES:
        return [Image.from_file(path)]
    count, render = (_pdf_pages, partial(_pdf_page, dpi=dpi)) if kind == ".pdf" else (_tiff_pages, _tiff_page)
    try:
        if (pages := _guarded(path, count)) > MAX_PAGES or not pages:
            raise SampleFailed(f"{path}: it has {pages} pages, and the limit is 1 to {MAX_PAGES}. Split it.")
    except SampleFailed as error:
        return [Image(str(path), partial(_fail, str(error)))]
    if kind != ".pdf" and pages == 1:
        return [Image.from_file(path)]
    whole = cache(lambda: Image.from_file(path).digest)

    def page(index: int) -> Image:
        return Image(
            f"{path}, page {index + 1}",
            partial(_guarded, path, partial(render, index=index)),
            digest=lambda: hashlib.sha256(f"{whole()} {index} {dpi if kind == '.pdf' else ''}".encode()).hexdigest(),
        )

    return list(map(page, range(pages)))


def _fail(message: str) -> bytes:
    raise SampleFailed(message)


def _guarded(path: Path, read: Callable[[Path], T]) -> T:
    try:
        return read(path)
    except SampleFailed:
        raise
    except Exception as error:  # The decoders raise errors of many types for a damaged or locked file.
        raise SampleFailed(f"{path}: the file cannot be read ({error}). Replace it.") from None


def _pdf_pages(path: Path) -> int:
    import pypdfium2

    with closing(pypdfium2.PdfDocument(path)) as document:
        return len(document)


def _pdf_page(path: Path, index: int, dpi: int) -> bytes:
    import pypdfium2

    with closing(pypdfium2.PdfDocument(path)) as document:
        document.init_forms()  # Else a form's filled fields are blank.
        page = document[index]
        _require_fit(path, page.get_width() * page.get_height() * (dpi / 72) ** 2)
        page.render(scale=dpi / 72).to_pil().convert("RGB").save(buffer := io.BytesIO(), "PNG", compress_level=3)
    return buffer.getvalue()


def _tiff_pages(path: Path) -> int:
    from PIL import Image as pillow

    with pillow.open(path) as file:
        return getattr(file, "n_frames", 1) if file.format == "TIFF" else 1


def _tiff_page(path: Path, index: int) -> bytes:
    from PIL import Image as pillow
    from PIL import ImageOps

    with pillow.open(path, formats=["TIFF"]) as file:
        file.seek(index)
        _require_fit(path, file.width * file.height)
        ImageOps.exif_transpose(file).save(buffer := io.BytesIO(), "TIFF", compression="tiff_lzw")
    return buffer.getvalue()


def _require_fit(path: Path, pixels: float) -> None:
    if pixels > MAX_PIXELS:
        raise SampleFailed(f"{path}: a page is over the limit of {MAX_PIXELS // 10**6} megapixels. Lower dataset.dpi.")
