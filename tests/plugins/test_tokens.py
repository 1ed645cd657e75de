"""Tokens' texts, their probabilities, and the trace of the mask."""

import math
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msop_harness.api import Token
from msop_harness.registry.registry import Registry
from msop_transformers.engines import SchemaCompiler
from msop_transformers.tokens import with_texts
from support.local import ENGINES, TEXT, answers, ask, load, scripted
from support.workspace import SCHEMA

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def model():
    return load(TEXT)


@pytest.fixture(scope="module")
def sentencepiece():
    """It decodes as Llama 2's and Mistral's do: bytes stand in for what it lacks, and a first space is dropped."""
    from tokenizers import Tokenizer, decoders, models

    words = ["▁a", "b", "▁", "▁▁", "<0xC3>", "<0xA9>", "</s>"]
    tokenizer = Tokenizer(models.BPE({word: n for n, word in enumerate(words)}, [], byte_fallback=True))
    tokenizer.add_special_tokens(["</s>"])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def texts(ids, decode, text):
    return [token.text for token in with_texts([Token("", 0)] * len(ids), ids, decode, text)]


def test_a_token_keeps_its_leading_space_and_a_character_goes_to_its_last_byte(sentencepiece):
    ids, decode = [0, 1, 6, 0, 4, 5, 4, 5, 2, 1, 6], sentencepiece.decode
    expected = ["a", "b", "", " a", "", "é", "", "é", " ", "b", ""]
    assert texts(ids, decode, "ab aéé b") == expected
    assert texts(ids, decode, " ab aéé b") == [" a", *expected[1:]]  # As vLLM writes it.
    assert texts(ids, decode, "ab ") == ["a", "b", "", " ", *[""] * 7]  # The stop string is "aé".


@settings(max_examples=300)
@given(data=st.data())
def test_texts_join_to_the_answer_whatever_the_tokens_and_wherever_it_stops(model, sentencepiece, data):
    ours = partial(model.encoder.decode, end_tokens=model.end_tokens)
    odd = [*model.tokenizer.encode("寿司🍣 é\ufffd a,"), *model.end_tokens]
    decode, words = data.draw(st.sampled_from([(ours, odd), (sentencepiece.decode, range(7))]))
    ids = data.draw(st.lists(st.sampled_from(words), min_size=1))
    text = decode(ids)[: data.draw(st.none() | st.integers(0, 20))]
    found = texts(ids, decode, text)
    assert "".join(found) == text
    if decode is ours:  # No text is given to a token before it was written.
        assert all(len("".join(found[:n])) <= len(decode(ids[:n])) for n in range(len(ids)))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_trace_of_scripted_logits_is_as_worked_out_by_hand(model, engine, monkeypatch):
    from msop_transformers.constraint import Constraints

    monkeypatch.setitem(vars(model), "constraints", Constraints(engine, model.tokenizer, model.reasoning))
    schema = {"type": "array", "items": {"type": "integer"}, "minItems": 1}
    grammar = model.constraints.ready(SchemaCompiler(engine, {"pretrained_model_name_or_path": TEXT})(schema))
    end = model.tokenizer.eos_token
    script = [
        {"Sure": 0.6, "[": 0.3, "{": 0.1},
        {"7": 0.5, "1": 0.25, '"': 0.25},
        {end: 0.7, "]": 0.2, ",": 0.05, "x": 0.05},
        {end: 1},
    ]
    with scripted(model, script):
        traced, plain = answers(model, [replace(ask("A list."), trace=trace) for trace in (True, False)], grammar)
    assert (traced.text, plain.text, plain.tokens) == ("[7]", "[7]", ())
    by_hand = [("[", 0.3, 0.3, "Sure"), ("7", 0.5, 0.75, None), ("]", 0.2, 0.25, end), ("", 1, 1, None)]
    for token, expected in zip(traced.tokens, by_hand, strict=True):
        assert (token.text, math.exp(token.logprob), token.kept, token.wanted) == pytest.approx(expected, abs=1e-5)


def test_probabilities_are_the_model_s_own_at_any_temperature_and_tracing_changes_no_answer(model):
    grammar = model.constraints.ready(SchemaCompiler("llguidance", {})(SCHEMA))
    requests = [ask("Name a number."), ask("Name a number.", temperature=2, top_p=0.9, seed=1)]
    plain = answers(model, requests, grammar)
    traced = answers(model, [replace(request, trace=True) for request in requests], grammar)
    assert [each.text for each in traced] == [each.text for each in plain]
    assert plain[0].text != plain[1].text
    prompt = model.encoder.encode(requests[:1])["input_ids"][0].tolist()
    for response in traced:
        ids = [model.tokenizer.encode(token.text)[0] for token in response.tokens if token.text]
        with torch.inference_mode():
            logprobs = model.model(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 :].log_softmax(-1)
        expected = [float(logprobs[n, token]) for n, token in enumerate(ids)]
        assert [token.logprob for token in response.tokens[: len(ids)]] == pytest.approx(expected, abs=1e-3)


def test_logprobs_cover_characters_of_several_tokens_a_stop_string_and_opened_reasoning(model, monkeypatch):
    monkeypatch.setattr(model, "settings", replace(model.settings, logprobs=True))
    words = [*model.tokenizer.tokenize("a🍣 and more"), model.tokenizer.eos_token]
    script, gap = [{word: 0.8, "x": 0.2} for word in words], [""] * (len(words) - 5)
    with scripted(model, script):
        whole, stopped, cut = answers(model, [ask("?"), ask("?", stop=("nd m",)), ask("?", max_tokens=2)])
    assert gap
    assert [token.text for token in whole.tokens] == ["a", *gap, "🍣", " and", " more", ""]
    assert [token.text for token in stopped.tokens] == ["a", *gap, "🍣", " a", ""]
    assert stopped.text == "a🍣 a"
    assert [token.text for token in cut.tokens] == ["a", "\ufffd"] == list(cut.text)
    assert {(round(math.exp(token.logprob), 4), *token[2:]) for token in whole.tokens} == {(0.8, None, None)}
    monkeypatch.setattr(model.tokenizer, "chat_template", "Well? <think>")
    with scripted(model, script):
        (reasoned,) = answers(model, [ask("?")])
    assert "".join(token.text for token in reasoned.tokens) == reasoned.text == "<think>a🍣 and more"


def test_logprobs_is_in_the_identity_only_when_true():
    models = [f"transformers:{TEXT}{setting}" for setting in ("", ",logprobs=false", ",logprobs=true")]
    plain, off, on = (Registry().backend(model).capabilities.identity for model in models)
    assert "logprobs" not in plain
    assert off == plain
    assert on == plain | {"logprobs": True}
