import io
import random

import pytest
from PIL import Image

from msop_harness.runner.thumbnails import EDGE, MOST_BYTES


@pytest.mark.parametrize(("name", "size"), [("n.jpg", (3000, 2000)), ("n.png", (1500, 700)), ("n.jpg", (9000, 12))])
def test_a_thumbnail_of_noise_keeps_its_shape_within_the_limits(work, name, size):
    Image.frombytes("L", size, random.Random(0).randbytes(size[0] * size[1])).save(name)
    result = work.score(work.task([{"id": "a", "image": name, "target": {"n": 1}}]), {"a": "{}"})
    (data,) = (path.read_bytes() for path in (result.folder / "thumbnails").iterdir())
    width, height = Image.open(io.BytesIO(data)).size
    assert len(data) <= MOST_BYTES and 300 < width <= EDGE and height == pytest.approx(width * size[1] / size[0], abs=1)
