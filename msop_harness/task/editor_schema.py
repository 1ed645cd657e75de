"""Build a JSON Schema of the task file, for completion in editors. docs/task.schema.json is a copy."""

from pydantic import TypeAdapter

from msop_harness.base.codec import JSON
from msop_harness.data.rows.columns import ROLES
from msop_harness.data.sources import file, folder, hub
from msop_harness.scoring.metrics import extraction, structure

from .document import FORMAT
from .keys import TaskKeys


def task_file_schema() -> dict[str, JSON]:
    schema = TaskKeys.model_json_schema()
    definitions, properties = schema.pop("$defs"), schema["properties"]

    def settings(kind: type) -> dict[str, JSON]:
        found = TypeAdapter(kind).json_schema()
        definitions.update(found.pop("$defs", {}))
        return {"type": "object", "properties": found["properties"]}

    source_keys = {"source": {"type": "string", "examples": ["file", "folder", "hub"]}}
    for source in (hub, folder, file):
        source_keys |= settings(source.Settings)["properties"]
    texts = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
    names = {"anyOf": [*texts["anyOf"], {"type": "null"}]}
    properties |= {
        "format": {"const": FORMAT},
        "include": texts,
        "dataset": {"type": "object", "properties": source_keys},
        "train": {"type": "object", "properties": source_keys},
        "columns": {
            "type": "object",
            "properties": dict.fromkeys(ROLES, names),
            "additionalProperties": False,
        },
    }
    metrics = {"extraction": settings(extraction.Settings), "structure": settings(structure.Settings)}
    named = {"type": "object", "properties": metrics}
    properties["metrics"]["items"] = {"anyOf": [{"type": "string", "examples": [*metrics, "anls_star"]}, named]}
    del schema["required"]  # An included file may bring them.
    return schema | {"title": "msop-harness task", "$defs": definitions}
