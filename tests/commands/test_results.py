import pytest

import msop_harness
from msop_harness.api import InputError


def test_samples_are_the_lines_of_the_run_folder(work, mock):
    task = work.task()
    results = msop_harness.run(task, mock.model, decoding="free,constrained", output="run", progress=False)
    samples = list(results.samples())
    assert [(each["row"], each["id"]) for each in samples] == [(row, f"s{n}") for row in (0, 1) for n in range(3)]
    assert samples == work.written("report", "run").lines


def test_samples_of_joined_runs_count_the_joined_rows(work):
    task = work.task(1)
    folders = [work.score(task, {"s0": f'{{"n": {n}}}'}, name=f"model{n}").folder for n in (0, 1)]
    samples = msop_harness.load_results(*folders).samples()
    assert [(each["row"], each["generation"]) for each in samples] == [(0, '{"n": 0}'), (1, '{"n": 1}')]


def test_samples_are_not_read_from_a_later_run_in_the_same_folder(work, mock):
    task = work.task()
    first = msop_harness.run(task, mock.model, output="run", progress=False)
    msop_harness.run(task, mock.model, output="run", progress=False)
    with pytest.raises(InputError, match="has been replaced"):
        next(first.samples())
