import re
import sys
from pathlib import Path

from support import ROOT

FOLDER = "@hookimpl\ndef msop_task_folders():\n    return [Path({!r})]\n"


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
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    assert blocks and all(block in source for block in blocks)


def test_a_missing_extra_names_the_install_command(work, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    result = work.run(work.task(), "anthropic:x")
    assert result.status == 2 and "pip install 'msop-harness[anthropic]'" in result.err
