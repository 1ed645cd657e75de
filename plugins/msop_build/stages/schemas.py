"""Give each image a schema, which is either one of the user's or newly written by the model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msop_build.output.drafts import DraftSample
from msop_harness.api import JSON, Image, InputError, Message
from msop_harness.schemas import compiled, load_schema

from .asking import REWRITES, Asker, faults, rewrite_turns

_WRITTEN = {
    "type": "object",
    "properties": {"schema": {"type": "object", "required": ["properties"]}, "example": {"type": "object"}},
    "required": ["schema", "example"],
}
log = logging.getLogger("msop_harness.build")


@dataclass(frozen=True)
class Offered:
    name: str
    schema: JSON

    @property
    def summary(self) -> str:
        """Describe the schema by its title, its description and its fields, with the outer fields first."""
        nodes = [self.schema]
        fields: dict[str, JSON] = {}
        for node in nodes:
            if isinstance(node, dict):
                if isinstance(node.get("properties"), dict):
                    fields |= node["properties"]
                nodes += node.values()
            elif isinstance(node, list):
                nodes += node
        top = self.schema if isinstance(self.schema, dict) else {}
        about = ". ".join(str(top[key])[:150] for key in ("title", "description") if top.get(key))
        return " ".join(f"{about or Path(self.name).stem}. Fields: {', '.join(fields)[:200]}".split())


def read_offered(path: Path) -> list[Offered]:
    """In a folder, a schema that cannot be used is left out with a warning."""
    if not path.is_dir():
        return [_usable(path, path.name)]
    offered = []
    for file in sorted(path.rglob("*")):
        name = file.relative_to(path)
        if file.suffix.lower() in (".json", ".yaml", ".yml") and not any(part[0] == "." for part in name.parts):
            try:
                offered.append(_usable(file, name.as_posix()))
            except InputError as error:
                log.warning("Left out: %s", error)
    if not offered:
        raise InputError(f"{path}: it holds no usable schema. Add a .json file, or leave out --schemas.")
    return offered


def _usable(file: Path, name: str) -> Offered:
    schema = load_schema(file)
    if problem := compiled(schema).problem:
        raise InputError(f"{file}: the schema is unusable: {problem}")
    keywords = {"type", "properties", "items", "$ref", "allOf", "anyOf", "oneOf", "enum", "additionalProperties"}
    if not isinstance(schema, dict) or not keywords & schema.keys():
        raise InputError(f"{file}: it describes no value, so it is no JSON Schema of use. Give it a `type`.")
    return Offered(name, schema)


async def pick(ask: Asker, draft: DraftSample, pages: Sequence[Image], best: Sequence[Offered]) -> DraftSample:
    """Have the model pick among the `best` schemas, of which the first is the most similar."""
    numbers = list(range(1, len(best) + 1))
    listed = "\n".join(f"{number}. {each.summary}" for number, each in zip(numbers, best, strict=True))
    question = f"The image shows: {draft['caption']}\n\nWhich of these forms can best be filled in from it?\n{listed}"
    given = {}
    if len(best) > 1:
        given = await ask.fields([*pages, question], {"number": {"type": "integer", "enum": numbers}})
    chosen = best[int(given.get("number", 1)) - 1]
    origin = {"how": "picked" if given else "nearest", "file": chosen.name, "among": [each.name for each in best]}
    return {"schema": chosen.schema, "schema_origin": origin}


async def write(ask: Asker, names: Sequence[str], pages: Sequence[Image]) -> DraftSample:
    """Have the model write one schema for a group of images, with an example that proves it satisfiable."""
    question = (
        "Design one JSON Schema for recording what such images show. Make it an object, nest objects and lists where "
        "the content calls for them, give each field a type and a short description, and require only what every such "
        'image has. Answer with one JSON object: {"schema": the schema, "example": a value that fits it}.'
    )
    messages = [Message("user", (*pages, question))]
    for _ in range(1 + REWRITES):
        answer = await ask(messages)
        if not (problems := faults(answer, _WRITTEN) or _unfit(answer.value["schema"], answer.value["example"])):
            return {"schema": answer.value["schema"], "schema_origin": {"how": "written", "group": list(names)}}
        messages += rewrite_turns(answer, problems)
    return {"dropped": {"stage": "schemas", "kind": "no usable schema was written", "reason": problems}}


def _unfit(schema: JSON, example: JSON) -> str | None:
    if problem := compiled(schema).problem:
        return f"The schema is unusable: {problem}"
    if not schema["properties"] or not example:
        return "The schema and the example need at least one field."
    broken = compiled(schema).violations(example)
    return f"The example does not fit the schema: {broken[0].message}" if broken else None
