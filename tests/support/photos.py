"""Pictures that hold what a camera or an editor adds. All of it has the word SECRET."""

import io
import random
import zlib

from PIL import Image, ImageCms

SECRET = b"SECRET"
VIDEO = b"\0\0\0\x18ftypmp42 SECRET \xff\xd9"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def scene(seed=0, size=(96, 64)):
    return Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(192)).resize(size)


def saved(picture, kind, **options):
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def segment(marker, content):
    return bytes((0xFF, marker)) + (len(content) + 2).to_bytes(2) + content


def png_chunk(kind, content):
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def photo(kind="JPEG", picture=None, orientation=1, **options):
    exif = Image.Exif()
    exif.update({0x013B: "SECRET owner", 0x0112: orientation})
    if kind != "TIFF":
        exif.get_ifd(0x8825).update({1: "N", 27: SECRET})
    options = {"exif": exif.tobytes(), "xmp": b"<x>SECRET</x>", "comment": SECRET, "icc_profile": PROFILE} | options
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.from_pillow(picture or scene()).save(buffer := io.BytesIO(), **options)
        return buffer.getvalue()
    return saved(picture or scene(), kind, **options) + VIDEO
