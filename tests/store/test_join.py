"""What is joined into one row, what is kept apart, and what may replace a run folder."""

import json
import shlex
from pathlib import Path

import pytest
from PIL import Image

from support.providers import number_in, right_answer
from support.workspace import write_lines


def served_by(mock, name):
    def script(text):
        reply = mock.message(right_answer(text))
        reply.body["model"] = name(number_in(text))
        return reply

    mock.script = script


def test_other_answers_are_another_row_named_by_its_folder(work, mock):
    old = work.run(work.task(6), mock.model, output="old")
    mock.script = lambda text: "{}"
    new = work.run("t.yaml", mock.model, "--refresh", output="new")
    joined = work.written("report", old.folder, new.folder)
    for result in (joined, work.written("report", joined.folder, old.folder)):
        assert [(row["model"], row["metrics"]["full_match"]["value"]) for row in result.rows] == [
            ("openai:m,run=old", 1), ("openai:m,run=new", 0),
        ]  # fmt: skip
    assert joined.document["comparisons"][0]["delta"] == -1


def test_a_rerun_fills_what_failed(work, mock):
    mock.script = lambda text: mock.error(422, "no") if number_in(text) == 1 else right_answer(text)
    first = work.run(work.task(), mock.model)
    mock.script = right_answer
    (row,) = work.written("report", first.folder, work.run("t.yaml", mock.model).folder).rows
    assert (row["answers"], row["failed"]) == (3, 0)


@pytest.mark.parametrize("flags", [("--limit", 2, "--seed", "first"), ("--ids", "s2,s3"), ("--limit", 2, "--seed", 2)])
def test_another_selection_is_another_row_and_replaces_no_run(work, mock, flags):
    first = work.run(work.task(9), mock.model, "--ids", "s4,s8", output="a")
    assert len(work.written("report", first.folder, work.run("t.yaml", mock.model, *flags).folder).rows) == 2
    assert work.run("t.yaml", mock.model, *flags, output="a").status == 2
    assert work.run("t.yaml", mock.model, output="a").rows[0]["samples"] == 9
    refused = work.run("t.yaml", mock.model, *flags, output="a")
    assert (refused.status, refused.rows[0]["samples"]) == (2, 9)
    assert "this run leaves out" in refused.err


def test_a_larger_limit_replaces_a_smaller_and_fewer_repeats_do_not(work, mock):
    task, flags = work.task(9), [("--limit", 2), ("--limit", 4, "--repeats", 2), ("--limit", 4)]
    assert [work.run(task, mock.model, *each, output="a").status for each in flags] == [0, 0, 2]


def test_a_run_that_failed_does_not_destroy_a_good_one(work, mock):
    work.run(work.task(), mock.model, output="a")
    mock.script = lambda text: mock.error(422, "no")
    result = work.run("t.yaml", mock.model, "--refresh", output="a")
    (kept,) = Path().glob("a.previous-*")
    assert kept.name in result.err
    assert work.written("report", kept).value("full_match") == 1


@pytest.mark.parametrize("change", ["images", "served_model", "metadata", "--ids"])
def test_shards_that_differ_are_not_joined(work, mock, change):
    first = work.run(work.task(6), mock.model, "--shard", "1/2", "--ids", "s0,s1,s2,s3")
    if change == "images":
        Image.new("RGB", (9, 9)).save("a.png")
    served_by(mock, lambda n: "m2" if change == "served_model" else "m")
    if change == "metadata":
        Path("t.jsonl").write_text(Path("t.jsonl").read_text().replace('{"id"', '{"shop": "A", "id"'))
    second = work.run(
        "t.yaml", mock.model, "--shard", "2/2", "--ids", "s0,s1,s2," + ("s5" if change == "--ids" else "s3")
    )
    result = work.cli("report", first.folder, second.folder)
    assert result.status == 2
    assert change in result.err


def test_a_model_that_changes_within_a_row_is_warned_of(work, mock):
    served_by(mock, lambda n: f"m-2026-0{1 + n % 2}")
    assert "different models: m-2026-01, m-2026-02" in work.run(work.task(), mock.model).err


def scored_shard(work, index, path, numbers, answer=lambda n: {"n": n}):
    Path(path).parent.mkdir(exist_ok=True)
    write_lines(path, [{"id": f"s{n}", "generation": answer(n)} for n in numbers])
    return work.written("score", "--tasks", "t.yaml", "--predictions", path, "--shard", f"{index}/2").folder


@pytest.mark.parametrize("path", ["{}/p.jsonl", "part-{}.jsonl", "p-0{}-of-02.jsonl"])
def test_shards_of_score_join_with_a_file_each(work, path):
    work.task(6)
    result = work.written("report", *(scored_shard(work, i, path.format(i), range(i - 1, 6, 2)) for i in (1, 2)))
    assert (result.status, len(result.rows), result.rows[0]["samples"]) == (0, 1, 6)


def test_shards_of_different_whole_files_do_not_join(work):
    work.task(6)
    first = scored_shard(work, 1, "p.jsonl", range(6))
    assert work.cli("report", first, scored_shard(work, 2, "p.jsonl", range(6))).status == 0
    assert work.cli("report", first, scored_shard(work, 2, "p.jsonl", range(6), lambda n: {})).status == 2


def test_another_revision_does_not_pair_until_its_answers_are_scored_again(work, mock):
    old = work.run(work.task(6), mock.model, "--decoding", "free,constrained", "--limit", 4, "--repeats", 2)
    document = old.document
    for row in document["results"]:
        row["scoring"][0]["revision"] -= 1
    (old.folder / "results.json").write_text(json.dumps(document))
    new = work.run("t.yaml", mock.model + ",name=new")
    result = work.written("report", old.folder, new.folder)
    assert all(each["b"] < 2 for each in result.document["comparisons"])
    mock.taken()
    again = work.written(*shlex.split(result.document["unpaired"][0]["reason"].partition("msop-harness ")[2]))
    assert again.lines == old.lines
    assert again.document["ablations"] == document["ablations"]
    assert mock.calls == []
    assert work.written("report", again.folder, new.folder).document["unpaired"] == []


def test_a_row_of_fewer_samples_is_never_bold(work, mock):
    mock.script = lambda text: right_answer(text) if number_in(text) < 2 else "{}"
    folders = [work.run(work.task(4), mock.model, *flags).folder for flags in ((), ("--limit", 2))]
    assert r"\textbf{100.0}" not in work.cli("report", *folders, "--format", "latex").out


def test_a_second_row_or_repeat_does_not_double_the_model_labelled_samples(work, mock):
    rows = [
        {"text": f"sample {n}", "target": {"n": n}, "labelling": "model-labelled", "labelled_by": ["m"]}
        for n in range(3)
    ]
    result = work.run(work.task(rows), mock.model, "--decoding", "free,constrained", "--repeats", 2)
    assert [row["labelling"]["model-labelled"] for row in result.rows] == [3, 3]
    assert result.err.count("labels of 3 of 3 samples") == 1


def test_another_task_changes_no_verdict(work, mock):
    mock.script = lambda text: right_answer(text) if "response_format" in text else "{}"
    tasks, flags = (work.task(8), work.task(8, name="u")), ("--decoding", "free,constrained")
    alone, both = (work.run(each, mock.model, *flags).document["comparisons"] for each in (tasks[0], ",".join(tasks)))
    assert both[: len(alone)] == alone
    assert alone[0]["p_adjusted"] == alone[0]["p"]
