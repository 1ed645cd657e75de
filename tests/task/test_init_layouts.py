import json
import shutil
from pathlib import Path

import pytest

import msop_harness
from support import SHARED, needs_shared
from support.folders import FOLDER, answers, init, prompts, samples
from support.hosts import parquet_of, picture
from support.pdfs import pdf_of

TARGETS = {"a": {"text": "canary", "total": 1.5}, "b": {"text": "parrot", "total": 2}}
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "total": {"type": "number", "title": "Gross"}}}


def each(pattern, targets=TARGETS):
    return {pattern.format(name): target for name, target in targets.items()}


def lines(row):
    return "".join(json.dumps(row(f"{name}.png", target)) + "\n" for name, target in TARGETS.items())


def donut(name, target):
    return {"file_name": name, "ground_truth": json.dumps({"gt_parse": target, "meta": {"split": "test"}})}


def annotation(target, **more):
    text = {"from_name": "text", "type": "textarea", "value": {"text": [target["text"]]}}
    return {"result": [text, {"from_name": "total", "type": "number", "value": {"number": target["total"]}}], **more}


def label_studio(path):
    wrong = annotation({"text": "wrong", "total": 0})
    return [
        {"id": n, "data": {"ocr": path.format(name), "text": target["text"]}, "predictions": [wrong],
         "annotations": [wrong | {"was_cancelled": True}, annotation(target)]}
        for n, (name, target) in enumerate(TARGETS.items())
    ] + [{"id": 9, "data": {"ocr": path.format("c")}, "annotations": []}]  # fmt: skip


OTHER = {name: {"text": "wrong", "total": 0} for name in TARGETS}
FLAT = [{"image": f"/data/upload/1/0a1b2c3d-{name}.png", "id": n, "annotation_id": n, "lead_time": 2.5, **target}
        for n, (name, target) in enumerate(TARGETS.items())]  # fmt: skip
LAYOUTS = {
    "beside": (each("img/{}.json"), "NAME.json beside it"),
    "whole name": (each("img/{}.png.JSON"), "NAME.json beside it"),
    "gold": (each("img/{}.gold.json") | each("img/{}.pred.json", OTHER), "Left out: img/a.pred.json"),
    "sibling": (each("key/{}.json") | each("box/{}.csv", dict.fromkeys("ab", '1,2,"x')), "NAME.json in key"),
    "text files": (each("entities/{}.txt") | each("box/{}.txt", dict.fromkeys("ab", "1,2,x")), "NAME.txt in entities"),
    "unpaired": (each("img/{}.json") | {"img/new/c.png": b"", "package.json": {}}, "the images img/new/c.png"),
    "ours": ({"rows.jsonl": lines(lambda name, target: {"image": f"img/{name}", "target": target}),
              "predictions.jsonl": lines(lambda name, _: {"id": name, "generation": "{}"})}, "Left out: predictions"),
    "donut": ({"img/metadata.jsonl": lines(donut)}, "The target is ground_truth.gt_parse."),
    "donut as csv": ({"metadata.csv": "file_name,ground_truth\n" + "".join(
        f'{name}.png,"{donut(name, target)["ground_truth"].replace(chr(34), 2 * chr(34))}"\n'
        for name, target in TARGETS.items())}, "The target is ground_truth.gt_parse."),
    "json in a string": ({"metadata.jsonl": lines(lambda name, target: {
        "file_name": f"img/{name}", "ground_truth": json.dumps(target), "text": target["text"]})}, "not shown"),
    "flat": ({"img/metadata.jsonl": lines(lambda name, target: {"file_name": name, **target})}, "'text', 'total'"),
    "list": ({"all.json": [{"scan": f"{name}.png", "label": target} for name, target in TARGETS.items()]}, "is label"),
    "by image": ({"all.json": each("{}.png")}, "The answers are in all.json"),
    "uploads": ({"export.json": label_studio("/data/upload/3/9f8e7d6c-{}.png")}, "no annotation are left out: 1"),
    "local files": ({"export.json": label_studio("/data/local-files/?d=my%20bills/img/{}.png")}, "Label Studio"),
    "bucket": ({"export.json": label_studio("s3://bills/img/{}.png")}, "Label Studio"),
    "flat export": ({"export.json": FLAT}, "the columns 'annotation_id', 'lead_time'"),
}  # fmt: skip
IMAGES = ("img/a.png", "img/b.png")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_answers_and_shows_the_model_none(work, layout):
    files, words = LAYOUTS[layout]
    found, said = answers(work, files, IMAGES)
    assert found == each("img/{}.png")
    assert "canary" not in prompts()
    assert words in said, said


@pytest.mark.parametrize(
    ("files", "images", "words"),
    [
        (each("labels/{}.json") | each("labels_old/{}.json", OTHER), IMAGES, "labels_old/a.json could each hold"),
        (each("key/{}.json"), (*IMAGES, "small/a.png", "small/b.png"), "--images"),
        ({"a.jsonl": LAYOUTS["ours"][0]["rows.jsonl"], "b.jsonl": LAYOUTS["ours"][0]["rows.jsonl"].replace("1.5", "9")},
         IMAGES, "b.jsonl could each hold"),
        (each("img/{}.json") | {"v1.json": SCHEMA, "v2.json": SCHEMA}, IMAGES, "could each be the schema"),
    ],
    ids=range(4),
)  # fmt: skip
def test_a_copy_is_never_read_in_a_file_s_place(work, files, images, words):
    result = init(work, files, images)
    assert result.status == 2, result.out + result.err
    assert words in result.err, result.out + result.err


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("bill-schema.json", SCHEMA), ("fields.yaml", SCHEMA), ("../bill.schema.json", SCHEMA),
        ("schema.json", {"name": "Bill", "schema_definition": SCHEMA}),
        ("schema.json", SCHEMA | {"evaluation_config": "skip"}),
    ],
)  # fmt: skip
def test_the_data_s_own_schema_is_found_and_left_as_it_is(work, name, schema):
    unrelated = {"../cars-schema.json": {"properties": {"wheels": {}}}}
    assert answers(work, each("img/{}.json") | unrelated | {name: schema}, IMAGES)[0] == each("img/{}.png")
    assert samples()[0].schema == SCHEMA
    assert json.loads((FOLDER / name).read_text()) == schema


@pytest.mark.parametrize("kind", ["donut", "sidecars", "parquet"])
def test_the_test_split_is_tested_and_train_is_train(work, kind):
    files, splits = {}, {"test": TARGETS, "train": OTHER, "validation": OTHER}
    for split, targets in splits.items():
        rows = [donut(f"{name}.png", target) for name, target in targets.items()]
        if kind == "parquet":
            for n, row in enumerate(rows):
                row = {"image": {"bytes": picture((n, len(split), 0))}, "ground_truth": row["ground_truth"]}
                files[f"data/{split}-0000{n}-of-00002.parquet"] = parquet_of([row])
        else:
            table = {f"{split}/metadata.jsonl": "\n".join(map(json.dumps, rows))}
            files |= table if kind == "donut" else each(split + "/labels/{}.json", targets)
    images = [f"{split}/{name}.png" for split in splits for name in TARGETS if kind != "parquet"]
    found, said = answers(work, files, images)
    train = msop_harness.load_task(FOLDER / "task.yaml").train
    assert list(found.values()) == list(TARGETS.values())
    assert "validation" in said
    assert [sample.targets[0] for sample in train.samples()] == list(OTHER.values())


def test_label_studio_s_regions_choices_and_second_annotators(work):
    box = {"x": 1, "y": 2, "width": 3, "height": 4}

    def region(key, label, text=None):
        results = [{"id": key, "from_name": "marks", "type": "labels", "value": box | {"labels": [label]}}]
        return results + [{"id": key, "from_name": "ocr", "value": box | {"text": [text]}}] * bool(text)

    paid = {"from_name": "paid", "type": "choices", "value": {"choices": ["yes"]}}
    first = [*region("r", "shop", "North"), *region("s", "item", "Tea"), *region("t", "item", "Jam"), paid]
    export = [
        {"id": 1, "data": {"image": "a.png"}, "annotations": [{"result": [*first, {"type": "relation"}]}]},
        {"id": 2, "data": {"image": "b.png"}, "annotations": [{"result": region("u", "logo")}, {"result": [paid]}]},
    ]
    none = {"shop": None, "item": [], "paid": None, "marks": []}
    assert answers(work, {"export.json": export})[0] == {
        "a.png": none | {"shop": "North", "item": ["Tea", "Jam"], "paid": "yes"},
        "b.png": (none | {"marks": [{"label": "logo"} | box]}, none | {"paid": "yes"}),
    }


def test_a_long_document_raises_the_limit_on_pages(work):
    result = init(work, {"[a] 1.5.pdf": pdf_of(*["x"] * 218), "[a] 1.5.gold.json": {"n": 1}}, ())
    assert "218 pages" in result.out
    assert [(each.id, len(each.images)) for each in samples()] == [("[a] 1.5", 218)]


@needs_shared
@pytest.mark.parametrize(
    "name", ["academic/research", "finance/10kq", "finance/credit_agreement", "hiring/resume", "sport/swimming"]
)
def test_the_folders_of_extract_bench(work, name):
    shutil.copytree(SHARED / "extract-bench" / name, FOLDER, copy_function=shutil.copyfile)
    files = {"pdf+gold/_extra/new.pdf": pdf_of("x")}
    if name == "hiring/resume":  # The shared part has its schema alone.
        files |= {"pdf+gold/cv.pdf": pdf_of("x"), "pdf+gold/cv.gold.json": {"personalInfo": {"fullName": "x"}}}
    result = init(work, files, ())
    golds = {
        path.name.removesuffix(".gold.json"): json.loads(path.read_bytes()) for path in Path().rglob("*.gold.json")
    }
    assert result.status == 0, result.err
    assert "new.pdf" in result.out, result.err
    assert {sample.id: sample.targets[0] for sample in samples()} == golds
    assert "evaluation_config" not in prompts()
    assert "schema_definition" not in prompts()
    assert '"anyOf"' in prompts()
    assert ("'events', which the schema lacks" in result.out) == (name == "sport/swimming")


def test_an_answer_that_looks_like_a_schema_is_still_an_answer(work):
    targets = {name: {"properties": {"colour": name}} for name in "ab"}
    assert answers(work, each("img/{}.json", targets), IMAGES)[0] == each("img/{}.png", targets)
