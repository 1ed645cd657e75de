import asyncio
import itertools
import time

import pytest

from msop_harness.api import Fatal, Retry
from msop_harness.models.limits import throttle
from msop_harness.models.limits.throttle import Throttle
from support.providers import Chat, number_in, right_answer


def test_a_server_that_always_fails_gets_exactly_the_retries(work, mock):
    mock.script = lambda text: mock.error(503, "down")
    result = work.run(work.task(1), mock.model + ",retries=3")
    assert (len(mock.calls), result.status) == (4, 1)
    assert "HTTP 503: down" in result.lines[0]["error"]


def test_waits_have_a_ceiling():
    assert max(throttle._backoff(failures) for failures in range(2000)) <= throttle.LONGEST_BACKOFF


def test_a_server_that_never_answers_times_out(work, mock):
    mock.script = lambda text: str(mock.closing.wait(60))
    result = work.run(work.task(1), mock.model + ",timeout=1,retries=1")
    assert len(mock.calls) == 2
    assert "timeout: no answer within 1 s" in result.lines[0]["error"]


def test_a_model_that_never_answers_is_given_up(work, mock):
    mock.script = lambda text: mock.error(500, "down")
    result = work.run(work.task(300), mock.model + ",retries=1")
    assert result.rows[0]["failed"] == 300
    assert len(mock.calls) < 200
    assert "none of the first 20" in result.err


def test_a_fatal_error_stops_only_that_model(work, mock):
    with Chat() as broke:
        broke.script = lambda text: broke.error(401, "Incorrect key")
        result = work.run(work.task(9), broke.model + ",name=a", "--model", mock.model, "--concurrency", "1")
    assert (result.status, len(broke.calls), [row["failed"] for row in result.rows]) == (1, 1, [9, 0])


def test_rpm_paces(work, mock):
    began = time.monotonic()
    work.run(work.task(6), mock.model + ",rpm=300")
    assert mock.calls[-1].time - began >= 5 * 0.2


def test_an_outage_is_waited_out_with_one_request_at_a_time(work, mock):
    count = itertools.count()
    mock.script = lambda text: mock.error(503, "down") if 8 <= next(count) < 22 else right_answer(text)
    result = work.run(work.task(40), mock.model + ",retries=1,outage=20", "--concurrency", "8")
    assert (result.status, result.rows[0]["failed"]) == (0, 0)
    assert "stopped answering" in result.err


def test_an_outage_ends_the_model_after_its_bound(work, mock):
    mock.script = lambda text: right_answer(text) if number_in(text) < 2 else mock.error(503, "down")
    result = work.run(work.task(100), mock.model + ",outage=0.5", "--concurrency", "1")
    assert result.rows[0]["failed"] == 98
    assert "stopped: no answer for" in result.err
    assert len(mock.calls) < 60


def test_concurrency_adapts_to_a_rate_limit():
    active = refused = 0

    async def attempt():
        nonlocal active, refused
        if active >= 4:
            refused += 1
            raise Retry("slow down", after=0.001, rate_limited=True)
        active += 1
        await asyncio.sleep(0.005)
        active -= 1
        return True

    async def main():
        limited = Throttle("m", concurrency=32, retries=4, rpm=None, outage=0)
        return await asyncio.gather(*(limited.call(attempt) for _ in range(200)))

    assert all(asyncio.run(main()))
    assert 0 < refused < 150


def test_a_wait_of_hours_stops_the_model():
    async def attempt():
        raise Retry("quota", after=7200, rate_limited=True)

    with pytest.raises(Fatal, match="7200 s"):
        asyncio.run(Throttle("m", 1, 4, None, 0).call(attempt))


@pytest.mark.slow
@pytest.mark.parametrize("status", [403, 404, 500])
def test_samples_that_are_always_denied_never_keep_the_rest_from_being_asked(work, mock, status):
    mock.script = lambda text: mock.error(status, "Request blocked") if number_in(text) % 2 else right_answer(text)
    model = mock.model + ",retries=0"
    assert work.run(work.task(240), model, "--limit", 200, "--seed", "first").rows[0]["failed"] == 100
    result = work.run("t.yaml", model)
    assert result.rows[0]["failed"] == 120
    assert "stopped" not in result.err


def test_a_model_that_is_denied_everything_stops(work, mock):
    mock.script = lambda text: mock.error(403, "Request blocked")
    result = work.run(work.task(200), mock.model)
    assert len(mock.calls) < 60
    assert "none of the first 20" in result.err
