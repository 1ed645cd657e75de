"""Have `predict` write given answers, and change its output as people and spreadsheet programs do."""

import csv
import json
import re
from pathlib import Path

from openpyxl import load_workbook

import msop_harness
from msop_harness.models.context import PluginContext
from msop_review.predictions.reviewable import ReviewablePredictions

MODEL = "python:echo.py:read"
_ECHO = """
def read(request):
    text = request.messages[-1].text.partition("ANSWER ")[2].partition("\\n")[0]
    if text == "fail":
        raise RuntimeError("no answer")
    return text
"""


def write_inbox(answers):
    """Each file holds the answer that the model gives for it."""
    Path("echo.py").write_text(_ECHO)
    Path("inbox").mkdir(exist_ok=True)
    for name, answer in answers.items():
        Path(f"inbox/{name}.txt").write_text(f"ANSWER {'fail' if answer is None else json.dumps(answer)}")


def predict(output, answers=None, **keywords):
    write_inbox(answers or {})
    return msop_harness.predict("t.yaml", MODEL, inputs="inbox", output=output, progress=False, **keywords)


def reviewable_of(output):
    return ReviewablePredictions(Path("t.yaml"), Path(output), None, PluginContext())


def exported(work, output, final="final.jsonl"):
    result = work.cli("review", "t.yaml", "--from", output, "--export", final)
    assert result.status == 0, result.err
    if not final.endswith(".jsonl"):
        return exported(work, final)
    return {line["id"]: line for line in map(json.loads, Path(final).read_bytes().splitlines())}


def set_aside_files():
    return sorted(Path().rglob("*.previous-*"))


def set_cell(path, row, column, value, sheet=None):
    """Row 1 is the header. A new column goes after `status` or `id`, among those of the answer."""
    if str(path).endswith(".csv"):
        rows = _csv_rows(path)
        if column not in rows[0]:
            rows = [[*cells[:3], "" if number else column, *cells[3:]] for number, cells in enumerate(rows)]
        rows[row - 1][rows[0].index(column)] = value
        return _write_csv(path, rows, ",")
    book = load_workbook(path)
    page = book[sheet] if sheet else book.worksheets[0]
    if column not in [cell.value for cell in page[1]]:
        page.insert_cols(place := 2 if sheet else 4)
        page.cell(1, place, column)
    page.cell(row, [cell.value for cell in page[1]].index(column) + 1).value = value
    return book.save(path)


def save_again(path):
    """A workbook is read and written. CSV is retyped as a German spreadsheet program would."""
    if str(path).endswith(".xlsx"):
        load_workbook(path).save(path)
    elif str(path).endswith(".csv"):
        _write_csv(path, [list(map(_retyped, row)) for row in _csv_rows(path)], ";")


def _retyped(text):
    if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", text) and len(text) < 300:
        return f"{float(text):.10G}".replace(".", ",")
    if date := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)", text):
        return f"{date[3]}.{date[2]}.{date[1]}"
    return text.upper() if text in ("true", "false") else text


def _csv_rows(path):
    csv.field_size_limit(10**8)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=";" if Path(path).read_bytes()[3:6] == b"id;" else ","))


def _write_csv(path, rows, separator):
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
