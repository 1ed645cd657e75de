import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msop_harness.core.parsing import extract
from support.values import values


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('Result: {"shelf":"B} \\"top\\""} Thanks.', {"shelf": 'B} "top"'}),
        ('```json\n{"code": "a ``` b"}\n```', {"code": "a ``` b"}),
        ('Here: [{"n":1},{"n":2}]', [{"n": 1}, {"n": 2}]),
        ('```json\n{"long": "first draft"}\n```\nor\n```\n{"n": 2}\n```', {"n": 2}),
        ('```json\n{"n": 1}\n```\n```json\n{"n": \n```', {"n": 1}),
        ('```json\n{"n": 1}\n``` and {"much": "longer than that"}', {"n": 1}),
        ('See [1] and {"longer": true}.', {"longer": True}),
        ('```python\nx = 1\n```\n{"n": 1}', {"n": 1}),
        ('```json{"n": 1}```', {"n": 1}),
        ('```json\r\n{"n": 1}\r\n```', {"n": 1}),
        ('```json\n{"n": 1}', {"n": 1}),
        ("```\ntrue\n```", True),
        ("```json\n12\n```", 12),
        ('<think>```json\n{"draft": 1}\n```</think>{"n": 2}', {"n": 2}),
        ('so {"a": [1, hmm</think>\n{"n": 2}', {"n": 2}),
        ("<think>hm</think> 7", 7),
        ('It is {"tag": "</think>"}', {"tag": "</think>"}),
        ('[see below] :-{ so {"n": 1}', {"n": 1}),
        ('{"a": oops} then {"n": 1}', {"n": 1}),
    ],
)
def test_json_is_found_whole_within_text(text, value):
    answer = extract(text)
    assert (answer.parsed, answer.bare, answer.value, answer.text) == (True, False, value, text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "no idea",
        '{"rows":[{"sku":"A1"},{"sku":"B',
        '{"rows": [{"sku": "A1"}],}',
        "{'rows': [1, 2]}",
        '{rows: [{"sku": "A1"}], more',
        '{"a": "```json\\n{}\\n```", "b',
        '{"a": NaN, "b": [1]}',
        "Infinity",
        '<think>perhaps {"n": 1}',
        "[" * 500 + "]" * 500,
        "[" * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_nothing_inside_a_broken_value_counts(text):
    assert not extract(text).parsed


@given(values)
def test_any_value_is_read_bare_and_fenced(value):
    text = json.dumps(value)
    bare, fenced = extract(f" {text}\n"), extract(f"Sure:\n```json\n{text}\n```\nDone.")
    assert bare.bare and fenced.parsed and bare.value == fenced.value
    assert json.loads(json.dumps(bare.value, default=float)) == value


@given(
    st.lists(
        st.sampled_from(["{", "}", "[", "]", '"', "\\", "```", "json", "\n", "1", ":", ",", "<think>", "</think>"])
    )
)
def test_only_json_is_ever_called_bare(pieces):
    answer = extract(text := "".join(pieces))
    try:
        assert json.loads(text) == answer.value and answer.bare
    except ValueError:
        assert not answer.bare


MARKS = [
    ("<THINK>", "</Think>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<unused94>thought\n", "<unused95>"),
]
PREAMBLES = [
    ("analysis", "assistantfinal"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
]
DRAFT = 'Perhaps ```json\n{"draft": "longer than the answer"}\n``` or {"a": [1, '


@pytest.mark.parametrize(("start", "end"), MARKS + PREAMBLES)
def test_reasoning_is_never_the_answer(start, end):
    assert extract(f'{start}{DRAFT}{end}{{"n": 2}}<|end|>').value == {"n": 2}
    assert extract(f"{start}{DRAFT}{end} 7").value == 7
    assert not extract(f"{start}{DRAFT}").parsed and not extract(f"{start}{DRAFT}{end}I cannot tell.").parsed


@pytest.mark.parametrize(("start", "end"), MARKS)
def test_a_closing_mark_counts_alone_but_not_within_a_string(start, end):
    assert extract(f'{DRAFT}{end}{{"n": 2}}').value == {"n": 2}
    assert extract(f"So: {json.dumps({'a': start + end}, ensure_ascii=False)}").value == {"a": start + end}


def test_plain_words_are_marks_only_at_the_start():
    assert extract('analysis: {"n": 1} Here is my response: done').value == {"n": 1}


LONGER = '{"name": "a long first draft", "n": 0}'


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (f'At first {LONGER}, but no. <answer>{{"n": 1}}</answer>', {"n": 1}),
        (f'```json\n{LONGER}\n```\n<|begin_of_box|>{{"n": 1}}<|end_of_box|> Not {LONGER}.', {"n": 1}),
        (f'{LONGER} <answer>Here: ```json\n{{"n": 1}}\n```</answer>', {"n": 1}),
        (f'{LONGER} <answer><|begin_of_box|>{{"n": 1}}<|end_of_box|></answer>', {"n": 1}),
        (f'I will use <answer> tags. {LONGER} <answer>{{"n": 1}}', {"n": 1}),
        ('A draft that breaks off: {"name": [1, <answer>{"n": 1}</answer>', {"n": 1}),
        (f'<think><answer>{LONGER}</answer></think> {{"n": 1}}', {"n": 1}),
        ('{"n": 1} So n is <|begin_of_box|>1<|end_of_box|>.', {"n": 1}),
        ('Sure: {"n": "<answer>[2]</answer>"}', {"n": "<answer>[2]</answer>"}),
        ("<answer> 42 </answer>", 42),
        (f'{LONGER} <answer>{{"n": ', None),
    ],
)
def test_an_answer_that_the_model_marked_wins_over_a_draft(text, value):
    assert extract(text).value == value
