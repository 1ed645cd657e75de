"""Habits that users bring from lm-eval."""

import json
from pathlib import Path

import pytest

from msop_harness.cli.lm_eval import SPELLINGS
from support import ROOT


@pytest.mark.parametrize("command", [["run"], []])
def test_their_flags_get_our_spelling(work, command):
    result = work.cli(*command, "--model", "hf", "--model_args", "pretrained=x,token=canary", "--num_fewshot=5")
    assert result.status == 2 and "few_shot,k=N" in result.err and "BACKEND:NAME,key=value" in result.err
    assert "canary" not in result.err


def test_the_docs_map_every_flag():
    assert all(f"`{flag}`" in (ROOT / "docs/guides/from-lm-eval.md").read_text() for flag in SPELLINGS)


def test_a_group_in_the_user_s_own_folder(work, mock):
    work.task(2, name="a", group="mine"), work.task(6, name="b", group="mine")
    result = work.run("mine", mock.model, "--include-path", ".")
    assert [(row["task"], row["samples"]) for row in result.rows] == [("a", 2), ("b", 6), ("mine", 8)]
    assert work.written("run", "--config", result.folder / "study.yaml").rows == result.rows
    assert "group: a, b" in work.cli("ls", "tasks", "--include-path", ".").out
    assert work.cli("check", "--tasks", "mine", "--include-path", ".").status == 0
    assert "is no folder" in work.run("mine", mock.model, "--include-path", "nowhere").err


def test_include_takes_a_shipped_task_s_name(work, mock):
    Path("a.yaml").write_text("include: demo\ntask: short\ngeneration: {max_tokens: 7}")
    Path("b.yaml").write_text("include: so_bench_ui\ntask: my_ui")
    mock.script = lambda text: "{}"
    for task in ("a.yaml", "short"):
        (row,) = work.run(task, mock.model, "--include-path", ".").rows
        assert (row["task"], row["samples"], row["generation"]["max_tokens"]) == ("short", 12, 7)
    assert work.cli("ls", "tasks", "--include-path", ".").out.count("my_ui") == 1


def test_the_example_plugin_logs_each_row(work, mock, install, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins/example")
    monkeypatch.setenv("EXAMPLE_TRACKER", "log.jsonl")
    install("tutorial", "from msop_example import *")
    work.run(work.task(), mock.model)
    assert json.loads(Path("log.jsonl").read_text())["full_match"] == 1
