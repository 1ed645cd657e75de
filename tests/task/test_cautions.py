"""Tasks whose scores would mislead."""

import json
from pathlib import Path

import pytest

import msop_harness
from msop_harness.api import InputError
from msop_harness.base.config_files import parse_yaml
from support.workspace import SCHEMA

FIELDS = {"n": {"type": "integer"}, "description": {"type": "string"}}


@pytest.mark.parametrize(
    "wrapped",
    [
        {"name": "a", "description": "b", "schema_definition": SCHEMA}, {"name": "a", "strict": True, "schema": SCHEMA},
        {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}, {"name": "a", "input_schema": SCHEMA},
        {"type": "function", "function": {"name": "a", "parameters": SCHEMA}},
    ],
)  # fmt: skip
def test_a_schema_is_taken_out_of_its_wrapper_wherever_it_is_written(work, wrapped):
    Path("s.json").write_text(json.dumps(wrapped))
    for schema in (wrapped, "s.json"):
        assert msop_harness.load_task(work.task(schema=schema)).schema == SCHEMA
        task = work.task([{"text": "x", "target": {"n": 1}, "schema": schema}], schema=None)
        assert next(msop_harness.load_task(task).samples()).schema == SCHEMA


@pytest.mark.parametrize(
    "schema",
    [
        FIELDS, {"type": "object", **FIELDS}, {"items": {"type": "array"}, **FIELDS}, {"schema": SCHEMA, **FIELDS},
        {"n": 1, "shop": "Corner Cafe"}, {"$defs": {"a": SCHEMA}}, {"components": {"schemas": {"a": SCHEMA}}},
    ],
)  # fmt: skip
def test_a_schema_that_only_seems_to_check_anything_is_named(work, schema):
    task_s = work.cli("check", "--tasks", work.task(schema=schema))
    own = work.cli("check", "--tasks", work.task([{"text": "x", "target": {"n": 1}, "schema": schema}]))
    assert (task_s.status, own.status) == (2, 2) and "key 'schema'" in task_s.err and "line 1: its schema" in own.out


@pytest.mark.parametrize("schema", [{}, True, {"title": "Anything", "x-owner": {"type": "team"}}, {"type": "object"}])
def test_a_schema_may_be_open_on_purpose(work, schema):
    result = work.cli("check", "--tasks", work.task(schema=schema))
    assert (result.status, result.err) == (0, "")


def test_a_misspelt_keyword_is_named(work):
    schema = {"type": "object", "properties": {"requried": {}, "n": {"maximun": 1}}}
    said = work.cli("check", "--tasks", work.task(schema=schema)).err
    assert "no keyword 'maximun'" in said and "Did you mean 'maximum'" in said and "requried" not in said


def test_a_target_s_key_that_no_model_is_asked_for_is_named_before_a_run(work, mock):
    line = {"properties": {"price": {}}}
    properties = {"lines": {"items": {"$ref": "#/$defs/line"}}, "map": line | {"additionalProperties": {}}, "any": {}}
    target = {"lines": [{"price": 1}, {"tax": 2}], "map": {"a": 1}, "any": {"b": 1}, "none": None, "skipped": 1}
    rows = [{"text": f"sample {n}", "target": target, "labels": {"skipped": "ignore"}} for n in range(2)]
    task = work.task(rows, schema={"properties": properties, "$defs": {"line": line}})
    (said,) = work.cli("run", "--tasks", task, "--model", mock.model, "--dry-run").err.splitlines()
    assert "line 1: the target has 'lines[].tax', which the schema lacks" in said and "2 samples" in said


def test_an_answer_that_the_prompt_would_show_is_named_or_kept_from_it(work):
    work.task()
    task = work.task([{"image": "a.png", "text": "Stop", "target": {"sign": "Stop"}}], schema={})
    assert "its `text`, which the model is shown, is also in the target" in work.cli("check", "--tasks", task).out
    schema = {"properties": {"text": {}, "n": {}}}
    task = work.task([{"image": "a.png", "text": "Stop", "n": 1}], schema=schema, columns={"target": ["n"]})
    assert next(msop_harness.load_task(task).samples()).text is None


ODD = {
    "which the schema lacks": lambda n: {"instruction": f"sample {n}", "target": {"n": n, "tax": 1}},
    "is also in the target": lambda n: {"text": f"sample {n}", "target": {"n": n, "sign": f"sample {n}"}},
    "no model can get both right": lambda n: {"instruction": "sample 99", "target": {"n": n}},
}


def with_odd_samples(work, words, count, **keys):
    work.task()
    rows = [ODD[words](n) if n < count else {"instruction": f"sample {n}", "target": {"n": n}} for n in range(30)]
    return work.task([row | {"image": "a.png"} for row in rows], schema={"properties": {"n": {}, "sign": {}}}, **keys)


@pytest.mark.parametrize("words", ODD)
@pytest.mark.parametrize(("count", "status"), [(3, 0), (5, 2)])
def test_a_few_odd_samples_are_a_warning_and_more_stop_the_run(work, mock, words, count, status):
    result = work.cli("run", "--tasks", with_odd_samples(work, words, count), "--model", mock.model, "--dry-run")
    assert result.status == status
    assert words in result.err


@pytest.mark.parametrize("words", list(ODD)[:2])
def test_a_field_that_is_not_scored_misleads_nobody(work, words):
    metrics = [{"extraction": {"rules": {"tax" if "schema" in words else "sign": "ignore"}}}]
    result = work.cli("check", "--tasks", with_odd_samples(work, words, 30, metrics=metrics))
    assert (result.status, result.err) == (0, "")


def test_yaml_merges_as_its_specification_says():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {'<<': *a, n: !!str 5}"
    parsed = parse_yaml(text, "f")
    assert (parsed["c"], parsed["d"]) == ({"x": 3, "y": 1, "z": 2}, {"<<": {"x": 1, "y": 1}, "n": "5"})
    with pytest.raises(InputError, match="f, line 1: << merges a mapping"):
        parse_yaml("<<: base", "f")
