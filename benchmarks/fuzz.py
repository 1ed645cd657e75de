"""Fuzz one of our readers with atheris: `python benchmarks/fuzz.py answers|models|tables|schemas [SECONDS]`.

Any exception but the reader's own typed error, or an input that takes 10 s, ends it with that input saved.
"""

import json
import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["msop_harness"]):
    from msop_harness.api import Dataset, InputError, Sample, Spec, Unsupported, to_json
    from msop_harness.core.parsing import extract
    from msop_harness.data.rows.columns import Columns
    from msop_harness.data.rows.named_files import NamedFiles
    from msop_harness.data.sheets.cell_types import CellFormats
    from msop_harness.data.sheets.spreadsheet import parse_csv, with_header
    from msop_harness.data.sources.sheet_rows import SheetRows
    from msop_harness.images.pages import PageSettings
    from msop_harness.models.settings import divide
    from msop_harness.schemas import DIALECTS, adapt, compiled
    from msop_harness.scoring.metrics.structure import Structure

FIELDS = {"n": {"type": "number"}, "i": {"type": "integer"}, "s": {"type": "string"}, "b": {"type": "boolean"}}
SCHEMA = {"properties": FIELDS | {"d": {"type": "string", "format": "date"}, "l": {"type": "array"}}}
TARGET = {"n": 1.5, "i": 2, "s": "No.5, -3", "d": "1/2/2026", "l": [1, {"a": None}]}
RULES = {"n": {"tolerance": 0.1}, "i": "fuzzy", "s": "fuzzy", "d": {"date": "DMY"}, "l": "unordered"}
METRIC = Structure(Spec("structure", settings={"rules": RULES}))
TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]
SEEDS = {
    "answers": [f"<think>[1</think>```json\n{json.dumps(TARGET)}\n```", '{"n": 1e999, "i": -0.0, "d": "3 Mar 99"}'],
    "models": ['a:b,max_tokens=5,stop=["a,b"],name="x",rpm=1.5,seed=null,temperature=0,headers={"a":1}'],
    "tables": [
        'sep=;\nT\nid;text;n;i;s;b;d;l\n1;x;(1.234,5 €);7%;="0";ja;1 Mar 26;[1]\n2;y;1,5E3;1;z;0;46000;\n',
        'image,target,labels,targets,schema,category\na|b,"{""a"":1}",exact,[1],{},c\n',
    ],
    "schemas": [],
}


def answers(data: bytes) -> None:
    score = METRIC.score(
        Sample(id="a", targets=(TARGET,), schema=SCHEMA), extract(data.decode(errors="surrogateescape"))
    )
    to_json([score.counts, score.fields])


def models(data: bytes) -> None:
    with suppress(InputError):
        to_json(divide(Spec.parse(data.decode(errors="surrogateescape"), "model"))[2].settings)


def tables(data: bytes) -> None:
    files = NamedFiles(Path("empty"), Path("empty"), PageSettings())
    with suppress(InputError):
        expected = {"id", "text", "image", *SCHEMA["properties"]}
        spreadsheet = with_header(parse_csv(data.decode(errors="replace"), "f", expected), expected, None)
        table = SheetRows(Dataset(Spec("file"), {}, SCHEMA), spreadsheet, CellFormats(), files)
        to_json(
            [item.targets for item in Columns(table.dataset, files).samples(table.rows()) if isinstance(item, Sample)]
        )


def schemas(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    pick = source.PickValueInList

    def node(depth: int) -> Any:
        if depth > 4 or not (count := source.ConsumeIntInRange(0, 4)):
            return pick([True, False, {"type": "string"}, {"$ref": "#"}, {"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}])
        choices = [
            ("type", lambda: pick([*TYPES, TYPES[:2], TYPES[2:]])),
            ("properties patternProperties", lambda: {pick(["a", "entries"]): node(depth + 1) for _ in "ab"}),
            ("items additionalProperties not if contains", lambda: node(depth + 1)),
            ("allOf anyOf oneOf prefixItems items", lambda: [node(depth + 1) for _ in range(pick([1, 2, 3]))]),
            ("enum", lambda: pick([[], [1, "a", None], [True], [[1], {"a": {}}]])),
            ("const default format", lambda: pick([1, "date", None, [1]])),
            ("required", lambda: pick([["a"], ["z"], True])),
            ("minItems maxItems minimum maxLength", lambda: pick([0, 2])),
            ("$ref", lambda: pick(["#", "#/$defs/a", "#/$defs/b", "#/properties/a"])),
        ]
        return {pick(names.split()): make() for names, make in (pick(choices) for _ in range(count))}

    draft = pick([{}, *({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (3, 4, 7))])
    root = node(0)
    schema = root | draft | {"$defs": {"a": node(2), "b": node(2)}} if isinstance(root, dict) else root
    assert compiled(schema).depth >= 0
    with suppress(Unsupported):
        adapted = adapt(schema, pick(list(DIALECTS.values())))
        assert compiled(adapted.schema).problem is None, schema
        for value in ({"a": [{}], "entries": None}, {"value": [[1]]}, [{"entries": [{"key": "k", "value": {}}]}]):
            adapted.restore(value)


if __name__ == "__main__":
    reader, seconds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 600
    logging.disable()
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[reader]):
            Path(corpus, str(number)).write_text(seed, "utf-8")
        atheris.Setup(
            [sys.argv[0], corpus, f"-max_total_time={seconds}", "-timeout=10", "-max_len=2000"], globals()[reader]
        )
        atheris.Fuzz()
