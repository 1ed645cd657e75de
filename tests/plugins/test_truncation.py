"""What a server cut, lost or masked is not scored as the model's, whichever release cached it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from msop_harness.api import Generation, Request, Response, Retry, Token, Usage
from msop_harness.registry.registry import Registry

RIGHT = '{"n": 1}'
WORDS = "word " * 5000
WARNING = (
    "The server seems to have cut prompts or answers to fit its context, so the scores may be too low. Raise it "
    "(for Ollama, OLLAMA_CONTEXT_LENGTH), and run with --refresh."
)


def task_of(work, text, name="t"):
    return work.task([{"id": "a", "text": text, "target": {"n": 1}}], name)


def counted(mock, prompt_tokens, written=9, text=RIGHT, end="stop", **more):
    reply = mock.message(text, end)
    reply.body.update(usage={"prompt_tokens": prompt_tokens, "completion_tokens": written}, **more)
    return reply


def rewrite_cache(**entry):
    with closing(sqlite3.connect("cache/answers.sqlite")) as db, db:
        db.execute("UPDATE answers SET response = ?", [json.dumps({"status": "ok", "details": {}} | entry)])


def first_release(prompt_tokens, written):
    return {"input_tokens": prompt_tokens, "output_tokens": written, "cached_tokens": None, "reasoning_tokens": None}


@pytest.mark.parametrize("batch", ["false", "true"])
@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (WORDS, (4096,)),
        (WORDS, (3100,)),
        ("发票金额合计" * 3000, (2050,)),
    ],
    ids=["words", "an odd context", "Chinese"],
)
def test_a_prompt_that_the_server_cut_fails_and_a_later_run_asks_again(work, mock, text, reply, batch):
    task, model = task_of(work, text), f"{mock.model},batch={batch}"
    asked = []
    mock.script = lambda body: asked.append(body) or counted(mock, *reply)
    first = work.run(task, model)
    assert (first.status, first.lines[0]["status"], len(asked)) == (1, "failed", 1)
    assert "OLLAMA_CONTEXT_LENGTH" in first.lines[0]["error"]
    mock.script = lambda body: counted(mock, 15_111)
    assert work.run(task, model).value("full_match") == 1


@pytest.mark.parametrize("counts", [(4000, 96), (3100, 50)])
def test_an_answer_that_the_server_cut_fails_and_is_not_paid_for_again(work, mock, counts):
    mock.script = lambda body: counted(mock, *counts, '{"n', "length")
    results = [work.run(task_of(work, "x"), mock.model) for _ in range(2)]
    assert [each.lines[0]["status"] for each in results] == ["failed", "failed"]
    assert "--refresh" in results[1].lines[0]["error"]
    assert len(mock.calls) == 1


@pytest.mark.parametrize(
    "text", ["internationalization " * 1900, "a" * 90_000, ". " * 9000, "0" * 30_000, "x"], ids=lambda text: text[:5]
)
def test_a_text_of_few_tokens_is_no_cut_prompt(work, mock, text):
    mock.script = lambda body: counted(mock, 2048)
    assert [work.run(task_of(work, text), mock.model).value("full_match") for _ in range(2)] == [1, 1]
    assert len(mock.calls) == 1


@pytest.mark.parametrize(("written", "end"), [(4096, "length"), (2048, "length"), (333, "repetition")])
def test_an_answer_that_ran_to_a_limit_of_its_own_is_the_model_s_miss(work, mock, written, end):
    mock.script = lambda body: counted(mock, 3100, written, '{"n', end)
    assert work.run(task_of(work, "x"), mock.model).lines[0]["status"] == "truncated"


@pytest.mark.parametrize(("context", "status"), [(2048, "failed"), (8192, "ok")])
def test_ollama_is_asked_whether_a_prompt_as_long_as_a_context_was_cut(work, mock, context, status):
    def script(body):
        tokens = 2056 if "seven eight" in body else 2048
        return counted(mock, min(tokens, context), system_fingerprint="fp_ollama")

    mock.script = script
    assert work.run(work.task(1), mock.model).lines[0]["status"] == status
    assert [call.body["max_tokens"] for call in mock.calls] == [4096, 1]


@pytest.mark.parametrize(
    ("text", "entry", "requests"),
    [
        (WORDS, {"text": "{}", "usage": first_release(2048, 9)}, 1),
        ("word " * 1800, {"text": "{}", "usage": {"input_tokens": 2048}, "details": {"warning": WARNING}}, 1),
        ("a" * 90_000, {"text": RIGHT, "usage": {"input_tokens": 5111}, "details": {"warning": WARNING}}, 0),
        ("x", {"text": "", "usage": first_release(100, 20)}, 1),
        ("x", {"text": "", "usage": first_release(100, 20) | {"cached_tokens": 0, "reasoning_tokens": 20}}, 1),
        ("x", {"text": '{"n": ', "usage": first_release(100, 20)}, 1),
        ("x", {"text": "?", "usage": first_release(100, 20), "details": {"finish_reason": "MALFORMED_RESPONSE"}}, 1),
        ("x", {"text": "", "usage": first_release(100, 1)}, 0),
        ("x", {"text": "I see {no} number.", "usage": first_release(100, 20)}, 0),
        ("x", {"text": '{"n": ', "usage": first_release(100, 4096)}, 0),
        ("x", {"text": '{"n": ', "usage": {"input_tokens": 100, "output_tokens": 20}}, 0),
    ],
    ids=range(11),
)
def test_an_earlier_release_s_answer_is_asked_again_once_and_only_if_it_is_unsound(work, mock, text, entry, requests):
    mock.script = lambda body: mock.message('{"n": ')
    work.run(task := task_of(work, text), mock.model)
    rewrite_cache(**entry)
    mock.taken()
    results = [work.run(task, mock.model) for _ in range(2)]
    assert len(mock.calls) == requests
    assert results[1].lines[0]["status"] in ("ok", "truncated")
    assert "--refresh" not in results[0].err


@pytest.mark.parametrize("batch", ["false", "true"])
def test_a_vllm_server_gives_confidence_only_without_a_mask(work, mock, batch):
    reply = counted(mock, 100, system_fingerprint="vllm-0.32.0-0123abcd")
    reply.body["choices"][0]["logprobs"] = {"content": [{"token": RIGHT, "logprob": 0}]}
    mock.script = lambda body: reply
    model = f"{mock.model},logprobs=true,batch={batch}"
    result = work.run(task_of(work, "x"), model, "--decoding", "free,json,constrained")
    assert [line.get("confidence") for line in result.lines] == [{"n": 1}, None, None]


@pytest.fixture
def check_vllm(tmp_path, monkeypatch):
    """The backend looks at cached answers without vLLM itself."""
    monkeypatch.setattr("msop_vllm.backend.require_extra", lambda *names: None)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    return Registry(tmp_path / "cache").backend(f"vllm:{tmp_path}/model,logprobs=true").capabilities.check_answer


def test_vllm_s_cached_probabilities_from_after_the_mask_are_dropped(check_vllm):
    free = Response("1", tokens=(Token("1", 0),))
    assert check_vllm(Request(()), free) == free
    assert check_vllm(Request(()), replace(free, details={"logprobs": "after the mask"})) == Response("1")


def test_vllm_asks_again_what_a_small_machine_may_have_cut_off(check_vllm):
    cut = Response("{", "truncated", Usage(output_tokens=20))
    assert check_vllm(Request((), generation=Generation(max_tokens=20)), cut) == cut
    with pytest.raises(Retry):
        check_vllm(Request(()), cut)
