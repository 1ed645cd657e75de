import asyncio
import io
import random
import threading
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from msop_harness.api import Image, SampleFailed
from msop_harness.commands import run as execute
from msop_harness.images import image, scratch
from msop_harness.images import render_pdf as pdf
from msop_harness.images.loading import Loader, held_bytes, read_digests
from msop_harness.models import connection
from msop_harness.models.limits.byte_limit import ByteLimit
from support.pdfs import pdf_of


def write_noise(name, seed=0):
    PIL.Image.frombytes("RGB", (500, 400), random.Random(seed).randbytes(600_000)).save(name, compress_level=0)


def noisy_task(work, samples):
    for n in range(samples):
        write_noise(f"{n}.png", n)
    return work.task(
        [{"id": n, "image": f"{n}.png", "text": f"sample {n}", "target": {"n": n}} for n in range(samples)]
    )


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(("size", "edge"), [((1001, 750), 250), ((333, 1203), 131), ((1500, 7), 100), ((801, 799), 97)])
def test_a_jpeg_that_is_decoded_small_is_the_same_picture(orientation, size, edge):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 3), dtype=np.uint8)
    (exif := PIL.Image.Exif())[0x0112] = orientation
    PIL.Image.fromarray(pixels).resize(size).save(buffer := io.BytesIO(), "JPEG", quality=95, exif=exif)
    small, whole = (Image("x", buffer.getvalue).open(each) for each in (edge, None))
    whole.thumbnail((edge, edge), PIL.Image.Resampling.LANCZOS)
    assert small.size == whole.size
    assert small.getexif().get(0x0112, 1) == 1
    assert np.abs(np.asarray(small, float) - np.asarray(whole, float)).mean() < (3 if min(small.size) > 1 else 20)


def test_images_and_pages_are_prepared_once_for_all_rows_and_models_and_not_on_the_loop(work, mock, monkeypatch):
    threads = []

    def noted(function):
        return lambda *arguments: threads.append(threading.current_thread()) or function(*arguments)

    monkeypatch.setattr(image, "as_seen", noted(image.as_seen))
    monkeypatch.setattr(pdf, "page_picture", noted(pdf.page_picture))
    monkeypatch.setattr(execute, "thumbnails", lambda *_: ())
    write_noise("a.png")
    Path("a.pdf").write_bytes(pdf_of("text"))
    task = work.task([{"id": 0, "image": ["a.png", "a.pdf"], "text": "sample 0", "target": {"n": 0}}])
    first, second = (f"{mock.model},image_size=460,seed={seed}" for seed in (1, 5))
    assert work.run(task, first, "--model", second, "--decoding", "free,constrained", "--repeats", 2).status == 0
    assert len(mock.calls) == 8
    assert len({str(call.body["messages"]) for call in mock.calls}) == 1
    assert len(threads) == 2
    assert threading.main_thread() not in threads


def test_no_more_bytes_are_in_flight_than_fit(work, mock, monkeypatch):
    monkeypatch.setattr(connection, "BYTES_IN_FLIGHT", 1_300_000)
    monkeypatch.setattr(connection, "LIGHT", 0)
    pair, waiting, counts, answer = threading.Barrier(2, timeout=60), [], [], mock.script

    def script(text):
        waiting.append(text)
        pair.wait()
        mock.closing.wait(0.1)
        counts.append(len(waiting))
        pair.wait()
        waiting.remove(text)
        return answer(text)

    mock.script = script
    assert work.run(noisy_task(work, 6), mock.model).status == 0
    assert max(counts) == 2


def test_a_large_file_is_let_go_and_is_not_sent_once_it_has_changed(tmp_path):
    write_noise(path := tmp_path / "a.png")
    asyncio.run(read_digests(images := [Image.from_file(path)]))
    assert held_bytes(images) == 0
    store = scratch.Scratch(tmp_path)
    (loaded,) = asyncio.run(Loader(store, None).loaded(images)).values()
    assert loaded.encode() == (path.read_bytes(), "image/png")
    assert held_bytes(images) == 0
    write_noise(path, seed=1)
    for edge in (None, 100):
        with pytest.raises(SampleFailed, match="changed during the run"):
            asyncio.run(Loader(store, edge).loaded(images))
    store.close()


def test_a_source_s_own_reader_stays_in_its_thread(tmp_path):
    write_noise(path := tmp_path / "a.png")
    threads, store = [], scratch.Scratch(tmp_path)
    images = [Image("x", lambda: threads.append(threading.current_thread()) or path.read_bytes())]
    asyncio.run(read_digests(images))
    (loaded,) = asyncio.run(Loader(store, 100).loaded(images)).values()
    assert loaded.open(100).size == (100, 80)
    assert threads == [threading.current_thread()]
    store.close()


def test_a_full_scratch_file_begins_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_IN_MEMORY", 4)
    monkeypatch.setattr(scratch, "_MOST_BYTES", 10)
    store, made = scratch.Scratch(tmp_path), []

    def make(key):
        made.append(key)
        return scratch.Encoded(key.encode() * 4, f"image/{key}")

    for key in "ababca":
        assert asyncio.run(store.encoded(key, partial(make, key))) == (key.encode() * 4, f"image/{key}", False)
    assert made == [*"abca"]
    assert not list(tmp_path.iterdir())
    store.close()


def test_the_gate_admits_what_is_too_large_alone_and_forgets_who_gave_up():
    async def main():
        await (gate := ByteLimit(10)).take(4)
        gone, large, last = (asyncio.create_task(gate.take(size)) for size in (9, 50, 1))
        await asyncio.sleep(0)
        gone.cancel()
        gate.give_back(4)
        await large
        await asyncio.sleep(0)
        assert not last.done()
        gate.give_back(50)
        await last

    asyncio.run(main())


OPENS_SLOWLY = """
import asyncio

class Backend:
    def __init__(self, spec, context): ...

    async def __aenter__(self):
        await asyncio.sleep(0)

    async def __aexit__(self, *exception): ...

    async def generate(self, request):
        with open("order", "a") as file:
            print(request.messages[-1].text.partition("sample ")[2].split()[0], file=file)
        return Response("{}")

@hookimpl
def msop_backends():
    return {"opens": Backend}
"""


def test_requests_keep_their_order_whatever_their_images_cost(work, install):
    install("opens", OPENS_SLOWLY)
    write_noise("a.png")
    rows = [{"id": n, "text": f"sample {n}", "target": {"n": n}} for n in range(60)]
    PIL.Image.new("RGB", (9, 9)).save("b.png")
    for n, name in ((2, "b.png"), (30, "a.png")):
        rows[n]["image"] = name
    work.run(work.task(rows), "opens:m")
    assert list(map(int, Path("order").read_text().split())) == list(range(60))
