"""The path in docs/start/own-data.md, command by command."""

import base64
import io
import json
import re
import shlex
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook
from PIL import Image

from support import ROOT

MANUAL = (ROOT / "docs/start/own-data.md").read_text()
SAMPLES = 150


def receipt(n):
    return {"company": f"Shop {n}", "date": "the first of May", "total": n + 0.5}


def scan(folder, n):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8 + n, 8)).save(f"{folder}/{n}.png")
    Path(f"{folder}/{n}.txt").write_text(f"Shop {n}\n{n + 0.5}")


def label(wrong):
    sheet = (workbook := Workbook()).active
    sheet.append(["File", "Company", "Date", "Total"])
    for n in range(SAMPLES):
        sheet.append([f"{n}.png", *(receipt(n) | ({"total": 99.5} if n == wrong else {})).values()])
    workbook.save("receipts/answers.xlsx")


@pytest.mark.slow
def test_from_files_to_a_model_in_use(work, mock, monkeypatch):
    def script(text):
        """The small model misreads every third shop, and neither can read the receipt 200."""
        n = Image.open(io.BytesIO(base64.b64decode(re.search(r"base64,([^\"]+)", text)[1]))).width - 8
        misread = "mini" in json.loads(text)["model"] and n % 3 == 0
        reply = mock.message(
            answer := "?" if n == 200 else json.dumps(receipt(n) | ({"company": "?"} if misread else {}))
        )
        token = {"token": answer, "bytes": list(answer.encode()), "logprob": -2 if misread else -0.01}
        reply.body["choices"][0]["logprobs"] = {"content": [token]}
        return reply

    mock.script = script
    monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.syspath_prepend("")
    for n in (*range(SAMPLES), 199, 200):
        scan("receipts/scans" if n < SAMPLES else "inbox", n)
    label(wrong=7)
    Path("pipeline.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    said, asked = [], []
    for line in "".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)).replace("\\\n", "").splitlines():
        result = work.cli(*shlex.split(line)[1:])
        assert result.status == 0, (line, result.err)
        said.append(result.words), asked.append(len(mock.taken()))
        if "--suspects" in line:
            assert "total 99.5 7.5" in result.words
            label(wrong=None)
    assert asked == [0, 0, 2 * SAMPLES, 0, 0, 0, 0, 0, SAMPLES, 2]
    assert "100.0% of documents" in said[6] and "No worse than the baseline" in said[8]
    header, *rows = load_workbook("extracted.xlsx").active.values
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert [(row["total"], row["needs_review"]) for row in rows] == [(199.5, False), (None, True)]
