"""`review` without a browser: its guards, its decisions and its export."""

import json
from pathlib import Path

from PIL import Image

import msop_harness
from support.reviewing import Client, decisions, served

WORDED = """
from msop_harness.api import Prompt, Sample

class Worded:
    def __init__(self, dataset, context):
        pass

    def samples(self):
        yield Sample(id="a", text="x", targets=({"n": 1},), prompt=Prompt("Count the cups.", "Be brief."))

@hookimpl
def msop_sources():
    return {"worded": Worded}
"""


def test_only_the_page_can_read_and_write(work):
    with served(work.task()) as url:
        client = Client(url)
        sent, call = client.sample("s0") | {"action": "reject"}, client.call
        assert call("/sample?id=s0", sent, Origin=client.origin)[0] == call("/queue")[0] == 403
        for route in ("sample?id=s0", "drafts"):
            assert call(route, sent)[0] == call(route, sent, Origin="http://other.invalid")[0] == 403
            assert call(route, sent, Host="other.invalid:1", Origin="http://other.invalid:1")[0] == 403
        assert call("../server.py")[0] == call("sample?id=none")[0] == 400
        assert decisions() == []
        assert call("sample?id=s0", sent, Origin=client.origin)[0] == 200


def test_a_second_server_cannot_overwrite_what_the_first_saved(work):
    with served(work.task()) as one, served("t.yaml") as other:
        seen = Client(other).sample("s0")["version"]
        Client(one).correct("s0", {"n": 5})
        status, reply = Client(other).decide("s0", version=seen, targets=['{"n": 6}'])
        assert status == 409
        assert json.loads(reply["sample"]["targets"][0]) == {"n": 5}
        assert len(decisions()) == 1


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
        assert "77" in str(Client(url).sample("s2")["facts"])
        assert "77" not in Client(url).sample("s2")["targets"][0]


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
        assert result.status == 2, result.err
        assert cure in result.err, result.err


def test_the_export_scores_as_the_corrected_task_does_and_keeps_the_warning(work, mock):
    pages = [Image.new("RGB", (20, 20), colour) for colour in ("red", "green", "blue")]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    Path("t.csv").write_text(sheet := "id,image,n,text\na,a.tif,1,secret\nb,a.tif,2,secret\nc,a.tif,3,secret\n")
    task = work.task([], dataset={"path": "t.csv", "pages": "2-3"}, columns={"text": None}, prompt="Read {{ id }}.")
    with served(task) as url:
        Client(url).correct("a", {"n": 7}, taken=[{"steps": ["n"], "text": "7", "models": ["m"]}])
        Client(url).decide("c", action="reject")
    assert work.cli("review", task, "--export", "clean").status == 0
    assert Path("t.csv").read_text() == sheet
    mock.script = lambda text: '{"n": 7}'
    corrected, exported = work.run(task, mock.model), work.run("clean/task.yaml", mock.model)
    assert exported.rows[0]["data"]["digest"] == corrected.rows[0]["data"]["digest"]
    assert exported.value("full_match") == 0.5
    assert all(line["cached"] for line in exported.lines)
    assert "this model wrote the labels of 1 of 2" in exported.err


def test_the_export_keeps_the_wordings_that_samples_bring(work, mock, install):
    install("worded", WORDED)
    task = work.task([], dataset={"source": "worded"})
    assert work.cli("review", task, "--export", "clean").status == 0
    work.run("clean/task.yaml", mock.model)
    assert "Count the cups." in str(mock.calls)
    assert "Be brief." in str(mock.calls)
