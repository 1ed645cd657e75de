import json
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

from msop_ocr.rapid import in_lines
from support.hosts import lay_out, msop_files, msop_row, picture
from support.pdfs import pdf_of

ENGINE = """
class Size:
    def __init__(self, spec, context): self.identity = dict(spec.settings)
    def read(self, image):
        with open("read.log", "a") as log: log.write("x")
        return f"width {image.open().width}"

@hookimpl
def msop_ocr_engines(): return {"size": Size}
"""


def sent(call):
    content = call.body["messages"][-1]["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return sum(part["type"] == "image_url" for part in parts), "".join(part.get("text", "") for part in parts)


@pytest.mark.extras
def test_the_real_engine_s_text_replaces_the_image_or_joins_it(work, mock):
    receipt = Image.new("RGB", (640, 200), "white")
    for place, words in (((20, 20), "Corner Cafe"), ((20, 110), "Total"), ((460, 114), "6.25")):
        ImageDraw.Draw(receipt).text(place, words, "black", ImageFont.load_default(44))
    receipt.save("r.png")
    task = work.task([{"id": "r", "image": "r.png", "instruction": "sample 0", "target": {"n": 0}}])
    strategies = ("--strategy=zero_shot", "--strategy=ocr", "--strategy=ocr,image=true")
    result = work.run(task, mock.model, *strategies, "--concurrency", 1)
    assert result.status == 0, result.err
    assert len({row["strategy"] for row in result.rows}) == 3, result.err
    seen = [(images, "Corner Cafe\nTotal 6.25" in text) for images, text in map(sent, mock.calls)]
    assert seen == [(1, False), (0, True), (1, True)]


def test_the_data_s_own_text_comes_first_and_an_engine_reads_each_image_once(work, mock, install):
    install("size", ENGINE)
    work.task()
    Path("bad.png").write_text("no image")
    cells = [{"ocr_text": "its own"}, {}, {}, {"ocr_text": None}, {"image": "bad.png"}]
    task = work.task(
        [{"id": n, "image": "a.png", "instruction": f"sample {n}", "target": {"n": n}} | c for n, c in enumerate(cells)]
    )
    result = work.run(task, mock.model, "--strategy", "ocr,engine=size", "--concurrency", 1)
    assert [line["status"] for line in result.lines] == ["ok"] * 4 + ["failed"]
    texts = [sent(call)[1] for call in mock.taken()]
    assert "its own" in texts[0]
    assert "width" not in texts[0]
    assert all("width 32" in text for text in texts[1:])
    Path("read.log").write_text("")
    work.run(task, mock.model, "--strategy", "ocr,engine=size", "--limit", 4)
    assert Path("read.log").read_text() == ""
    assert not mock.calls
    work.run(task, mock.model, "--strategy", 'ocr,engine="size,language=de"', "--limit", 4)
    assert Path("read.log").read_text() == "x"


def test_a_prompt_with_no_place_for_text_still_gets_it(work, mock, install):
    install("size", ENGINE)
    work.run(work.task(1, prompt="Do {{ instruction }}"), mock.model, "--strategy", "ocr,engine=size")
    assert sent(mock.calls[0]) == (0, "The text in the image, as OCR read it:\nwidth 32\n\nDo sample 0")


@pytest.mark.extras
@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        ("ocr,engine=rapid", "Did you mean 'rapidocr'"),
        ("ocr,imge=true", "Did you mean 'image'"),
        ('ocr,engine="rapidocr,config=gone.yaml"', "there is no file gone.yaml"),
    ],
)
def test_a_wrong_setting_is_found_before_a_request(work, mock, strategy, words):
    result = work.run(work.task(), mock.model, "--strategy", strategy)
    assert result.status == 2
    assert words in result.err
    assert not mock.calls


def test_a_sample_of_which_nothing_would_be_sent_fails(work, mock):
    work.task()
    task = work.task([{"image": "a.png", "ocr_text": " ", "instruction": "sample 0", "target": {"n": 0}}])
    result = work.run(task, mock.model, "--strategy", "ocr", "--strategy", "ocr,image=true")
    assert [line["status"] for line in result.lines] == ["failed", "ok"]
    assert "image=true" in result.lines[0]["error"]


@pytest.mark.parametrize(("colour", "status"), [("white", "ok"), ("grey", "failed")])
def test_a_scanned_page_among_pages_of_text_fails_unless_it_is_blank(work, mock, colour, status):
    import pypdfium2

    with (
        pypdfium2.PdfDocument(pdf_of("sample 0")) as document,
        pypdfium2.PdfDocument(picture(colour, kind="PDF")) as scan,
    ):
        document.import_pages(scan)
        document.save("a.pdf")
    result = work.run(work.task([{"image": "a.pdf", "target": {"n": 0}}]), mock.model, "--strategy", "ocr,engine=pdf")
    assert result.lines[0]["status"] == status


def test_boxes_are_read_in_lines():
    def box(left, top):
        return [[left, top], [left + 9, top], [left + 9, top + 10], [left, top + 10]]

    assert in_lines([box(50, 0), box(0, 30), box(0, 3)], ["b", "c", "a"]) == "a b\nc"


def test_msop_765k_ocr_sends_the_data_set_s_text_and_needs_no_image(work, mock):
    lay_out(Path("data/msop_765k"), msop_files([msop_row(10000, "0.jpg")]))
    mock.script = lambda text: json.dumps({"price": 2.19})
    result = work.run("msop_765k_ocr", mock.model)
    ((images, text),) = map(sent, mock.calls)
    assert result.value("price") == 1
    assert images == 0
    assert "text of 10000" in text
