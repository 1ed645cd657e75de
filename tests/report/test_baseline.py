"""The gates: `--baseline`, and `--fail-under` on one field."""

import pytest

from support.providers import number_in, right_answer

TARGET = {"shop": "North", "total": 1, "lines": [{"a": 1}, {"a": 2}]}


@pytest.fixture
def task(work):
    rows = [{"id": f"s{n}", "text": "-", "target": TARGET} for n in range(40)]
    return work.task(rows, schema={"type": "object"}, metrics=["extraction", "structure"])


def scored(work, task, *flags, wrong=0, change=None, name="predictions"):
    answers = {f"s{n}": TARGET | (change or {"total": 2}) if n < wrong else TARGET for n in range(40)}
    return work.score(task, answers, *flags, name=name)


@pytest.mark.parametrize(
    ("change", "path"), [({"total": 2}, "total"), ({"lines": [{"a": 1}]}, r"lines\[\].a"), ({"<x>": 1}, "&lt;x&gt;")]
)
def test_a_worse_field_fails_the_gate_and_is_named_with_its_samples(work, task, change, path):
    base = scored(work, task, name="old").folder
    result = scored(work, task, "--baseline", base, wrong=12, change=change)
    (line,) = [each for each in result.out.splitlines() if "| field " in each]
    assert result.status == 3
    assert path in line
    assert "s0, s1, " in line
    assert "and 2 more" in line
    assert line in (result.folder / "gate.md").read_text()


def test_a_pass_says_what_it_could_have_missed_and_better_is_no_failure(work, task):
    base = scored(work, task, wrong=20).folder
    assert scored(work, task, "--baseline", base).status == 0
    result = scored(work, task, "--baseline", base, wrong=22)
    assert result.status == 0
    assert "could have missed a drop of up to" in result.out
    assert "50.0% to 45.0%" in result.out


def test_rows_pair_by_name_and_anything_else_is_refused_before_paying(work, mock):
    task, both = work.task(20), ("--decoding", "free,constrained")
    base = work.run(task, mock.model, *both).folder
    mock.script, mock.calls = lambda text: '{"n": -1}' if "response_format" in text else right_answer(text), []
    for model, flags in ((mock.model + ",name=other", both), (mock.model, ("--set", "version=2"))):
        assert work.run(task, model, *flags, "--baseline", base, "--refresh").status == 2
    assert work.run(task, mock.model, *both, "--baseline", base, output=base).status == 2
    assert work.run(task, mock.model, "--baseline", "nowhere").status == 2
    assert mock.calls == []
    result = work.run(task, mock.model, "--decoding", "constrained,free", "--baseline", base, "--refresh")
    assert result.status == 3
    assert "constrained: n is worse" in result.err
    assert "free: " not in result.err


def test_an_incomplete_run_neither_passes_nor_fails_and_is_no_baseline(work, mock):
    base = work.run(work.task(20), mock.model).folder
    mock.script = lambda text: "{}" if number_in(text) else mock.error(422, "no")
    result = work.run("t.yaml", mock.model, "--baseline", base, "--refresh")
    assert result.status == 1
    assert "baseline" not in result.out
    assert work.run("t.yaml", mock.model, "--baseline", result.folder).status == 2


def test_fail_under_holds_one_field(work, task):
    gates = ("field:total=0.99", "field:total=0.9", "field:lines[].a=1", "field:totl=1", "field:total=99")
    results = [scored(work, task, "--fail-under", gate, wrong=2) for gate in gates]
    assert [each.status for each in results] == [3, 0, 0, 2, 2]
    assert "field:total is 0.95, under 0.99" in results[0].err
    assert "'field:total'?" in results[3].err


def test_a_gate_that_could_not_fail_is_refused_before_paying_and_says_what_it_needs(work, mock):
    base = work.run(work.task(6), mock.model).folder
    mock.taken()
    result = work.run("t.yaml", mock.model, "--baseline", base, "--refresh")
    assert result.status == 2
    assert "It needs 7 samples" in result.err
    assert mock.calls == []


def test_the_samples_that_a_gate_asks_for_are_enough(work, mock):
    base = work.run(work.task(7), mock.model).folder
    mock.script = lambda text: '{"n": -1}'
    assert work.run("t.yaml", mock.model, "--baseline", base, "--refresh").status == 3


def test_only_samples_that_both_runs_have_and_that_could_get_worse_count(work, task):
    assert scored(work, task, "--baseline", scored(work, task).folder, "--limit", 5).status == 2
    hopeless = work.score(task, {f"s{n}": {} for n in range(40)}).folder
    assert scored(work, task, "--baseline", hopeless).status == 2


def test_keys_that_a_collapse_invents_do_not_let_it_pass(work, task):
    base = scored(work, task, "--limit", 9, "--seed", "first").folder
    answers = {f"s{n}": {f"k{n}-{k}": 1 for k in range(50)} for n in range(9)}
    assert work.score(task, answers, "--limit", 9, "--seed", "first", "--baseline", base).status == 3


def test_a_pass_names_the_samples_that_got_worse(work, task):
    result = scored(work, task, "--baseline", scored(work, task).folder, wrong=3)
    assert result.status == 0
    assert "3 samples got worse in some field or figure: s0, s1, s2." in result.out


def test_the_gate_counts_the_baseline_s_own_answers(work, mock):
    base = work.run(work.task(20), mock.model).folder
    again = work.run("t.yaml", mock.model, "--baseline", base)
    assert again.status == 0
    assert "20 of the 20 answers compared are the baseline's own" in again.out
    assert " 0 of the 20 answers" in work.run("t.yaml", mock.model, "--baseline", base, "--refresh").out


@pytest.mark.parametrize(("most", "wrong", "status"), [(0, 0, 0), (0, 1, 3), (12, 12, 0), (12, 13, 3), (40, 40, 2)])
def test_max_regressions_counts_samples_in_place_of_a_test(work, task, most, wrong, status):
    base = scored(work, task).folder
    assert scored(work, task, "--baseline", base, "--max-regressions", most, wrong=wrong).status == status


def test_a_sample_that_gains_one_field_and_loses_another_is_a_regression(work, task):
    base = scored(work, task, wrong=1).folder
    assert scored(work, task, "--baseline", base, "--max-regressions", 0, wrong=1, change={"shop": "?"}).status == 3


@pytest.mark.parametrize(
    "flags",
    [
        ("--max-regressions", 0),
        ("--fail-under", "value_f1=0"),
        ("--fail-under", "value_f1=1", "--fail-under", "value_f1=.1"),
    ],
)
def test_a_gate_that_would_hold_nothing_is_bad_input(work, task, flags):
    assert scored(work, task, *flags).status == 2
