import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import msop_harness
from msop_harness.api import InputError, Spec
from msop_harness.base.config_files import parse_yaml

HEAD = "task: t\ndataset: {source: file, path: t.jsonl}\nschema: {}\n"
ROW = {"id": "a", "text": "sample 1", "target": {"n": 1}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "metrcs: [structure]", ["t.yaml", "'metrcs'", "Did you mean 'metrics'"]),
        (HEAD + "generation: {temprature: 0}", ["generation.temprature", "Did you mean 'temperature'"]),
        (HEAD + "generation: {max_tokens: 0}", ["generation.max_tokens", "greater than 0"]),
        (HEAD + "task: u", ["t.yaml, line 4", "'task' stands twice"]),
        (HEAD + "metrics: [structur]", ["'metrics'", "Did you mean 'structure'"]),
        (HEAD + "metrics: [structure, structure]", ["both give the figure"]),
        (HEAD + "metrics: [{structure: {rules: {m: ignore}}}]", ["rule for 'm'", "no target has"]),
        (HEAD + "columns: {picture: x}", ["columns.picture"]),
        (HEAD + "columns: {instruction: question}", ["question", "no row"]),
        (HEAD + "prompt: '{{ target }}'", ["'prompt'", "'target'", "never shown"]),
        (HEAD + "prompt: '{{ metadata.shop }}'", ["sample 'a'", "shop"]),
        (HEAD + "prompt: '{{ schema.__class__.__mro__ }}'", ["unsafe"]),
        (HEAD + "prompt: '{% if %}'", ["line 1 of the prompt"]),
        (HEAD + "include: t.yaml", ["includes itself"]),
        (HEAD + "format: 2", ["format is 2", "Upgrade"]),
        (HEAD + "description: !!python/object/apply:os.getcwd []", ["line 4", "not allowed"]),
        (HEAD + "description: &a [*a]", ["levels deep"]),
        (HEAD.replace("{}", "{type: strng}"), ["'schema'", "unusable", "strng"]),
        (HEAD.replace("{}", "gone.json"), ["'schema'", "gone.json"]),
        (HEAD.replace("t.jsonl", "gone.jsonl"), ["'dataset'", "gone.jsonl", "relative to"]),
        (HEAD.replace("path", "pth"), ["'pth'", "Did you mean 'path'"]),
        (HEAD.replace("schema: {}", ""), ["t.jsonl, line 1", "no schema"]),
        ("task: [", ["t.yaml, line", "not YAML"]),
        ("task: t", ["'dataset'", "missing"]),
    ],
)
def test_a_mistake_names_its_file_key_and_cure_before_a_model_is_paid(work, mock, text, words):
    Path(task := work.task([ROW])).write_text(text)
    result = work.run(task, mock.model)
    assert (result.status, mock.calls, result.folder.exists()) == (2, [], False)
    assert [word for word in words if word not in result.err] == []


def test_check_lists_every_fault_with_its_line(work):
    rows = [ROW, ROW, {"id": "b", "text": "x"}, {"id": "c", "target": 1}, ROW | {"id": "d", "image": "gone.png"}]
    rows += [ROW | {"id": "e", "target": {"n": "one"}}, ROW | {"id": "f", "labels": {"n": "fuzy"}}]
    task = work.task([*rows, ROW | {"id": "g", "target": '{"n": 1}'}])
    with Path("t.jsonl").open("a") as file:
        file.write('{"id": \n')
    result = work.cli("check", "--tasks", task)
    expected = [
        "also at",
        "no target",
        "neither an image",
        "gone.png",
        "fails its schema",
        "'fuzy'",
        "inside a string",
        "not JSON",
    ]
    assert result.status == 2
    for number, words in enumerate(expected, 2):
        assert any(f"line {number}" in line and words in line for line in result.out.splitlines()), words
    assert work.cli("check", "--tasks", "demo").out == "demo: 12 samples, no faults\n"


def test_a_target_that_fails_its_schema_is_only_a_warning_in_a_run(work, mock):
    result = work.run(work.task([ROW | {"target": {"n": "1"}}]), mock.model)
    assert result.status == 0 and "warning: t.jsonl, line 1: the target fails its schema" in result.err


@pytest.mark.parametrize("schema", [{"type": "strng"}, "own.json"])
def test_a_sample_s_unusable_schema_counts_against_no_answer_and_cannot_constrain(work, mock, schema):
    Path("own.json").write_text('{"$ref": "#/$defs/gone"}')
    result = work.run(work.task([ROW | {"schema": schema}]), mock.model, "--decoding", "free,constrained")
    assert [line["status"] for line in result.lines] == ["ok", "unsupported"]
    assert (result.value("schema_valid"), result.value("field_match"), len(mock.calls)) == (None, 1, 1)


def test_paths_are_relative_to_the_file_that_names_them(work):
    for folder in ("base", "mine", "here"):
        Path(folder).mkdir()
        Path(folder, "rows.json").write_text(json.dumps([ROW | {"id": folder}]))
    Path("base/s.json").write_text('{"type": "object"}')
    Path("base/b.yaml").write_text("dataset: {path: rows.json}\nschema: s.json\ngeneration: {max_tokens: 9, seed: 1}")
    Path("mine/t.yaml").write_text("include: ../base/b.yaml\ntask: t\ngeneration: {seed: 2}")
    Path("mine/u.yaml").write_text("include: t.yaml\ndataset: {path: rows.json}")
    task = msop_harness.load_task("mine/t.yaml")
    assert (task.schema, task.resolved["generation"], next(task.samples()).id) == (
        {"type": "object"},
        {"max_tokens": 9, "seed": 2},
        "base",
    )
    assert next(msop_harness.load_task("mine/u.yaml").samples()).id == "mine"
    assert work.score("mine/u.yaml", {"here": "{}"}, "--set", "dataset.path=here/rows.json").status == 0


def test_columns_rename_and_the_rest_is_metadata(work):
    task = work.task(
        [{"key": 7, "body": "x", "brand": "A", "price": 1, "shop": "B"}],
        schema={},
        columns={"id": "key", "text": "body", "target": ["brand", "price"]},
    )
    (sample,) = msop_harness.load_task(task).samples()
    assert (sample.id, sample.text, sample.targets, sample.metadata) == (
        "7",
        "x",
        ({"brand": "A", "price": 1},),
        {"shop": "B"},
    )


def test_yaml_has_no_surprises():
    parsed = parse_yaml("enum: [NO, on, 12:30, 2031-04-09, 0042, '1', true, null]\ntolerance: 1e-3", "f")
    assert parsed == {"enum": ["NO", "on", "12:30", "2031-04-09", "0042", "1", True, None], "tolerance": 0.001}


def test_aliases_cannot_expand_without_end(monkeypatch):
    monkeypatch.setattr("msop_harness.base.config_files.MAX_YAML_NODES", 10_000)
    text = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
    with pytest.raises(InputError, match="aliases expand"):
        parse_yaml(text, "f")


def test_a_model_s_settings_arrive_whole():
    spec = Spec.parse("""lab:D:\\eye:7b,revision=0042,stop=["a,b"],note=it's,tag=x=y,t=null""", "model")
    assert (spec.kind, spec.name) == ("lab", "D:\\eye:7b")
    assert spec.settings == {"revision": "0042", "stop": ["a,b"], "note": "it's", "tag": "x=y", "t": None}


@given(st.text('ab:,="[]{} '))
def test_any_model_string_is_parsed_or_refused_clearly(text):
    try:
        assert Spec.parse(text, "model").name in text
    except InputError as error:
        assert "model" in str(error)


@pytest.mark.slow
def test_files_saved_on_windows_give_the_same_prompt_under_any_locale(work, mock):
    task = work.task([ROW | {"text": "東京 sample 1"}], task="bills|v2", description="東京")
    plain = work.run(task, mock.model + ",name=東京")
    for name in ("t.yaml", "t.jsonl"):
        Path(name).write_bytes(b"\xef\xbb\xbf" + Path(name).read_bytes().replace(b"\n", b"\r\n"))
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out, err = work.spawn("run", "--tasks", task, "--model", mock.model, "--dry-run", env=locale).communicate()
    assert "東京 sample 1" in out and "(1 cached)" in out, err
    assert not any(set(path.name) & set('<>:"|?*') for path in plain.folder.rglob("*"))


@pytest.mark.skipif(os.name == "nt", reason="it makes a folder named like a drive")
def test_a_drive_s_colon_is_no_url_scheme(work):
    (folder := Path("D:/my tasks")).mkdir(parents=True)
    (folder / "bill.json").write_text('{"$ref": "money.json"}')
    (folder / "money.json").write_text('{"required": ["n"]}')
    result = work.score(work.task(2), {"s0": '{"n": 0}', "s1": "{}"}, "--set", "schema=D:\\my tasks\\bill.json")
    assert result.value("schema_valid") == 0.5
