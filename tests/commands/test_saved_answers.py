"""`score` on a folder with a JSON file for each document."""

import json
from pathlib import Path

import pytest
from PIL import Image

from support import ROOT

DOCUBENCH = ROOT.parent / "shared/data/docubench"


def scored(work, files, task=None):
    for name, content in files.items():
        (path := Path("saved", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8-sig")
    return work.written("score", "--tasks", task or work.task(3), "--predictions", "saved")


@pytest.mark.parametrize(
    "name", ["s{}.json", "all/s{}.JSON", "s{}.png.json", "s{}/result.json", "request_T0007_s{}.json", "s{}-out.json"]
)
def test_files_are_paired_with_samples_by_their_names(work, name):
    result = scored(work, {name.format(n): {"n": min(n, 1)} for n in range(3)})
    assert [line["counts"]["full_match"][0] for line in result.lines] == [1, 1, 0]
    assert result.rows[0]["model"] == "saved"


def test_files_may_be_named_after_the_images_whatever_the_ids(work):
    for n in (1, 2, 3):
        Image.new("L", (8, 8), n).save(f"{n}.png")
    task = work.task([{"id": n - 1, "image": f"{n}.png", "target": {"n": n}} for n in (1, 2, 3)])
    assert scored(work, {f"{n}.json": {"n": n} for n in (1, 2, 3)}, task).value("full_match") == 1


@pytest.mark.parametrize(
    ("record", "seconds", "cost"),
    [
        (lambda n: {"status": "ok", "cost": 0.5, "time_sec": 2, "data": {"n": n}}, 2, 0.5),
        (lambda n: {"text": f'Sure: ```json\n{{"n": {n}}}\n```', "latency_ms": 250, "usage": {"cost": 1}}, 0.25, 1),
        (lambda n: {"provider": "a", "model": "b", "test_time": 3, "response_text": {"n": n}}, 3, None),
        (lambda n: {"data": None, "text": f'{{"n": {n}}}', "duration": 900}, None, None),
    ],
)
def test_an_answer_is_read_from_its_record_with_its_seconds_and_cost(work, record, seconds, cost):
    result = scored(work, {f"s{n}.json": record(n) for n in range(3)})
    assert result.value("full_match") == 1
    assert (result.lines[0]["seconds"], result.lines[0]["cost"]) == (seconds, cost)


@pytest.mark.parametrize(
    ("saved", "status"),
    [
        ({"status": "error", "data": {}}, "failed"),
        ({"status": "error", "error": "timeout"}, "failed"),
        ({"status": "ok", "data": None}, "failed"),
        ({"success": False, "data": {}}, "failed"),
        ('{"status": "ok", "data": {"n"', "failed"),
        ("", "failed"),
        ({"text": '{"n": ', "meta": {"stop_reason": "max_tokens"}}, "truncated"),
        ({"status": "ok", "text": "I cannot read this."}, "ok"),
    ],
)
def test_what_may_be_no_answer_of_the_model_s_is_failed(work, saved, status):
    result = scored(work, {"s0.json": saved} | {f"s{n}.json": {"status": "ok", "data": {"n": n}} for n in (1, 2)})
    assert [line["status"] for line in result.lines] == [status, "ok", "ok"]


def test_an_answer_s_own_fields_are_not_taken_for_a_record_s(work):
    target = {"status": "overdue", "cost": 12, "data": {"a": 1}, "text": "Pay now"}
    task = work.task([{"id": "s0", "text": "-", "target": target}], schema={"properties": dict.fromkeys(target, True)})
    (line,) = scored(work, {"s0.json": target}, task).lines
    assert line["counts"]["full_match"] == [1, 1]
    assert line["cost"] is None


def test_one_answer_that_the_model_wrapped_among_bare_ones_is_its_own_miss(work):
    result = scored(work, {"s0.json": {"data": {"n": 0}}, "s1.json": {"n": 1}, "s2.json": {"n": 2}})
    assert result.value("full_match") == 2 / 3


def test_missing_and_stray_files_are_named(work):
    result = scored(work, {"s0.json": {"n": 0}, "s1.json": {"n": 1}, "summary.json": {}})
    assert result.status == 1
    assert "left out: summary.json" in result.err
    assert "samples of t: s2" in result.err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["a/s0.json", "b/s0.json"], "a/s0.json, b/s0.json both answer the sample 's0'"),
        (["x.json"], "should look like s0.json"),
        (["s0.txt"], "holds no .json file"),
    ],
)
def test_a_folder_that_cannot_be_paired_is_bad_input(work, files, message):
    result = scored(work, {name: {} for name in files})
    assert result.status == 2
    assert message in result.err


@pytest.mark.skipif(not DOCUBENCH.is_dir(), reason="needs DocuBench's labels and answers")
def test_real_answers_come_near_their_published_scores(work):
    rows = [
        {"id": file.stem, "text": "-", "target": json.loads(file.read_bytes())}
        | {"schema": json.loads((DOCUBENCH / "schemas" / file.name).read_bytes())}
        for file in (DOCUBENCH / "labels").iterdir()
    ]
    published = {"gemini": 0.9580, "gpt": 0.9354, "claude": 0.9033}
    folders = [f"--predictions={DOCUBENCH / 'results' / name}" for name in published]
    result = work.written("score", "--tasks", work.task(rows, schema=None, metrics=["extraction"]), *folders)
    found = {row["model"]: row["metrics"]["document_f1"]["value"] for row in result.rows}
    assert found == pytest.approx(published, abs=0.015)
