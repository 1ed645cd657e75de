"""Take the metadata out of a JPEG, PNG or WebP file without decoding it, so that no pixel changes.

Each format has a list of what is kept: what a decoder needs, and the colour profile. Everything else is left out,
whether we know it or not, and so are the bytes after the picture's end.
"""

import re
from collections.abc import Iterator

JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
"""Within a scan, 0xFF is followed only by 0x00 or by a restart marker. Before a marker it may be repeated."""
_SCAN, _END, _JFIF, _EXIF, _PROFILE, _ADOBE, _COMMENT = 0xDA, 0xD9, 0xE0, 0xE1, 0xE2, 0xEE, 0xFE
_TABLES_AND_FRAMES = {*range(0xC0, 0xC8), *range(0xC9, 0xD0), 0xDB, 0xDC, 0xDD}
_APPLICATIONS = range(0xE0, 0xF0)

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_KEPT = {b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"pHYs", b"sBIT", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP"}

_WEBP_PIXELS = {b"VP8 ", b"VP8L"}
_WEBP_KEPT = {b"ICCP", b"ALPH", *_WEBP_PIXELS}
_WEBP_KEPT_FLAGS = 0x30
"""These flags of the header announce a colour profile and transparency."""


class _Irregular(Exception):
    pass


def without_metadata(data: bytes, exif: bytes = b"") -> bytes | None:
    """Return the file with only its picture, which is `data` itself if it holds no more. A JPEG gets `exif` as its own.

    The result is `None` for another format, or if the picture's end cannot be found. Encode the pixels anew then.
    """
    if data.startswith(JPEG_START):
        parts = _jpeg(data, exif)
    elif data.startswith(_PNG_START):
        parts = _png(data)
    elif data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        parts = _webp(data)
    else:
        return None
    try:
        cleaned = b"".join(parts)
    except _Irregular:
        return None
    return data if cleaned == data else cleaned


def _jpeg(data: bytes, exif: bytes) -> Iterator[bytes | memoryview]:
    yield JPEG_START
    view, has_scan, found = memoryview(data), False, _MARKER.search(data, 2)
    while found:
        start, marker = found.start(), found[0][1]
        if marker == _END and has_scan:
            yield _JPEG_END
            return
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        content = data[start + 4 : min(end, start + 16)]  # Its first 12 bytes.
        found = _MARKER.search(data, end)
        if exif and marker in _TABLES_AND_FRAMES:
            yield _segment(_EXIF, exif)
            exif = b""
        if marker == _SCAN and found:
            has_scan = True
            yield view[start : found.start()]
        elif marker in _TABLES_AND_FRAMES or (marker == _PROFILE and content == b"ICC_PROFILE\0"):
            yield view[start:end]
        elif marker == _JFIF and content[:5] == b"JFIF\0":  # The two zeros are the size of its thumbnail.
            yield _segment(marker, content + b"\0\0")
        elif marker == _ADOBE and content[:5] == b"Adobe":  # It says how the colours are encoded.
            yield _segment(marker, content)
        elif marker not in _APPLICATIONS and marker != _COMMENT:
            break
    raise _Irregular


def _segment(marker: int, content: bytes) -> bytes:
    return bytes((0xFF, marker)) + (len(content) + 2).to_bytes(2) + content


def _png(data: bytes) -> Iterator[bytes | memoryview]:
    yield _PNG_START
    view, start = memoryview(data), len(_PNG_START)
    while (kind := data[start + 4 : start + 8]) != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise _Irregular
        if kind in _PNG_KEPT:
            yield view[start:end]
        start = end
    yield _PNG_END


def _webp(data: bytes) -> Iterator[bytes | memoryview]:
    chunks, start, kind = [], 12, b""
    while kind not in _WEBP_PIXELS:  # Only metadata follows the pixels.
        kind, size = data[start : start + 4], int.from_bytes(data[start + 4 : start + 8], "little")
        if start + 8 + size > len(data):
            raise _Irregular
        if kind == b"VP8X" and size == 10:
            flags = bytes((data[start + 8] & _WEBP_KEPT_FLAGS, 0, 0, 0))
            chunks.append(data[start : start + 8] + flags + data[start + 12 : start + 18])
        elif kind in _WEBP_KEPT:
            chunks.append(data[start : start + 8 + size] + bytes(size % 2))
        start += 8 + size + size % 2
    yield b"RIFF" + (4 + sum(map(len, chunks))).to_bytes(4, "little") + b"WEBP"
    yield from chunks
