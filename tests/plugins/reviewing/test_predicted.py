"""From the output of `predict`, through `review`, to a labelled task and to the export."""

import datetime as dt
import json
import shutil
from pathlib import Path

import pytest
from openpyxl import load_workbook
from openpyxl.styles import Font
from PIL import Image

import msop_harness
from support import ROOT
from support.predicting import MODEL, exported, predict, reviewable_of, set_aside_files, set_cell
from support.reviewing import Client, served
from support.workspace import write_lines

LINE = {"type": "object", "properties": {"item": {"type": "string"}, "price": {"type": "number"}}}
FIELDS = {"shop": {"type": "string"}, "total": {"type": "number"}, "lines": {"type": "array", "items": LINE}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["total"], "additionalProperties": False}
BILL = {"shop": "Cafe", "total": 9.5, "lines": [{"item": f"dish {n}", "price": n} for n in range(3)]}
KINDS, SHEETS = ["jsonl", "csv", "xlsx"], ["csv", "xlsx"]


@pytest.fixture(autouse=True)
def task(work):
    return work.task([], schema=SCHEMA)


def checked(folder="p.checked"):
    return {each.id: each.targets[0] for each in msop_harness.load_task(f"{folder}/task.yaml").samples()}


def states(lines):
    return {name: line["review_status"] for name, line in lines.items()}


def mark_as_sure(path):
    lines = map(json.loads, Path(path).read_text().splitlines())
    write_lines(path, [line | {"needs_review": False} for line in lines])


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_become_labelled_data_once_they_are_checked(work, kind):
    predict(output := f"p.{kind}", {"a": {"total": 1}, "b": BILL, "c": None})
    with served(reviewable_of(output)) as url:
        client = Client(url)
        assert client.queue()[0] == ["c", "unreviewed", True, False]
        assert client.decide("c")[0] == 422
        assert client.decide("a")[1]["state"] == "accepted"
        assert client.correct("c", {"total": 3}) == "corrected"
    Path("other.py").write_text("def read(request): return {'total': 77}")
    msop_harness.predict("t.yaml", "python:other.py:read", inputs="inbox", output=output)
    assert "77" in reviewable_of(output).case("b").targets[0]
    assert checked() == {"a": {"total": 1}, "c": {"total": 3}}
    assert "this model wrote the labels of 2 of 2" in work.run("p.checked/task.yaml", MODEL).err


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_bad_values_are_marked(kind):
    bad = BILL | {"lines": [*BILL["lines"], {"price": "38,755 EUR x"}]}
    predict(output := f"p.{kind}", {"a": bad, "b": BILL | {"tip": 1}, "c": {"shop": "Bar"}, "d": BILL})
    with served(reviewable_of(output)) as url:
        marked = {name: [steps for steps, _ in Client(url).sample(name)["faults"][0]] for name in "abcd"}
    assert marked == {"a": [["lines", 3, "price"]], "b": [["tip"]], "c": [["total"]], "d": []}


@pytest.mark.parametrize("kind", SHEETS)
def test_edited_cells_and_added_columns_reach_the_export(work, kind):
    predict(output := f"p.{kind}", {"a": BILL | {"total": "9 EUR x"}, "b": BILL, "c": BILL})
    set_cell(output, 2, "total", "12,5")
    set_cell(output, 3, "total", "about 5")
    set_cell(output, 4, "shop", None)
    set_cell(output, 2, "Remarks", "paid twice")
    lines = exported(work, output, f"out/final.{kind}")
    assert lines["a"]["answer"] == BILL | {"total": 12.5}
    assert lines["b"]["answer"] == BILL | {"total": "about 5"}
    assert lines["c"]["answer"] == {"total": 9.5, "lines": BILL["lines"]}
    assert (lines["a"]["Remarks"], lines["a"]["file"]) == ("paid twice", "inbox/a.txt")


def test_a_table_is_read_as_a_person_left_it(work):
    predict("p.xlsx", {"a": BILL, "b": BILL})
    set_cell("p.xlsx", 4, "Remarks", "spilt", sheet="lines")
    set_cell("p.xlsx", 3, "item", dt.date(2024, 1, 5), sheet="lines")
    book = load_workbook("p.xlsx")
    book["lines"].row_dimensions[2].hidden = True
    book["lines"]["C5"].font = Font(strike=True)
    book.create_sheet("Mine", 0).append(["sum", "=1+1"])
    book.save("p.xlsx")
    first, second, third = BILL["lines"]
    with served(reviewable_of("p.xlsx")) as url:
        assert json.loads(Client(url).sample("a")["targets"][0])["lines"] == [
            first,
            second | {"item": "2024-01-05"},
            third,
        ]
        assert "row 5: it is struck through" in Client(url).sample("b")["why"]
        Client(url).correct("a", BILL | {"lines": [third]})
    exported(work, "p.xlsx", "final.xlsx")
    assert list(load_workbook("final.xlsx")["lines"].values)[1] == ("a", "dish 2", 2, "spilt")


def test_a_row_of_a_table_that_has_no_id_is_named(work):
    predict("p.xlsx", {"a": BILL})
    set_cell("p.xlsx", 3, "id", None, sheet="lines")
    assert "sheet 'lines', row 3: it has no id" in work.cli("review", "t.yaml", "--from", "p.xlsx").err


def test_a_cell_that_is_edited_after_its_review_is_not_passed_over(work):
    predict("p.xlsx", {"a": BILL})
    with served(reviewable_of("p.xlsx")) as url:
        Client(url).decide("a")
    set_cell("p.xlsx", 2, "total", 4)
    line = exported(work, "p.xlsx")["a"]
    assert (line["answer"]["total"], line["review_status"]) == (4, "waiting")


@pytest.mark.parametrize("kind", KINDS)
def test_the_export_says_what_became_of_each_row(work, kind):
    predict("p.jsonl", {"a": BILL, "b": BILL, "c": BILL, "d": {"total": "x"}, "e": None})
    assert set(states(exported(work, "p.jsonl", "first.jsonl")).values()) == {"waiting"}
    mark_as_sure("p.jsonl")
    with served(reviewable_of("p.jsonl")) as url:
        Client(url).correct("b", {"total": 2})
        Client(url).decide("c", action="reject")
    lines = exported(work, "p.jsonl", f"final.{kind}")
    assert list(states(lines).values()) == ["accepted unchecked", "reviewed", "rejected", "waiting", "waiting"]
    assert [line["answer"] for line in lines.values()] == [BILL, {"total": 2}, BILL, {"total": "x"}, None]


@pytest.mark.parametrize("kind", SHEETS)
def test_a_second_export_loses_nothing_and_leaves_no_litter(work, kind):
    def export(final=f"final.{kind}"):
        return work.cli("review", "t.yaml", "--from", "p.csv", "--export", final)

    predict("p.csv", {"a": BILL, "b": {"total": "x"}})
    export()
    set_cell(f"final.{kind}", 2, "Booked", "June")
    with served(reviewable_of("p.csv")) as url:
        Client(url).correct("b", {"total": 2})
    export()
    assert set_aside_files() == []
    assert exported(work, f"final.{kind}", "copy.jsonl")["a"]["Booked"] == "June"
    set_cell(f"final.{kind}", 2, "shop", "by hand")
    export()
    assert exported(work, set_aside_files()[0], "kept.jsonl")["a"]["answer"]["shop"] == "by hand"
    assert export("p.csv").status == 2
    assert export("t.jsonl").status == 2


@pytest.mark.parametrize("asked_again", [True, False])
def test_a_new_scan_under_an_old_name_is_not_accepted(work, asked_again):
    def scan(colour):
        Path("scans").mkdir(exist_ok=True)
        for name in "ab":
            Image.new("RGB", (8, 8), colour).save(f"scans/{name}.png")

    def ask():
        msop_harness.predict("t.yaml", "python:m.py:read", inputs="scans", output="p.jsonl")

    Path("m.py").write_text("def read(request): return {'total': 1}")
    scan("red")
    ask()
    mark_as_sure("p.jsonl")
    with served(reviewable_of("p.jsonl")) as url:
        Client(url).correct("a", {"total": 5})
    assert checked() == {"a": {"total": 5}}
    scan("blue")
    assert checked() == {}
    if asked_again:
        ask()
    case = reviewable_of("p.jsonl").case("a")
    assert (case.state, json.loads(case.targets[0])) == ("unreviewed", {"total": 1})
    assert Path("p.checked/samples.jsonl").read_text() == ""
    assert '"total": 5' in next(Path("p.checked").glob("samples.previous-*")).read_text()
    assert states(exported(work, "p.jsonl")) == {"a": "waiting", "b": "waiting"}


def test_files_that_were_moved_away_keep_their_review(work):
    predict("p.csv", {"a": BILL, "b": BILL})
    with served(reviewable_of("p.csv")) as url:
        Client(url).correct("a", {"total": 5})
    shutil.rmtree("inbox")
    assert exported(work, "p.csv")["a"]["answer"] == {"total": 5}


def test_what_a_person_changes_in_the_checked_folder_stays():
    predict("p.csv", {"a": BILL, "b": BILL})
    with served(reviewable_of("p.csv")) as url:
        Client(url).decide("a")
    for path, old, new in (("samples.jsonl", "9.5", "8"), ("schema.json", "number", "integer")):
        Path("p.checked", path).write_text(Path("p.checked", path).read_text().replace(old, new))
    with served(reviewable_of("p.csv")) as url:
        Client(url).decide("b")
        Client(url).correct("b", {"total": 2})
        assert checked() == {"a": BILL | {"total": 8}, "b": {"total": 2}}
        assert "integer" in Path("p.checked/schema.json").read_text()
        assert set_aside_files() == []
        Client(url).correct("a", {"total": 3})
    assert '"total": 8' in set_aside_files()[0].read_text()


def test_a_folder_of_the_users_is_not_taken_for_the_checked_data(work):
    Path("out.checked").mkdir()
    Path("out.checked/samples.jsonl").write_text("mine")
    write_lines("out.jsonl", [{"id": "a", "file": "a.png", "status": "ok", "answer": {"n": 1}}])
    assert "did not write" in work.cli("review", "t.yaml", "--from", "out.jsonl").err
    assert Path("out.checked/samples.jsonl").read_text() == "mine"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_output_opens_whole_with_its_review(work, version, kind):
    shutil.copytree(ROOT / "tests/formats/1/predicted", work.path, dirs_exist_ok=True)
    shutil.copytree(ROOT / f"tests/formats/{version}/predicted", work.path, dirs_exist_ok=True)
    if kind != "jsonl":
        set_cell(f"p.{kind}", 2, "Remarks", "seen")
    answers = {path.stem: json.loads(path.read_text().removeprefix("ANSWER ")) for path in Path("inbox").iterdir()}
    lines = exported(work, f"p.{kind}")
    assert {name: line["answer"] for name, line in lines.items()} == answers | {"d": {"total": 5}}
    assert states(lines) == {"a": "waiting", "b": "waiting", "c": "waiting", "d": "reviewed"}
    assert set_aside_files() == []
