"""Printed tables, in a pipe and in terminals of several widths."""

import re
import subprocess
import sys
from collections import Counter

import pytest
from rich.cells import cell_len

import msop_harness
from support.workspace import write_lines

NAMES = ("organisation-a-very-long-name-of-a-model-instruct-2507", "通义千问视觉模型", "[red]x:smile:", "plain")


@pytest.fixture
def folder(work):
    files = {}
    for wrong, name in enumerate(NAMES):
        lines = ({"id": f"s{n}", "generation": {"n": -1 if n < 5 * wrong else n}, "cost": 0.01} for n in range(20))
        files[name] = write_lines(f"{wrong}.jsonl", lines)
    return msop_harness.score(work.task(20), files, output="run").folder


def printed(results, monkeypatch, columns, *, is_terminal=True):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    return str(results)


def numbers(text):
    return Counter(re.findall(r"\d+\.\d+", text))


def test_a_pipe_gets_each_row_on_one_line_with_its_columns_in_line(folder, monkeypatch):
    text = printed(msop_harness.load_results(folder), monkeypatch, 40, is_terminal=False)
    _, header, rule, *rows = text.splitlines()[: 3 + len(NAMES)]
    assert [row[3:].split()[0] for row in rows] == list(NAMES)
    assert {cell_len(line) for line in (header, *rows)} == {len(rule)}
    assert "not significantly different from the best (paired tests, 5% in all).\n" in text


@pytest.mark.parametrize("columns", [25, 60, 80, 200])
@pytest.mark.parametrize("options", [{"details": True}, {"layout": "paper", "by": "depth"}])
def test_a_terminal_loses_no_number(folder, monkeypatch, columns, options):
    results = msop_harness.load_results(folder, **options)
    whole = printed(results, monkeypatch, columns, is_terminal=False)
    text = printed(results, monkeypatch, columns)
    assert numbers(text) == numbers(whole)
    assert "…" not in text


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_tables_fit_the_terminal(folder, monkeypatch, columns):
    text = printed(msop_harness.load_results(folder, details=True), monkeypatch, columns)
    tables = [block for block in text.split("\n\n") if "─" in block]
    assert len(tables) >= 4
    assert max(cell_len(line) for table in tables for line in table.splitlines()) <= columns


def test_rich_is_not_imported_where_no_table_is_printed(folder):
    command = [sys.executable, "-X", "importtime", "-m", "msop_harness", "report", folder, "--format"]
    imports = {
        form: subprocess.run([*command, form], capture_output=True, text=True).stderr for form in ("table", "csv")
    }
    assert "rich.table" in imports["table"]
    assert "rich." not in imports["csv"]


@pytest.mark.parametrize(("columns", "intervals"), [(80, 1), (120, 4)])
def test_the_default_table_is_one_part_and_keeps_the_intervals_that_fit(work, monkeypatch, columns, intervals):
    files = {}
    for wrong, name in enumerate(("openai:gpt-5.5", "anthropic:claude")):
        lines = ({"id": f"s{n}", "generation": {"n": -1 if n < 5 * wrong else n}, "cost": 0.01} for n in range(20))
        files[name] = write_lines(f"{wrong}.jsonl", lines)
    text = printed(msop_harness.score(work.task(20, metrics=["extraction"]), files, output="run"), monkeypatch, columns)
    assert sum("─" in line for line in text.splitlines()) == 1
    assert next(line for line in text.splitlines() if line.startswith("*")).count("[") == intervals
    assert ("--details has the intervals" in text) == (intervals < 4)
