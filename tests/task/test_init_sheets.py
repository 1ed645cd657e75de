import datetime as dt
import json

import pytest

from support.folders import ABC, FOLDER, answers, init, prompts, samples
from support.hosts import lay_out, picture
from support.workbooks import book_of

TABLE = "File,Shop,Total\na.png,North,1.5\nb.png,South,2\nc.png,East,3\n"
ROWS = [line.split(",") for line in TABLE.splitlines()]
TOTALS = {name: {"shop": shop, "total": float(total)} for name, shop, total in ROWS[1:]}
JAN, FEB = "File,Shop,Total\na.png,North,1.5\nb.png,South,2\n", "total;file;shop\n3;c.png;East\n"


def counted(name):
    return "".join(f"{n - 1 if n else name},{line}\n" for n, line in enumerate(TABLE.splitlines()))


def hide(sheet):
    sheet.column_dimensions["D"].hidden = True


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.csv": TABLE}, "The target's fields: Shop (string), Total (number)."),
        ({"t.csv": counted("")}, "as it has no name: 'column 1'"),
        ({"t.csv": counted("Unnamed: 0")}, "as it has no name: 'Unnamed: 0'"),
        ({"t.csv": counted("#")}, "as it counts the rows: '#'"),
        ({"t.csv": TABLE.replace("File", "")}, "Samples: 3."),
        ({"t.csv": "Exported,by,Ann,on,2026-01-01\n\n" + TABLE}, "the header is row 3"),
        ({"t.csv": TABLE.replace(",", ";").replace("1.5", "1,5")}, "decimal commas"),
        ({"t.txt": TABLE.replace(",", "\t").encode("utf-16"), "notes.txt": 'a "note'}, "Left out: notes.txt"),
        ({"t.csv": TABLE.replace("Total", "Total,Note").replace("\n", ",\n")}, "as it is empty: 'Note'"),
        ({"jan.csv": JAN, "feb.csv": FEB}, "The answers are in feb.csv; jan.csv."),
        ({"blood-test.csv": JAN, "train-tickets.csv": FEB}, "blood-test.csv; train-tickets.csv"),
        ({"t.xlsx": book_of(Jan=ROWS[:3], Feb=[ROWS[0], ROWS[3]], Notes=[["x", "x"], [1]])}, "sheet 'Notes'"),
        ({"t.xlsx": book_of(hide, Data=[[*row, "Old"] for row in ROWS])}, "hidden or struck out: 1 ('Old')"),
        ({"t.csv": TABLE, "t - Copy.csv": TABLE}, "Left out: t"),
        ({"answers.csv": TABLE, "sources.csv": "File,From\na.png,x\nb.png,y\nc.png,z\n"}, "Left out: sources.csv"),
        ({"answers.csv": TABLE, "a.json": {"camera": "x"}}, "Left out: a.json"),
        ({"t.csv": TABLE, "shops.csv": "Shop,Town\nNorth,x\nSouth,y\n"}, "Left out: shops.csv"),
        ({"t.csv": TABLE, "thumbs/a.png": b"small", "d.png": b"new"}, "the images d.png, thumbs/a.png"),
    ],
    ids=range(18),
)
def test_a_table_as_people_keep_it_gives_the_same_answers_and_init_says_how(work, files, said):
    found, notes = answers(work, files)
    assert found == TOTALS, notes
    assert said in notes, notes


@pytest.mark.parametrize(
    ("files", "images", "words"),
    [
        ({"t.csv": TABLE, "t (1).csv": TABLE.replace("1.5", "9")}, ABC, "could each hold the right answers"),
        ({"t.csv": TABLE, "old/t.csv": JAN}, ABC, "old/t.csv could each hold"),
        ({"t.xlsx": book_of(Data=ROWS, Copy=ROWS[:3])}, ABC, "sheet 'Copy' could each hold"),
        ({"t.csv": TABLE, "u.csv": TABLE.replace("Shop,Total", "Laden,Summe")}, ABC, "--answers"),
        ({"t.csv": TABLE} | {f"{name}.json": {"total": 9} for name in "abc"}, ABC, "a.json could each hold"),
        ({"jan.csv": JAN, "feb.csv": FEB.replace(";shop", ";store")}, ABC, "feb.csv"),
        ({"jan.csv": JAN, "feb.csv": FEB.replace("East", '"East')}, ABC, "feb.csv, row 2: not CSV"),
        ({"t.csv": TABLE}, [f"{folder}/{name}" for folder in ("backup", "scans") for name in ABC], "--images"),
        ({"t.csv": "Year,File,N\n2023,a.png,1\n2024,a.png,2\n"}, ("2023/a.png", "2024/a.png"), "2024/a.png"),
        ({"t.csv": "Year,File,N\n2023,a.png,1\n2024,a.png,2\n"}, ("a.png", "2024/a.png"), "2024/a.png"),
        ({"t.csv": "Year,File,N\n2024,a.png,2\n"}, ("a.png", "2024/a.png"), "2024/a.png"),
        ({"t.csv": "File,N\n1,a.png,2\n"}, ABC, "t.csv, row 2: more cells than the header has"),
        ({"t.csv": TABLE.partition("\n")[2]}, ABC, "t.csv, row 1: it names an image, so there is no header"),
        ({"t.ods": b"PK"}, ABC, "t.ods: this kind of spreadsheet is not read. Save it as .xlsx"),
        ({"t.csv": "Shop,Total\nNorth,1\n"}, ABC, "t.csv: none of its rows names an image"),
        ({"t.csv": "File\na.png\n"}, ABC, "has no column of answers"),
        ({"t.csv": TABLE, "schema.json": {"total": 1.5}}, ABC, "schema.json: it is unusable as the schema"),
        ({}, ABC, "found 3 images and no answers"),
    ],
    ids=range(18),
)
def test_what_could_mean_two_things_is_refused_and_nothing_is_written(work, files, images, words):
    result = init(work, files, images)
    assert result.status == 2, result.out + result.err
    assert words in result.err, result.out + result.err
    assert not (FOLDER / "task.yaml").exists()
    assert (FOLDER / "schema.json").exists() == ("schema.json" in files)


def test_flags_settle_which_copy_is_meant(work):
    images = [f"{folder}/{name}" for folder in ("backup", "scans") for name in ABC]
    files = {"t.csv": TABLE, "old.csv": JAN}
    found, _ = answers(work, files, images, "--answers", "t.csv", "--images", FOLDER / "scans")
    assert found == {f"scans/{name}": target for name, target in TOTALS.items()}
    assert "exists" in work.cli("init", FOLDER).err


def test_images_may_lie_in_several_folders_or_columns(work):
    found, _ = answers(work, {"t.csv": "Front,Back,N\na.png,b.png,1\nc.png,,2\n"}, ("x/a.png", "x/b.png", "y/c.png"))
    assert found == {"x/a.png+x/b.png": {"n": 1}, "y/c.png": {"n": 2}}


def test_each_folder_may_have_its_own_table_and_the_same_names(work):
    files = {f"{year}/t.csv": f"File,Year\na.png,{year}\n" for year in (2023, 2024)}
    assert answers(work, files, ("2023/a.png", "2024/a.png"))[0] == {f"{n}/a.png": {"year": n} for n in (2023, 2024)}


@pytest.mark.parametrize("name", ["Text", "instruction", "OCR text", "Labels", "Schema", "Target", "Image"])
def test_no_column_reaches_the_prompt_for_its_name_even_once_it_is_no_field(work, name):
    found, _ = answers(work, {"t.csv": f"File,{name},Lang\na.png,canary,en\nb.png,parrot,de\n"})
    assert found["a.png"] == {name.lower().replace(" ", "_"): "canary", "lang": "en"}
    assert "canary" not in prompts()
    task = FOLDER / "task.yaml"
    task.write_text(task.read_text().replace(f"[{name}, Lang]", "[Lang]"))
    (FOLDER / "schema.json").write_text('{"properties": {"lang": {}}}')
    assert samples()[0].targets == ({"lang": "en"},)
    assert "canary" not in prompts()
    assert not samples()[0].read_ocr_text


def test_an_instruction_that_is_no_answer_is_shown(work):
    assert init(work, {"t.csv": "image,instruction,N\na.png,Count cats,1\na.png,Count dogs,2\n"}).status == 0
    assert [(each.instruction, each.targets[0]) for each in samples()] == [
        ("Count cats", {"n": 1}),
        ("Count dogs", {"n": 2}),
    ]


ITEMS = [{"item": "Tea", "qty": 1, "price": 1.5}, {"item": "Jam", "qty": 1, "price": 2}]
LINES = [["File", "Shop", "Item", "Qty", "Price"], ["a.png", "North", "Tea", 1, 1.5], ["a.png", None, "Jam", 1, 2]]
BOLT = ["b.png", "South", "Bolt", 2, 3]


@pytest.mark.parametrize(
    ("book", "name"),
    [
        (book_of(Data=[*LINES, BOLT]), "items"),
        (book_of(Data=[*LINES[:2], [None, *LINES[2][1:]], BOLT]), "items"),
        (book_of(lambda sheet: sheet.merge_cells("A2:A3"), Data=[*LINES, BOLT]), "items"),
        (
            book_of(
                Lines=[[row[0], *row[2:]] for row in (*LINES, BOLT)], Bills=[row[:2] for row in (*LINES[:2], BOLT)]
            ),
            "lines",
        ),
    ],
    ids=range(4),
)
def test_line_items_become_a_list(work, book, name):
    assert answers(work, {"t.xlsx": book})[0] == {
        "a.png": {"shop": "North", name: ITEMS},
        "b.png": {"shop": "South", name: [{"item": "Bolt", "qty": 2, "price": 3}]},
    }


def test_a_list_s_own_file_refers_to_any_column_that_is_unique(work):
    files = {
        "Answers.csv": "My bills\nBill No;File;Unit Price;Zip\n1;a.png;2,5;01067\n2;b.png;;10115\n",
        "lines.csv": "bill no,Name\n1,Tea\n1,Jam\n",
    }
    found, said = answers(work, files, ("scans/a.png", "scans/b.png"))
    assert found["scans/a.png"] == {"unit_price": 2.5, "zip": "01067", "lines": [{"name": "Tea"}, {"name": "Jam"}]}
    assert "as the id: 'Bill No'" in said


def test_the_user_s_schema_decides_the_fields_and_the_list_s_name(work):
    item = {"properties": {"item": {"type": "string"}, "price": {"type": "number"}}}
    schema = {"properties": {"shop": {"type": "string"}, "rows": {"type": "array", "items": item}}}
    found, said = answers(work, {"t.xlsx": book_of(Data=LINES), "schema.json": schema})
    assert found == {"a.png": {"shop": "North", "rows": [{"item": "Tea", "price": 1.5}, {"item": "Jam", "price": 2}]}}
    assert "as the schema does not name it: 'Qty'" in said


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["a.png,North,9"], "the id 'a.png' is also at"),
        (["c.png,East,9"], "the id 'c.png' is also at"),
        ([",,6.5"], "row 5: the id"),
        ([",Sum,6.5"], "row 5: the id"),
        (["Sum,,6.5"], "row 5"),
        (["\0,x,1"], "row 5"),
    ],
)
def test_a_row_that_is_no_sample_is_left_for_check_to_name(work, rows, words):
    assert init(work, {"t.csv": TABLE + "\n".join(rows)}).status == 0
    result = work.cli("check", "--tasks", FOLDER / "task.yaml")
    assert result.status == 2
    assert words in result.out


def test_a_field_s_type_loses_nothing_that_its_cells_show(work):
    moment = dt.datetime(2026, 2, 1, 14, 16)
    cells = {
        "day": ((moment, "mm-dd-yy"), "2026-02-01"), "at": ((moment, "dd/mm/yy hh:mm"), "01/02/26 14:16"),
        "local": ((moment, "m/d/yy h:mm"), "2026-02-01T14:16:00"), "expires": ((moment, "mm/yy"), "02/26"),
        "time": ((moment.time(), "[$-F400]h:mm:ss AM/PM"), "14:16:00"), "ref": ((1234567, "###-####"), "123-4567"),
        "weight": ((2.5, '0.0 "kg"'), 2.5), "due_date": (46054, "2026-02-01"), "year_to_date": (46054, 46054),
    }  # fmt: skip
    book = book_of(Data=[["File", *cells], ["a.png", *(cell for cell, _ in cells.values())]])
    assert answers(work, {"t.xlsx": book})[0] == {"a.png": {name: value for name, (_, value) in cells.items()}}


def test_a_mark_for_no_value_among_numbers_is_null(work):
    found, said = answers(work, {"t.csv": "File,Tip,Land\na.png,NA,NA\nb.png,2.50,DE\nc.png,1,FR\n"})
    assert found["a.png"] == {"tip": None, "land": "NA"}
    assert found["b.png"]["tip"] == 2.5
    assert "'NA' means that there is no value" in said


DAY = (dt.datetime(2026, 2, 1), "dd/mm/yyyy")


@pytest.mark.parametrize(
    ("usual", "odd", "kind"),
    [
        (1.25, "about 5", "number"), ("1.25", "3..5", "number"), (25000, DAY, "number"), (1.25, True, "number"),
        (DAY, "soon", "date"), (DAY, 7, "date"), (DAY, (dt.time(9, 30), "h:mm"), "date"),
        (True, "maybe", "boolean"), ("false", 7, "boolean"), ('["a"]', "[a", "array"),
    ],
)  # fmt: skip
def test_one_odd_cell_is_a_fault_and_does_not_retype_its_column(work, usual, odd, kind):
    said = init(work, {"t.xlsx": book_of(Data=[["File", "V"], *zip(ABC, (odd, usual, usual), strict=True)])}).out
    assert f"V ({kind})" in said
    assert "row 2, column 'V'" in said
    assert work.cli("check", "--tasks", FOLDER / "task.yaml").status == 2


@pytest.mark.parametrize(
    ("cells", "last", "words"),
    [
        (("05", "1.25", "2.5"), 2.5, "V (number)"), (("007", "12", "13"), "13", "is text, as '007' is a code"),
        (("S", "XL", "40"), "40", "is text, as 2 of its 3 cells are no numbers"),
        (("soon", "1.2.2026", "3.2.2026"), "3.2.2026", "holds dates as text, and also 'soon'"),
    ],
)  # fmt: skip
def test_a_mixed_column_s_type_is_explained(work, cells, last, words):
    found, said = answers(work, {"t.csv": "File,V\n" + "".join(f"{a},{b}\n" for a, b in zip(ABC, cells, strict=True))})
    assert found["c.png"] == {"v": last}
    assert words in said


def test_init_replaces_no_file_that_a_person_may_have_edited(work):
    init(work, {"t.csv": TABLE, ".task.schema.json": "mine", "scan.avif": b"x"})
    assert [path.read_text() for path in FOLDER.glob(".task.schema.previous-*.json")] == ["mine"]
    edited = (FOLDER / "schema.json").read_text().replace('"type"', '"description": "The shop.", "type"')
    (FOLDER / "schema.json").write_text(edited)
    assert work.cli("init", FOLDER).status == 2
    (FOLDER / "task.yaml").unlink()
    assert "no image, PDF, text or table that is read: scan.avif" in work.cli("init", FOLDER).out
    assert (FOLDER / "schema.json").read_text() == edited


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
def test_what_predict_wrote_is_read_back_as_its_answers(work, mock, kind):
    answer = {"status": "paid", "note": "-it's _x000D_", "tags": ["x"], "to": {"city": "Ulm"}}
    answer["lines"] = [{"price": 2.5, "box": {"left": 1, "top": 2}}]
    mock.script = lambda text: json.dumps(answer)
    lay_out(FOLDER, {"a.png": picture("red"), "b.png": picture("blue")})
    task = work.task(1, schema={"properties": {key: {} for key in answer}})
    work.cli("predict", "--tasks", task, "--model", mock.model, "--inputs", FOLDER, "--output", FOLDER / f"p.{kind}")
    found, said = answers(work, {}, ())
    assert found == {"a.png": answer, "b.png": answer}
    assert "no valid answer" not in said


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
def test_a_file_that_predict_could_not_answer_is_refused(work, mock, kind):
    replies = iter(['{"shop": "North"}', "A shop."])
    mock.script = lambda text: next(replies)
    lay_out(FOLDER, {"a.png": picture("red"), "b.png": picture("blue")})
    task, output = work.task(1, schema={"properties": {"shop": {}}}), FOLDER / f"p.{kind}"
    work.cli(
        "predict", "--tasks", task, "--model", mock.model, "--inputs", FOLDER, "--output", output, "--concurrency", 1
    )
    result = work.cli("init", FOLDER)
    assert result.status == 2
    assert "had no valid answer for 'b'." in result.err


def test_both_metrics_score_the_task(work):
    answers(work, {"t.csv": TABLE})
    result = work.score(FOLDER / "task.yaml", dict.fromkeys(ABC, TOTALS["a.png"]), "--fail-under", "field_match=0.9")
    assert (result.status, result.value("value_f1")) == (3, pytest.approx(1 / 3))


def test_a_first_row_whose_image_is_missing_is_not_taken_for_the_header(work):
    init(work, {"t.csv": "File,Shop\ngone,North\na,South\n"})
    assert [(each.id, each.targets[0]) for each in samples()] == [("gone", {"shop": "North"}), ("a", {"shop": "South"})]


@pytest.mark.parametrize(
    ("table", "target", "text"),
    [
        ("image,text,target\na.png,x,5\n", 5, "x"), ("File,Text,Target\na.png,x,5\n", {"text": "x", "target": 5}, None),
        ('File,Text,Target\na.png,x,"{""n"": 5}"\n', {"n": 5}, None),
        ("File,Zip\na.png,10115.0\n", {"zip": 10115}, None),
    ],
)  # fmt: skip
def test_only_a_table_in_our_own_format_has_roles_by_name(work, table, target, text):
    assert answers(work, {"t.csv": table})[0] == {"a.png": target}
    assert samples()[0].text == text


def test_a_row_that_was_rejected_in_review_is_no_right_answer(work):
    header = "id,file,status,total,valid,confidence,error,review_status,labelled_by,row_digest\n"
    rows = "a,a.png,ok,1,true,,,reviewed,m,x\nb,b.png,ok,2,true,,,rejected,m,y\n"
    result = init(work, {"final.csv": header + rows}, ("a.png", "b.png"))
    assert result.status == 2
    assert "'b' were rejected in review" in result.err
