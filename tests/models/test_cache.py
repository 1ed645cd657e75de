import io
import resource
import signal
import sqlite3
from pathlib import Path

import pytest
from PIL import Image

from support.providers import Chat, number_in, right_answer
from support.server import Reply
from support.workspace import SCHEMA, ended, wait_until

METRIC = """
class Faulty:
    figures = ("x",)
    def score(self, sample, answer):
        return 1 / 0

@hookimpl
def msop_metrics():
    return {"faulty": lambda spec, context: Faulty()}
"""


@pytest.mark.slow
def test_the_key_holds_all_that_can_change_an_answer_and_nothing_else(work, mock):
    def requests(model=mock.model, *flags, **keys):
        assert work.run(work.task(**keys), model, *flags).status == 0
        return len(mock.taken())

    assert requests() == 3
    for change in (
        ",temperature=0.5",
        ",max_tokens=7",
        ",seed=1",
        ",top_p=0.9",
        ",stop=x",
        ",image_size=9",
        ",detail=low",
    ):
        assert requests(mock.model + change) == 3, change
    assert requests(mock.model.replace(":m", ":other")) == requests(mock.model.replace("/v1", "/v2")) == 3
    assert requests(prompt={"system": "Be brief."}) == requests(schema=SCHEMA | {"title": "T"}) == 3
    assert requests(mock.model, "--decoding", "constrained") == requests(mock.model, "--refresh") == 3
    constrained = (mock.model, "--decoding", "constrained")
    assert requests(*constrained, prompt="{{ instruction }}") == 3
    assert requests(*constrained, prompt="{{ instruction }}", schema=dict(reversed(SCHEMA.items()))) == 3
    with Chat() as other:
        work.run(work.task(), other.model)
        assert len(other.calls) == 3
    assert requests(metrics=[{"structure": {"formats": True}}]) == requests(mock.model, "--concurrency", "1") == 0
    assert requests(mock.model + ",api_key=other-key,name=x,retries=0") == 0
    Image.new("RGB", (32, 24), "red").save("a.png")
    work.run("t.yaml", mock.model)
    assert len(mock.calls) == 3


def test_repeats_are_stored_apart(work, mock):
    for sent in (12, 0):
        result = work.run(work.task(), mock.model + ",temperature=1,seed=5", "--repeats", "4")
        calls = mock.taken()
        assert (len(calls), len(result.lines), result.rows[0]["samples"]) == (sent, 12, 3)
        assert {call.body["seed"] for call in calls} == ({5, 6, 7, 8} if sent else set())


def test_one_request_in_two_samples_is_paid_once(work, mock):
    work.run(work.task([{"id": name, "text": "sample 1", "target": {"n": 1}} for name in "ab"]), mock.model)
    assert len(mock.calls) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_a_killed_run_is_continued(work, mock, sent, status):
    task = work.task(10)
    mock.script = lambda text: right_answer(text) if number_in(text) < 6 else str(mock.closing.wait(60))
    process = work.spawn("run", "--tasks", task, "--model", mock.model, "--concurrency", "1", "--output", "killed")
    wait_until(lambda: len(mock.calls) == 7)
    process.send_signal(sent)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, Path("killed").exists()) == (status, False)
    if sent == signal.SIGKILL:
        with Path("cache/answers.sqlite-wal").open("ab") as log:
            log.write(b"half a record")
    mock.script, mock.calls = right_answer, []
    for missing in ([6, 7, 8, 9], []):
        result = work.run(task, mock.model, "--concurrency", "4")
        assert sorted(number_in(str(call.body)) for call in mock.taken()) == missing
        assert (result.status, result.rows[0]["samples"], result.value("full_match")) == (0, 10, 1)


def test_answers_outlive_a_metric_that_raises(work, mock, install):
    install("faulty", METRIC)
    result = work.run(work.task(10, metrics=["faulty"]), mock.model)
    assert result.status == 1
    assert "faulty failed on sample" in result.err
    assert len(mock.taken()) == 10
    assert work.run(work.task(10), mock.model).value("full_match") == 1
    assert mock.calls == []


def test_a_failure_is_never_stored_as_an_answer(work, mock):
    bad = {1: Reply({"error": {"message": "busy"}}), 2: Reply(b"<html>gateway</html>"), 3: Reply({})}
    mock.script = lambda text: bad.get(number_in(text)) or right_answer(text)
    result = work.run(work.task(5), mock.model)
    assert [(line["status"], line["generation"]) for line in result.lines[1:4]] == [("failed", None)] * 3
    mock.script, mock.calls = right_answer, []
    assert work.run("t.yaml", mock.model).value("full_match") == 1
    assert sorted(number_in(str(call.body)) for call in mock.calls) == [1, 2, 3]


def test_info_and_clear(work, mock):
    work.run(work.task(), mock.model, "--model", mock.model.replace(":m", ":other"))
    assert "6 answers in" in work.cli("cache", "info").out
    assert "3 answers deleted" in work.cli("cache", "clear", "--model", "openai:other").out
    assert work.cli("cache", "info").out.split()[:3] == ["3", "openai:m", "3"]


def test_a_damaged_cache_is_set_aside(work, mock):
    Path("cache").mkdir()
    Path("cache/answers.sqlite").write_bytes(b"not a database" * 100)
    result = work.run(work.task(), mock.model)
    assert result.status == 0
    assert "set aside" in result.err
    assert next(Path("cache").glob("*.damaged-*")).read_bytes().startswith(b"not a database")


def test_a_newer_cache_is_refused(work, mock):
    Path("cache").mkdir()
    sqlite3.connect("cache/answers.sqlite").execute("PRAGMA user_version = 99")
    result = work.run(work.task(), mock.model)
    assert result.status == 2
    assert "format is 99" in result.err


@pytest.mark.slow
def test_two_runs_share_one_cache(work, mock):
    task = work.task(60)
    processes = [work.spawn("run", "--tasks", task, "--model", mock.model, "--shard", f"{n}/2") for n in (1, 2)]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    assert work.run(task, mock.model).value("full_match") == 1
    assert len(mock.calls) == 60


@pytest.mark.slow
def test_a_full_disk_loses_only_what_was_in_flight(work, mock):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    flags = ("--model", mock.model, "--concurrency", "2", "--output", "full")
    result = ended(work.spawn("run", "--tasks", work.task(200), *flags, preexec_fn=small_disk))
    assert result.status == 1
    assert "Traceback" not in result.err
    assert "run again" in result.err.replace("the same command", "again")
    assert 5 < len(mock.calls) < 200
    assert not Path("full").exists()
    assert work.run("t.yaml", mock.model).value("full_match") == 1
    assert len(mock.calls) <= 202


def test_a_plugin_s_default_identity_tells_endpoints_apart_without_recording_them(work, install):
    source = "class B:\n    async def generate(self, request):\n        return Response('1')\n"
    install("bare", source + "@hookimpl\ndef msop_backends():\n    return {'bare': lambda spec, context: B()}")
    results = [work.run(work.task(1), f"bare:m,base_url=http://host/{name}") for name in ("canary", "canary", "other")]
    assert [result.lines[0]["cached"] for result in results] == [False, True, False]
    assert "canary" not in str(results[0].document)


@pytest.mark.parametrize(("typed", "left"), [("\n", 3), ("y\n", 0)])
def test_clear_asks_a_person_first(work, mock, monkeypatch, typed, left):
    work.run(work.task(), mock.model)
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO(typed))
    terminal.isatty = lambda: True
    work.cli("cache", "clear")
    assert f"{left} answers in" in work.cli("cache", "info").out
