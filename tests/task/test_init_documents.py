"""Pages, formats, texts, saved records and schemas for each document, as `init` meets them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import msop_harness
from msop_harness.base.config_files import read_document
from msop_harness.models.context import PluginContext
from msop_harness.schemas import compiled
from msop_review.predictions.reviewable import ReviewablePredictions
from support import SHARED, needs_shared
from support.folders import FOLDER, answers, init, prompts, samples
from support.hosts import lay_out, picture
from support.pdfs import pdf_of

TARGETS = {"memo1": {"shop": "canary", "total": 1.5}, "memo10": {"shop": "parrot", "total": 2.5}}
ONE, TWO = TARGETS.values()
IMAGES = ("img/memo1.png", "img/memo10.png")
TASK = FOLDER / "task.yaml"


def each(pattern, make=lambda target: target):
    return {pattern.replace("@", name): make(target) for name, target in TARGETS.items()}


def schema_for(target):
    return {"type": "object", "title": target["shop"][:3], "properties": {"shop": {}, "total": {"type": "number"}}}


def refusal(work, *arguments):
    result = init(work, *arguments)
    assert result.status == 2, result.out
    assert not TASK.exists()
    return result.err


@pytest.mark.parametrize(
    ("page", "label", "first"),
    [
        ("img/@_p{}.png", "gt/@.json", 1), ("@-page-{:02}.png", "@.json", 1), ("img/@_{}.png", "img/@.gold.json", 0),
        ("@ ({}).jpg", "@.json", 1), ("@p{}.png", "@.json", 1), ("img/@.pdf-{}.png", "gt/@.json", 1),
        ("img/@/{}.png", "gt/@.json", 1), ("@/page_{}.png", "@.json", 1), ("docs/@/{}.png", "docs/@/label.json", 1),
        ("@/pages/{}.png", "@/truth.json", 0), ("@/{}.png", "@/@.json", 1), ("@/@_p{}.png", "@/@.json", 1),
        ("img/@_{}of11.png", "gt/@.txt", 1),
    ],
)  # fmt: skip
def test_the_pages_of_a_document_are_one_sample_in_numeric_order(work, page, label, first):
    counts = {"memo1": 11, "memo10": 1}
    pages = {name: [page.replace("@", name).format(first + n) for n in range(counts[name])] for name in counts}
    found, said = answers(work, each(label), [*pages["memo1"], *pages["memo10"]])
    assert found == {"+".join(pages["memo1"]): ONE, "+".join(pages["memo10"]): TWO}
    assert "eft out" not in said


@pytest.mark.parametrize("pages", [("memo1_front.png", "memo1_back.png"), ("memo1.png", "memo1_p2.png")])
def test_sides_and_an_unnumbered_first_page(work, pages):
    assert answers(work, each("@.json"), [*pages, "memo10.png"])[0] == {"+".join(pages): ONE, "memo10.png": TWO}


def test_numbered_images_with_labels_of_their_own_are_no_pages(work):
    files = {"scan_1.json": ONE, "scan_2.json": TWO, "scan.json": {"note": "x"}, "tax.json": ONE}
    found, said = answers(work, files, ["scan_1.png", "scan_2.png", "scan_3.png", "tax_2023.png", "tax_2024.png"])
    assert found == {"scan_1.png": ONE, "scan_2.png": TWO}
    assert "scan_3.png, tax_2023.png, tax_2024.png" in said


@pytest.mark.parametrize(
    "table",
    [{"bills_1.png": ONE, "bills_2.png": TWO}, [{"file": "bills_1.png", **ONE}, {"file": "bills_2.png", **TWO}]],
)
def test_a_table_that_is_named_as_its_images_are_is_no_label_of_pages(work, table):
    found, _ = answers(work, {"bills.json": table}, ["bills/bills_1.png", "bills/bills_2.png"])
    assert found == {"bills/bills_1.png": ONE, "bills/bills_2.png": TWO}


def test_a_gap_in_the_pages_is_named(work):
    assert "have a gap: 'memo1'" in answers(work, each("@.json"), ["memo1_p1.png", "memo1_p3.png", "memo10.png"])[1]


def test_the_setting_pages_chooses_among_the_files(work):
    answers(work, each("@.json"), ["memo1_p1.png", "memo1_p2.png", "memo10.png"])
    task = msop_harness.load_task(TASK, overrides={"dataset.pages": "last"})
    assert [[image.file.name for image in each.images] for each in task.samples()] == [["memo1_p2.png"], ["memo10.png"]]


@pytest.mark.parametrize(
    "images", [("memo1/scan.png", "memo1/annotated.png"), ("memo1_p1.png", "memo1_page1.png")], ids=["folder", "twice"]
)
def test_files_that_may_not_be_pages_stop_init(work, images):
    said = refusal(work, each("@.json"), [*images, "memo10.png"])
    assert all(Path(name).name in said for name in images)


@pytest.mark.parametrize("copy", ["memo1.png", "memo1_p1.png"])
def test_of_two_formats_the_pdf_is_read_unless_another_is_preferred(work, copy):
    found, said = answers(work, each("@.json") | {"memo1.pdf": pdf_of("x")}, [copy, "memo10.png"])
    assert found == {"memo1.pdf": ONE, "memo10.png": TWO}
    assert f"{copy}. To read these, set dataset.prefer to png" in said
    task = msop_harness.load_task(TASK, overrides={"dataset.prefer": "png"})
    assert next(task.samples()).images[0].file.name == copy


@pytest.mark.parametrize("texts", ["img/@.txt", "ocr/@.txt"])
def test_the_ocr_text_of_an_image_is_no_document(work, texts):
    files = each("gt/@.json") | each(texts, lambda target: target["shop"])
    files |= {"gt/lost.json": ONE, texts.replace("@", "lost"): "canary"}
    assert answers(work, files, IMAGES)[0] == dict(zip(IMAGES, TARGETS.values(), strict=True))
    assert "canary" not in prompts()


TEXTS = {"a.txt": "Tea 1.50", "b.csv": "n,item\n1,Tea\n2,Jam\n", "c.xml": "<a/>", "d.html": "<p>é</p>", "e.md": "# x"}


@pytest.mark.parametrize(("documents", "labels"), [("", ""), ("docs/", "labels/")])
def test_text_documents_are_samples_and_office_files_are_named(work, documents, labels):
    files = {documents + name: text for name, text in (TEXTS | {"f.docx": "PK", "g.xlsx": "PK"}).items()}
    files |= {f"{labels}{name}.json": ONE for name in "12abcdefg"} | {"README.md": "Notes"}
    result = init(work, files, [f"{documents}1.png", f"{documents}2.png"])
    assert {each.id: each.text for each in samples()} == {"1": None, "2": None} | {n[0]: t for n, t in TEXTS.items()}
    assert "text that is read: f.docx, g.xlsx. Save a document as a PDF" in result.err
    assert work.cli("check", "--tasks", TASK).status == 0


@pytest.mark.parametrize("key", ["{}", "{0[0]}"], ids=["names", "stems"])
def test_a_table_may_name_text_documents(work, key):
    table = "file,shop\n" + "".join(f"{key.format(name)},North\n" for name in TEXTS)
    result = init(work, {f"docs/{name}": text for name, text in TEXTS.items()} | {"answers.csv": table}, ())
    assert result.status == 0, result.err
    assert [(each.text, each.targets) for each in samples()] == [
        (text, ({"shop": "North"},)) for text in TEXTS.values()
    ]


def test_a_table_cannot_put_a_text_from_elsewhere_into_a_prompt(work):
    lay_out(Path(), {"private.txt": b"mine", "t/rows.jsonl": b'{"image": "../private.txt", "target": 1}'})
    Path("t/task.yaml").write_text("task: t\ndataset: {path: rows.jsonl}\nschema: {type: number}")
    assert "lies outside the task's folders" in work.cli("check", "--tasks", "t/task.yaml").out


def test_only_office_documents(work):
    assert "memo1.docx, memo10.docx. Save each as a PDF" in refusal(work, each("@.json") | each("@.docx", str), ())


@pytest.mark.parametrize(
    ("schema", "label", "image"),
    [
        ("schemas/@.json", "labels/@.json", "docs/@.png"), ("@.schema.json", "@.json", "@.png"),
        ("@/schema.json", "@/label.json", "@/document.png"), ("schemas/@_schema.yaml", "@.json", "@_p1.png"),
        ("@/schema.json", "@/bill.json", "@/bill.png"), ("specs/@.json", "gt/@.json", "docs/@.png"),
    ],
)  # fmt: skip
def test_a_schema_for_each_document(work, schema, label, image):
    files = each(label) | each(schema, lambda target: schema_for(target) | {"evaluation_config": "x"})
    found, said = answers(work, files, each(image))
    assert found == each(image)
    assert [sample.schema for sample in samples()] == [schema_for(ONE), schema_for(TWO)]
    assert "eft out" not in said


@pytest.mark.parametrize(("total", "status", "words"), [(None, 0, "allow none: 'memo1'"), ("x", 2, "fails its schema")])
def test_a_null_that_a_document_s_own_schema_lacks_is_only_a_warning(work, total, status, words):
    init(work, each("gt/@.json") | each("schemas/@.json", schema_for) | {"gt/memo1.json": {"total": total}}, IMAGES)
    result = work.cli("check", "--tasks", TASK)
    assert result.status == status
    assert words in result.out + result.err


def test_a_document_without_a_schema_of_its_own_gets_a_draft(work):
    files = each("labels/@.json") | each("schemas/@.json", schema_for) | {"labels/new.json": {"n": 1}}
    assert "get the task's: 'new'" in answers(work, files, [*IMAGES, "img/new.png"])[1]
    assert list(samples()[-1].schema["properties"]) == ["n"]


@pytest.mark.parametrize("where", ["files", "column"])
def test_a_table_s_rows_have_schemas_of_their_own(work, where):
    rows = [{"file": f"{name}.png", "true_json_output": json.dumps(target)} for name, target in TARGETS.items()]
    files = each("schemas/@.json", schema_for) if where == "files" else {}
    if where == "column":
        rows = [row | {"json_schema": json.dumps(schema_for(each))} for row, each in zip(rows, (ONE, TWO), strict=True)]
    assert answers(work, files | {"all.json": rows}, IMAGES)[0] == each("img/@.png")
    assert [sample.schema for sample in samples()] == [schema_for(ONE), schema_for(TWO)]


RECORDS = [
    lambda target: {"status": "ok", "cost": None, "time_sec": 2, "data": target, "meta": {"model": "m"}},
    lambda target: {"provider": "p", "model": "m", "response_text": json.dumps(target), "scores": {}},
    lambda target: {"response_text": f"```json\n{json.dumps(target)}\n```"},
    lambda target: {"ground_truth": json.dumps({"gt_parse": target, "meta": {}})},
    lambda target: {"extractedData": target, "reviewer": "x"},
    lambda target: {"response_text": target} if target is ONE else target,
]


@pytest.mark.parametrize("record", RECORDS, ids=range(len(RECORDS)))
def test_a_label_within_a_saved_record(work, record):
    assert answers(work, each("gt/@.json", record), IMAGES)[0] == each("img/@.png")


@pytest.mark.parametrize("layout", ["rows", "by image"])
def test_a_table_of_saved_records(work, layout):
    table = each("@.png", RECORDS[0])
    rows = [{"file": name, **record} for name, record in table.items()]
    assert answers(work, {"all.json": rows if layout == "rows" else table}, IMAGES)[0] == each("img/@.png")


@pytest.mark.parametrize(
    "label",
    [
        lambda target: {"title": "Sales", "data": target}, lambda target: {"data": [target]},
        lambda target: {"target": target, "buyer": target}, lambda target: {"model": "T", "year": 1, "data": target},
    ],
    ids=range(4),
)  # fmt: skip
def test_a_true_label_with_such_a_key_stays_whole(work, label):
    assert answers(work, each("gt/@.json", label), IMAGES)[0] == each("img/@.png", label)


def test_an_ambiguous_record_stops_init_until_the_key_is_given(work):
    def record(target):
        return {"id": 1, "data": target}

    assert "--target-key data" in refusal(work, each("gt/@.json", record), IMAGES)
    assert answers(work, {}, (), "--target-key", "data")[0] == each("img/@.png")
    TASK.unlink()
    (FOLDER / "schema.json").unlink()
    assert answers(work, {}, (), "--target-key", ".")[0] == each("img/@.png", record)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (lambda target: {"engine": "e", "status": "ok", "data": target}, "--target-key data"),
        (lambda target: {"engine": "e", "text": json.dumps(target)}, "--target-key text"),
        (lambda target: {"provider": "p", "model": "m", "mine": target}, "--target-key mine"),
        (lambda target: {"provider": "p", "model": "m", "response_text": f"It is {target}"}, "holds no JSON"),
    ],
    ids=range(4),
)
def test_a_record_of_an_unknown_kind_is_not_taken_for_a_label(work, record, words):
    assert words in refusal(work, each("gt/@.json", record), IMAGES)


def test_the_labels_of_documents_win_over_the_ocr_of_their_pages(work):
    files = each("labels/@.json") | each("ocr/@_p1.json", list) | each("ocr/@_p2.json", list)
    assert answers(work, files, [*each("@_p1.png"), *each("@_p2.png")])[0] == each("@_p1.png+@_p2.png")


def test_an_office_file_that_a_table_names(work):
    table = "file,shop\nmemo1.png,a\nmemo10.png,b\nlate.docx,c\n"
    assert "are not read: late.docx" in init(work, {"t.csv": table, "late.docx": "PK"}, each("@.png")).out


def test_a_schema_settles_an_ambiguous_record(work):
    files = each("gt/@.json", lambda target: {"data": target}) | {"bill.schema.json": schema_for(ONE)}
    assert answers(work, files, IMAGES)[0] == each("img/@.png")


@pytest.mark.parametrize("record", [{"status": "error", "cost": 0, "data": None}, {"status": "error", "error": "x"}])
def test_a_record_without_its_label_is_a_fault(work, record):
    result = init(work, each("gt/@.json", RECORDS[0]) | {"gt/lost.json": record}, [*IMAGES, "img/lost.png"])
    assert "lost.json: it" in result.out
    assert work.cli("check", "--tasks", TASK).status == 2


def uploads(*names):
    result = [{"from_name": "shop", "type": "textarea", "value": {"text": ["North"]}}]
    return [
        {"data": {"image": f"/data/upload/2/5be0a1c0-{name}"}, "annotations": [{"result": result}]} for name in names
    ]


def test_label_studio_s_uploads_are_found_under_their_first_names(work):
    images = ["img/Scan (2).png", "img/till_3, May & June.png", "img/Büro 1.png"]
    export = uploads("Scan_2.png", "till_3_May__June.png", "B%C3%BCro_1.png")
    assert list(answers(work, {"export.json": export}, images)[0]) == images


def test_an_upload_that_could_be_either_of_two_files_is_a_fault(work):
    result = init(work, {"export.json": uploads("Scan_2.png", "a.png")}, ["Scan (2).png", "Scan 2.png", "a.png"])
    assert "Scan (2).png or my bills/Scan 2.png" in result.out


def test_a_drafted_field_may_be_null(work):
    answers(work, each("img/@.json", lambda target: target | {"lines": [{"n": 1}]}), IMAGES)
    schema = compiled(samples()[0].schema)
    assert schema.violations({"shop": None, "total": None, "lines": [{"n": None}]}) == []
    assert schema.violations({"shop": "x", "total": 1, "lines": None})


def test_a_wide_draft_stays_within_anthropic_s_limit_on_unions(work):
    wide = {f"field{n}": "x" for n in range(20)}
    _, said = answers(work, {"img/memo1.json": wide, "img/memo10.json": wide | {"field19": ""}}, IMAGES)
    fields = samples()[0].schema["properties"]
    assert [name for name, field in fields.items() if field["type"] != "string"] == ["field19"]
    assert "Fields that may not be null: 19" in said


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("bills", "bills"),
        ("bills/data", "bills"),
        ("bills/data/test", "bills_test"),
        ("tmp/my data/data", "shop_total"),
    ],
)
def test_the_task_s_name(work, folder, name):
    init(work, each("img/@.json"), IMAGES)
    TASK.unlink()
    shutil.move(FOLDER, folder)
    work.cli("init", folder)
    assert read_document(Path(folder, "task.yaml"))["task"] == name


@needs_shared
def test_the_layout_of_docubench(work):
    shutil.copytree(SHARED / "docubench", FOLDER, copy_function=shutil.copyfile)
    for folder in (FOLDER, *filter(Path.is_dir, FOLDER.rglob("*"))):
        folder.chmod(0o755)
    names = sorted(path.stem for path in (FOLDER / "labels").iterdir())
    files = {f"documents/{name}{Path(kind).suffix}": TEXTS[kind] for name, kind in zip(names, TEXTS, strict=False)}
    result = init(work, files, [f"documents/{name}.png" for name in names[len(TEXTS) :]])
    assert result.status == 0, result.err
    assert work.cli("check", "--tasks", TASK).status == 0
    assert {each.id: (each.targets[0], each.schema) for each in samples()} == {
        name: tuple(read_document(FOLDER / kind / f"{name}.json") for kind in ("labels", "schemas")) for name in names
    }


@pytest.mark.parametrize("page", ["img/@_p{}.png", "img/@/{}.png"])
@pytest.mark.parametrize("kind", ["csv", "json"])
def test_a_table_may_name_documents_that_have_a_file_for_each_page(work, page, kind):
    pages = {name: [page.replace("@", name).format(n) for n in range(1, 11)] for name in TARGETS}
    table = "doc,shop,total\nmemo1,canary,1.5\nmemo10,parrot,2.5\n" if kind == "csv" else TARGETS
    found, _ = answers(work, {f"answers.{kind}": table}, [*pages["memo1"], *pages["memo10"]])
    assert found == {"+".join(pages[name]): target for name, target in TARGETS.items()}


@pytest.mark.parametrize("page", ["{}_p{}.png", "{}_{}.png", "{}/page{}.png"])
def test_predict_and_review_join_pages_as_the_task_does(work, mock, page):
    answers(work, each("@.json"), [page.format(name, n) for name in TARGETS for n in (1, 2)])
    new = [page.format("late", n) for n in (1, 2, 10)]
    lay_out(Path("new"), {name: picture((n, 0, 0)) for n, name in enumerate([*new, "single.png"])})
    mock.script = lambda text: json.dumps({"shop": "x", "total": text.count("data:image")})
    result = work.cli("predict", "--tasks", TASK, "--model", mock.model, "--inputs", "new", "--output", "out.jsonl")
    assert result.status == 0, result.err
    lines = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert {line["id"]: line["answer"]["total"] for line in lines} == {"late": 3, "single": 1}
    with closing(ReviewablePredictions(TASK, Path("out.jsonl"), None, PluginContext())) as reviewed:
        assert [image.file.name for image in reviewed.samples["late"].images] == [Path(name).name for name in new]
        assert reviewed.fault("late") == ""
    assert "only the first page of 'late'" in work.cli("init", ".", "--answers", "out.jsonl").err


def test_predict_keeps_pages_apart_where_the_task_labels_each(work, mock):
    answers(work, each("@_p1.json"), each("@_p1.png"))
    lay_out(Path("new"), {"late_p1.png": picture("red"), "late_p2.png": picture("blue"), "notes.csv": b"a,b"})
    mock.script = lambda text: json.dumps(ONE)
    assert [each["id"] for each in msop_harness.predict(TASK, mock.model, inputs="new")] == ["late_p1", "late_p2"]


def test_predict_reads_text_documents_and_not_its_own_output(work, mock):
    init(work, each("@.json") | each("@.html", str), ())
    lay_out(Path("new"), {name: text.encode() for name, text in TEXTS.items()} | {"f.png": picture("red")})
    mock.script = lambda text: json.dumps(ONE)
    for _ in range(2):
        found = msop_harness.predict(TASK, mock.model, inputs="new", output="new/out.csv")
        assert [each["id"] for each in found] == list("abcdef")
    with closing(ReviewablePredictions(TASK, Path("new/out.csv"), None, PluginContext())) as reviewed:
        assert reviewed.samples["c"].text == "<a/>"
