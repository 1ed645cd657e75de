"""Pictures for the page's samples: a thumbnail within it and, while the budget lasts, the image beside it."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain
from typing import Any

from msop_harness.base.errors import SampleFailed
from msop_harness.core.sample import Sample
from msop_harness.images.image import Image
from msop_harness.images.pixels import saved
from msop_harness.store.folder import Picture

BUDGET = 200_000_000
"""The bytes of all the larger pictures in a run folder."""
EDGE = 1400
MOST_BYTES = 45_000
_FEW = 40
"""With no more pictures than this, readable thumbnails cost little."""
_SMALL_EDGE = 240
_QUALITIES = (55, 20)
Wanted = Mapping[tuple[str, str], Sequence[str]]
"""The digests of the images that each sample shows, by its task and id."""


def thumbnails(
    samples: Iterable[tuple[str, Sample]], noted: Mapping[str | None, Image], wanted: Wanted
) -> Iterator[Picture]:
    """Picture each wanted image, which is a sample's own or among the `noted`. `samples` come with their tasks."""
    left, room = set(chain.from_iterable(wanted.values())), BUDGET
    are_many = len(left) > _FEW
    shown = (sample for task, sample in samples if (task, sample.id) in wanted)
    own = ((copy(image), True) for sample in shown for image in sample.images)
    others = ((copy(noted[digest]), False) for digest in left & noted.keys() if digest)
    for image, can_zoom in chain(own, others):
        with suppress(SampleFailed):  # The sample's own status tells of a broken image.
            if (digest := image.digest[:16]) not in left:
                continue
            left.remove(digest)
            data, media_type = image.encode()
            is_kept = can_zoom and len(data) <= room
            small = _thumbnail(data, readable=not are_many or (can_zoom and not is_kept))
            if is_kept and small is not data:
                room -= len(data)
                yield Picture(digest, small, data, f".{media_type.partition('/')[2]}")
            else:
                yield Picture(digest, small)


def cleaned(data: bytes) -> bytes:
    """Strip another run folder's picture of the metadata that older ones kept. A damaged one becomes empty."""
    try:
        return Image("a run's picture", partial(bytes, data)).encode()[0]
    except SampleFailed:
        return b""


def _thumbnail(data: bytes, *, readable: bool) -> bytes:
    from PIL import Image as pillow

    picture = pillow.open(io.BytesIO(data))
    if picture.format == "JPEG" and len(data) <= MOST_BYTES:
        return data
    try:
        # A JPEG is decoded at a half, a quarter or an eighth of its size, which costs far less than resampling.
        picture.draft(None, _fitted(picture.size, EDGE // 2 if readable else _SMALL_EDGE))
        picture.load()
        if (factor := math.ceil(max(picture.size) / (EDGE if readable else 2 * _SMALL_EDGE))) > 1:
            return _within_limit(picture.reduce(factor))
        return _within_limit(picture)
    except OSError:  # Damage that only decoding finds must not cost the run its results.
        return b""


def _within_limit(picture: Any) -> bytes:
    """Quality gives way before size does."""
    from PIL import Image as pillow

    for quality in _QUALITIES:
        if len(small := _jpeg(picture, quality)) <= MOST_BYTES:
            break
    while len(small) > MOST_BYTES:
        edge = int(max(picture.size) * 0.95 * (MOST_BYTES / len(small)) ** 0.5)
        picture.thumbnail((edge, edge), pillow.Resampling.BOX)
        small = _jpeg(picture, _QUALITIES[-1])
    return small


def _fitted(size: tuple[int, int], edge: int) -> tuple[int, int]:
    return max(1, size[0] * edge // max(size)), max(1, size[1] * edge // max(size))


def _jpeg(picture: Any, quality: int) -> bytes:
    if len(picture.info.get("icc_profile") or b"") > MOST_BYTES // 4:  # It would leave the pixels no room.
        del picture.info["icc_profile"]
    return saved(picture, "JPEG", quality=quality)
