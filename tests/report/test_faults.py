"""A row whose figures are not the model's is incomplete, and names the cure."""

import json
from pathlib import Path

import pytest

from support.providers import number_in, right_answer

BOTH = ("--decoding", "free,constrained")


def served_by(mock, name_of):
    def script(text):
        reply = mock.message(right_answer(text))
        reply.body["model"] = name_of(text)
        return reply

    mock.script = script


def test_answers_of_two_served_models_make_no_complete_row_and_stay_in_the_cache(work, mock):
    served_by(mock, lambda text: f"m-{number_in(text) % 2}")
    result = work.run(work.task(4), mock.model)
    assert result.status == 1
    assert "m-0, m-1. Name one version of the model" in result.err
    assert all(line["cached"] for line in work.run("t.yaml", mock.model).lines)
    assert work.cli("report", result.folder).status == 1


def test_the_draws_of_one_vote_can_show_two_served_models(work, mock):
    served_by(mock, lambda text: f"m-{json.loads(text)['seed'] == 0}")
    result = work.run(work.task(1), mock.model + ",seed=0", "--strategy", "vote,n=3,temperature=1")
    assert result.rows[0]["incomplete"]


def test_a_group_whose_tasks_had_different_served_models_is_incomplete(work, mock):
    served_by(mock, lambda text: f"m-{number_in(text)}")
    for n in (0, 1):
        work.task([{"text": f"sample {n}", "target": {"n": n}}], name=f"t{n}", group="g")
    result = work.run("g", mock.model, "--include-path", ".")
    assert [row["incomplete"] for row in result.rows] == [False, False, True]


def test_a_row_of_which_no_request_was_taken_has_no_score_and_is_compared_with_none(work, mock):
    refusal = mock.error(400, "Invalid schema for response_format")
    mock.script = lambda text: refusal if "response_format" in text else right_answer(text)
    result = work.run(work.task(10), mock.model, *BOTH)
    assert result.status == 1
    assert result.value("full_match", 1) is None
    assert result.document["comparisons"] == []
    assert "took none of its requests. Choose another --decoding" in result.words


@pytest.mark.parametrize(("samples", "fitting", "status"), [(5, 0, 1), (4, 0, 0), (6, 1, 0)])
def test_five_constrained_answers_of_which_none_fits_show_that_the_schema_is_ignored(
    work, mock, samples, fitting, status
):
    mock.script = lambda text: right_answer(text) if number_in(text) < fitting else "{}"
    result = work.run(work.task(samples), mock.model, *BOTH)
    assert result.status == status
    assert not result.rows[0]["incomplete"]
    assert work.written("score", "--tasks", "t.yaml", "--predictions", result.folder).status == status


def test_a_retry_that_ends_well_does_not_hide_an_ignored_schema(work, mock):
    mock.script = lambda text: right_answer(text) if "Answer again" in text else "{}"
    assert work.run(work.task(5), mock.model, "--decoding", "constrained", "--strategy", "retry").status == 1


def test_a_keyword_that_was_not_sent_is_the_model_s_to_miss(work, mock):
    mock.strict = True
    schema = {"type": "object", "properties": {"n": {"type": "integer", "not": {"minimum": 0}}}, "required": ["n"]}
    result = work.run(work.task(5, schema=schema), mock.model, "--decoding", "constrained")
    assert (result.status, result.value("schema_valid")) == (0, 0)


def test_a_function_of_one_s_own_is_not_expected_to_enforce_the_schema(work):
    Path("mine.py").write_text("def read(request):\n    return {}\n")
    assert work.run(work.task(5), "python:mine.py:read", "--decoding", "constrained").status == 0
