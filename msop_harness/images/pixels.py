"""A stored picture's pixels, as a viewer shows them."""

from __future__ import annotations

import io
import math
import threading
import warnings
from contextlib import ExitStack
from numbers import Real
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import PIL.Image

MAX_PIXELS = 110_000_000
_SENT_AS_IS = ("JPEG", "MPO", "PNG", "WEBP")
_ORIENTATION = 0x0112
_RESOLUTIONS = (0x011A, 0x011B)


class _Quiet:
    """This silences Pillow while any thread is within. Overlapping `catch_warnings` would restore wrong filters."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._within = 0
        self._filters = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._within:
                self._filters.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"PIL\.|pi_heif|numpy|msop_harness\.images")
            self._within += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._within -= 1
            if not self._within:
                self._filters.close()


QUIET = _Quiet()


def fit_to_send(stored: PIL.Image.Image, max_edge: int | None) -> bool:
    return (
        stored.format in _SENT_AS_IS
        and stored.mode in ("RGB", "L")
        and not stored.has_transparency_data
        and (stored.format == "MPO" or not getattr(stored, "is_animated", False))  # An MPO starts with a whole JPEG.
        and (max_edge is None or max(stored.size) <= max_edge)
        and stored.getexif().get(_ORIENTATION, 1) not in range(2, 9)
        and pixel_height(stored) == 1
    )


def pixel_height(stored: PIL.Image.Image) -> float:
    """Return a pixel's height over its width, which is about 2 for a fax of 204 by 98 dpi.

    A ratio near 1, or past any scanner's, counts as 1.
    """
    info = stored.info
    across, down = info.get("dpi") or info.get("aspect") or info.get("jfif_density") or (1, 1)
    if stored.format == "TIFF" or (across == down and info.get("jfif_unit") not in (1, 2) and "exif" in info):
        stated = [stored.getexif().get(tag) for tag in _RESOLUTIONS]  # Of EXIF's two, Pillow reads only the first.
        if all(stated):
            across, down = stated
        elif stored.format == "TIFF":
            return 1
    try:
        ratio = float(across) / float(down)
    except (TypeError, ValueError, ZeroDivisionError):
        return 1
    return ratio if 1.02 < ratio < 5 or 0.2 < ratio < 0.98 else 1


def as_seen(stored: PIL.Image.Image, max_edge: int | None = None) -> PIL.Image.Image:
    """Return the picture as a viewer shows it, in RGB. Of its metadata, only a colour profile for RGB stays."""
    profile = stored.info.get("icc_profile")
    picture = _upright(stored, max_edge)
    picture.info = {"icc_profile": profile} if isinstance(profile, bytes) and profile[16:20] == b"RGB " else {}
    return picture


def saved(picture: PIL.Image.Image, kind: str, **options: int) -> bytes:
    """Return the bytes of a file that holds a picture from `as_seen`, with its colour profile."""
    picture.save(buffer := io.BytesIO(), kind, icc_profile=picture.info.get("icc_profile"), **options)
    return buffer.getvalue()


def geometry_exif(stored: PIL.Image.Image) -> bytes:
    """Return an EXIF block with only what turns or stretches the picture. It is empty if nothing does."""
    from PIL import Image as pillow

    whole, own = stored.getexif(), pillow.Exif()
    if whole.get(_ORIENTATION) in range(2, 9):
        own[_ORIENTATION] = int(whole[_ORIENTATION])
    if pixel_height(stored) != 1:
        own.update({tag: whole[tag] for tag in _RESOLUTIONS if isinstance(whole.get(tag), Real)})
    return own.tobytes() if own else b""


def _upright(stored: PIL.Image.Image, max_edge: int | None) -> PIL.Image.Image:
    """Turn the picture upright. Oblong pixels are stretched in their coarser direction, so no detail is lost."""
    from PIL import Image as pillow
    from PIL import ImageOps

    tall = 1 if stored.format == "HEIF" else pixel_height(stored)
    if stored.width * stored.height * max(tall, 1 / tall) > MAX_PIXELS:
        raise pillow.DecompressionBombError
    if max_edge and max(stored.size) > max_edge and tall == 1 and stored.format in ("JPEG", "MPO"):
        return _small_jpeg(stored, max_edge)
    if tall != 1 and _is_turned(stored):
        tall = 1 / tall
    ImageOps.exif_transpose(stored, in_place=True)
    picture = _to_rgb(stored)
    if tall != 1:
        size = round(picture.width * max(1, 1 / tall)), round(picture.height * max(1, tall))
        picture = picture.resize(size, pillow.Resampling.BICUBIC)
    if max_edge:
        picture.thumbnail((max_edge, max_edge), pillow.Resampling.LANCZOS)
    return picture


def _is_turned(stored: PIL.Image.Image) -> bool:
    return stored.getexif().get(_ORIENTATION) in range(5, 9)


def _small_jpeg(stored: PIL.Image.Image, max_edge: int) -> PIL.Image.Image:
    """Shrink a JPEG, decoding it at a half, a quarter or an eighth of its size where that is still enough."""
    from PIL import Image as pillow
    from PIL import ImageOps

    if _is_turned(stored):
        height, width = _shrunk_size(stored.height, stored.width, max_edge)
    else:
        width, height = _shrunk_size(stored.width, stored.height, max_edge)
    drafted = stored.draft(None, (width, height))
    whole = stored if stored.mode == "RGB" else stored.convert("RGB")
    picture = whole.resize((width, height), pillow.Resampling.LANCZOS, drafted[1] if drafted else None, reducing_gap=2)
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _shrunk_size(width: int, height: int, edge: int) -> tuple[int, int]:
    """Return the size that `thumbnail` gives: of the two nearest, the one whose shape is closer."""
    shape = width / height
    short = edge * shape if shape <= 1 else edge / shape
    sizes = [(n, edge) if shape <= 1 else (edge, n) for n in (max(1, math.floor(short)), math.ceil(short))]
    return min(sizes, key=lambda size: abs(shape - size[0] / size[1]))


def _to_rgb(picture: PIL.Image.Image) -> PIL.Image.Image:
    from PIL import Image as pillow

    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion clips deep greys to white.
        import numpy as np

        grey = np.asarray(picture, dtype=np.float32)
        peak = float(grey.max())
        white = 65535 if ";16" in picture.mode else next((top for top in (1, 255, 65535) if peak <= top), peak)
        picture = pillow.fromarray((grey.clip(0) * (255 / white)).round().astype(np.uint8))
    if picture.has_transparency_data:
        picture = pillow.alpha_composite(pillow.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
