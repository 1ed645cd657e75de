"""Where images are read and decoded, and for how long their bytes stay in memory.

A source's own reader may share a handle with the source, so only the event loop's thread calls it. Whole files and
pages are read in any thread, and a large one is held only while a request needs it.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from weakref import WeakValueDictionary

from msop_harness.base.errors import SampleFailed

from .image import Image, encodings, file_size, is_ready_jpeg, kept
from .scratch import Encoded, Scratch, in_thread

LIGHT = 500_000
"""Hashing so many bytes takes less time than waking a thread."""
_PAGE_BYTES = 1_000_000
"""A page is taken to have this size until it has been rendered."""


async def read_digests(images: Sequence[Image]) -> None:
    """Work out the images' digests, the costly ones in a thread. A fault is raised later, by `Image.digest`."""
    file_bytes, heavy = 0, []
    for image in images:
        if kept(image).digest is not None:
            continue
        size = file_size(image) if kept(image).stored is None else None
        file_bytes += size or 0
        if image.page is not None or (size is not None and file_bytes > LIGHT):
            heavy.append(image)
        else:
            with suppress(SampleFailed):
                _ = image.digest
    if heavy:
        await in_thread(partial(_hash, heavy))


def _hash(images: Sequence[Image]) -> None:
    for image in images:
        with suppress(SampleFailed):
            kept(image).digest = copy(image).digest


def held_bytes(images: Sequence[Image]) -> int:
    held = [kept(image).stored or b"" for image in images]
    held += [data for image in images for data, _ in list(encodings(image).values())]
    return sum({id(data): len(data) for data in held}.values())


def likely_bytes(images: Sequence[Image]) -> int:
    return sum(len(kept(image).stored or b"") or file_size(image) or _PAGE_BYTES for image in images)


class Loader:
    """A loader gives one backend its images, with the work of `encode` already done."""

    def __init__(self, scratch: Scratch, max_edge: int | None) -> None:
        self._scratch = scratch
        self._edge = max_edge
        self._in_use: WeakValueDictionary[Image, Image] = WeakValueDictionary()
        """Requests that overlap get the same copy, by which an engine knows their common prompt."""

    async def loaded(self, images: Sequence[Image]) -> dict[Image, Image]:
        """Map each image that needs work to an encoded copy. The bytes are freed when the copies are."""
        wanted = [image for image in dict.fromkeys(images) if not is_ready_jpeg(image, self._edge)]
        if not wanted:
            return {}
        copies = await asyncio.gather(*map(self._loaded, wanted), return_exceptions=True)
        found = {}
        for image, own in zip(wanted, copies, strict=True):
            if isinstance(own, BaseException):
                raise own
            found[image] = own
        return found

    async def _loaded(self, image: Image) -> Image:
        digest = image.digest
        any_thread_can_read = image.page is not None or file_size(image) is not None
        if (own := self._in_use.get(image)) is None:
            own = copy(image)
            if kept(image).stored is not None or not any_thread_can_read:
                kept(own).stored, kept(own).digest = image.stored, digest
            self._in_use[image] = own
        if self._edge not in encodings(own):
            encoded = await self._scratch.encoded((digest, self._edge), partial(self._encode, own, digest))
            if encoded.is_as_stored and kept(own).stored is None:
                kept(own).stored = encoded.data or await in_thread(partial(_unchanged, own, digest))
            encodings(own)[self._edge] = own.stored if encoded.is_as_stored else encoded.data, encoded.media_type
            kept(own).digest = digest
        return own

    def _encode(self, image: Image, digest: str) -> Encoded:
        """Encode the image, without holding on to bytes that can be read again as they are."""
        was_read, stored = kept(image).stored is not None, _unchanged(image, digest)
        data, media_type = image.encode(self._edge)
        if data is stored:
            return Encoded(b"" if image.page is None else data, media_type, is_as_stored=True)
        if not was_read and image.page is None:
            kept(image).stored = None
        return Encoded(data, media_type)


def _unchanged(image: Image, digest: str) -> bytes:
    """Return the stored bytes, if they still have the digest under which the answer will be cached."""
    if image.digest != digest:
        raise SampleFailed(f"{image.name}: the file changed during the run. Run it again.", lasting=False)
    return image.stored
