"""Real Outlines, with each of its engines. Where a test needs a model with a habit, it steers the logits."""

import json

import pytest

from msop_harness.api import Unsupported
from msop_transformers.engines import ANY_JSON, SchemaCompiler, decodings
from support.local import ENGINES, TEXT, answers, ask, load

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def text_model():
    return load(TEXT)


class Engine:
    def __init__(self, name):
        from transformers import AutoTokenizer

        from msop_transformers.constraint import Constraints, Reasoning

        self.name, self.tokenizer = name, AutoTokenizer.from_pretrained(TEXT)
        self._compile = SchemaCompiler(name, {"pretrained_model_name_or_path": TEXT})
        self.constraints = Constraints(name, self.tokenizer, Reasoning("<repo_name>", "<reponame>"))

    def compile(self, schema):
        return self.constraints.ready(self._compile(schema))

    def writes(self, schema, text, prompt=""):
        """Whether the constraint lets a model that wants to write `text` do so, and then stop."""
        constraint, tokens = self.constraints.fresh(self.compile(schema), prompt), []
        for token in [*self.tokenizer.encode(text), self.tokenizer.eos_token_id]:
            logits = torch.zeros(len(self.tokenizer) + 64)
            logits[token] = 1
            constraint.apply(tokens, logits)
            if int(logits.argmax()) != token:
                return False
            tokens.append(token)
        return True


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return Engine(request.param)


def test_a_model_that_loves_new_lines_still_closes_its_object_each_time(text_model, engine, monkeypatch):
    bias = torch.zeros(len(engine.tokenizer))
    bias[engine.tokenizer.encode("\n")], bias[engine.tokenizer.encode(" ")] = 200, 100
    monkeypatch.setitem(vars(text_model), "constraints", engine.constraints)
    schema = {
        "type": "object",
        "properties": {"why": {"enum": ["a"]}, "amount": {"enum": [7]}},
        "required": ["why", "amount"],
    }
    grammar = engine.compile(schema | {"additionalProperties": False})
    with text_model.model.lm_head.register_forward_hook(lambda module, inputs, logits: logits + bias):
        for _ in range(2):
            (response,) = answers(text_model, [ask("JSON, please.", max_tokens=60)], grammar)
            assert (response.status, list(json.loads(response.text))) == ("ok", ["why", "amount"])


def test_the_space_after_a_colon_is_allowed(engine):
    assert engine.writes(
        {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "null"}}}, '{"a": "é", "b": null}'
    )


@pytest.mark.parametrize(
    ("keyword", "schema", "good", "bad"),
    [
        ("minimum", {"type": "integer", "minimum": 10}, "12", "3"),
        ("maximum", {"type": "number", "maximum": 1.5}, "1.25", "1.75"),
        ("exclusiveMinimum", {"type": "integer", "exclusiveMinimum": 3}, "4", "3"),
        ("exclusiveMaximum", {"type": "number", "exclusiveMaximum": 3}, "2.5", "3"),
        ("multipleOf", {"type": "integer", "multipleOf": 5}, "10", "11"),
        ("minLength", {"type": "string", "minLength": 2}, '"ab"', '"a"'),
        ("maxLength", {"type": "string", "maxLength": 2, "pattern": "^[a-z]+$"}, '"ab"', '"abc"'),
        ("pattern", {"type": "string", "pattern": "^a+$"}, '"aa"', '"b"'),
        ("format", {"type": "string", "format": "date"}, '"2026-01-02"', '"soon"'),
        ("minItems", {"type": "array", "items": {"type": "null"}, "minItems": 2}, "[null, null]", "[null]"),
        ("maxItems", {"type": "array", "items": {"type": "null"}, "maxItems": 1}, "[null]", "[null, null]"),
        ("uniqueItems", {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}, "[1, 2]", "[1, 1]"),
        (
            "prefixItems",
            {"type": "array", "prefixItems": [{"const": 1}, {"const": 2}], "items": False},
            "[1, 2]",
            "[2, 1]",
        ),
        (
            "additionalProperties",
            {"type": "object", "additionalProperties": {"type": "null"}},
            '{"a": null}',
            '{"a": 1}',
        ),
        ("not", {"type": "integer", "not": {"const": 1}}, "2", "1"),
    ],
)
def test_a_keyword_is_enforced_or_reported(engine, keyword, schema, good, bad):
    schema = {"type": "object", "properties": {"v": schema}, "required": ["v"], "additionalProperties": False}
    assert engine.writes(schema, f'{{"v": {good}}}')
    assert engine.writes(schema, f'{{"v": {bad}}}') == (keyword in engine.compile(schema).unenforced)


def test_the_decoding_json_takes_any_object_or_list_and_nothing_else(engine):
    assert ("json" in decodings(engine.name)) == (engine.name != "outlines_core")
    if "json" in decodings(engine.name):
        deep = {"a": [1, {"b": [[[[[{"é": None}]]]]]}], "c": -1.5e30, "": 'x\n"\\', "d": {}, "e": [True, 0, []]}
        styles = [{}, {"indent": 4}, {"indent": "\t"}, {"separators": (",", ":"), "ensure_ascii": False}]
        good = [" {}", '[{"a": true}, "x"]', *(json.dumps(deep, **style) for style in styles)]
        assert [text for text in good if not engine.writes(ANY_JSON, text)] == []
        bad = ["Yes", "1", '{"a": 1', "{} ok", "[1,]", "[01]", "[1.]", '["\n"]', '["\\x"]', '["\\u12"]', "{1: 2}"]
        endless = ["[\n\n1]", "[  1]", "[\n" + " " * 41 + "1]", "{}\n\n"]
        assert [text for text in bad + endless if engine.writes(ANY_JSON, text)] == []


def test_the_constraint_waits_for_the_end_of_reasoning(engine):
    """Two of the tokenizer's own special tokens stand in for <think> and </think>."""
    schema, start, end = {"type": "boolean"}, "<repo_name>", "<reponame>"
    assert engine.writes(schema, f"{start}Hm, {{ maybe{end}\n\ntrue")
    assert engine.writes(schema, f"Hm{end}true", f"Q {start}\n")
    assert not engine.writes(schema, f"{start}Hm{end}Yes")
    assert not engine.writes(schema, f"{start}Hm{end}true", f"{start}{end}\n")


def test_sequences_of_one_grammar_do_not_share_its_state(engine):
    grammar = engine.compile({"enum": ["a b c d", "w x y z"]})
    texts = [engine.tokenizer.encode(json.dumps(text)) for text in ("a b c d", "w x y z")]
    constraints = [engine.constraints.fresh(grammar, "") for _ in texts]
    for step in range(len(texts[0])):
        for tokens, constraint in zip(texts, constraints, strict=True):
            constraint.apply(tokens[:step], logits := torch.zeros(len(engine.tokenizer)))
            assert logits[tokens[step]] == 0


@pytest.mark.filterwarnings("ignore:Error in LLMatcher")
def test_an_engine_s_fault_while_decoding_is_not_taken_for_the_end_of_the_answer(engine):
    constraint = engine.constraints.fresh(engine.compile({"type": "boolean"}), "")
    constraint.apply([], torch.zeros(len(engine.tokenizer)))
    with pytest.raises(Unsupported, match=f"{engine.name} failed while decoding"):
        constraint.apply(engine.tokenizer.encode("["), torch.zeros(len(engine.tokenizer)))
