"""The published JSON Schemas. `python tests/store/test_records.py` writes them anew."""

import json
from pathlib import Path

import jsonschema
import pytest

from msop_harness.store.records import Record
from msop_harness.store.results import Summary

DOCS = Path(__file__).parents[2] / "docs"
MODELS = {"results": Summary, "samples": Record}


def published(name):
    return json.loads((DOCS / f"{name}.schema.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_the_published_schema_is_the_records_own(name):
    assert published(name) == MODELS[name].model_json_schema(mode="serialization")


def test_a_run_folder_fits_the_published_schemas(work, mock):
    result = work.run(work.task(), mock.model, "--decoding", "free,constrained", "--repeats", 2, "--shard", "1/2")
    jsonschema.validate(result.document, published("results"))
    jsonschema.validate(result.lines[0], published("samples"))


if __name__ == "__main__":
    for name, model in MODELS.items():
        schema = model.model_json_schema(mode="serialization")
        (DOCS / f"{name}.schema.json").write_text(json.dumps(schema, indent=1) + "\n")
