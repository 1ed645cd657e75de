import datetime as dt
import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import msop_harness
from msop_harness.api import InputError
from msop_harness.data.sheets import number_formats
from support.workbooks import book_of, edited

MOMENT = dt.datetime(2026, 2, 1, 14, 16, 5)


def task_of(book, kind="string", **settings):
    Path("a.xlsx").write_bytes(book)
    schema = {"properties": {"v": {"type": kind}}}
    Path("t.yaml").write_text(json.dumps({"task": "t", "dataset": {"path": "a.xlsx", **settings}, "schema": schema}))
    return "t.yaml"


def values(book, *arguments, **settings):
    return [each.targets[0]["v"] for each in msop_harness.load_task(task_of(book, *arguments, **settings)).samples()]


def column(*cells, change=None):
    return book_of(change, Data=[["text", "v"], *([f"x{n}", cell] for n, cell in enumerate(cells))])


SHOWN = [
    ((dt.time(14, 16), "h:mm AM/PM"), "2:16 PM"), ((dt.time(0, 7), "hh:mm:ss am/pm"), "12:07:00 AM"),
    ((dt.time(9, 5, 3), "h:mm:ss"), "9:05:03"), ((dt.time(0, 1, 12, 150_000), "m:ss.00"), "1:12.15"),
    ((dt.time(14, 15, 59, 999_000), "hh:mm"), "14:16"), ((dt.timedelta(hours=26, minutes=3), "[h]:mm"), "26:03"),
    ((MOMENT, "dd/mm/yyyy hh:mm"), "01/02/2026 14:16"), ((MOMENT, "mmm-yy"), "Feb-26"),
    ((MOMENT, "[$-409]dddd, mmmm d;@"), "Sunday, February 1"), ((MOMENT, 'd "de" mm'), "1 de 02"),
    ((MOMENT, 'yyyy"年"m"月"d"日"'), "2026年2月1日"),
    ((dt.datetime(2026, 2, 2), "dd/mm/yyyy hh:mm"), "02/02/2026 00:00"),
    ((dt.date(2026, 2, 1), "yyyy-mm-dd h:mm:ss"), "2026-02-01"),
    ((42, '"INV-"0000'), "INV-0042"), ((1234567, "000-0000"), "123-4567"), ((1234.565, "#,##0.00"), "1,234.57"),
    ((5551234567, r"[<=9999999]###\-####;\(###\)\ ###\-####"), "(555) 123-4567"), ((0.075, "0.0%"), "7.5%"),
    ((-12.5, r'"$"#,##0.00_);[Red]\("$"#,##0.00\)'), "($12.50)"), ((-7, r"0.00\ [$€-407]"), "-7.00 €"),
    ((0.00001, "General"), "0.00001"), ((3, 'General" pcs"'), "3 pcs"), (("17", '"No. "@'), "No. 17"), (True, "TRUE"),
]  # fmt: skip


def test_a_text_field_gets_what_the_cell_shows(work):
    assert values(column(*(cell for cell, _ in SHOWN))) == [text for _, text in SHOWN]
    assert values(column((1234.5, "#,##0.00")), decimal=",") == ["1.234,50"]


def test_a_number_field_gets_the_digits_that_are_shown_and_that_is_said(work):
    book = column((9.99 * 1.19, "0.00"), (0.1234, "0.0%"), (1.23456, "General"), (2.5, '0.0" %"'))
    assert values(book, "number", percent="points") == [11.89, 12.3, 1.23456, 2.5]
    assert "a cell holds 11.8881 and shows 11.89" in work.cli("check", "--tasks", "t.yaml").err


@pytest.mark.parametrize(
    ("cell", "kind", "words"),
    [
        ((MOMENT, "[$-407]d. mmmm yyyy"), "string", "dataset.date_format"), ((1.5, "# ?/?"), "string", "as text"),
        ((dt.time(14, 16), "[$-F400]h:mm:ss AM/PM"), "string", "format: time"),
        ((1234567, "#,##0,"), "number", "shown in thousands"),
    ],
)  # fmt: skip
def test_a_display_that_cannot_be_known_is_refused(work, cell, kind, words):
    with pytest.raises(InputError, match=f"row 2, column 'v': .*{words}"):
        values(column(cell), kind)


@given(
    st.lists(st.sampled_from([*'0#?.,%;"\\_*@/ -[]', "[h]", "[>1]", "yy", "m", "d", "s", "AM/PM", "E+", "General"])),
    st.floats(-1e14, 1e14) | st.datetimes() | st.times() | st.timedeltas(dt.timedelta(-9), dt.timedelta(9)),
)
def test_any_format_gives_text_or_a_refusal(pieces, value):
    with suppress(ValueError):
        if isinstance(value, float):
            assert isinstance(number_formats.shown_number(value, "".join(pieces), "."), str)
            assert (
                abs(
                    number_formats.shown_amount(value, "".join(pieces).replace("%", ""))[0]
                    - number_formats.exact(value)
                )
                <= 0.5
            )
        else:
            assert isinstance(number_formats.shown_moment(value, "".join(pieces)), str)


@pytest.mark.parametrize("shared", [True, False])
def test_escapes_are_undone_once(work, shared):
    written = "1 High St_x000D_\nLeeds_x0009__x005F_x000D_ _xD83D__xDE00_ box005F_"
    cell = f'<c r="B2" t="inlineStr"><is><t>{written}</t></is></c>'
    part = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"

    def edit(name, xml):
        if name == "docProps/app.xml" and shared:
            return f'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>{written}</t></si></sst>'
        if shared:
            xml = re.sub(r'<Override PartName="/xl/sharedStrings.xml"[^>]*>', "", xml)
            xml = re.sub(r'(PartName="/docProps/app.xml" ContentType=")[^"]*', rf"\g<1>{part}", xml)
        xml = re.sub(r'<c r="B2".*?</c>', '<c r="B2" t="s"><v>0</v></c>' if shared else cell, xml)
        for at, text in (("A1", "text"), ("B1", "v"), ("A2", "x")):
            xml = re.sub(f'<c r="{at}".*?</c>', f'<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>', xml)
        return xml

    assert values(edited(column("x"), edit)) == ["1 High St\nLeeds\t_x000D_ 😀 box005F_"]


def prefixed(name, xml):
    """As the Open XML SDK writes a sheet."""
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=") if "worksheets/" in name else xml


def test_a_sheet_with_prefixed_tags_keeps_its_merged_cells_and_formulas(work):
    assert values(edited(column("A", None, change=lambda sheet: sheet.merge_cells("B2:B3")), prefixed)) == ["A", "A"]
    with pytest.raises(InputError, match="B2: a formula with no stored value"):
        values(edited(column("=1+1"), prefixed))


def test_a_library_s_zero_for_each_formula_is_no_value(work):
    def stored(*numbers):
        left = iter(numbers)
        return edited(
            column("=1+1", "=1-1"), lambda _, xml: re.sub("<v ?/>|<v></v>", lambda _: f"<v>{next(left)}</v>", xml)
        )

    assert values(stored(2, 0), "number") == [2, 0]
    with pytest.raises(InputError, match="B2: a formula with no stored value"):
        values(stored(0, 0), "number")


def test_a_date_in_an_east_asian_built_in_format_is_no_plain_number(work):
    book = edited(column((46054, "0.00")), lambda _, xml: xml.replace('numFmtId="2"', 'numFmtId="31"'))
    assert values(book, date_format="%d/%m/%Y") == ["01/02/2026"]


def test_an_error_in_a_cell_that_is_not_read_stops_nothing(work):
    assert values(book_of(Data=[["text", "v", "check"], ["x", "A", "#REF!"]], Sums=[["=1/0"]])) == ["A"]


def test_a_sheet_that_may_hold_samples_is_not_passed_over(work):
    book = book_of(Jan=[["id", "text", "v"], [1, "x", "A"]], Feb=[["text", "v"], ["y", "B"]], Notes=[["a note"]])
    with pytest.raises(InputError, match=r"any of the sheets \['Jan', 'Feb'\]"):
        values(book)
    assert values(book, sheet=["Jan", "Feb"]) == ["A", "B"]
    assert "dataset.sheet lacks them: 'Jan'." in work.cli("check", "--tasks", task_of(book, sheet="Feb")).err


def test_any_other_sheet_is_named(work):
    book = book_of(Jan=[["text", "v"], ["x", "A"]], Notes=[["a note"]])
    assert "the sheet 'Jan' is read, and not 'Notes'." in work.cli("check", "--tasks", task_of(book)).err
