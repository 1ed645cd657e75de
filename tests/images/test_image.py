import base64
import hashlib
import io

import numpy as np
import pytest
from PIL import Image as Pillow

from msop_harness.api import Image, SampleFailed


def saved(picture, kind, **options):
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def sent(data, max_edge=None):
    content, media_type = Image("x", lambda: data).encode(max_edge)
    picture = Pillow.open(io.BytesIO(content))
    assert media_type == Pillow.MIME[picture.format]
    return picture


def test_a_plain_image_is_sent_as_it_is():
    data = saved(Pillow.new("RGB", (60, 20)), "JPEG")
    assert Image("scan.png", lambda: data).encode() == (data, "image/jpeg")


def test_a_turned_photo_is_turned_once():
    exif = Pillow.Exif()
    exif[0x0112] = 6
    data = saved(Pillow.new("RGB", (60, 20)), "JPEG", exif=exif)
    assert sent(data).size == Image("x", lambda: data).open().size == (20, 60)
    assert 0x0112 not in sent(data).getexif()


def test_cmyk_and_deep_grey_arrive_with_8_bits():
    assert sent(saved(Pillow.new("CMYK", (8, 8)), "JPEG")).mode == "RGB"
    gradient = Pillow.fromarray(np.array([[0, 32896, 65535]], dtype=np.uint16))
    assert np.asarray(sent(saved(gradient, "PNG")))[0, :, 0].tolist() == [0, 128, 255]


def test_transparency_becomes_white():
    assert sent(saved(Pillow.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG")).getpixel((0, 0)) == (255, 255, 255)


def test_an_image_is_shrunk_but_never_enlarged():
    data = saved(Pillow.new("RGB", (200, 100)), "PNG")
    assert (sent(data, 50).size, sent(data, 500).size) == ((50, 25), (200, 100))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_cut_off_file_fails(kind):
    data = saved(Pillow.effect_noise((200, 200), 60), kind)
    with pytest.raises(SampleFailed, match="damaged"):
        sent(data[: len(data) // 2])


@pytest.mark.parametrize("content", [b"", b"password=1"])
def test_what_is_no_image_is_never_sent(work, mock, content):
    task = work.task([{"id": "bad", "image": "b.png", "instruction": "sample 0", "target": {"n": 0}}])
    (work.path / "b.png").write_bytes(content)
    result = work.run(task, mock.model)
    assert (result.status, result.rows[0]["failed"], mock.calls) == (1, 1, [])
    assert "sample bad" in result.err
    assert "b.png" in result.err


def test_the_request_holds_the_file_s_bytes(work, mock):
    work.run(work.task(1), mock.model)
    url = mock.calls[0].body["messages"][0]["content"][0]["image_url"]["url"]
    assert url == "data:image/png;base64," + base64.b64encode((work.path / "a.png").read_bytes()).decode()


@pytest.mark.parametrize(
    ("dpi", "exif_dpi", "stretched"),
    [((0, 0), None, False), ((200, 200), None, False), ((204, 98), None, True), ((0, 0), (204, 98), True)],
)
def test_only_a_stretched_jpeg_has_another_digest_than_its_bytes(dpi, exif_dpi, stretched):
    (exif := Pillow.Exif()).update(dict(zip((0x011A, 0x011B), exif_dpi or (), strict=False)))
    data = saved(Pillow.new("RGB", (60, 20)), "JPEG", dpi=dpi, exif=exif if exif_dpi else b"")
    image = Image("x", lambda: data)
    assert (image.digest != hashlib.sha256(data).hexdigest()) == (image.open().size != (60, 20)) == stretched
