"""Choosing rows, and what a joined folder keeps: its group's row and a study that asks just its rows."""

import json
from pathlib import Path

import pytest

import msop_harness
import msop_harness.api
from support.providers import right_answer

BOTH = ("--decoding", "free,constrained")


def labels(outcome):
    return sorted((row["task"], row["model"], row["strategy"], row["decoding"]) for row in outcome.rows)


def repeated(work, outcome):
    return work.written("run", "--config", outcome.folder / "study.yaml")


def where(*pairs):
    return [word for pair in pairs for word in ("--where", pair)]


@pytest.fixture
def grid(work, mock):
    models = (f"{mock.model},temperature=0", "--model", f"{mock.model},temperature=0.5")
    return work.run(work.task(), *models, *BOTH, "--strategy", "zero_shot", "--strategy", "retry")


@pytest.mark.parametrize(
    ("pairs", "rows"),
    [
        (["decoding=free"], 4), (["decoding=free", "decoding=constrained"], 8), (["temperature=0.0"], 4),
        (["model=m", "strategy=retry", "temperature=0.5"], 2), (["model=openai:m,temperature=0.5", "task=t"], 4),
    ],
)  # fmt: skip
def test_where_chooses_rows_and_the_study_asks_only_those(work, mock, grid, pairs, rows):
    mock.taken()
    chosen = work.written("report", grid.folder, *where(*pairs))
    assert len(chosen.rows) == rows
    assert len(chosen.lines) == 3 * rows
    assert labels(repeated(work, chosen)) == labels(chosen)
    assert mock.calls == []


@pytest.mark.parametrize(
    ("pairs", "said"),
    [
        (["decodng=free"], "Did you mean 'decoding'?"), (["decoding=constraned"], "Did you mean 'constrained'?"),
        (["decoding=free,constrained"], "--where decoding=free --where decoding=constrained"),
        (["free"], "KEY=VALUE"), (["model=openai:m,temperature=0.5", "temperature=0"], "at once"),
    ],
)  # fmt: skip
def test_a_wrong_where_suggests_the_right_one(work, grid, pairs, said):
    result = work.cli("report", grid.folder, *where(*pairs))
    assert result.status == 2
    assert said in result.err


def test_rows_that_were_not_chosen_leave_nothing_behind(work, mock):
    other = work.task(
        [{"text": "sample 1 UNCHOSEN", "target": {"n": 1}}],
        "u",
        schema={"title": "UNCHOSEN", "type": "object", "required": ["n"]},
    )
    both = work.run(f"{work.task()},{other}", mock.model, *BOTH)
    folder = work.written("report", both.folder, *where("task=t")).folder
    assert [path.name for path in folder.rglob("*.*") if b"UNCHOSEN" in path.read_bytes()] == []
    assert list((work.written("report", both.folder, *where("task=u")).folder / "thumbnails").iterdir()) == []
    results = msop_harness.load_results(both.folder, where={"task": "u", "decoding": ["constrained"]})
    assert [(line["task"], line["decoding"], line["row"]) for line in results.samples()] == [("u", "constrained", 0)]


def test_a_study_that_would_pay_for_more_rows_says_so(work, mock):
    runs = work.run(work.task(), mock.model, *BOTH), work.run("t.yaml", f"{mock.model},name=other")
    joined = work.written("report", *(each.folder for each in runs))
    mock.taken()
    refused = repeated(work, joined)
    assert refused.status == 2
    assert "no single study" in refused.err
    assert mock.calls == []
    free = work.written("report", *(each.folder for each in runs), *where("decoding=free"))
    assert labels(repeated(work, free)) == labels(free)


def test_a_pilot_is_absorbed_in_either_order_unless_its_answers_differ(work, mock):
    pilot, full = work.run(work.task(6), mock.model, "--limit", 2).folder, work.run("t.yaml", mock.model).folder
    for folders in ((pilot, full), (full, pilot)):
        joined = work.written("report", *folders)
        assert [(row["model"], row["samples"]) for row in joined.rows] == [("openai:m", 6)]
        assert repeated(work, joined).rows[0]["samples"] == 6
    covering = work.run("t.yaml", mock.model, "--limit", 10).folder
    assert [row["model"] for row in work.written("report", covering, full).rows] == ["openai:m"]
    mock.script = lambda text: right_answer(text) + " "
    other = work.run("t.yaml", mock.model, "--limit", 2, "--refresh").folder
    assert [row["samples"] for row in work.written("report", other, full).rows] == [2, 6]


@pytest.mark.parametrize("is_older", [False, True])
def test_a_group_s_tasks_that_ran_apart_get_its_row(work, mock, is_older):
    installed = ("--include-path", work.path)
    for name in "ab":
        work.task(name=name, group="both")
    runs = [work.written("run", *installed, "--tasks", name, "--model", mock.model) for name in "ab"]
    for each in runs if is_older else ():
        each.rows[0]["group"] = None
        (each.folder / "results.json").write_text(json.dumps(each.document))

    class Installed:
        @msop_harness.api.hookimpl
        def msop_task_folders(self):
            return [Path.cwd()]

    folders = [each.folder for each in runs]
    results = msop_harness.load_results(*folders, where="task=both", plugins=[Installed()] if is_older else [])
    assert [row["task"] for row in results] == ["a", "b", "both"]
    if not is_older:
        joined = work.written("report", *folders)
        assert labels(repeated(work, joined)) == labels(joined)
