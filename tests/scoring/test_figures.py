"""Figures with a unit, a direction or a reduction of the whole set; and the verdicts of several metrics."""

import pytest

from support.providers import number_in, right_answer

METRIC = """
def distinct(values):
    return len(set(values)) / 10

class Own:
    figures = (Figure("length", unit="characters", higher_is_better=False), Figure("variety", reduce=distinct))

    def __init__(self, spec, context):
        pass

    def score(self, sample, answer):
        counts = {"length": (len(answer.text), 1), "variety": answer.text}
        return Score(counts, [Verdict("size", "match", 1, 1)])

@hookimpl
def msop_metrics():
    return {"own": Own}
"""


@pytest.fixture
def task(work, install):
    install("own", METRIC)
    return work.task(10, metrics=["structure", "own"])


def test_a_figure_is_shown_in_its_unit_and_compared_in_its_direction(work, mock, task):
    mock.script = lambda text: right_answer(text) if "response_format" in text else "x" * (300 + number_in(text))
    result = work.run(task, mock.model, "--decoding", "free,constrained")
    details = work.cli("report", result.folder, "--details", "--figures", "length").words
    assert "length (characters, lower is better)" in details and "304.5" in result.out and "30450" not in result.out
    assert "Best on length is openai:m (constrained)" in details
    assert "**8.00**" in work.cli("report", result.folder, "--format", "markdown").out
    assert [work.run(task, mock.model, "--fail-under", f"length={bound}").status for bound in (300, 310)] == [3, 0]


def test_a_figure_of_the_whole_set_is_reduced_over_joined_shards(work, mock, task):
    mock.script = lambda text: str(number_in(text) // 2)
    parts = [work.run(task, mock.model, "--shard", f"{n}/2") for n in (1, 2)]
    whole = work.written("report", *(part.folder for part in parts)).rows[0]["metrics"]["variety"]
    assert whole == work.run(task, mock.model).rows[0]["metrics"]["variety"] and whole["value"] == 0.5


def test_a_figure_of_the_whole_set_keeps_its_value_without_targets(work, mock, task):
    mock.script = lambda text: f"SECRET {number_in(text) // 2}"
    parts = [work.run(task, mock.model, "--shard", f"{n}/2").folder for n in (1, 2)]
    shared = work.written("report", *parts, "--without", "targets")
    assert "SECRET" not in (shared.folder / "samples.jsonl").read_text()
    assert (shared.status, shared.rows[0]["shards"]) == (0, [])
    assert shared.value("variety") == work.written("report", shared.folder).value("variety") == 0.5


def test_every_metric_s_verdicts_are_kept(work, mock, task):
    line = work.run(task, mock.model).lines[0]
    assert (line["fields"], line["other_fields"]) == ({"n": ["match", 0, 0]}, {"own": {"size": ["match", 1, 1]}})


def test_nan_is_an_error_that_names_the_metric(work, mock, install):
    install("own", METRIC.replace("len(answer.text)", "float('nan')"))
    result = work.run(work.task(metrics=["own"]), mock.model)
    assert result.status == 1 and "The metric own" in result.err and "length is nan" in result.err


def test_a_metric_that_uses_signals_stays_on_the_main_thread(work, mock, install):
    on_main = "int(threading.current_thread() is threading.main_thread())"
    install("own", "import threading\n" + METRIC.replace("len(answer.text)", on_main))
    assert work.run(work.task(metrics=["own"]), mock.model).value("length") == 1
