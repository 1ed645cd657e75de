import io
import random
from pathlib import Path

import pytest
from PIL import Image

from msop_harness.app import thumbnails
from msop_harness.app.thumbnails import EDGE, MOST_BYTES


@pytest.mark.parametrize(("name", "size"), [("n.jpg", (3000, 2000)), ("n.png", (1500, 700)), ("n.jpg", (9000, 12))])
def test_a_thumbnail_of_noise_keeps_its_shape_within_the_limits(work, name, size):
    Image.frombytes("L", size, random.Random(0).randbytes(size[0] * size[1])).save(name)
    result = work.score(work.task([{"id": "a", "image": name, "target": {"n": 1}}]), {"a": "{}"})
    (data,) = (path.read_bytes() for path in (result.folder / "thumbnails").iterdir())
    width, height = Image.open(io.BytesIO(data)).size
    assert len(data) <= MOST_BYTES and 300 < width <= EDGE and height == pytest.approx(width * size[1] / size[0], abs=1)


def test_the_images_lie_beside_the_page_until_the_budget_is_spent(work, monkeypatch):
    for n in range(3):
        Image.frombytes("L", (400, 400), random.Random(n).randbytes(160_000)).save(f"{n}.jpg")
    monkeypatch.setattr(thumbnails, "BUDGET", 2.5 * Path("0.jpg").stat().st_size)
    task = work.task([{"id": n, "image": f"{n}.jpg", "target": {"n": n}} for n in range(3)])
    first = work.score(task, dict.fromkeys(range(3), "{}")).folder
    for folder in (first, work.written("report", first).folder):
        kept = {path.read_bytes() for path in (folder / "pictures").iterdir()}
        assert kept == {Path(f"{n}.jpg").read_bytes() for n in (0, 1)}
        assert len(list((folder / "thumbnails").iterdir())) == 3
