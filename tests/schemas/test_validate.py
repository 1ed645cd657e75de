import json
from collections import OrderedDict

import numpy as np
import pytest

from msop_harness.api import InputError
from msop_harness.schemas import compiled, load_schema

DRAFT = "http://json-schema.org/draft-0{}/schema#".format


@pytest.mark.parametrize(
    ("schema", "good", "bad", "keyword"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.995, "multipleOf"),
        ({"type": "integer"}, 7.0, True, "type"),
        ({"$schema": DRAFT(4), "minimum": 1, "exclusiveMinimum": True}, 2, 1, "exclusiveMinimum"),
        ({"$schema": DRAFT(7), "items": [{"type": "string"}]}, ["a", 1], [1], "type"),
        ({"$schema": DRAFT(3), "properties": {"a": {"type": "any", "required": True}}}, {"a": 1}, {}, "required"),
        ({"$schema": "https://example.com/own#", "type": "string"}, "a", 1, "type"),
        ({"$schema": DRAFT(7), "format": "date", "contentEncoding": "base64", "type": "string"}, "!", 1, "type"),
        ({"pattern": r"^[\w-.]+\-\p{L}$"}, "a.b-é", "a b", "pattern"),
        ({"$id": "my schema", "$defs": {"a b": {"type": "null"}}, "$ref": "#/$defs/a b"}, None, 1, "type"),
        ({"$ref": DRAFT(7)}, {"type": "string"}, {"required": 1}, "type"),
        ({"$ref": "#/$defs/Bill", "$defs": {"Bill": {"required": ["n"]}}}, {"n": 1}, {}, "required"),
        ({"items": {"$ref": "#"}, "type": "array"}, [[[[[[]]]]]], [[[[[[1]]]]]], "type"),
    ],
)
def test_verdicts(schema, good, bad, keyword):
    assert compiled(schema).violations(good) == []
    assert [violation.keyword for violation in compiled(schema).violations(bad)] == [keyword]


def test_formats_are_asserted_only_when_the_task_says_so(work):
    rows = [{"id": "a", "text": "x", "target": "2026-01-01T00:00:00Z"}]
    for formats in (False, True):
        task = work.task(rows, schema={"format": "date-time"}, metrics=[{"structure": {"formats": formats}}])
        result = work.score(task, {"a": '"next Tuesday"'})
        assert (result.value("schema_valid"), result.rows[0]["scoring"][0]["settings"]) == (
            not formats,
            {"formats": formats},
        )


@pytest.mark.slow
def test_a_pattern_that_backtracks_for_ever_fails():
    (violation,) = compiled({"items": {"not": {"pattern": "^(a|a)+$"}}}).violations(["a" * 60 + "b"] * 50)
    assert "over the limit" in violation.message


def test_each_reference_resolves_against_the_file_that_holds_it(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "bill.json").write_text(
        json.dumps({"$id": "https://example.com/b", "items": {"$ref": "parts/line.json"}})
    )
    (tmp_path / "parts/line.json").write_text(json.dumps({"properties": {"p": {"$ref": "../money.json#/$defs/m"}}}))
    (tmp_path / "money.json").write_text(json.dumps({"$defs": {"m": {"minimum": 0}}}))
    schema = compiled(load_schema(tmp_path / "bill.json"))
    assert (schema.violations([{"p": 1}]), schema.violations([{"p": -1}])[0].keyword) == ([], "minimum")


def test_a_reference_to_nothing_or_to_a_url_is_named_and_never_fetched(tmp_path, mock):
    for reference in ("#/$defs/none", "gone.json", f"{mock.url}/schema.json"):
        (tmp_path / "s.json").write_text(json.dumps({"items": {"$ref": reference}}))
        with pytest.raises(InputError) as error:
            load_schema(tmp_path / "s.json")
        assert reference in str(error.value)
    assert mock.calls == []


def test_depth_counts_containers_through_references():
    row = {"type": "object", "properties": {"cells": {"type": "array"}, "next": {"$ref": "#/$defs/row"}}}
    assert compiled({"type": "array", "items": {"$ref": "#/$defs/row"}, "$defs": {"row": row}}).depth == 3


def test_schemas_that_are_equal_only_to_python_are_compiled_apart():
    schemas = [{"const": 1}, {"const": True}, {"const": 1.0}, OrderedDict(const=2), {"const": np.float64(2.5)}]
    assert [compiled(each).text for each in schemas] == list(map(json.dumps, schemas))
