import json

import pytest

from msop_harness.models.cache import database as cache
from support.providers import number_in, right_answer

PRICED = ",price_input=1000,price_output=5000,max_tokens=20"


@pytest.fixture
def stale(work, mock):
    """Ten wrong answers in the cache, for each of two models."""
    work.task([{"id": n, "text": f"sample {n}", "target": {"n": n}} for n in range(10)])
    models = [mock.model + PRICED, mock.model.replace(":m", ":other") + PRICED]
    mock.script = lambda text: "{}"
    work.run("t.yaml", models[0], "--model", models[1])
    mock.script, mock.calls = right_answer, []
    return models


def test_a_repeated_refresh_goes_on_and_a_finished_one_begins_anew(work, mock, stale):
    flags = (stale[0], "--model", stale[1], "--refresh", "--max-cost", 1.5)
    results = [work.run("t.yaml", *flags) for _ in range(3)]
    assert [result.status for result in results] == [1, 1, 0]
    assert "continuing the --refresh" in results[1].err
    assert len({json.dumps(call.body) for call in mock.calls}) == len(mock.taken()) == 20
    assert [results[2].value("full_match", row) for row in (0, 1)] == [1, 1]
    assert "continuing" not in work.run("t.yaml", stale[0], "--refresh").err
    assert len(mock.calls) == 10


def test_a_model_that_has_finished_waits_for_the_others(work, mock, stale):
    mock.script = lambda text: mock.error(503, "down") if "other" in text else right_answer(text)
    flags = (stale[0], "--model", stale[1] + ",retries=0", "--refresh")
    work.run("t.yaml", *flags)
    mock.script, mock.calls = right_answer, []
    assert work.run("t.yaml", *flags).status == 0
    assert {call.body["model"] for call in mock.calls} == {"other"}


def test_an_unfinished_refresh_fails_the_old_answers_and_lapses(work, mock, stale, monkeypatch):
    work.run("t.yaml", stale[0], "--refresh", "--max-cost", 1.1)
    assert work.run("t.yaml", stale[0]).rows[0]["failed"] == 5
    assert "5 cached, 5 to send" in work.run("t.yaml", stale[0], "--refresh", "--dry-run").out
    monkeypatch.setattr(cache, "REFRESH_DAYS", 0)
    assert "10 to send" in work.run("t.yaml", stale[0], "--refresh", "--dry-run").out
    assert work.run("t.yaml", stale[0]).rows[0]["failed"] == 5
    assert len(mock.calls) == 5


def test_old_answers_that_a_refresh_never_came_to_are_not_mixed_in(work, mock, stale):
    other = work.task([{"text": "sample 77", "target": {"n": 77}}], "other")
    work.run(other, stale[0])
    mock.script = lambda text: mock.error(503, "down") if number_in(text) else right_answer(text)
    flags = (stale[0] + ",retries=0", "--refresh", "--ids", "0,1")
    work.run("t.yaml", *flags)
    assert [line["status"] for line in work.run("t.yaml", stale[0], "--ids", "0,9").lines] == ["ok", "failed"]
    assert work.run(other, stale[0]).status == 0
    mock.script = right_answer
    work.run("t.yaml", *flags)
    assert work.run("t.yaml", stale[0]).status == 0


def test_a_refresh_that_got_nothing_leaves_the_old_answers_in_use(work, mock, stale):
    mock.script = lambda text: mock.error(401, "Incorrect API key")
    work.run("t.yaml", stale[0], "--refresh")
    assert work.run("t.yaml", stale[0]).status == 0


def test_a_sample_that_can_never_succeed_does_not_hold_a_refresh_open(work, mock, stale):
    mock.script = lambda text: right_answer(text) if number_in(text) else mock.error(400, "no")
    for _ in range(2):
        work.run("t.yaml", stale[0], "--refresh")
        assert len(mock.taken()) == 10
    assert work.run("t.yaml", stale[0]).rows[0]["failed"] == 1


def test_a_refresh_that_a_plain_run_has_completed_is_not_continued(work, mock):
    task = work.task([{"id": n, "text": f"sample {n}", "target": {"n": n}} for n in range(10)])
    work.run(task, mock.model + PRICED, "--refresh", "--max-cost", 1.1)
    assert work.run(task, mock.model + PRICED).status == 0
    assert len(mock.taken()) == 10
    assert work.run(task, mock.model + PRICED, "--refresh").status == 0
    assert len(mock.calls) == 10
