"""`review` without a browser: its guards, its export, and the output of `predict`."""

import json
from pathlib import Path

import pytest
from PIL import Image

import msop_harness
from msop_harness.model.context import PluginContext
from msop_review.predicted import PredictedDesk
from support.reviewing import Client, decisions, served
from support.workspace import write_lines


def test_only_the_page_can_read_and_write(work):
    with served(work.task()) as url:
        client = Client(url)
        sent, call = client.sample("s0") | {"action": "reject"}, client.call
        assert call("/sample?id=s0", sent, Origin=client.origin)[0] == call("/queue")[0] == 403
        for route in ("sample?id=s0", "drafts"):
            assert call(route, sent)[0] == call(route, sent, Origin="http://other.invalid")[0] == 403
            assert call(route, sent, Host="other.invalid:1", Origin="http://other.invalid:1")[0] == 403
        assert call("../server.py")[0] == call("sample?id=none")[0] == 400 and decisions() == []
        assert call("sample?id=s0", sent, Origin=client.origin)[0] == 200


def test_a_second_server_cannot_overwrite_what_the_first_saved(work):
    with served(work.task()) as one, served("t.yaml") as other:
        seen = Client(other).sample("s0")["version"]
        Client(one).correct("s0", {"n": 5})
        status, reply = Client(other).decide("s0", version=seen, targets=['{"n": 6}'])
        assert status == 409 and json.loads(reply["sample"]["targets"][0]) == {"n": 5} and len(decisions()) == 1


def test_a_value_that_was_typed_over_is_not_the_models(work):
    taken = [{"steps": ["n"], "text": "5", "models": ["m"]}]
    with served(work.task()) as url:
        Client(url).correct("s0", {"n": 6}, taken=taken)
        Client(url).correct("s1", {"n": 5}, taken=taken)
        Client(url).correct("s1", {"n": 5})
    assert [len(line.get("taken", ())) for line in decisions()] == [0, 1, 1]


def test_a_fault_that_the_target_had_blocks_no_correction_but_a_new_one_does(work):
    with served(work.task([{"id": "s0", "text": "x", "target": {"n": 1, "extra": 1}}])) as url:
        assert Client(url).correct("s0", {"n": 2, "extra": 1}) == "corrected"
        assert Client(url).decide("s0", targets=['{"n": "2", "extra": 1}'])[0] == 422


def test_an_outdated_correction_comes_first_with_what_it_was(work):
    with served(work.task()) as url:
        Client(url).correct("s2", {"n": 77})
    Path("t.jsonl").write_text(Path("t.jsonl").read_text().replace('"n": 2', '"n": 3'))
    with served("t.yaml") as url:
        assert Client(url).queue()[0] == ["s2", "unreviewed", True, False]
        assert "77" in str(Client(url).sample("s2")["facts"]) and "77" not in Client(url).sample("s2")["targets"][0]


def test_a_correction_outlasts_a_rejection_but_not_an_undo(work):
    with served(work.task()) as url:
        client = Client(url)
        client.correct("s0", {"n": 77})
        client.decide("s0", action="reject")
        assert client.decide("s0")[1]["state"] == "corrected"
        client.decide("s1", action="reject")
        client.correct("s1", {"n": 88})
        assert client.decide("s1", action="restore", decisions=1)[1]["state"] == "rejected"
        assert client.decide("s1")[1]["state"] == "accepted"
    assert [each.targets[0]["n"] for each in msop_harness.load_task("t.yaml").samples()] == [77, 1, 2]


def test_a_wrong_call_says_what_to_do(work):
    task, other = work.task(), work.task([{"id": "x", "text": "x", "target": {"n": 1}}], name="other")
    run = work.score(other, {"x": "{}"}).folder
    for arguments, cure in [
        (["demo"], "include: demo"),
        ([task, "--from", "nowhere"], "nowhere"),
        ([task, "--from", run], "Name a run of this task"),
        ([task, "--from", "t.jsonl"], "`predict` did not write this"),
        ([task, "--export", "."], "Choose a new folder"),
    ]:
        result = work.cli("review", *arguments, "--no-browser")
        assert result.status == 2 and cure in result.err, result.err


def test_the_export_scores_as_the_corrected_task_does_and_keeps_the_warning(work, mock):
    pages = [Image.new("RGB", (20, 20), colour) for colour in ("red", "green", "blue")]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    Path("t.csv").write_text(sheet := "id,image,n,text\na,a.tif,1,secret\nb,a.tif,2,secret\nc,a.tif,3,secret\n")
    task = work.task([], dataset={"path": "t.csv", "pages": "2-3"}, columns={"text": None}, prompt="Read {{ id }}.")
    with served(task) as url:
        Client(url).correct("a", {"n": 7}, taken=[{"steps": ["n"], "text": "7", "models": ["m"]}])
        Client(url).decide("c", action="reject")
    assert work.cli("review", task, "--export", "clean").status == 0 and Path("t.csv").read_text() == sheet
    mock.script = lambda text: '{"n": 7}'
    corrected, exported = work.run(task, mock.model), work.run("clean/task.yaml", mock.model)
    assert exported.rows[0]["data"]["digest"] == corrected.rows[0]["data"]["digest"]
    assert exported.value("full_match") == 0.5 and all(line["cached"] for line in exported.lines)
    assert "this model wrote the labels of 1 of 2" in exported.err


@pytest.mark.parametrize("kind", ["jsonl", "csv", "xlsx"])
def test_predictions_become_labelled_data_once_they_are_checked(work, kind):
    line = {"type": "object", "properties": {"price": {"type": "number"}}}
    fields = {"status": {"type": "string"}, "lines": {"type": "array", "items": line}}
    task = work.task(schema={"type": "object", "properties": fields, "required": ["status"]})
    Path("new").mkdir()
    for name in "abc":
        Image.new("RGB", (8, 8)).save(f"new/{name}.png")
    answer = {"status": "paid", "lines": [{"price": 1.5}, {"price": 2}]}
    Path("m.py").write_text(f"def read(request): return 'no' if request.images[0].file.stem == 'c' else {answer}")
    model, output = "python:m.py:read", Path(f"out.{kind}")
    msop_harness.predict(task, model, inputs="new", output=output)
    with served(PredictedDesk(Path(task), output, model, PluginContext())) as url:
        client = Client(url)
        assert client.queue()[0] == ["c", "unreviewed", True, False] and client.decide("c")[0] == 422
        assert client.decide("a")[1]["state"] == "accepted" and client.correct("c", {"status": "due"}) == "corrected"
    Path("m.py").write_text("def read(request): return {'status': 'other'}")
    msop_harness.predict(task, model, inputs="new", output=output)
    with served(PredictedDesk(Path(task), output, model, PluginContext())) as url:
        assert "other" in Client(url).sample("b")["targets"][0]
    samples = list(msop_harness.load_task("out.checked/task.yaml").samples())
    assert {each.id: each.targets[0] for each in samples} == {"a": answer, "c": {"status": "due"}}
    assert "this model wrote the labels of 2 of 2" in work.run("out.checked/task.yaml", model).err


def test_a_folder_of_the_users_is_not_taken_for_the_checked_data(work):
    Path("out.checked").mkdir()
    Path("out.checked/samples.jsonl").write_text("mine")
    write_lines("out.jsonl", [{"id": "a", "file": "a.png", "status": "ok", "answer": {"n": 1}}])
    assert "did not write" in work.cli("review", work.task(), "--from", "out.jsonl").err
    assert Path("out.checked/samples.jsonl").read_text() == "mine"
