"""retry, draft, vote, repair and few_shot."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msop_strategies.majority import majority
from support.photos import scene
from support.providers import OpenAI, number_in, right_answer
from support.workspace import write_lines

PRICE = ",price_input=1000,price_output=1000"


def turns(text):
    return len(json.loads(text)["messages"])


def test_retry_shows_the_errors_and_asks_only_for_the_extra_calls(work, mock):
    def script(text):
        return right_answer(text) if turns(text) > 2 * number_in(text) else ("no idea", '{"n": "one"}')[turns(text) > 1]

    mock.script = script
    assert work.run(work.task(4), mock.model).value("full_match") == 1 / 4 and len(mock.taken()) == 4
    result = work.run("t.yaml", mock.model + PRICE, "--strategy", "retry")
    assert [len(line["calls"]) for line in result.lines] == [1, 2, 3, 3] and len(mock.calls) == 5
    said = [message["content"] for message in mock.calls[-1].body["messages"][1:]]
    assert said[0::2] == ["no idea", '{"n": "one"}'] and "no valid JSON" in said[1] and "integer" in said[3]
    assert result.value("full_match") == 3 / 4
    assert result.rows[0]["per_sample"]["calls"] == 2.25 and result.rows[0]["cost_per_1000"] == pytest.approx(270)
    assert "2.25 $270.00" in result.words and "2.25 225 45" in work.cli("report", result.folder, "--details").words


def test_draft_asks_freely_and_then_under_the_row_s_decoding(work, mock):
    mock.script = lambda text: right_answer(text) if turns(text) > 1 else "It is a number."
    work.run(work.task(), mock.model), mock.taken()
    result = work.run("t.yaml", mock.model, "--strategy", "draft", "--decoding", "constrained")
    assert result.value("full_match") == 1
    assert [("response_format" in call.body, call.body["messages"][1]["content"]) for call in mock.calls] == [
        (True, "It is a number.")
    ] * 3


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("{'n': 0,}", 1),
        ("```json\n{n: 0", 1),
        ('<think>{"n": 5</think> {"n": 0,', 1),
        ('<think>{"n": 0', 0),
        ('[THINK]{"n": 0[/THINK] I cannot tell.', 0),
        ('[THINK]{"n": 5}[/THINK]{"n": 0,', 1),
        ('Perhaps {"n": 5, </seed:think>{"n": 0,', 1),
        ('<|channel|>analysis<|message|>{"n": 0', 0),
        ('Here is my thought process: {"n": 0', 0),
        ("{'n': 0}<think>or {'n': 5}</think>", 1),
        ("No.", 0),
    ],
)
def test_repair_mends_with_no_further_call(work, mock, text, right):
    mock.script = lambda _: text
    result = work.run(work.task(1), mock.model, "--strategy", "zero_shot", "--strategy", "repair")
    assert [result.value("full_match", row) for row in (0, 1)] == [0, right] and len(mock.calls) == 1
    assert (result.value("json_bare", 1), result.lines[1]["generation"]) == (0, text)


def test_vote_takes_the_majority_with_its_share_of_all_draws(work, mock):
    answers = iter(['{"n": 7}', '{"n": 0}', "no", '{"n": 0.0}', '{"n": 0, "x": 1}'])
    mock.script = lambda text: next(answers)
    result = work.run(
        work.task(1), mock.model + ",seed=1", "--strategy", "vote,temperature=0.7", "--decoding", "constrained"
    )
    assert all("response_format" in call.body for call in mock.calls)
    assert (result.value("full_match"), result.lines[0]["confidence"]) == (1, {"$": 0.6, "n": 0.6})
    assert len({(call.body["seed"], call.body["temperature"]) for call in mock.calls if call.body["temperature"]}) == 5


@pytest.mark.parametrize(
    ("settings", "strategy", "generation"),
    [(",temperature=0", "vote,temperature=1", {}), ("", "retry,base=vote", {"temperature": 0}), ("", "vote,n=1", {})],
)
def test_vote_refuses_draws_that_must_be_the_same(work, mock, settings, strategy, generation):
    result = work.run(work.task(generation=generation), mock.model + settings, "--strategy", strategy)
    assert (result.status, mock.calls) == (2, [])


def test_vote_pairs_list_items_before_it_counts():
    tea, milk, bolt = {"item": "tea", "price": 1}, {"item": "milk", "price": 2}, {"item": "bolt", "price": 3}
    draws = [
        [milk, bolt | {"price": 8}],
        [tea, milk, bolt],
        [tea | {"item": "tee"}, milk, {"item": "cog", "price": 9}, bolt],
    ]
    value, confidence = majority(draws, 3)
    assert value == [tea, milk, bolt]
    assert [round(3 * share) for share in confidence.values()] == [2, 1, 2, 3, 3, 3, 2] and "[2].price" in confidence


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["", "tea", "tee"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(JSON_VALUES, JSON_VALUES)
def test_what_most_draws_say_wins_whole(most, other):
    assert json.dumps(majority([most, most, other], 3)[0]) == json.dumps(most)


def test_strategies_compose_and_batches_serve_all_draws_in_one_round(work):
    with OpenAI() as server:
        server.script = lambda text: right_answer(text)[:-1] if turns(text) > 1 else "{}"
        flags = ("--strategy", 'vote,n=3,base="repair,base=retry",attempts=2')
        result = work.run(work.task(2), server.model + ",batch=true", *flags)
    assert result.value("full_match") == 1 and list(map(len, server.batches)) == [6, 6]


def test_a_misspelt_setting_is_named_through_the_base(work, mock):
    assert "Did you mean 'attempts'" in work.run(work.task(), mock.model, "--strategy", "retry,atempts=2").err


def shown(call):
    return [json.loads(each["content"])["n"] for each in call.body["messages"] if each["role"] == "assistant"]


def test_few_shot_shows_seeded_examples_but_never_the_sample_itself(work, mock):
    rows = [{"id": f"e{n}", "text": f"example {n}", "target": {"n": n}} for n in range(9)]
    train = {"source": "file", "path": write_lines("train.jsonl", rows)}
    mock.script = lambda text: "{}"
    task = work.task([{"text": "other", "target": {"n": 0}}], train=train)
    for strategy in ("few_shot", "few_shot,k=2", "few_shot,seed=1"):
        work.run(task, mock.model, "--strategy", strategy)
    three, two, other = map(shown, mock.taken())
    assert len(three) == 3 and two == three[:2] and other != three
    work.run(work.task([rows[three[0]]], train=train), mock.model, "--strategy", "few_shot")
    assert shown(mock.calls[0])[:2] == three[1:] and three[0] not in shown(mock.calls[0])
    Path("train.jsonl").write_text(json.dumps(rows[0]))
    assert "Lower k" in work.run(task, mock.model, "--strategy", "few_shot").err


def test_a_strategy_s_own_decoding_replaces_the_run_s(work, mock):
    flags = ("--decoding", "json,constrained", "--strategy", "zero_shot", "--strategy", "repair,decoding=free,json")
    rows = work.run(work.task(1), mock.model, *flags).rows
    assert [(row["strategy"], row["decoding"]) for row in rows] == [
        ("zero_shot", "json"), ("zero_shot", "constrained"), ("repair", "free"), ("repair", "json"),
    ]  # fmt: skip


def scripted(mock, *answers):
    """The answers in turn. A word stands for a call that ends in that way."""
    endings = {
        "cut": mock.message('{"n": ', "length"),
        "refused": mock.message(None, refusal="I cannot."),
        "unsupported": mock.error(400, "The maximum context length is 9 tokens.", "context_length_exceeded"),
        "failed": mock.error(500, "down"),
    }
    left = iter(answers)
    mock.script = lambda text: endings.get(answer := next(left), answer)
    return mock.model + ",retries=0,concurrency=1"


@pytest.mark.parametrize("later", ["cut", "refused", "unsupported", "Sorry.", "{}", '{"a": 1, "b": 2, "c": 3}'])
def test_retry_keeps_an_earlier_attempt_that_is_better(work, mock, later):
    first = '{"n": 0, "more": 1}'
    (line,) = work.run(work.task(1), scripted(mock, first, later), "--strategy", "retry,attempts=2").lines
    assert (line["status"], line["generation"]) == ("ok", first)
    assert len(line["calls"]) == 2


@pytest.mark.parametrize("rewrite", ["cut", "refused", "unsupported", '{"n": "none"}'])
def test_draft_keeps_a_draft_that_is_better_and_says_so(work, mock, rewrite):
    model = scripted(mock, rewrite)
    mock.script = lambda text, bad=mock.script: (
        bad(text) if turns(text) > 1 and not number_in(text) else right_answer(text)
    )
    result = work.run(work.task(2), model, "--strategy", "draft", "--decoding", "constrained")
    assert result.value("full_match") == 1
    assert ["kept_draft" in line["details"] for line in result.lines] == [True, False]
    assert "free drafts" in result.words + result.err


def test_a_row_of_drafts_none_of_whose_rewrites_was_taken_is_incomplete(work, mock):
    model = scripted(mock, '{"n": 0}', "unsupported")
    result = work.run(work.task(1), model, "--strategy", "draft", "--decoding", "constrained")
    assert result.value("full_match") == 1
    assert result.rows[0]["incomplete"]
    assert "took none of its requests" in result.rows[0]["faults"][0]


def test_a_draft_without_json_does_not_hide_that_its_rewrite_is_unsupported(work, mock):
    model = scripted(mock, "It is a number.", "unsupported")
    result = work.run(work.task(1), model, "--strategy", "draft", "--decoding", "constrained")
    assert result.lines[0]["status"] == "unsupported"


@pytest.mark.parametrize("strategy", ["retry", "draft", "vote,n=2,temperature=1"])
def test_a_call_that_failed_fails_the_sample(work, mock, strategy):
    result = work.run(work.task(1), scripted(mock, '{"n": 0, "more": 1}', "failed"), "--strategy", strategy)
    assert result.lines[0]["status"] == "failed"


@pytest.mark.parametrize("other", ["cut", "refused", "unsupported", '{"n": "none"}', "[]"])
def test_vote_keeps_the_one_draw_that_fits(work, mock, other):
    result = work.run(work.task(1), scripted(mock, other, other, '{"n": 0}'), "--strategy", "vote,n=3,temperature=1")
    assert result.value("full_match") == 1
    assert result.lines[0]["confidence"] == {"n": pytest.approx(1 / 3)}


def test_repair_over_retry_mends_the_attempt_that_can_be_mended(work, mock):
    result = work.run(work.task(1), scripted(mock, '{"n": 0,', "Sorry."), "--strategy", "repair,base=retry,attempts=2")
    assert result.value("full_match") == 1


@pytest.mark.parametrize(
    ("draws", "shares"),
    [
        ([{"a": None, "b": [], "c": {}}] * 3, {"a": 3, "b": 3, "c": 3}),
        ([{"a": 1}, {"a": 1}, {"a": 1, "b": 2}], {"$": 2, "a": 3}),
        ([{"a": []}, {"a": []}, {"a": [1]}], {"a": 2}),
        ([{"a": ["tea"]}, {"a": ["tea"]}, {"a": ["tea", "milk"]}], {"a": 2, "a[0]": 3}),
        ([{"a": []}, {"a": []}, {"a": None}], {"a": 2}),
    ],
)
def test_vote_shows_doubt_about_what_is_not_there(draws, shares):
    assert majority(draws, 3)[1] == {path: votes / 3 for path, votes in shares.items()}


TERMS = "Read this page with care, and fill in every field of the form."


@pytest.mark.parametrize(
    ("tested", "example", "is_shown"),
    [
        ({"image": "a.png"}, {"image": "small.jpg"}, False),
        ({"image": "a.png", "text": "one"}, {"image": "a.png", "text": "another"}, False),
        ({"image": "a.png", "id": "r1"}, {"image": "b.png", "id": "r1"}, False),
        ({"text": "Corner Cafe\n6.25"}, {"text": "corner cafe 6.25 "}, False),
        ({"image": "a.png", "text": "A till receipt of the Corner Cafe, which comes to a total of 6.25"},
         {"image": "b.png", "text": "A till receipt of the Corner Cafe, which comes to a total of 6.25"}, False),
        ({"image": "a.png", "id": "1"}, {"image": "b.png", "id": "1"}, True),
        ({"image": "a.png", "text": TERMS}, {"image": "b.png", "text": TERMS}, True),
    ],
)  # fmt: skip
def test_few_shot_shows_no_copy_of_the_sample(work, mock, tested, example, is_shown):
    for seed, name in enumerate("abc"):
        scene(seed).save(f"{name}.png")
    scene(0).resize((48, 32)).save("small.jpg")
    train = [example | {"target": {"n": 0}}, {"id": "other", "image": "c.png", "text": TERMS, "target": {"n": 1}}]
    mock.script = lambda text: "{}"
    task = work.task([{"id": "s"} | tested | {"target": {"n": 0}}], train={"path": write_lines("train.jsonl", train)})
    work.run(task, mock.model, "--strategy", "few_shot,k=2")
    assert sorted(shown(mock.calls[0])) == ([0, 1] if is_shown else [1])
