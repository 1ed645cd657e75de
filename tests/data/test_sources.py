import datetime as dt
import io
import json
import random
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pydantic
import pytest
from PIL import Image

import msop_harness
from msop_harness.base.config_files import read_document
from msop_harness.schemas import compiled
from msop_harness.task.editor_schema import task_file_schema
from support import ROOT
from support.hosts import Hosts, lay_out, parquet_of, picture
from support.workspace import ended, write_lines


def pages(kind, *colours):
    first, *rest = (Image.new("RGB", (72, 144), colour) for colour in colours)
    first.save(buffer := io.BytesIO(), kind, save_all=True, append_images=rest)
    return buffer.getvalue()


def colours(sample):
    return [max(range(3), key=image.open().getpixel((5, 5)).__getitem__) for image in sample.images]


def test_a_folder_of_images_pdfs_and_json_files(work, mock):
    import pillow_heif

    pillow_heif.from_pillow(Image.new("RGB", (64, 32), "lime")).save(heic := io.BytesIO())
    files = {"a.pdf": pages("PDF", "red", "blue"), "b.TIF": pages("TIFF", "lime", "red"), "sub/c.heic": heic.getvalue()}
    lay_out(Path("f"), files | dict.fromkeys(("a.json", "b.json", "sub/c.json"), b'{"n": 1}'))
    task = work.task(0, dataset={"source": "folder", "path": "f", "dpi": 144})
    samples = list(msop_harness.load_task(task).samples())
    assert {sample.id: colours(sample) for sample in samples} == {"a": [0, 2], "b": [1, 0], "sub/c": [1]}
    assert samples[0].images[0].open().size == (144, 288)
    mock.script = lambda text: '{"n": 1}'
    assert work.run(task, mock.model).rows[0]["data"]["dpi"] == 144
    assert len(mock.taken()) == 3
    assert work.run(task, mock.model, "--set", "dataset.dpi=72").status == 0
    assert len(mock.calls) == 1
    lay_out(Path("f"), {"d.png": picture("red"), "e.json": b"{}", "a.pdf": b"%PDF-cut"})
    faults = work.cli("check", "--tasks", task).out
    assert all(words in faults for words in ("no d.json", "e.json: an orphan", "a.pdf: the file cannot be read"))


def test_parquet_holds_pictures_and_typed_targets(work):
    target = pyarrow.array(
        [{"p": 2.19, "d": dt.date(2026, 1, 2)}], pyarrow.struct([("p", pyarrow.float32()), ("d", pyarrow.date32())])
    )
    table = pyarrow.table(
        {"image": [[{"bytes": picture("red")}, {"bytes": picture("blue")}]], "target": target, "shop": [float("nan")]}
    )
    pyarrow.parquet.write_table(table, "a.parquet")
    (sample,) = msop_harness.load_task(work.task(0, dataset={"path": "a.parquet"})).samples()
    assert (sample.id, sample.targets, sample.metadata, colours(sample)) == (
        "1",
        ({"p": 2.19, "d": "2026-01-02"},),
        {"shop": None},
        [0, 2],
    )


def test_parquet_s_maps_and_pandas_dates_are_what_a_viewer_shows(work):
    sizes = pyarrow.array([[("s", 1)]], pyarrow.map_(pyarrow.string(), pyarrow.int8()))
    midnight = [dt.datetime(2026, 1, 2)]
    pyarrow.parquet.write_table(
        pyarrow.table({"text": ["x"], "sizes": sizes, "on": midnight, "at": midnight}), "a.parquet"
    )
    keys = {"columns": {"target": ["sizes", "on", "at"]}, "schema": {"properties": {"at": {"format": "date-time"}}}}
    (sample,) = msop_harness.load_task(work.task(0, dataset={"path": "a.parquet"}, **keys)).samples()
    assert sample.targets == ({"sizes": {"s": 1}, "on": "2026-01-02", "at": "2026-01-02T00:00:00"},)


def test_a_folder_loses_no_sample_to_its_name_or_to_a_link(work):
    lay_out(Path(), {f"{name}{kind}": data for name in ("f/lab-results", "elsewhere/b")
                     for kind, data in ((".png", picture("red")), (".json", b"{}"))})  # fmt: skip
    for name, target in (("f/linked", "elsewhere"), ("f/loop", "f"), ("elsewhere/up", ".")):
        Path(name).symlink_to(work.path / target)
    task = work.task(0, dataset={"source": "folder", "path": "f"})
    assert [sample.id for sample in msop_harness.load_task(task).samples()] == ["lab-results", "linked/b"]
    Path("f/lab-results.png.json").write_text("[]")
    assert "could be lab-results.json or lab-results.png.json" in work.cli("check", "--tasks", task).out


@pytest.mark.slow
def test_a_hub_data_set_is_streamed_pinned_and_then_needs_no_network(work, mock):
    noise = random.Random(0).randbytes
    rows = [
        {"image": {"bytes": picture("red") + noise(300_000)}, "q": f"sample {n}", "gt": json.dumps({"n": n})}
        for n in range(8)
    ]
    files = {"data/test-00000-of-00001.parquet": parquet_of(rows, row_group_size=2), "data/train-00000.parquet": b""}
    task = work.task(0, dataset={"source": "hub", "path": "lab/bills"}, columns={"instruction": "q", "target": "gt"})
    with Hosts(datasets={"lab/bills": files}) as hosts:
        for first in (True, False):
            hosts.taken()
            result = ended(
                work.at_hub(
                    hosts,
                    "run",
                    "--tasks",
                    task,
                    "--model",
                    mock.model,
                    "--limit",
                    "2",
                    "--seed",
                    "first",
                    "--output",
                    "o",
                )
            )
            assert (result.status, bool(hosts.calls)) == (0, first), result.err
            hosts.commit = "d" * 40
    row = msop_harness.load_results("o").document["results"][0]
    assert (row["data"]["revision"], row["metrics"]["full_match"]["value"]) == ("c" * 40, 1)
    assert sum(hosts.served.values()) < 1_000_000


def test_a_data_set_cannot_put_another_file_into_a_prompt(work, mock):
    Path("secret.json").write_text('{"title": "canary"}')
    Path("set").mkdir()
    Path("set/t.yaml").write_text("task: t\ndataset: {path: r.jsonl}")
    for schema in ("../secret.json", str(work.path / "secret.json"), {"$ref": "../secret.json"}):
        write_lines("set/r.jsonl", [{"text": "sample 1", "target": 1, "schema": schema}])
        work.run("set/t.yaml", mock.model)
    assert len(mock.calls) == 1
    assert b"canary" not in mock.calls[0].content


def test_check_finds_an_image_in_both_train_and_test(work):
    task = work.task(1, train={"path": "train.jsonl"})
    lay_out(Path(), {"copy.png": Path("a.png").read_bytes(), "other.png": picture("red")})
    write_lines("train.jsonl", [{"image": name, "target": {"n": 1}} for name in ("other.png", "copy.png")])
    result = work.cli("check", "--tasks", task)
    assert result.status == 2
    assert "train.jsonl, line 2: a `train` image is also tested, at t.jsonl, line 1" in result.out


def test_a_schema_may_be_a_pydantic_model(work, mock):
    class Count(pydantic.BaseModel):
        n: int = pydantic.Field(ge=1)

    assert msop_harness.run(msop_harness.load_task(work.task(2), schema=Count), mock.model)[0]["schema_valid"] == 0.5


def test_the_task_file_s_schema_is_current_and_takes_our_tasks():
    schema = compiled(json.loads((ROOT / "docs/task.schema.json").read_bytes()))
    assert schema.document["properties"].keys() == task_file_schema()["properties"].keys()
    assert (
        schema.document["properties"]["dataset"]["properties"].keys()
        == task_file_schema()["properties"]["dataset"]["properties"].keys()
    )
    assert [
        schema.violations(read_document(path))
        for path in (ROOT / "tasks").rglob("*.yaml")
        if schema.violations(read_document(path))
    ] == []
    assert schema.violations({"metrcs": []})
    assert schema.violations({"dataset": {"decimal": "x"}})
