"""`predict`: a row for each file that has no label."""

import csv
import json
from pathlib import Path

import pytest
from openpyxl import load_workbook
from PIL import Image

import msop_harness
from support.providers import OpenAI

LINE = {"type": "object", "properties": {"item": {"type": "string"}, "price": {"type": "number"}}}
SCHEMA = {"type": "object", "required": ["total"], "properties": {"shop": {}, "status": {}, "total": {}, "to": {}}}
SCHEMA["properties"]["lines"] = {"type": "array", "items": LINE}
ANSWER = {
    "shop": "=1+1",
    "status": "0012",
    "total": 9.5,
    "to": {"city": "Köln"},
    "lines": [{"item": "tea\x01", "price": 1}],
}


@pytest.fixture
def task(work, mock):
    mock.script = lambda text: json.dumps(ANSWER)
    Path("new/sub").mkdir(parents=True)
    for shade, name in enumerate(("a.png", "a.jpg", "sub/b.png")):
        Image.new("RGB", (9, 9), (90 * shade, 0, 0)).save(f"new/{name}")
    return work.task([{"image": "new/a.png", "instruction": "Read it.", "target": ANSWER}], schema=SCHEMA)


def predicted(work, model, output, *more):
    return work.cli("predict", "--tasks", "t.yaml", "--model", model, "--inputs", "new", "--output", output, *more)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_it_asks_as_run_does_and_a_failed_file_is_a_row(work, mock, task):
    work.run(task, mock.model), mock.taken()
    Path("new/broken.png").write_text("no picture")
    result = predicted(work, mock.model, "out/p.jsonl")
    assert (result.status, len(mock.taken())) == (1, 2), "a.png is in the cache"
    first, _, broken, last = lines("out/p.jsonl")
    assert (first["id"], first["file"], first["answer"], first["valid"]) == ("a.jpg", "../new/a.jpg", ANSWER, True)
    assert (broken["status"], broken["answer"], last["id"]) == ("failed", None, "sub/b") and "broken.png" in broken[
        "error"
    ]
    Path("new/broken.png").unlink()
    assert [each["valid"] for each in msop_harness.predict(task, mock.model, inputs="new/sub")] == [True]


def test_it_needs_no_labelled_data_unless_a_threshold_must_hold(work, mock, task):
    folder = work.run(task, mock.model).folder
    Path(msop_harness.load_task(task).resolved["dataset"]["path"]).unlink()
    result = predicted(work, mock.model, "p.jsonl")
    assert result.status == 0 and lines("p.jsonl")[0]["answer"] == ANSWER
    assert "New files get no instruction" in result.err
    result = predicted(work, mock.model, "p.jsonl", "--accept-from", folder)
    assert result.status == 2 and "--accept-from needs the task's samples" in result.err


def test_model_text_stays_text_in_a_spreadsheet(work, mock, task):
    for name in ("p.csv", "p.xlsx"):
        assert predicted(work, mock.model, name).status == 0
    row = next(csv.DictReader(Path("p.csv").read_text("utf-8-sig").splitlines()))
    assert (row["shop"], row["status"], row["answer.status"], row["to.city"]) == ("'=1+1", "ok", "0012", "Köln")
    main, items = load_workbook("p.xlsx").worksheets
    assert (main["D2"].value, main["D2"].data_type, items.title, items.max_row) == ("=1+1", "s", "lines", 4)


def test_no_file_of_the_user_s_is_lost(work, mock, task):
    Path("answers.csv").write_text("file,total\na.png,1\n")
    assert (predicted(work, mock.model, "answers.csv").status, mock.calls) == (2, [])


def test_batches_the_cap_and_the_dry_run_apply(work, task):
    with OpenAI() as server:
        server.script = lambda text: "{}"
        model = server.model + ",price_input=1000,price_output=1000"
        assert "3 to send" in predicted(work, model, "p.csv", "--dry-run").out and not Path("p.csv").exists()
        assert (predicted(work, model, "p.csv", "--max-cost", 0.01).status, server.calls) == (1, [])
        assert "0 valid" in predicted(work, model + ",batch=true", "p.csv").out and len(server.batches) == 1


def test_accept_from_marks_what_needs_a_look_and_refuses_another_way_of_asking(work):
    Path("mine.py").write_text(
        "from msop_harness.api import Response, Token\n"
        "def read(request):\n"
        "    sure = 'smudged' not in request.messages[-1].text\n"
        "    text = '{\"n\": 1}' if sure else '{\"n\": 2}'\n"
        "    return Response(text, tokens=[Token(text, -0.01 if sure else -1)])\n"
    )
    task = work.task([{"text": f"{'clean' if n < 150 else 'smudged'} {n}", "target": {"n": 1}} for n in range(180)])
    folder = work.run(task, "python:mine.py:read").folder
    Path("new").mkdir(), Path("new/a.txt").write_text("clean"), Path("new/b.txt").write_text("smudged")
    assert "1 to review" in predicted(work, "python:mine.py:read", "p.jsonl", "--accept-from", folder).out
    assert [line["needs_review"] for line in lines("p.jsonl")] == [False, True]
    for model, flags, what in (
        ("python:mine.py:read,version=2", (), "model"),
        ("python:mine.py:read", ("--set", "prompt={{ text }}"), "prompt"),
        ("python:mine.py:read", ("--decoding", "constrained"), "decoding"),
    ):
        result = predicted(work, model, "p.jsonl", "--accept-from", folder, *flags)
        assert result.status == 2 and f"has another {what}" in result.err


def test_accept_from_refuses_an_edited_instruction(work):
    Path("mine.py").write_text(
        "from msop_harness.api import Response, Token\n"
        "def read(request):\n"
        "    return Response('{\"n\": 1}', tokens=[Token('{\"n\": 1}', -0.01)])\n"
    )

    def task(instruction, target):
        return work.task([{"text": f"bill {n}", "instruction": instruction, "target": {"n": target}} for n in range(3)])

    folder = work.run(task("Count them.", 1), "python:mine.py:read").folder
    Path("new").mkdir(), Path("new/a.txt").write_text("bill")
    assert predicted(work, "python:mine.py:read", "p.jsonl", "--accept-from", folder).status == 0
    task("Add them up.", 1)
    result = predicted(work, "python:mine.py:read", "p.jsonl", "--accept-from", folder)
    assert result.status == 2 and "has another instruction" in result.err
