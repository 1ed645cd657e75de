"""Nothing malformed enters the cache, whichever backend it comes from."""

import json
import sqlite3
from contextlib import closing

import pytest

PLUGIN = """
import numpy
RIGHT, NAN = '{"n": 0}', float("nan")

class Odd:
    async def generate(self, request):
        return eval(Path("reply.txt").read_text())

@hookimpl
def msop_backends():
    return {"odd": lambda spec, context: Odd()}
"""


@pytest.fixture
def run(work, install):
    install("odd", PLUGIN)

    def run(reply):
        (work.path / "reply.txt").write_text(reply)
        return work.run(work.task(1), "odd:m,price_input=1,price_output=1", "--max-cost", 9)

    return run


@pytest.mark.parametrize("reply", ["None", "RIGHT", "Response(None)", "Response({'n': 0})", "Response('', 'failed')"])
def test_what_holds_no_answer_fails_and_is_asked_again(run, reply):
    assert run(reply).lines[0]["status"] == "failed"
    assert run("Response(RIGHT)").value("full_match") == 1


@pytest.mark.parametrize(
    "rest",
    [
        "usage=None",
        "usage=Usage(input_tokens=NAN, output_tokens=-1, cached_tokens=[1])",
        "details=None",
        "details={'a': NAN, 1: object(), 'b': {(1, 2): 3}, 'unenforced': 5, 'changes': [[]], 'served_model': {}}",
        "seconds=NAN",
        "seconds='long'",
        "tokens=[Token(RIGHT, NAN)]",
        "tokens=7",
    ],
)
def test_a_flaw_beside_the_text_does_not_cost_the_answer(run, rest):
    results = run(f"Response(RIGHT, {rest})"), run("None")
    assert [(each.value("full_match"), each.lines[0]["cached"]) for each in results] == [(1, False), (1, True)]


def test_counts_of_other_types_are_kept(run):
    line = run("Response(RIGHT, usage=Usage(input_tokens='10', output_tokens=numpy.int64(5)))").lines[0]
    assert (line["usage"], line["cost"]) == ({"input_tokens": 10, "output_tokens": 5}, pytest.approx(15e-6))


@pytest.mark.parametrize(
    ("flaw", "cached"),
    [
        ({"usage": {"input_tokens": "10", "output_tokens": [5]}}, True),
        ({"details": {"served_model": ["m"], "unenforced": 1}, "seconds": "1"}, True),
        ({"details": None, "usage": None}, True),
        ({"text": None}, False),
        ({"status": "error"}, False),
    ],
)
def test_a_flawed_entry_of_an_earlier_release_is_paid_again_only_if_it_holds_no_answer(run, flaw, cached):
    run("Response(RIGHT)")
    with closing(sqlite3.connect("cache/answers.sqlite")) as db, db:
        entry = json.loads(db.execute("SELECT response FROM answers").fetchone()[0])
        db.execute("UPDATE answers SET response = ?", [json.dumps(entry | flaw)])
    result = run("Response(RIGHT)")
    assert (result.value("full_match"), result.lines[0]["cached"]) == (1, cached)
