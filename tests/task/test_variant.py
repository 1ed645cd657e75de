"""Asking with the schema hidden, reordered or replaced."""

import json
from pathlib import Path

import pytest

ITEM = {"type": "object", "properties": {"name": {}, "enum": {}}, "required": ["name", "enum"]}
SCHEMA = {
    "properties": {"b": {"const": {"properties": {"y": 1, "x": 2}}}, "a": {"items": {"$ref": "#/$defs/item"}}, "c": {}}
}
SCHEMA |= {"$defs": {"item": ITEM}}
TARGET = {"a": [{"name": 1, "enum": 2}], "c": 3}
OWN_PROMPT = """
import json

class Own:
    def __init__(self, dataset, context):
        self.schema = dataset.schema

    def samples(self):
        prompt = Prompt(f"Fit {json.dumps(self.schema, indent=2)} now.", "Be exact.")
        yield Sample(id="a", text="-", instruction="Go.", targets=({},), prompt=prompt)

@hookimpl
def msop_sources():
    return {"own": Own}
"""


@pytest.fixture
def task(work, mock):
    mock.script = lambda text: json.dumps(TARGET)
    return work.task([{"text": "-", "target": TARGET}], schema=SCHEMA)


def sent(call):
    return call.body["messages"][-1]["content"], call.body["response_format"]["json_schema"]["schema"]


def test_a_hidden_schema_is_still_enforced_and_the_row_says_so(work, mock, task):
    result = work.run(task, mock.model, "--strategy", "zero_shot,show_schema=false", "--decoding", "constrained")
    prompt, schema = sent(mock.calls[0])
    assert "chema" not in prompt and "properties" not in prompt and schema == SCHEMA
    assert "zero_shot,show_schema=false" in result.out


@pytest.mark.parametrize(("order", "keys"), [("sorted", "abc"), ("reversed", "cab"), ("shuffled", None)])
@pytest.mark.parametrize("strategy", ["zero_shot", "retry", "repair", "ocr"])
def test_keys_are_reordered_at_every_depth_in_prompt_and_constraint(work, mock, task, strategy, order, keys):
    result = work.run(task, mock.model, "--strategy", f"{strategy},key_order={order}", "--decoding", "constrained")
    prompt, schema = sent(mock.calls[0])
    assert json.dumps(schema) in prompt and result.value("full_match") == 1
    assert "".join(schema["properties"]) == keys or (not keys and list(schema["properties"]) != list("bac"))
    assert list(schema["$defs"]["item"]["properties"]) == schema["$defs"]["item"]["required"] == ["enum", "name"]
    assert list(schema["properties"]["b"]["const"]["properties"]) == ["y", "x"]


def test_keys_that_only_the_variant_has_are_dropped_and_the_rows_pair(work, mock, task):
    variant = {
        "properties": {"reasoning": {}, "a": {"items": {"properties": {"why": {}, **ITEM["properties"]}}}, "c": {}}
    }
    Path("v.json").write_text(json.dumps(variant))
    answer = {"reasoning": "…", "a": [{"why": "…", "name": 1, "enum": 2}], "c": 3, "invented": 4}
    mock.script = lambda text: json.dumps(answer)
    flags = ("--strategy", "zero_shot", "--strategy", "zero_shot,schema=v.json", "--decoding", "constrained")
    result = work.run(task, mock.model, *flags)
    assert variant in [sent(call)[1] for call in mock.calls]
    assert json.loads(result.lines[1]["restored"]) == TARGET | {"invented": 4} and result.document["comparisons"]
    assert (
        work.written("run", "--config", result.folder / "study.yaml").rows[1]["strategy"] == "zero_shot,schema=v.json"
    )


def test_a_data_set_s_own_prompt_is_varied_too_and_keeps_its_system_prompt(work, mock, task, install):
    install("own", OWN_PROMPT)
    task = work.task(dataset={"source": "own"}, schema=ITEM)
    Path("p.txt").write_text("{{ instruction }}")
    for setting in ("show_schema=false", "key_order=reversed", "prompt=p.txt"):
        work.run(task, mock.model, "--strategy", f"zero_shot,{setting}")
    hidden, turned, reworded = ([each["content"] for each in call.body["messages"]] for call in mock.calls)
    assert (hidden, reworded) == (["Be exact.", "-\n\nFit (not shown) now."], ["Be exact.", "-\n\nGo."])
    assert list(json.loads(turned[1][7:-5])["properties"]) == ["enum", "name"]


def test_a_stranger_s_own_setting_called_schema_stays_its_own(work, mock, task, install):
    source = "def own(spec, prompter, context):\n    print(spec.settings)\n"
    source += "    return context.strategy('zero_shot', prompter)\n"
    install("own", source + "@hookimpl\ndef msop_strategies():\n    return {'own': own}")
    assert "{'schema': 'short'}" in work.run(task, mock.model, "--strategy", "own,schema=short").out
