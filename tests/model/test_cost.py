import pytest

PRICED = ",price_input=1000,price_output=5000,max_tokens=20"  # $0.20 for the mock's 100 and 20 tokens.


def text_task(work, samples):
    return work.task([{"id": n, "text": f"sample {n}", "target": {"n": n}} for n in range(samples)])


def test_an_unknown_price_is_unknown_never_zero(work, mock):
    result = work.run(work.task(), mock.model)
    assert result.rows[0]["usage"]["cost"] is None and "cost unknown" in result.words
    assert "needs its price" in work.run("t.yaml", mock.model, "--max-cost", "1").err


def test_a_listed_price_counts_cached_input_apart(work, mock):
    usage = work.run(work.task(2), mock.model.replace(":m", ":gpt-4o-mini")).rows[0]["usage"]
    assert usage["cost"] == pytest.approx(2 * (60 * 0.15 + 40 * 0.075 + 20 * 0.6) / 1e6)


def test_a_dry_run_shows_the_request_and_the_cost_and_calls_nothing(work, mock):
    result = work.run(work.task(), mock.model + PRICED, "--dry-run", "--decoding", "constrained")
    assert (result.status, mock.calls, result.folder.exists()) == (0, [], False)
    assert all(
        words in result.out for words in ("sample 0", "[constraint]", "3 requests (3 to send)", "estimated cost $")
    )


def test_max_cost_is_never_passed_and_the_run_continues(work, mock):
    task = text_task(work, 10)
    first = work.run(task, mock.model + PRICED, "--max-cost", "1.1")
    assert (first.status, len(mock.calls), first.rows[0]["failed"]) == (
        1,
        5,
        5,
    ) and "--max-cost 1.1 is reached" in first.err
    second = work.run(task, mock.model + PRICED, "--max-cost", "1.1")
    assert (second.status, len(mock.calls), second.rows[0]["usage"]["cost"]) == (0, 10, pytest.approx(2))
