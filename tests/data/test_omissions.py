"""A source names whatever it leaves out."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from support.hosts import lay_out, picture


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_the_other_frames_of_an_animation(work, suffix):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(f"a.{suffix}", save_all=True, append_images=[second])
    task = work.task([{"image": f"a.{suffix}", "target": {"n": 1}}])
    assert work.cli("check", "--tasks", task).err.count("only one of its 2 frames is read") == 1


def test_a_folder_s_files_of_another_kind_and_its_orphans(work):
    lay_out(Path("d"), {"a.png": picture("red"), "a.json": b'{"n": 1}', "b.avif": b"x", "lab_results.json": b"{}"})
    result = work.cli("check", "--tasks", work.task(dataset={"source": "folder", "path": "d"}))
    assert result.err.count("no image, PDF or text that is read: b.avif.") == 1
    assert "lab_results.json: an orphan" in result.out


def test_a_parquet_column_of_bytes(work):
    table = pyarrow.table({"image": [picture("red")], "back": [picture("blue")], "target": ['{"n": 1}']})
    pyarrow.parquet.write_table(table, "a.parquet")
    said = work.cli("check", "--tasks", work.task(dataset={"path": "a.parquet"})).err
    assert said.count("as they hold bytes: 'back'") == 1


def test_a_label_studio_result_that_gives_no_field(work):
    results = [{"from_name": "n", "type": "number", "value": {"number": 1}}, {"type": "relation", "from_id": "a"}]
    Path("e.json").write_text(json.dumps([{"data": {"text": "x"}, "annotations": [{"result": results}]}]))
    said = work.cli("check", "--tasks", work.task(dataset={"path": "e.json", "layout": "label_studio"})).err
    assert "left out of the targets: relation." in said
