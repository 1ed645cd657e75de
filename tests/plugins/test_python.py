"""A user's own function as a model."""

from pathlib import Path

import pytest

PIPELINE = """
import pydantic
from beside import number
from msop_harness.api import Response, Usage

class Answer(pydantic.BaseModel):
    n: int

def value(request):
    print("called", request.images[0].file.name)
    return {"n": number(request)}

async def text(request):
    return f'{{"n": {number(request)}}}'

def model(request):
    return Answer(n=number(request))

def response(request):
    return Response(f'{{"n": {number(request)}}}', usage=Usage(input_tokens=1000, output_tokens=0))

def faulty(request):
    return {"n": 1 // number(request) * number(request)}

def silent(request):
    pass

def leaves(request):
    raise SystemExit(0)

def two(image, schema):
    pass
"""


@pytest.fixture
def task(work, monkeypatch):
    monkeypatch.syspath_prepend("")
    Path("code").mkdir()
    Path("code/beside.py").write_text("def number(request):\n    return int(request.messages[-1].text.split()[-1])")
    Path("code/mine.py").write_text(PIPELINE)
    return work.task(2)


@pytest.mark.parametrize("function", ["value", "text", "model", "response"])
def test_text_values_and_responses_are_scored(work, task, function):
    result = work.run(task, f"python:code/mine.py:{function},price_input=1,price_output=1")
    assert (result.status, result.value("full_match")) == (0, 1)
    assert result.rows[0]["cost_per_1000"] == (pytest.approx(1) if function == "response" else None)


def test_answers_are_cached_only_under_a_version(work, task):
    settings = ["", "", ",version=1", ",version=1", ",version=2", ""]
    calls = [work.run(task, f"python:code/mine.py:value{each}").out.count("called a.png") for each in settings]
    assert calls == [2, 2, 2, 0, 2, 2]


def test_an_exception_fails_its_sample_and_shows_the_user_s_line(work, task):
    result = work.run(task, "python:code/mine.py:faulty")
    assert (result.status, [line["status"] for line in result.lines]) == (1, ["failed", "ok"])
    assert 'mine.py, line 23: return {"n": 1 //' in result.err
    assert "Traceback" not in result.err


@pytest.mark.parametrize(("function", "said"), [("silent", "returned None"), ("leaves", "SystemExit")])
def test_no_answer_is_no_miss(work, task, function, said):
    result = work.run(task, f"python:code/mine.py:{function}")
    assert result.rows[0]["failed"] == 2
    assert said in result.err


@pytest.mark.parametrize(
    ("name", "said"),
    [("code/mine.py", "FILE.py:FUNCTION"), ("none.py:f", "no file"), ("code/mine.py:valeu", "Did you mean 'value'"),
     ("code/mine.py:two", "one argument"), ("broken.py:f", "line 2: import nothing")],
)  # fmt: skip
def test_a_wrong_name_or_file_is_found_before_any_model_is_paid(work, mock, task, name, said):
    Path("broken.py").write_text("\nimport nothing")
    result = work.run(task, mock.model, "--model", f"python:{name}")
    assert (result.status, mock.calls) == (2, [])
    assert said in result.err
