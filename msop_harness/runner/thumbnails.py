"""Small pictures for the samples that the page shows."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import starmap

from msop_harness.api import Image, Sample, SampleFailed, Unsupported

from .plan import TaskPlan

EDGE = 900
MOST_BYTES = 45_000
PER_SAMPLE = 4
_THREADS = 4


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
    edge = min(EDGE, max(picture.size))
    while True:
        try:
            picture.thumbnail((edge, edge), pillow.Resampling.HAMMING, reducing_gap=1)
            picture.save(buffer := io.BytesIO(), "JPEG", quality=55, comment=b"")
        except OSError:  # Damage that only decoding finds must not cost the run its results.
            return b""
        if buffer.tell() <= MOST_BYTES:
            return buffer.getvalue()
        edge = int(edge * 0.95 * (MOST_BYTES / buffer.tell()) ** 0.5)
