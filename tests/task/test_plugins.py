import importlib
import re
import sys
import types
from pathlib import Path

import pytest

import msop_harness
from support import ROOT

FOLDER = "@hookimpl\ndef msop_task_folders():\n    return [Path({!r})]\n"
BACKEND = """
class Zero:
    async def generate(self, request):
        return Response('{{"n": 0}}')

@{hook}
def msop_backends():
    return {{"openai": lambda spec, context: Zero()}}
"""
WRAPPER = """
@hookimpl(wrapper=True)
def msop_backends():
    offers = yield
    return [*offers, {"alias": offers[0]["openai"]}]
"""
COMMAND = """
import click

@hookimpl
def msop_cli():
    return [click.Group("data", [click.Group("prepare", [click.Command("mine", callback=lambda: 7)])])]
"""
OWN = """
from dataclasses import dataclass

@dataclass(frozen=True)
class Settings:
    poll: float = 1

class Own:
    {member}

    def __init__(self, spec, context):
        spec.read(Settings)

    async def generate(self, request):
        return {response}

@hookimpl
def msop_backends():
    return {{"own": Own}}
"""
NOTING = """
from dataclasses import replace

class Noting:
    def __init__(self, spec, prompter, context):
        self.prompter = prompter

    def request(self, sample):
        return replace(self.prompter(sample), notes=(Note("kind", "bill", [{"why": "its layout"}], True),))

@hookimpl
def msop_strategies():
    return {"noting": Noting}
"""


def test_a_broken_plugin_shows_its_cause_and_spares_the_others(work, mock, install):
    install("lame", "import no_such_package")
    assert work.run(work.task(), mock.model).status == 0
    result = work.run(work.task(), "lame:x")
    assert result.status == 2 and "No module named 'no_such_package'" in result.err
    assert "lame 1.0 (broken)" in work.cli("ls", "plugins").out


def test_two_claims_to_one_name_are_both_named(work, mock, install):
    Path("mine").mkdir()
    Path("mine/demo.yaml").write_text("task: demo")
    install("rival", FOLDER.format("mine") + "@hookimpl\ndef msop_backends():\n    return {'openai': print}")
    result = work.run("demo", mock.model)
    assert result.status == 2 and "mine/demo.yaml" in result.err and "tasks/demo/demo.yaml" in result.err
    assert re.search("plugins '(openai|rival)' and '(openai|rival)'", work.run(work.task(), mock.model).err)
    result = work.run(f"{work.task(name='a')},{work.task(name='b', task='a')}", mock.model)
    assert "a.yaml and b.yaml both claim" in result.err and mock.calls == []


def test_a_group_has_a_row_for_each_task_and_one_for_all(work, mock, install):
    work.task(2, name="a", group="g"), work.task(6, name="b", group="g")
    install("own", FOLDER.format(str(work.path)))
    mock.script = lambda text: '{"n": 0}'
    result = work.run("g", mock.model)
    assert [(row["task"], row["samples"]) for row in result.rows] == [("a", 2), ("b", 6), ("g", 8)]
    assert result.value("full_match", 2) == 2 / 8 and len(result.lines) == 8
    assert work.written("report", result.folder).rows == result.rows


def test_the_example_plugin_runs_as_its_tutorial_says(work, install, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins/example")
    install("tutorial", "from msop_example import *")
    result = work.run("parcels", "lines:baseline", "--decoding", "free,constrained")
    assert (result.value("key_recall"), result.value("field_match"), result.rows[1]["unsupported"]) == (3 / 4, 4 / 6, 2)
    source = (ROOT / "plugins/example/msop_example/__init__.py").read_text()
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/contributing/plugins.md").read_text(), re.DOTALL)
    assert blocks and all(block in source for block in blocks)


def test_a_missing_extra_names_the_install_command(work, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    result = work.run(work.task(), "anthropic:x")
    assert result.status == 2 and "pip install 'msop-harness[anthropic]'" in result.err


def test_a_wrapper_changes_what_others_offer_and_tryfirst_wins_a_name(work, mock, install):
    install("first", BACKEND.format(hook="hookimpl(tryfirst=True)"))
    install("wrapper", WRAPPER)
    result = work.run(work.task(1), "alias:m")
    assert (result.value("full_match"), mock.calls) == (1, [])
    assert result.rows[0]["versions"]["wrapper"] == "1.0"
    assert work.run("t.yaml", "openai:m").rows[0]["versions"]["first"] == "1.0"


def test_the_finished_run_reaches_a_plugin_whose_fault_loses_nothing(work, mock, install):
    install(
        "tracker", "@hookimpl\ndef msop_run_finished(results):\n    print('got', results[0]['full_match'])\n    1 / 0"
    )
    result = work.run(work.task(), mock.model)
    assert (result.status, result.value("full_match")) == (0, 1)
    assert "got 1.0" in result.out and "ZeroDivisionError" in result.err


def test_a_plugin_s_command_merges_into_a_group(work, install):
    install("command", COMMAND)
    assert {"mine", "so_bench", "msop_765k"} <= set(work.cli("data", "prepare", "--help").out.split())
    assert work.cli("data", "prepare", "mine").status == 7


def test_a_backend_s_bug_is_reported_with_its_file_and_line(work, install):
    install("buggy", OWN.format(member="", response="Response('{}', usage=Usage(1, 1))"))
    error = work.run(work.task(1), "own:m").lines[0]["error"]
    assert re.search(r"TypeError: .*buggy.py, line \d+", error)


def test_a_setting_that_the_harness_takes_from_a_backend_is_named(work, install):
    install("polling", OWN.format(member="", response="Response('{}')"))
    assert work.run(work.task(1), "own:m").status == 0
    result = work.run("t.yaml", "own:m,poll=7")
    assert result.status == 2
    assert "the harness reads the setting 'poll' itself" in result.err


def test_an_identity_outside_capabilities_is_refused_and_not_dropped_from_the_cache_key(work, install):
    install("loose", OWN.format(member="identity = {'weights': 2}", response="Response('{}')"))
    result = work.run(work.task(1), "own:m")
    assert result.status == 2
    assert "capabilities = Capabilities(identity=...)" in result.err


def test_an_installed_plugin_may_be_given_as_a_keyword_too(work, install):
    install("twice", OWN.format(member="", response="Response('{}')"))
    assert msop_harness.run(work.task(1), "own:m", plugins=[importlib.import_module("twice")]).complete


def test_the_shell_completes_commands_and_flags(work, monkeypatch):
    monkeypatch.setenv("_MSOP_HARNESS_COMPLETE", "bash_complete")
    for words, offered in (("data pre", "prepare"), ("run --dec", "--decoding")):
        monkeypatch.setenv("COMP_WORDS", f"msop-harness {words}")
        monkeypatch.setenv("COMP_CWORD", "2")
        assert work.cli().out.split() == [f"plain,{offered}"]


def test_a_stranger_s_note_reaches_the_line_the_row_and_the_page(work, mock, install):
    install("noting", NOTING)
    rows = [{"text": f"sample {n}", "target": {"n": n}, "category": kind} for n, kind in enumerate(("bill", "form"))]
    result = work.run(work.task(rows), mock.model, "--strategy", "noting")
    assert [line["notes"][0]["right"] for line in result.lines] == [True, False]
    assert result.rows[0]["notes"]["kind"]["values"] == {"bill": 2} and "right category for 50.0%" in result.words
    assert "its layout" in (result.folder / "report.html").read_text()


def test_a_given_module_may_have_the_name_of_an_installed_plugin(work):
    module = types.ModuleType("strategies")
    exec("from msop_harness.api import *\n" + OWN.format(member="", response="Response('{}')"), vars(module))
    assert msop_harness.run(work.task(1), "own:m", strategies="retry", plugins=[module]).complete


def test_a_group_s_task_can_be_loaded_by_its_name_and_the_group_cannot(work, install):
    work.task(name="a", group="g"), work.task(name="b", group="g")
    install("own", FOLDER.format(str(work.path)))
    assert msop_harness.load_task("a").name == "a"
    with pytest.raises(msop_harness.api.InputError, match="g is a group"):
        msop_harness.load_task("g")
