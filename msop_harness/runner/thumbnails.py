"""Small pictures for the samples that the page shows."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import starmap
from typing import Any

from msop_harness.api import Image, Sample, SampleFailed, Unsupported

from .plan import TaskPlan

EDGE = 1400
MOST_BYTES = 45_000
PER_SAMPLE = 4
_QUALITIES = (55, 20)
_THREADS = 2


def thumbnails(plans: Sequence[TaskPlan], wanted: set[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
    """The digest and a JPEG of each image of the `wanted` (task, id) pairs."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[tuple[str, Future[bytes]]] = deque()
        for digest, data in _encoded(plans, wanted):
            pending.append((digest, pool.submit(_small, data)))
            if len(pending) > _THREADS:
                yield _finished(*pending.popleft())
        yield from starmap(_finished, pending)


def _finished(digest: str, work: Future[bytes]) -> tuple[str, bytes]:
    return digest, work.result()


def _encoded(plans: Sequence[TaskPlan], wanted: set[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
    seen = set()
    for plan in plans:
        for _, sample in plan.survey.samples():
            for image in _pictures(plan, sample) if (plan.task.name, sample.id) in wanted else ():
                with suppress(SampleFailed):  # The sample's own status tells of a broken image.
                    if image.digest not in seen:
                        seen.add(image.digest)
                        yield image.digest[:16], image.encode()[0]


def _pictures(plan: TaskPlan, sample: Sample) -> Iterator[Image]:
    """Its own, and the first of each example that was retrieved for it."""
    yield from sample.images[:PER_SAMPLE]
    for approach in plan.approaches:
        with suppress(SampleFailed, Unsupported):
            yield from [each.shown[0] for each in approach.request(sample).retrieved if each.shown][:PER_SAMPLE]


def _small(data: bytes) -> bytes:
    from PIL import Image as pillow

    picture = pillow.open(io.BytesIO(data))
    if picture.format == "JPEG" and len(data) <= MOST_BYTES and not picture.getexif():
        return data
    try:
        pixels = picture.width * picture.height
        picture.draft(None, _fitted(picture.size, EDGE // 2))
        picture.load()
        if max(picture.size) > EDGE:
            picture.thumbnail((EDGE * 3 // 4,) * 2, pillow.Resampling.HAMMING, reducing_gap=1)
        # Resampling costs several times as much as encoding, so quality gives way before size does.
        heavy = picture.format == "JPEG" and len(data) * picture.width * picture.height > 1.5 * MOST_BYTES * pixels
        for quality in _QUALITIES[heavy:]:
            if len(small := _jpeg(picture, quality)) <= MOST_BYTES:
                return small
        while len(small) > MOST_BYTES:
            edge = int(max(picture.size) * 0.95 * (MOST_BYTES / len(small)) ** 0.5)
            picture.thumbnail((edge, edge), pillow.Resampling.BOX)
            small = _jpeg(picture, _QUALITIES[-1])
    except OSError:  # Damage that only decoding finds must not cost the run its results.
        return b""
    return small


def _fitted(size: tuple[int, int], edge: int) -> tuple[int, int]:
    return max(1, size[0] * edge // max(size)), max(1, size[1] * edge // max(size))


def _jpeg(picture: Any, quality: int) -> bytes:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=quality, optimize=True, comment=b"")
    return buffer.getvalue()
