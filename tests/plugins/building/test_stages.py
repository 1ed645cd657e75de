import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image, ImageOps

import msop_harness
from support.labeller import by_id, version
from support.photos import SECRET, photo, scene
from support.providers import Chat, number_in
from support.workspace import SCHEMA, wait_until


def test_a_build_is_a_task_that_passes_check_and_runs_and_reports_say_who_labelled_it(work, mock, labeller):
    labeller.scans(0, 1, 2)
    result = labeller.build()
    assert result.status == 0, result.err
    assert "Of 3 images, 3 are samples" in result.out, result.err
    assert Counter(labeller.asked()) == dict.fromkeys(("caption", "intent", "target", "critic", "labels"), 3)
    assert [(line["target"], line["labelling"]) for line in by_id().values()] == [
        ({"n": n}, "model-labelled") for n in range(3)
    ]
    card = Path("built/README.md").read_text()
    assert "3 are model-labelled" in card
    assert "| writer | openai:m |" in card
    assert "| schema depth | 1 | 1 | 1 |" in card
    shutil.rmtree("scans")
    Path("built").rename("moved")
    assert work.cli("check", "--tasks", "moved/task.yaml").status == 0
    mock.script = lambda text: '{"n": 1}'
    own = work.run("moved/task.yaml", f"{mock.model},name=mine")
    assert own.value("full_match") == pytest.approx(1 / 3)
    assert "this model wrote the labels of 3" in own.err
    assert "3 are model-labelled" in own.words
    assert "3 are model-labelled" in (own.folder / "report.html").read_text()
    assert "wrote the labels" in work.cli("report", own.folder).err
    assert "wrote the labels" not in work.run("moved/task.yaml", mock.model.replace(":m,", ":other,")).err


def test_the_critic_s_loop_its_limit_and_a_dropped_sample(labeller):
    """0 is right at once, 1 after an objection, 2 after an invalid answer; 3 is always disputed, 4 never valid."""
    labeller.scans(*range(5))

    def target(text):
        n, tried = number_in(text), version(text)
        return {"n": {1: 1 if tried else -1, 2: 2 if tried else "two", 3: -10 - tried, 4: "four"}.get(n, n)}

    labeller.answers["target"] = target
    with Chat() as critic:
        critic.script = lambda text: json.dumps({"problems": "n is too low", "correct": '\\": -' not in text})
        assert labeller.build("--critic", critic.model.replace(":m,", ":critic,")).status == 0
        assert Counter(number_in(call.content.decode()) for call in critic.calls) == {0: 1, 1: 2, 2: 1, 3: 4}
    rewrites = [call.body["messages"][-1]["content"] for call in labeller.mock.calls if call.body["messages"][1:]]
    assert sum("n is too low" in text for text in rewrites) == 1 + 3
    assert "critic" not in labeller.asked()
    drafts = by_id("stages/drafts.jsonl")
    assert [[each["verdict"] for each in draft["rounds"]] for draft in drafts.values()] == [
        ["accepted"], ["disputed", "accepted"], ["invalid", "accepted"], ["disputed"] * 4, ["invalid"] * 4,
    ]  # fmt: skip
    kept = [(line["target"]["n"], line["critic"]) for line in by_id().values()]
    assert kept == [(0, "accepted"), (1, "accepted"), (2, "accepted"), (-13, "disputed")]
    assert "integer" in drafts["s4"]["dropped"]["reason"]
    card = Path("built/README.md").read_text()
    assert "| s4 | the target never validated |" in card
    assert "| targets | 4 | 1 | 0 |" in card


def test_a_critic_that_gives_no_verdict_has_not_agreed(labeller):
    labeller.scans(0)
    labeller.answers["critic"] = lambda text: "Looks fine."
    labeller.build()
    assert by_id()["s0"]["critic"] == "unchecked"


@pytest.mark.parametrize(
    ("instruction", "kept"),
    [("Is it 92.80?", False), ("File this CORNER CAFE bill.", False), ("Was it paid by card, at 192.85?", True)],
)
def test_an_instruction_that_gives_a_value_away_is_replaced(labeller, instruction, kept):
    labeller.scans(0)
    Path("schema.json").write_text('{"properties": {"paid": {"enum": ["cash", "card"]}}}')
    labeller.answers["intent"] = lambda text: {"request": instruction}
    labeller.answers["target"] = lambda text: {"paid": "card", "shops": ["Corner Cafe"], "total": 92.8}
    labeller.build()
    assert (by_id()["s0"]["instruction"] == instruction) == kept


@pytest.mark.slow
def test_a_killed_build_continues_without_paying_again(work, mock, labeller):
    labeller.scans(*range(6))
    process, right = None, labeller.answers["critic"]

    def critic(text):
        if number_in(text) == 3 and process.poll() is None:
            process.kill()
            process.wait()
        return right(text)

    labeller.answers["critic"] = critic
    process = work.spawn(*labeller.flags("--concurrency", 1), env=os.environ | {"PYTHONPATH": "site"})
    wait_until(lambda: process.returncode is not None or process.poll() is not None)
    assert process.returncode == -9, process.stderr.read()
    assert not Path("built/task.yaml").exists(), process.stderr.read()
    with Path("built/stages/targets.jsonl").open("a") as file:
        file.write('{"id": "s3", "inp')
    assert labeller.build().status == 0
    assert len(by_id()) == 6
    bodies = Counter(call.content for call in mock.taken())
    assert [number_in(body.decode()) for body, count in bodies.items() if count > 1] == [3]
    shutil.rmtree("cache")
    assert labeller.build().status == 0
    assert not mock.calls


def test_a_failed_request_leaves_its_image_waiting_and_the_cap_stops_the_build(mock, labeller):
    labeller.scans(0, 1)
    capped = labeller.build("--model", f"{mock.model},price_input=1,price_output=1", "--max-cost", 0)
    assert capped.status == 1
    assert "--max-cost 0 is reached" in capped.err
    assert not mock.calls
    right = labeller.answers["target"]
    labeller.answers["target"] = lambda text: mock.error(500, "down") if number_in(text) else right(text)
    result = labeller.build()
    assert result.status == 1
    assert "run the same command" in result.err
    assert list(by_id()) == ["s0"]
    labeller.answers["target"] = right
    mock.taken()
    assert labeller.build().status == 0
    assert labeller.asked() == ["target", "critic", "labels"]


def test_a_build_can_stop_after_a_stage(labeller):
    labeller.scans(0)
    assert labeller.build("--until", "captions").status == 0
    assert labeller.asked() == ["caption"]
    assert by_id("stages/captions.jsonl")["s0"]["result"] == {"caption": "A green form."}


def test_near_duplicates_and_broken_files_are_dropped_before_a_model_sees_them(labeller):
    labeller.scans(0, 1)
    Image.open("scans/s0.png").resize((300, 300)).save("scans/t.jpg", quality=80)
    shutil.copy("scans/s1.png", "scans/u.png")
    Path("scans/v.png").write_text("no image")
    assert labeller.build().status == 0
    assert labeller.asked().count("caption") == 2
    dropped = {name: draft["dropped"] for name, draft in by_id("stages/drafts.jsonl").items() if "dropped" in draft}
    assert [dropped[name]["reason"] for name in "tu"] == ["it repeats s0", "it repeats s1"]
    assert dropped["v"]["kind"] == "the image cannot be read"
    assert list(by_id()) == ["s0", "s1"]


def test_the_model_picks_among_the_nearest_schemas(labeller):
    labeller.scans(0)
    Path("schemas").mkdir()
    for name, title in {"a": "blue", "b": "green and red", "c": "green"}.items():
        Path(f"schemas/{name}.json").write_text(json.dumps(SCHEMA | {"title": title}))
    Path("schemas/broken.json").write_text('{"type": 5}')
    labeller.answers["pick"] = lambda text: {"number": 2}
    assert "broken.json" in labeller.build("--candidates", 2, schemas="schemas").err
    origin = by_id("stages/drafts.jsonl")["s0"]["schema_origin"]
    assert origin == {"how": "picked", "file": "b.json", "among": ["c.json", "b.json"]}
    assert json.loads(Path("built", by_id()["s0"]["schema"]).read_text())["title"] == "green and red"


def test_a_schema_is_written_for_each_group_and_must_be_valid_and_satisfiable(labeller):
    labeller.scans(0, 1)
    labeller.scans(2, colour=(250, 0, 0))
    impossible = SCHEMA | {"properties": {"n": {"type": "integer", "minimum": 2, "maximum": 1}}}
    tries = [{"properties": {"n": {"type": "whole"}}}, impossible, SCHEMA]

    def schema(text):
        pair = text.count('"type": "image_url"') == 2
        return {"schema": tries[version(text)] if pair else impossible, "example": {"n": 1}}

    labeller.answers["schema"] = schema
    assert labeller.build(schemas=None).status == 0
    assert labeller.asked().count("schema") == 3 + 4
    drafts = by_id("stages/drafts.jsonl")
    assert drafts["s1"]["schema"] == SCHEMA
    assert drafts["s1"]["schema_origin"]["group"] == ["s0", "s1"]
    assert "does not fit" in drafts["s2"]["dropped"]["reason"]


def test_each_leaf_is_labelled_and_a_required_one_is_never_ignored(work, mock, labeller):
    labeller.scans(0)
    line = {"type": "object", "properties": {"name": {}, "note": {}}, "required": ["name"]}
    schema = {"properties": {"n": {}, "lines": {"items": line}}, "required": ["n", "lines"]}
    Path("schema.json").write_text(json.dumps(schema))
    target = {"n": 0, "lines": [{"name": "Coffee beans", "note": "x"}, {"name": "Tea"}]}
    labeller.answers["target"] = lambda text: target
    labeller.answers["labels"] = lambda text: {"n": "ignore", "lines[].name": "fuzzy", "lines[].note": "ignore"}
    labeller.build()
    assert by_id()["s0"]["labels"] == {"n": "exact", "lines": [{"name": "fuzzy", "note": "ignore"}, {"name": "fuzzy"}]}
    answer = '{"n": 0, "lines": [{"name": "Coffee bean"}, {"name": "Tea"}]}'
    assert work.score("built/task.yaml", {"s0": answer}).value("full_match") == 1


def test_similar_images_stay_on_one_side_and_train_never_moves_to_test(work, labeller):
    for first, colour in ((0, (250, 0, 0)), (2, (0, 250, 0)), (4, (0, 0, 250))):
        labeller.scans(first, first + 1, colour=colour)
    labeller.build("--train", 0.34)
    train = list(by_id("train.jsonl"))
    assert train in (["s0", "s1"], ["s2", "s3"], ["s4", "s5"])
    assert len(by_id()) == 4
    labeller.scans(6, colour=Image.open(f"scans/{train[0]}.png").getpixel((0, 0)))
    labeller.build("--train", 0.34)
    assert list(by_id("train.jsonl")) == [*train, "s6"]
    assert work.cli("train", "export", "--tasks", "built/task.yaml", "--output", "ft.jsonl").status == 0


def test_a_later_build_keeps_what_was_edited_by_hand(labeller):
    labeller.scans(0)
    labeller.build()
    Path("built/task.yaml").write_text(own := Path("built/task.yaml").read_text() + "prompt: Mine\n")
    Path("built/samples.jsonl").write_text("edited\n")
    labeller.build()
    assert Path("built/task.yaml").read_text() == own
    assert list(by_id()) == ["s0"]
    assert [path.read_text() for path in Path("built").glob("samples.previous-*")] == ["edited\n"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--images", "gone"), "Correct --images"),
        (("--schemas", "gone.json"), "gone.json"),
        (("--schemas", "scans"), "no usable schema"),
        (("--output", "site"), "did not write"),
        (("--output", "."), "Choose another --output"),
        (("--critic", "openai:gpt"), "OPENAI_API_KEY"),
        (("--embedder", "corne"), "Did you mean 'corner'"),
        (("--ocr", "rapid"), "Did you mean 'rapidocr'"),
        (("--max-cost", "1"), "needs its price"),
    ],
)
def test_bad_input_is_refused_before_anything_is_paid_or_written(mock, labeller, flags, words):
    labeller.scans(0)
    result = labeller.build(*flags)
    assert result.status == 2
    assert words in result.err
    assert not mock.calls
    assert not Path("built").exists()


def test_a_stored_label_whose_path_has_ascii_escapes_still_applies(labeller):
    labeller.scans(0)
    Path("schema.json").write_text('{"type": "object"}')
    labeller.answers["target"] = lambda text: {"n": 1, "Preis (€)": "5"}
    labeller.answers["labels"] = lambda text: {"n": "exact", '["Preis (€)"]': "fuzzy"}
    labeller.build()
    stored = Path("built/stages/labels.jsonl")
    assert "€" in stored.read_text()
    stored.write_text(stored.read_text().replace("€", r"\\u20ac"))
    labeller.build()
    assert by_id()["s0"]["labels"] == {"n": "exact", "Preis (€)": "fuzzy"}


def test_a_build_s_copies_have_the_pixels_and_no_metadata(labeller):
    files = {
        "a.jpg": photo(picture=scene(0), orientation=6),
        "b.heic": photo("HEIF", scene(1)),
        "c.tif": photo("TIFF", scene(2), save_all=True, append_images=[scene(3)]),
        "d.png": photo("PNG", scene(4)),
        "broken.jpg": photo()[:900],
    }
    for name, data in files.items():
        Path("scans", name).write_bytes(data)
    labeller.answers["target"] = lambda text: {"n": 1}
    assert labeller.build().status == 0
    assert not any(SECRET in path.read_bytes() for path in Path("built/images").iterdir())
    pages = {sample.id: sample.images for sample in msop_harness.load_task("built/task.yaml").samples()}
    assert list(pages) == ["a", "b", "c", "d"]
    assert pages["a"][0].open().tobytes() == ImageOps.exif_transpose(Image.open("scans/a.jpg")).tobytes()
    assert [page.open().tobytes() for page in pages["c"]] == [scene(2).tobytes(), scene(3).tobytes()]


def test_a_limit_is_a_draw_and_a_stored_build_keeps_its_images(labeller):
    def built(*flags, anew=False):
        if anew:
            shutil.rmtree("built")
        labeller.build(*flags)
        return set(by_id())

    labeller.scans(*range(8))
    two = built("--limit", 2)
    assert two != {"s0", "s1"}
    assert two < built("--limit", 4, anew=True)
    other = built("--limit", 2, "--seed", 1, anew=True)
    assert other != two
    assert built("--limit", 1) == other
    assert other < built("--limit", 3)
    assert len(by_id()) == 3


def test_samples_that_a_later_build_leaves_out_are_kept(labeller):
    labeller.scans(0)
    labeller.build()
    labeller.scans(1)
    labeller.build()
    assert "metrics: [extraction, structure]" in Path("built/task.yaml").read_text()
    assert not list(Path("built").glob("*.previous-*"))
    before = Path("built/samples.jsonl").read_bytes()
    Path("scans/s0.png").unlink()
    labeller.build()
    assert [path.read_bytes() for path in Path("built").glob("*.previous-*")] == [before]


def test_a_build_never_goes_without_ocr_unasked(work, labeller, monkeypatch):
    labeller.scans(0)
    Path("scans/s0.txt").unlink()
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    result = work.cli(*[flag for flag in labeller.flags() if flag not in ("--ocr", "none")])
    assert result.status == 2
    assert "--ocr none" in result.err
    assert labeller.asked() == []
