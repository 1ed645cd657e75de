"""Which files `predict` asks about, and what becomes of an output that is there already."""

import json
from pathlib import Path

import pytest
from openpyxl import load_workbook
from openpyxl.comments import Comment
from PIL import Image

from support.predicting import MODEL, predict, set_aside_files, set_cell, write_inbox

KINDS = ["jsonl", "csv", "xlsx"]


@pytest.fixture(autouse=True)
def task(work):
    return work.task([])


@pytest.mark.parametrize("kind", KINDS)
def test_asking_again_or_about_more_files_sets_nothing_aside(kind):
    predict(f"p.{kind}", {"a": {"n": 1}, "b": None})
    predict(f"p.{kind}", cache_dir="another")
    predict(f"p.{kind}", {"b": {"n": 2}, "c": {"n": 3}})
    assert set_aside_files() == []


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("second", [{"a": {"n": 2}}, {"a": None}, {"b": {"n": 1}}])
def test_an_answer_that_the_new_file_lacks_stays_beside_it(kind, second):
    predict(output := Path(f"p.{kind}"), {"a": {"n": 1}})
    old = output.read_bytes()
    Path("inbox/a.txt").unlink()
    predict(output, second)
    assert [path.read_bytes() for path in set_aside_files()] == [old]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(("column", "value"), [("n", 7), ("Remarks", "paid"), ("valid", False)])
def test_a_persons_edit_stays_beside_the_new_file(kind, column, value):
    predict(output := Path(f"p.{kind}"), {"a": {"n": 1}})
    set_cell(output, 2, column, value)
    edited = output.read_bytes()
    predict(output)
    assert [path.read_bytes() for path in set_aside_files()] == [edited]


@pytest.mark.parametrize("added", ["comment", "sheet"])
def test_what_a_person_adds_to_a_workbook_stays_beside_the_new_one(added):
    predict("p.xlsx", {"a": {"n": 1}})
    book = load_workbook("p.xlsx")
    if added == "comment":
        book.active["D2"].comment = Comment("Is it?", "me")
    else:
        book.create_sheet("Mine").append(["June"])
    book.save("p.xlsx")
    predict("p.xlsx")
    assert len(set_aside_files()) == 1


def test_a_number_too_large_for_a_float_stays_a_number():
    predict("p.jsonl", {"a": {"n": 1e20}})
    assert json.loads(Path("p.jsonl").read_text())["answer"] == {"n": 10**20}


def test_each_file_gets_a_row_or_is_named(work):
    write_inbox({"a": {"n": 1}, "scan": {"n": 2}})
    Image.new("RGB", (8, 8)).save("inbox/scan.png")
    Path("inbox/empty.txt").write_text(" \n")
    Path("inbox/list.csv").write_text("a,b")
    result = work.cli("predict", "--tasks", "t.yaml", "--model", MODEL, "--inputs", "inbox", "--output", "p.jsonl")
    files = [json.loads(line)["file"] for line in Path("p.jsonl").read_text().splitlines()]
    assert files == ["inbox/a.txt", "inbox/scan.png"]
    assert "they are empty: inbox/empty.txt." in result.err
    assert "inbox/list.csv" in result.err
    assert "inbox/scan.txt" in result.err
