"""Small pictures for the samples that the page shows."""

import io
from collections.abc import Iterator, Sequence

from msop_harness.api import SampleFailed

from .plan import TaskPlan

EDGE = 900
MOST_BYTES = 45_000
PER_SAMPLE = 4


def thumbnails(plans: Sequence[TaskPlan], wanted: set[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
    """The digest and a JPEG of each image of the `wanted` (task, id) pairs."""
    for plan in plans:
        for _, sample in plan.survey.samples():
            for image in sample.images[:PER_SAMPLE] if (plan.task.name, sample.id) in wanted else ():
                try:
                    picture = image.open(EDGE)
                except SampleFailed:
                    continue
                picture.info.clear()
                while True:
                    picture.save(buffer := io.BytesIO(), "JPEG", quality=60)
                    if buffer.tell() <= MOST_BYTES:
                        break
                    scale = 0.95 * (MOST_BYTES / buffer.tell()) ** 0.5
                    picture.thumbnail((int(max(picture.size) * scale),) * 2)
                yield image.digest[:16], buffer.getvalue()
