"""Strategies of several calls, and judges: each call passes the cache, the cap and the dry run."""

import inspect
import signal
from pathlib import Path

import pytest

from support import ROOT
from support.providers import Chat, OpenAI, number_in, right_answer
from support.workspace import wait_until

PRICE = ",price_input=1000,price_output=1000,max_tokens=20"
STRATEGY = """
from dataclasses import replace
seen = []

class Own:
    def __init__(self, spec, prompter, context):
        self.prompter = prompter

    def prepare(self, samples, train):
        seen.extend(samples())

    async def solve(self, sample, ask):
        seen.append(sample)
        request = self.prompter(sample)
        {}

@hookimpl
def msop_strategies():
    return {{"own": Own}}
"""


@pytest.fixture
def example(install, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins/example")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT / 'plugins/example'}:{Path('site').resolve()}", prepend=":")
    install("tutorial", "from msop_example import *")


@pytest.fixture
def judge():
    with Chat() as server:
        server.script = lambda text: "Yes."
        yield server


def judged(work, model, samples=3):
    return work.task(samples, metrics=["structure", {"same_meaning": {"model": model}}])


def test_a_stranger_s_strategy_and_judge_are_short(work, example):
    import msop_example

    assert len(inspect.getsourcelines(msop_example.SecondLook)[0]) < 25
    assert (
        sum(len(inspect.getsourcelines(each)[0]) for each in (msop_example.SameMeaning, msop_example.JudgeSettings))
        < 25
    )


def test_a_line_lists_its_calls_and_sums_them(work, example, mock):
    mock.script = lambda text: right_answer(text) if "Check each" in text else "a draft"
    result = work.run(work.task(), mock.model + PRICE, "--strategy", "second_look", "--decoding", "free,constrained")
    line = result.lines[-1]
    assert [(call["decoding"], call["generation"]) for call in line["calls"]] == [
        ("free", "a draft"), ("constrained", '{"n": 2}'),
    ]  # fmt: skip
    assert (line["generation"], line["usage"]["input_tokens"], line["cost"]) == ('{"n": 2}', 200, pytest.approx(0.24))
    assert len(mock.calls) == 9, "both rows share the draft"
    assert result.value("full_match") == 1 and result.rows[0]["versions"]["tutorial"] == "1.0"


@pytest.mark.slow
def test_killed_between_its_calls_a_strategy_pays_only_for_the_second(work, example, mock):
    mock.script = lambda text: str(mock.closing.wait(60)) if "Check each" in text else "a draft"
    flags = ("--tasks", work.task(), "--model", mock.model, "--strategy", "second_look")
    process = work.spawn("run", *flags)
    wait_until(lambda: len(mock.calls) == 6 or process.poll() is not None)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    mock.script, mock.calls = right_answer, []
    assert work.written("run", *flags).value("full_match") == 1
    assert [b"Check each" in call.content for call in mock.calls] == [True] * 3


def test_a_failed_call_ends_the_sample_and_the_next_run_pays_only_for_it(work, example, mock):
    mock.script = lambda text: mock.error(422, "no") if "Check each" in text and number_in(text) else right_answer(text)
    result = work.run(work.task(2), mock.model, "--strategy", "second_look")
    assert (result.status, [line["status"] for line in result.lines]) == (1, ["ok", "failed"])
    mock.script, mock.calls = right_answer, []
    assert work.run("t.yaml", mock.model, "--strategy", "second_look").status == 0 and len(mock.calls) == 1


def test_a_batch_api_serves_the_calls_in_rounds(work, example):
    with OpenAI() as server:
        result = work.run(work.task(), server.model + ",batch=true", "--strategy", "second_look")
    assert result.value("full_match") == 1 and list(map(len, server.batches)) == [3, 3]
    assert not any("chat/completions" in call.path for call in server.calls)


def test_draws_have_seeds_of_their_own_and_the_first_keeps_its_key(work, mock, install):
    install("own", STRATEGY.format("return [await ask(request, draw=n) for n in range(3)][-1]"))
    model = mock.model + ",temperature=1,seed=5"
    work.run(work.task(1), model, "--repeats", 2)
    work.run("t.yaml", model, "--repeats", 2, "--strategy", "own")
    seeds = [call.body["seed"] for call in mock.calls]
    assert sorted(seeds[:2]) == [5, 6] and len(seeds) == len(set(seeds)) == 6


def test_the_changed_text_is_scored_and_the_raw_one_kept(work, mock, install):
    install("own", STRATEGY.format("return replace(await ask(request), text='{\"n\": 0}', confidence=0.5)"))
    mock.script = lambda text: "zero"
    (line,) = work.run(work.task(1), mock.model, "--strategy", "own").lines
    assert (line["generation"], line["restored"], line["confidence"]) == ("zero", '{"n": 0}', 0.5)
    assert line["counts"]["full_match"] == [1, 1]


@pytest.mark.parametrize(
    ("code", "said"), [("return 1 / 0", "ZeroDivisionError"), ("return 'x'", "must return a Reply")]
)
def test_a_strategy_s_own_fault_is_not_the_model_s(work, mock, install, code, said):
    install("own", STRATEGY.format(code))
    result = work.run(work.task(), mock.model, "--strategy", "own")
    assert (result.status, result.rows[0]["failed"]) == (1, 3) and said in result.err and "Traceback" not in result.err


def test_a_strategy_never_sees_the_answer(work, mock, install):
    install("own", STRATEGY.format("return await ask(request)"))
    row = {"text": "sample 1", "target": {"n": 1}, "labels": {"n": "exact"}, "category": "canary"}
    assert work.run(work.task([row]), mock.model, "--strategy", "own").value("full_match") == 1
    from own import seen

    assert [(sample.targets, sample.labels, sample.category) for sample in seen] == [((), None, None)] * 2
    assert b"canary" not in mock.calls[0].content


def test_a_prompt_that_names_the_category_works_with_a_warning(work, mock):
    row = {"text": "sample 1", "target": {"n": 1}, "category": "canary"}
    result = work.run(work.task([row], prompt={"user": "{{ text }} {{ metadata.category }}"}), mock.model)
    assert b"canary" in mock.calls[0].content and "metadata.category" in result.err


def test_a_judge_is_cached_and_counted_apart(work, example, mock, judge):
    task = judged(work, judge.model + PRICE)
    for sent in (3, 0):
        result = work.run(task, mock.model)
        assert (result.value("same_meaning"), len(judge.taken())) == (1, sent)
        assert result.rows[0]["judge_usage"] == {"calls": 3, "cost": pytest.approx(0.36)}
        assert result.rows[0]["usage"]["input_tokens"] == 300
    assert work.score(task, {"s0": '{"n": 7}'}, "--ids", "s0").value("same_meaning") == 1 and len(judge.calls) == 1


def test_a_dry_run_calls_no_judge(work, example, mock, judge):
    work.run(work.task(), mock.model)
    result = work.cli("run", "--tasks", judged(work, judge.model + ",name=judge"), "--model", mock.model, "--dry-run")
    assert (result.status, judge.calls) == (0, []) and "judge: 3 requests (3 to send)" in result.out


def test_the_cap_counts_the_judge(work, example, mock, judge):
    task = judged(work, judge.model + PRICE, 20)
    result = work.run(task, mock.model + ",price_input=0,price_output=0", "--max-cost", 1)
    assert result.status == 1 and 0 < len(judge.calls) * 0.12 <= 1
    assert result.rows[0]["failed"] == 20 - len(judge.calls) and result.value("same_meaning") == 1


@pytest.mark.parametrize("silence", [lambda judge: judge.error(422, "no"), lambda judge: " "])
def test_a_judge_with_no_answer_fails_the_sample(work, example, mock, judge, silence):
    judge.script = lambda text: silence(judge) if ": 1}" in text else "yes"
    result = work.run(judged(work, judge.model), mock.model)
    assert [line["status"] for line in result.lines] == ["ok", "failed", "ok"]
    assert (result.status, result.value("same_meaning"), result.lines[1]["generation"]) == (1, 1, '{"n": 1}')


def test_the_example_s_source_and_command(work, example):
    path = work.cli("data", "prepare", "parcels", "--data-dir", "here").out.strip()
    task = work.task(dataset={"source": "notebook", "path": path}, schema={"type": "object"})
    assert path == "here/parcels.txt" and work.run(task, "lines:baseline").value("full_match") == 1
