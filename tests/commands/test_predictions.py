"""`score`: answers that were made elsewhere."""

from pathlib import Path

import pytest
from PIL import Image

from support.workspace import write_lines


def scored(work, **line):
    return work.written(
        "score", "--tasks", work.task(1), "--predictions", write_lines("p.jsonl", [{"id": "s0"} | line])
    )


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ({"generation": None}, "failed"),
        ({"error": "timeout"}, "failed"),
        ({"generation": "", "error": {"code": 500}}, "failed"),
        ({"generation": "{", "status": "rate_limited"}, "failed"),
        ({"generation": "", "status": 503}, "failed"),
        ({"generation": "", "status": False}, "failed"),
        ({"generation": "", "error": None}, "ok"),
        ({"generation": "null"}, "ok"),
        ({"generation": 0, "status": "SUCCESS"}, "ok"),
        ({"generation": None, "status": "refused"}, "refused"),
    ],
)
def test_only_an_answer_is_scored(work, line, status):
    result = scored(work, **line)
    assert result.lines[0]["status"] == status
    assert ("same way each time" in result.err, "same command again" in result.err) == (status == "failed", False)


def test_seconds_cost_and_confidence_are_read(work):
    (line,) = scored(work, generation={"n": 0}, seconds=1.5, cost="0.02", confidence={"n": 0.9}).lines
    assert (line["seconds"], line["cost"], line["confidence"]) == (1.5, 0.02, {"n": 0.9})
    assert "p.jsonl, line 1: `confidence` must be" in scored(work, generation={}, confidence=93).err


def test_named_files_and_a_run_folder_stand_side_by_side(work, mock):
    run = work.run(work.task(1), mock.model, "--decoding", "free,constrained")
    Path("day=1").mkdir()
    file = write_lines("day=1/p.jsonl", [{"id": "s0", "generation": "{}"}])
    given = [word for each in (f"vendor={file}", file, run.folder) for word in ("--predictions", each)]
    result = work.written("score", "--tasks", "t.yaml", *given)
    assert [row["model"] for row in result.rows] == ["vendor", "p", "openai:m", "openai:m"]
    assert work.written("score", "--config", result.folder / "study.yaml").rows == result.rows


def test_a_run_s_answer_does_not_count_for_another_image(work, mock):
    run = work.run(work.task(), mock.model)
    Image.new("RGB", (9, 9)).save("a.png")
    result = work.written("score", "--tasks", "t.yaml", "--predictions", run.folder)
    assert result.rows[0]["failed"] == 3 and "image is not the one that was answered" in result.words


@pytest.mark.parametrize("role", ["text", "instruction"])
@pytest.mark.parametrize("file", ["", "samples.jsonl"])
def test_a_run_s_answer_does_not_count_for_other_words(work, mock, role, file):
    rows = [{"text": "-", role: f"sample {n}", "target": {"n": n}} for n in range(4)]
    folder = work.run(work.task(rows), mock.model).folder
    result = work.written("score", "--tasks", work.task(rows[:1] + rows[2:]), "--predictions", folder / file)
    assert [line["status"] for line in result.lines] == ["ok", "failed", "failed"]


def test_a_run_s_answer_counts_under_another_target_label_and_schema(work, mock):
    folder = work.run(work.task([{"text": "sample 1", "target": {"n": 7}}]), mock.model).folder
    task = work.task([{"text": "sample 1", "target": {"n": 1}, "labels": {"n": "exact"}}], schema={"type": "object"})
    assert work.written("score", "--tasks", task, "--predictions", folder).value("full_match") == 1
