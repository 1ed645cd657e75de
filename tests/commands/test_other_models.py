"""A strategy may ask other models than the row's, and each value keeps the confidence of the call that wrote it."""

import json
import math
from dataclasses import replace

import pytest

from msop_harness.api import Reply, Token

PLUGIN = """
import json, math
from dataclasses import replace

class Says:
    '''`says:P` writes the next of its `texts` at each turn. Each digit is a token with the probability P.'''

    def __init__(self, spec, context):
        self.name, self.texts = spec.name, spec.settings["texts"]

    async def generate(self, request):
        text = self.texts[len(request.messages) // 2]
        tokens = [Token(each, math.log(float(self.name)) if each.isdigit() else 0) for each in text]
        return Response(text, tokens=tokens, details={{"served_model": self.name}})

class Own:
    def __init__(self, spec, prompter, context):
        self.prompter, self.other = prompter, context.model({other!r})

    async def solve(self, sample, ask):
        request = self.prompter(sample)
        {body}

@hookimpl
def msop_backends():
    return {{"says": Says}}

@hookimpl
def msop_strategies():
    return {{"own": Own}}
"""


def says(probability, *answers):
    texts = [each if isinstance(each, str) else json.dumps(each) for each in answers]
    return f"says:{probability},texts={json.dumps(texts)}"


@pytest.fixture
def run(work, install):
    def run(body, model, other, strategy="own", *flags):
        install("others", PLUGIN.format(body=body, other=other))
        task = work.task([{"text": "-", "target": {"n": 1}}], schema={"type": "object"})
        result = work.run(task, model, "--strategy", strategy, *flags)
        assert result.status == 0, result.err
        return result.lines[0]

    return run


@pytest.mark.parametrize("model", ["self.other", repr(says(0.5, {"n": 1}))])
def test_another_model_is_asked_under_the_row_s_decoding(run, model):
    body = f"return await ask(request, model={model})"
    line = run(body, says(0.9, {}), says(0.5, {"n": 1}), "own", "--decoding", "constrained")
    assert [(call["model"], call["decoding"]) for call in line["calls"]] == [("says:0.5", "constrained")]
    assert line["confidence"] == {"n": 0.5}
    assert "served_model" not in line["details"]


@pytest.mark.parametrize("made", ["Reply(text=text)", "replace(second, text=text)", "replace(first, text=text)"])
def test_a_merged_answer_keeps_the_confidence_of_each_value_and_gives_a_new_value_none(run, made):
    body = (
        "first, second = await ask(request, model=self.other), await ask(request); "
        "a, b = first.answer.value, second.answer.value; "
        "text = json.dumps(a | b | {'rows': a['rows'] + b['rows'], 'new': 0}); "
        f"return {made}"
    )
    line = run(body, says(0.9, {"b": 2, "both": 3, "rows": [5]}), says(0.5, {"a": 1, "both": 3, "rows": [4]}))
    assert line["confidence"] == {"a": 0.5, "b": 0.9, "both": 0.5, "rows[0]": 0.5, "rows[1]": 0.9}
    assert "document_confidence" not in line


def test_an_earlier_reply_that_is_returned_keeps_its_own_confidence(run):
    body = "first = await ask(request); await ask(request, model=self.other); return first"
    assert run(body, says(0.9, {"n": 1}), says(0.5, {"n": 1}))["document_confidence"] == 0.9


@pytest.mark.parametrize(
    ("call", "asked_again"), [("ask(request, model=self.other)", "says:0.5"), ("self.other.ask(request)", "says:0.9")]
)
def test_retry_goes_on_from_a_base_that_asked_only_another_model(run, call, asked_again):
    line = run(f"return await {call}", says(0.9, "", {"n": 1}), says(0.5, "no JSON", {"n": 1}), "retry,base=own")
    assert [call["model"] for call in line["calls"]] == ["says:0.5", asked_again]
    assert line["counts"]["full_match"] == [1, 1]


def test_a_reply_has_its_confidence_at_once_and_loses_it_for_a_value_that_is_changed():
    text = '{"a": 1, "b": 2}'
    reply = Reply(text=text, tokens=[Token(each, math.log(0.5) if each.isdigit() else 0) for each in text])
    assert reply.confidence == {"a": 0.5, "b": 0.5}
    assert replace(reply, text='{"a": 1, "b": 3}').confidence == {"a": 0.5}
    assert replace(reply, text="{}", confidence=0.7).confidence == 0.7
