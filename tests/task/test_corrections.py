import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

import msop_harness
from support import ROOT
from support.workspace import write_lines


def decide(file, name, action="corrected", **more):
    corrections = msop_harness.load_task(file).corrections
    sample = next(each for each in corrections.originals() if each.id == name)
    return corrections.add({"id": name, "action": action} | corrections.basis(sample) | more)


def numbers(task, **keywords):
    return {each.id: each.targets[0]["n"] for each in msop_harness.load_task(task, **keywords).samples()}


def test_a_stored_corrections_file_gives_its_targets(work):
    shutil.copytree(ROOT / "tests/formats/1", work.path, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/formats/2/task.corrections.jsonl", work.path)
    assert numbers("task.yaml") == {"s0": 0, "s1": 5}
    result = work.score("task.yaml", {"s0": '{"n": 0}', "s1": '{"n": 5}'})
    assert result.value("full_match") == 1 and "1 is accepted, 1 is corrected" in result.words


def test_a_report_counts_the_rejected_samples(work):
    decide(task := work.task(), "s1", "rejected")
    folder = work.score(task, {"s0": '{"n": 0}', "s2": '{"n": 2}'}).folder
    assert "rejected in review are left out: 1." in work.written("report", folder).words


def test_corrections_follow_the_data_through_includes_and_no_further(work):
    task = work.task(train={"path": "t.jsonl"})
    decide(task, "s0", targets=[{"n": 10}])
    decide(task, "s1", "rejected")
    Path("sub").mkdir()
    Path("sub/same.yaml").write_text("include: ../t.yaml\ndataset: {path: ../t.jsonl, dpi: 72}")
    decide("sub/same.yaml", "s0", targets=[{"n": 11}])
    assert numbers(task) == {"s0": 10, "s2": 2} and numbers("sub/same.yaml") == {"s0": 11, "s2": 2}
    shutil.copy("t.jsonl", "copy.jsonl")
    Path("other.yaml").write_text("include: t.yaml\ndataset: {path: copy.jsonl}")
    untouched = {"s0": 0, "s1": 1, "s2": 2}
    assert numbers("other.yaml") == numbers(task, overrides={"dataset.path": "copy.jsonl"}) == untouched
    assert [each.targets[0]["n"] for each in msop_harness.load_task(task).train.samples()] == [0, 1, 2]
    result = work.score(task, {"s0": "{}", "s2": "{}"})
    assert result.rows[0]["data"]["corrections"] == {"corrected": 1, "rejected": 1, "outdated": 0}
    assert "left out: 1" in result.err


def test_a_shipped_task_is_corrected_through_one_that_includes_it(work):
    Path("mine.yaml").write_text("include: demo")
    first, *rest = [each.id for each in msop_harness.load_task("demo").samples()]
    decide("mine.yaml", first, "rejected")
    assert [each.id for each in msop_harness.load_task("mine.yaml").samples()] == rest
    assert next(msop_harness.load_task("demo").samples()).id == first


def test_a_task_that_was_loaded_before_a_correction_is_run_with_it(work):
    loaded = msop_harness.load_task(work.task(1))
    decide("t.yaml", "s0", targets=[{"n": 10}])
    answers = write_lines("answers.jsonl", [{"id": "s0", "generation": {"n": 10}}])
    assert msop_harness.score(loaded, answers)[0]["full_match"] == 1


@pytest.mark.parametrize("change", ["target", "image", "id"])
def test_a_correction_whose_original_has_changed_is_reported_and_not_applied(work, change):
    decide(task := work.task(2), "s1", targets=[{"n": 10}])
    if change == "image":
        Image.new("RGB", (32, 24), "red").save("a.png")
    else:
        old, new = {"target": ('"n": 1', '"n": true'), "id": ('"s1"', '"s9"')}[change]
        Path("t.jsonl").write_text(Path("t.jsonl").read_text().replace(old, new))
    result = work.score(task, {"s0": "{}", "s1": '{"n": 10}'})
    assert 10 not in numbers(task).values() and result.err.count("t.corrections.jsonl: not applied") == 1
    assert ("1 is outdated" in result.words) == (change != "id")


def test_labels_follow_their_rows(work):
    rows = [{"name": name, "note": "x"} for name in ("tea", "cake", "soup")]
    labels = [{"name": "fuzzy", "note": label} for label in ("ignore", "exact", "fuzzy")]
    task = work.task([{"id": "s", "text": "x", "target": {"rows": rows}, "labels": {"rows": labels}}], schema={})
    decide(task, "s", targets=[{"rows": [rows[1] | {"name": "cakes"}, rows[2]]}])
    assert next(msop_harness.load_task(task).samples()).labels == {"rows": labels[1:]}
    decide(task, "s", targets=[{"rows": [{"name": "new", "note": "y"}, *rows]}])
    assert next(msop_harness.load_task(task).samples()).labels == {"rows": [{"name": "fuzzy", "note": None}, *labels]}


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (b'{"format": 1, "id": "s1", "act', "cut this last line short"),
        (b"\xff\n", "UTF-8"),
        (b"[]\n", "JSON object"),
        (b'{"format": 2}\n', "Upgrade"),
        (b'{"format": 1, "id": 1, "action": "rejected", "original": []}\n', "key 'id'"),
        (b'{"format": 1, "id": "s1", "action": "accepted", "original": [], "targets": [1]}\n', "and no other"),
    ],
)
def test_a_faulty_file_is_an_error_with_its_place_and_stays_as_it_is(work, line, cure):
    decide(task := work.task(), "s0", "rejected")
    (path := Path("t.corrections.jsonl")).write_bytes(content := path.read_bytes() + line)
    for result in (work.cli("check", "--tasks", task), work.cli("review", task, "--no-browser")):
        assert result.status == 2 and "t.corrections.jsonl, line 2" in result.err and cure in result.err
    assert path.read_bytes() == content


def test_a_line_is_added_whole_or_not_at_all(work, monkeypatch):
    decide(task := work.task(), "s0", "rejected")
    (path := Path("t.corrections.jsonl")).write_bytes(path.read_bytes().strip())  # As an editor may leave it.
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(os, "fsync", lambda file: os.close(-1))
        decide(task, "s1", "rejected")
    assert decide(task, "s2", targets=[{"n": 2.0}])["action"] == "accepted"
    assert numbers(task) == {"s1": 1, "s2": 2}


def test_a_run_that_is_scored_again_counts_the_corrections_of_now(work):
    first = work.score(task := work.task(1), {"s0": '{"n": 5}'}, name="vendor")
    decide(task, "s0", targets=[{"n": 5}], taken=[{"path": "n", "value": 5, "models": ["vendor"]}])
    second = work.written("score", "--tasks", task, "--predictions", first.folder)
    assert "1 is corrected" in second.words and "corrected with this model" in second.err
    decide(task, "s0", "unreviewed")
    third = work.written("score", "--tasks", task, "--predictions", second.folder)
    assert third.status == 0 and "corrected" not in third.out + third.err
