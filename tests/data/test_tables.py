import datetime as dt
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import msop_harness
from msop_harness.api import InputError
from support.hosts import lay_out, picture
from support.workbooks import book_of

TYPES = {"shop": "string", "code": "string", "total": ["number", "null"], "paid": "boolean"}
SCHEMA = {"properties": {name: {"type": kind} for name, kind in TYPES.items()}}
CLEAN = 'id,image,shop,code,total,paid\n01,scans/a.png,"Müller, Söhne",007,1234.5,true\n02,scans/b.png,NO,12,,false\n'
TARGETS = [
    {"shop": "Müller, Söhne", "code": "007", "total": 1234.5, "paid": True},
    {"shop": "NO", "code": "12", "total": None, "paid": False},
]
SEMICOLONS = CLEAN.replace(",", ";").replace("Müller;", "Müller,")


def load(content, name="a.csv", schema=SCHEMA, columns=None, **settings):
    lay_out(Path(), {"scans/a.png": picture("red"), "scans/b.png": picture("blue")})
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    task = {"task": "t", "dataset": {"path": name, **settings}, "schema": schema, "columns": columns or {}}
    Path("t.yaml").write_text(json.dumps(task))
    return list(msop_harness.load_task("t.yaml").samples())


def column(cells, kind, separator=",", **settings):
    text = f"text{separator}v\n" + "".join(f'x{separator}"{cell}"\n' for cell in cells)
    return [sample.targets[0]["v"] for sample in load(text, schema={"properties": {"v": kind}}, **settings)]


def workbook(change=None, **sheets):
    Path("a.xlsx").write_bytes(book_of(change, **sheets))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"), CLEAN.encode("cp1252"), SEMICOLONS.replace("1234.5", "1.234,50 €"),
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"), SEMICOLONS.replace(";", "|"),
        "Receipts, March\n,,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
        CLEAN.replace("id,image,shop,code,total", "ID, Image ,SHOP,Code,Total"), CLEAN.replace("scans/", "scans\\"),
        CLEAN.replace("scans/", "C:\\Users\\me\\scans\\"), CLEAN.replace(".png", ""),
        CLEAN.replace("1234.5", '"1,234.50"'),
        CLEAN.replace("007", '"=""007"""'), CLEAN.replace("true", "WAHR").replace("false", "no"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n02", "\nid,image,shop,code,total,paid\n02"),
    ],
    ids=range(21),
)  # fmt: skip
def test_a_file_as_people_save_it_gives_the_clean_file_s_samples(work, content):
    samples = load(content)
    assert [(sample.id, sample.targets[0], sample.metadata) for sample in samples] == [
        ("01", TARGETS[0], {}),
        ("02", TARGETS[1], {}),
    ]
    assert samples[0].images[0].open().getpixel((0, 0)) == (255, 0, 0)


def test_a_guess_is_warned_of(work):
    load(SEMICOLONS.replace("1234.5", "1,234").encode("cp1252"), "b.csv")
    Path("b.csv").touch()
    warnings = work.cli("check", "--tasks", "t.yaml").err
    assert "read as cp1252" in warnings
    assert "decimal commas" in warnings


@pytest.mark.parametrize(
    ("cells", "separator", "settings", "numbers"),
    [
        (["1,234"], ";", {}, [1.234]), (["1.234"], ",", {}, [1.234]), (["1.234", "2,5"], ";", {}, [1234, 2.5]),
        (["1,234", "2.5"], ",", {}, [1234, 2.5]), (["1.234"], ";", {"decimal": ","}, [1234]),
        (["(5)", "5-", "−5", "-$ 5", "1 234,5", "1'234", "1E3"], ";", {}, [-5, -5, -5, -5, 1234.5, 1234, 1000]),
        (["35%"], ",", {"percent": "points"}, [35]), (["35 %"], ",", {"percent": "fraction"}, [0.35]),
        (["9007199254740993"], ",", {}, [9007199254740993]),
    ],
)  # fmt: skip
def test_numbers(work, cells, separator, settings, numbers):
    assert column(cells, {"type": "number"}, separator, **settings) == numbers


@pytest.mark.parametrize(
    ("cells", "kind", "separator", "words"),
    [
        (["1,234"], {"type": "number"}, ",", "dataset.decimal"),
        (["1.234"], {"type": "number"}, ";", "dataset.decimal"),
        (["1,234", "1.5", "2,5"], {"type": "number"}, ";", "dataset.decimal"),
        (["35%"], {"type": "number"}, ",", "dataset.percent"),
        (["n/a"], {"type": "number"}, ",", "leave it blank"), (["1.5"], {"type": "integer"}, ",", "whole number"),
        (["4.00638E+12"], {"type": "string"}, ",", "Excel has rounded"),
        (["maybe"], {"type": "boolean"}, ",", "no boolean"),
        (["01/02/2026"], {"type": "string", "format": "date"}, ",", "dataset.date_format"),
        (["13/01/2026", "01/13/2026"], {"type": "string", "format": "date"}, ",", "dataset.date_format"),
    ],
)  # fmt: skip
def test_what_is_ambiguous_names_its_place_and_the_setting(work, cells, kind, separator, words):
    with pytest.raises(InputError, match=f"a.csv, row 2, column 'v': .*{words}"):
        column(cells, kind, separator)


def test_dates_become_iso_where_the_schema_asks_for_it(work):
    kind = {"type": "string", "format": "date"}
    assert column(["01.02.2026", "13/2/26", "46054", "Feb 1, 2026"], kind) == [
        "2026-02-01",
        "2026-02-13",
        "2026-02-01",
        "2026-02-01",
    ]
    assert column(["01/02/2026"], kind, date_format="%m/%d/%Y") == ["2026-01-02"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace('"Müller, Söhne"', "Müller, Söhne"), "row 2: more cells"),
        (CLEAN.replace('Söhne"', "Söhne"), "row 2: not CSV"),
        (CLEAN.replace("code", "Shop"), "two columns are named"), ("", "empty"), ("a,b\n1,2\n", "no column `target`"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "cannot be read as text"), (CLEAN.replace("\n02", "\n"), "row 3: the id"),
    ],
    ids=range(7),
)  # fmt: skip
def test_a_broken_table_is_refused_with_the_cause(work, content, words):
    with pytest.raises(InputError, match=words):
        load(content)


@pytest.mark.slow
@given(st.lists(st.sampled_from([*',;\t"\n-.%{[\0', "id", "text", "total", "shop", "1", "234", "é"]), max_size=30))
def test_any_text_gives_samples_or_a_clear_error(work, pieces):
    try:
        assert all(sample.targets for sample in load("text,total\n" * (len(pieces) % 2) + "".join(pieces)))
    except InputError as error:
        assert "a.csv" in str(error)


def test_a_workbook_s_cells_are_read_as_they_are_shown(work):
    day = dt.datetime(2026, 2, 1)
    rows = [
        ["March"],
        [],
        ["ID", "Text", "Code", "Total", "Shop"],
        [(7, "000"), "x", (7, "00000"), 0.1 + 0.2, (day, "dd/mm/yyyy")],
    ]
    workbook(
        lambda sheet: sheet.parent["Data"].merge_cells("E6:E7"),
        Notes=[["see the next sheet"]],
        Data=[*rows, [8, "x", 12, "2,5", day], [9, "x", None, 3, "A"], [10, "x", None, 4]],
    )
    assert [(sample.id, *sample.targets[0].values()) for sample in load(None, "a.xlsx")] == [
        ("007", "00007", 0.3, "01/02/2026"), ("8", "12", 2.5, "2026-02-01"), ("9", None, 3, "A"), ("10", None, 4, "A"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("shop", (dt.date(2026, 2, 1), "mm-dd-yy"), "dataset.date_format"), ("total", (0.35, "0%"), "dataset.percent"),
        ("total", "=1+1", "B2: a formula with no stored value"), ("total", "#N/A", "B2: #N/A"),
        ("total", dt.date(2026, 5, 1), "made a date of it"), ("code", 12345678901234567890, "Excel has rounded"),
    ],
)  # fmt: skip
def test_a_workbook_s_traps_are_named(work, name, cell, words):
    workbook(Data=[["text", name], ["x", cell]])
    with pytest.raises(InputError, match=words):
        load(None, "a.xlsx")


def test_a_list_comes_from_another_sheet_or_file_and_orphans_are_found(work):
    line = {"type": "object", "properties": {"unit_price": {"type": "number"}}}
    seller = {"type": "object", "properties": {"city": {"type": "string"}}}
    lists = {"lines": {"type": "array", "items": line}, "tags": {"type": "array", "items": {"type": "string"}}}
    workbook(
        Bills=[["id", "image", "Seller.City"], ["a", "scans/a.png; scans/b.png", "Ulm"], ["b", "scans/b.png", None]],
        Lines=[["Bill", "Unit Price"], ["a", 1], ["a", 2.5]],
    )
    Path("tags.csv").write_text("id;tag\nb;007\n")
    settings = {"lists": {"lines": {"sheet": "Lines", "id": "bill"}, "tags": {"path": "tags.csv"}}}
    a, b = load(None, "a.xlsx", {"properties": {"seller": seller, **lists}}, **settings)
    assert a.targets[0] == {"seller": {"city": "Ulm"}, "lines": [{"unit_price": 1}, {"unit_price": 2.5}], "tags": []}
    assert (b.targets[0]["tags"], len(a.images)) == (["007"], 2)
    Path("tags.csv").write_text("id;tag\nb;x\nc;y\n")
    assert "tags.csv, row 3: an orphan row" in work.cli("check", "--tasks", "t.yaml").out


def test_a_target_may_be_json_in_one_cell(work):
    (sample,) = load('text,answer,Shop\nx,"{""total"": 2}",A\n', columns={"target": "answer"})
    assert (sample.targets, sample.metadata) == (({"total": 2},), {"Shop": "A"})


@pytest.mark.parametrize("name", ["text", "Instruction", "OCR Text", "labels", "schema", "Target", "targets"])
def test_a_column_that_the_schema_names_is_an_answer_and_takes_no_role(work, name):
    key = name.lower().replace(" ", "_")
    schema = {"properties": {key: {"type": "string"}, "shop": {"type": "string"}}}
    (sample,) = load(f"image,{name},shop\nscans/a.png,secret,A\n", schema=schema)
    assert sample.targets == ({key: "secret", "shop": "A"},)
    assert not any((sample.text, sample.instruction, sample.read_ocr_text, sample.labels, sample.metadata))


@pytest.mark.parametrize(
    ("content", "columns", "words"),
    [
        ("image,Text,shop\nscans/a.png,x,A\n", {}, "for its name, the column 'Text' is shown to the model"),
        ("image,shop,Remark\nscans/a.png,A,1\n", {}, "does not name the columns 'Remark', so they are not scored"),
        ("image,shop\nscans/a.png,A\n", {}, "no column gives the schema's optional 'code', 'total', 'paid'"),
        ("scans/b.png,B\nimage,shop\nscans/a.png,A\n", {}, "header is row 2, and what stands above it is left out"),
        ("image,shop,code\nscans/a.png,A\n", {}, "last cells are read as blank: 1 (row 2)"),
    ],
)
def test_what_its_owner_would_not_expect_is_said(work, content, columns, words):
    load(content, columns=columns)
    assert words in work.cli("check", "--tasks", "t.yaml").err


@pytest.mark.parametrize(
    ("content", "columns", "required", "words"),
    [
        ("image,shop\nscans/a.png,A\n", {"text": "shop"}, [], "'shop' is both an answer and shown to the model"),
        ("image,shop,Totl\nscans/a.png,A,1\n", {}, [], "Rename the column 'Totl'"),
        ("image,shop\nscans/a.png,A\n", {}, ["total"], "gives the schema's 'total'"),
        ("image,shop\nscans/a.png,A\n", {"target": ["shop"]}, ["total"], "gives the schema's 'total'"),
    ],
)
def test_columns_that_would_give_a_wrong_score_are_refused(work, content, columns, required, words):
    with pytest.raises(InputError, match=words):
        load(content, schema=SCHEMA | {"required": required}, columns=columns)


@pytest.mark.parametrize("content", ["text,total\nx,1\nTotal:,1\n", "image,total\nscans/a.png,1\nSumme,1\n"])
def test_a_last_row_of_totals_is_no_sample(work, content):
    with pytest.raises(InputError, match="row 3: it is a line of totals"):
        load(content)


def test_a_role_can_be_given_to_no_column(work):
    (sample,) = load("image,text,id,shop\nscans/a.png,x,7,A\n", columns={"text": None, "id": None})
    assert (sample.id, sample.text, sample.metadata) == ("1", None, {"text": "x", "id": "7"})


def test_several_files_are_one_data_set_with_each_one_s_images_beside_it(work):
    lay_out(Path(), {f"{year}/{name}": data for year, colour in ((2023, "red"), (2024, "blue")) for name, data in
                     (("a.png", picture(colour)), ("a.csv", f"image,total\na.png,{year}\n".encode()))})  # fmt: skip
    samples = load(None, ["2023/a.csv", "2024/a.csv"])
    assert [(each.id, each.images[0].file.parent.name, each.targets[0]["total"]) for each in samples] == [
        ("1", "2023", 2023),
        ("2", "2024", 2024),
    ]


def test_rows_that_share_an_id_must_agree_on_what_is_no_item(work):
    schema = {"properties": {"shop": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}}}
    rows, lists = "id,text,shop,tag\n1,x,A,p\n2,y,B,\n1,,,q\n", {"tags": {"columns": ["tag"]}}
    assert [each.targets[0] for each in load(rows, schema=schema, lists=lists)] == [
        {"shop": "A", "tags": ["p", "q"]},
        {"shop": "B", "tags": []},
    ]
    with pytest.raises(InputError, match=r"row 4, column 'shop': it differs from a\.csv, row 2"):
        load(rows.replace("1,,,q", "1,,C,q"), schema=schema, lists=lists)


def test_two_paths_from_another_computer_never_share_a_file(work):
    with pytest.raises(InputError, match=r"row 3: .*2024.* and .*2023.* would both be read from"):
        load("image,shop\nC:\\2023\\a.png,A\nC:\\2024\\a.png,B\n", images="scans")


@pytest.mark.parametrize(
    "name", ["SCANS/CAFÉ.PNG", "scans/cafe\u0301", "/Users/ann/scans/café.png", "file:///C:/scans/caf%C3%A9.png"]
)
def test_a_name_finds_its_file_as_on_the_computer_that_wrote_it(work, name):
    lay_out(Path(), {"scans/café.png": picture("lime")})
    assert load(f"image,shop\n{name},A\n")[0].images[0].open().getpixel((0, 0)) == (0, 255, 0)


def test_an_export_s_guards_are_undone_and_its_errors_are_no_text(work):
    assert column(["'+49 30 1", "'=x", "'tis", "#5"], {"type": "string"}) == ["+49 30 1", "=x", "'tis", "#5"]
    for error in ("#N/A", "#DIV/0!", "########"):
        with pytest.raises(InputError, match=f"row 2, column 'v': {error}"):
            column([error], {"type": "string"})
