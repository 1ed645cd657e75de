"""What a workbook hides or strikes out is neither read, sent nor recorded."""

import json
import re
from pathlib import Path

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from openpyxl.worksheet.filters import AutoFilter
from openpyxl.worksheet.table import Table

import msop_harness
from msop_harness.api import InputError
from support.folders import ABC, FOLDER, answers, init
from support.workbooks import book_of, edited

ROWS = [["text", "v", "Card", "Pin"], *([f"x{v}", v, f"SECRET-{v}", "SECRET"] for v in "ABC")]
SCHEMA = {"properties": {"v": {"type": "string"}}}
BILLS = [["File", "Shop"], *zip(ABC, ("North", "South", "East"), strict=True)]


def load(book, columns=None, schema=SCHEMA, **settings):
    Path("a.xlsx").write_bytes(book)
    task = {"task": "t", "dataset": {"path": "a.xlsx", **settings}, "schema": schema, "columns": columns or {}}
    Path("t.yaml").write_text(json.dumps(task))
    return list(msop_harness.load_task("t.yaml").samples())


def values(*arguments, **settings):
    return {sample.id: sample.targets[0]["v"] for sample in load(*arguments, **settings)}


def hide(*places):
    def change(sheet):
        for place in places:
            (sheet.row_dimensions if isinstance(place, int) else sheet.column_dimensions)[place].hidden = True

    return change


def strike(area):
    def change(sheet):
        for cell in (cell for row in sheet[area] for cell in row):
            cell.font = Font(strike=True)

    return change


def rewritten(book, pattern, replacement):
    return edited(book, lambda name, xml: re.sub(pattern, replacement, xml) if "worksheets/" in name else xml)


def filter_buttons(sheet):
    sheet.auto_filter.ref = "A1:B4"
    hide(3)(sheet)


def sheet_filter(sheet):
    filter_buttons(sheet)
    sheet.auto_filter.add_filter_column(1, ["A", "C"])


def table_filter(sheet):
    chosen = AutoFilter("A1:B4")
    chosen.add_filter_column(1, ["A", "C"])
    sheet.add_table(Table(displayName="Rows", ref="A1:B4", autoFilter=chosen))
    hide(3)(sheet)


def advanced_filter(sheet):
    sheet.sheet_properties.filterMode = True
    hide(3)(sheet)


@pytest.mark.parametrize(
    "book",
    [
        book_of(hide(3), Data=ROWS), book_of(strike("A3:D3"), Data=ROWS), book_of(filter_buttons, Data=ROWS),
        book_of(lambda sheet: sheet.row_dimensions.group(3, 3, hidden=True), Data=ROWS),
        book_of(lambda sheet: (hide("C", "D")(sheet), strike("A3:B3")(sheet)), Data=ROWS),
        rewritten(book_of(Data=ROWS), '<row r="3"', '<row r="3" ht="0" customHeight="1"'),
        rewritten(book_of(hide(3), Data=ROWS), r'<row r="\d"', "<row"),
    ],
    ids=range(7),
)  # fmt: skip
def test_a_row_is_left_out_and_the_others_keep_their_numbers(work, book):
    assert values(book) == {"1": "A", "3": "C"}


@pytest.mark.parametrize(
    "book",
    [
        book_of(hide("C", "D"), Data=ROWS), book_of(strike("C1:D1"), Data=ROWS), book_of(strike("C1:D4"), Data=ROWS),
        book_of(lambda sheet: sheet.column_dimensions.group("C", "XFD", hidden=True), Data=ROWS),
        rewritten(book_of(Data=ROWS), "<sheetData>", '<cols><col min="3" max="4" width="0"/></cols><sheetData>'),
        book_of(hide("C", "D"), Data=[["text", "v"], *ROWS[1:]]),
        book_of(hide("A", "B"), Data=[[*row[2:], *row[:2]] for row in ROWS]),
    ],
    ids=range(7),
)  # fmt: skip
def test_a_column_is_not_even_metadata(work, book):
    assert [(sample.targets[0]["v"], sample.metadata) for sample in load(book)] == [("A", {}), ("B", {}), ("C", {})]


def test_a_group_that_is_open_is_read(work):
    book = book_of(lambda sheet: sheet.row_dimensions.group(2, 3), Data=ROWS)
    assert len(load(book)) == 3


@pytest.mark.parametrize("change", [sheet_filter, table_filter, advanced_filter])
def test_rows_under_a_filter_need_a_decision(work, change):
    book = book_of(change, Data=ROWS)
    with pytest.raises(InputError, match=r"first row 3.*dataset\.filtered_rows"):
        load(book)
    assert values(book, filtered_rows="read") == {"1": "A", "2": "B", "3": "C"}
    assert values(book, filtered_rows="skip") == {"1": "A", "3": "C"}


@pytest.mark.parametrize(("choice", "images"), [("read", list(ABC)), ("skip", ["a.png", "c.png"])])
def test_init_takes_the_decision_on_a_filter(work, choice, images):
    files = {"t.xlsx": book_of(sheet_filter, Data=BILLS)}
    assert "--filtered-rows" in init(work, files).err
    assert list(answers(work, files, ABC, "--filtered-rows", choice)[0]) == images


@pytest.mark.parametrize(
    ("header", "columns"),
    [("id", {}), ("Image", {}), ("Card", {"id": "Card"}), ("Card", {"target": ["v", "Card"]}), ("Total", {})],
)
def test_a_hidden_column_that_the_task_needs_stops_it(work, header, columns):
    book = book_of(hide("C"), Data=[["text", "v", header], ["x", "A", "1"]])
    with pytest.raises(InputError, match=f"the column '{header}' is hidden"):
        load(book, columns, {"properties": {"v": {}, "total": {}}})


def test_init_does_not_pair_images_by_another_column_when_theirs_is_hidden(work):
    book = book_of(hide("A"), Data=[["File", "Count"], ["1.png", 2], ["2.png", 1]])
    assert "column 1 names the images, and is hidden" in init(work, {"t.xlsx": book}, ("1.png", "2.png")).err


def test_a_cell_that_is_struck_alone_is_a_fault_only_if_it_is_read(work):
    assert load(book_of(strike("C2:C2"), Data=ROWS))[0].metadata["Card"] is None
    with pytest.raises(InputError, match="B3 is struck through, and the rest of its row is not"):
        load(book_of(strike("B3:B3"), Data=ROWS))


def test_struck_words_are_no_part_of_a_cell(work):
    def struck(text):
        return TextBlock(InlineFont(strike=True), text)

    def change(sheet):
        sheet["B2"] = CellRichText("Acme ", struck("Ltd"), " GmbH")
        sheet["A3"], sheet["B3"] = CellRichText(struck("xB")), CellRichText(struck("B"))

    assert values(book_of(change, Data=[row[:2] for row in ROWS])) == {"1": "Acme GmbH", "3": "C"}
    assert "struck through in them: 1 (B2)" in work.cli("check", "--tasks", "t.yaml").err


def test_struck_words_are_no_part_of_a_shared_string_as_excel_writes_it(work):
    runs = "<r><t>12.50</t></r><r><rPr><b/></rPr><t> 13.50</t></r>"
    part = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"

    def edit(name, xml):
        if name == "docProps/app.xml":
            return f'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si>{runs}</si></sst>'
        xml = re.sub(r'<Override PartName="/xl/sharedStrings.xml"[^>]*>', "", xml)
        xml = re.sub(r'(PartName="/docProps/app.xml" ContentType=")[^"]*', rf"\g<1>{part}", xml)
        for at, text in (("A1", "text"), ("B1", "v"), ("A2", "x")):
            xml = re.sub(f'<c r="{at}".*?</c>', f'<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>', xml)
        return re.sub(r'(<c r="B2" s="\d+").*?</c>', r'\1 t="s"><v>0</v></c>', xml)

    assert values(edited(book_of(strike("B2:B2"), Data=[["text", "v"], ["x", "y"]]), edit)) == {"1": "13.50"}


LINES = [
    ["File", "Item", "Price"],
    ["a.png", "Tea", 1],
    ["b.png", "Jam", 2],
    ["b.png", "Oil", "?"],
    ["b.png", "Ice", "?"],
]


def test_line_items_are_left_out_with_their_sample(work):
    found, said = answers(work, {"t.xlsx": book_of(hide(3), Bills=BILLS, Lines=LINES)})
    assert found == {
        "a.png": {"shop": "North", "lines": [{"item": "Tea", "price": 1}]},
        "c.png": {"shop": "East", "lines": []},
    }
    assert "as their sample's row is hidden or struck out: 3." in said
    assert "the images b.png" in said


def test_a_sheet_of_items_does_not_become_the_answers_as_it_names_more_images(work):
    found, _ = answers(work, {"t.xlsx": book_of(hide(3), Bills=BILLS, Lines=[*LINES, ["c.png", "Nut", 3]])})
    assert list(found) == ["a.png", "c.png"]


GROUPED = [["id", "text", "v", "tag"], [1, "x", "A", "p"], [2, "y", "B", "q"], [None, None, None, "r"]]
TAGS = {"properties": {"v": {}, "tags": {"type": "array", "items": {"type": "string"}}}}


def test_a_row_that_goes_on_from_one_that_is_left_out_joins_no_other_sample(work):
    samples = load(book_of(hide(3), Data=GROUPED), schema=TAGS, lists={"tags": {"columns": ["tag"]}})
    assert [sample.targets[0] for sample in samples] == [{"v": "A", "tags": ["p"]}]


def test_a_sample_does_not_lose_a_value_with_its_first_row(work):
    book = book_of(hide(3), Data=[*GROUPED[:3], [2, "y", None, "r"]])
    with pytest.raises(InputError, match="row 3, column 'v': the row is hidden"):
        load(book, schema=TAGS, lists={"tags": {"columns": ["tag"]}})


def test_a_run_counts_what_is_left_out_and_keeps_none_of_it(work, mock):
    def change(sheet):
        hide(3, "D", "E")(sheet)
        sheet.parent["Old"].sheet_state = "veryHidden"

    rows = [[n or "#", *row, "SECRET", "id" if not n else "SECRET"] for n, row in enumerate(BILLS)]
    rows[2][2] = "SECRET"
    found, _ = answers(work, {"t.xlsx": book_of(change, Data=rows, Old=BILLS)})
    assert found == {"a.png": {"shop": "North"}, "c.png": {"shop": "East"}}
    mock.script = lambda text: "{}"
    result = work.run(FOLDER / "task.yaml", mock.model)
    assert result.rows[0]["data"]["left_out"] == {"sheets": 1, "columns": 2, "rows": 1}
    assert result.err.count("left out, as they are hidden") == 3
    written = [FOLDER / "task.yaml", FOLDER / "schema.json", *result.folder.rglob("*.*")]
    assert [path for path in written if b"secret" in path.read_bytes().lower()] == []
