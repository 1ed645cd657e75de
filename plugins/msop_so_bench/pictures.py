"""The conversions that the official layout applies to some sources' images."""

import io
import math
from collections.abc import Sequence

from PIL import Image

_CELL = (800, 600)
_MARGIN = 20


def as_jpeg(data: bytes) -> bytes:
    return _saved(Image.open(io.BytesIO(data)).convert("RGB"), "JPEG")


def collage(charts: Sequence[bytes], name: str) -> bytes:
    """Lay up to three charts out in a row, four as two by two, and more in rows of three."""
    pictures = [_shrunk(Image.open(io.BytesIO(data)).convert("RGB")) for data in charts]
    columns = 2 if len(pictures) == 4 else min(len(pictures), 3)
    rows = math.ceil(len(pictures) / columns)
    width, height = max(each.width for each in pictures), max(each.height for each in pictures)
    sheet = Image.new("RGB", (columns * (width + _MARGIN) + _MARGIN, rows * (height + _MARGIN) + _MARGIN), "white")
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        left = _MARGIN + column * (width + _MARGIN) + (width - picture.width) // 2
        top = _MARGIN + row * (height + _MARGIN) + (height - picture.height) // 2
        sheet.paste(picture, (left, top))
    return _saved(sheet, "PNG" if name.endswith(".png") else "JPEG")


def _shrunk(picture: Image.Image) -> Image.Image:
    scale = min(_CELL[0] / picture.width, _CELL[1] / picture.height)
    if scale >= 1:
        return picture
    return picture.resize((int(picture.width * scale), int(picture.height * scale)), Image.Resampling.LANCZOS)


def _saved(picture: Image.Image, kind: str) -> bytes:
    picture.save(buffer := io.BytesIO(), kind, quality=95)
    return buffer.getvalue()
