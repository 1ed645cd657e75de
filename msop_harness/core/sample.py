"""What a source yields."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msop_harness.base.codec import JSON
from msop_harness.images.image import Image
from msop_harness.schemas import applicable_subschemas

from .kind import Kind
from .note import Note


@dataclass(frozen=True)
class Prompt:
    """Finished wording that a data set brings for one sample. The images follow the user's text."""

    user: str
    system: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One question, with its right answers. A strategy gets it without `targets`, `labels`, `category` and `notes`."""

    id: str
    targets: tuple[JSON, ...]
    """The valid answers; usually one."""
    images: tuple[Image, ...] = ()
    text: str | None = None
    instruction: str | None = None
    schema: JSON = None
    """A JSON Schema that refers to no other file. A source leaves it `None` to get the task's."""
    labels: JSON = None
    """Match rules in the target's shape: `exact`, `fuzzy` or `ignore`."""
    metadata: Mapping[str, JSON] = field(default_factory=dict)
    prompt: Prompt | None = None
    """Used unless the task or the strategy names a prompt."""
    category: str | None = None
    read_ocr_text: Callable[[], str | None] | None = None
    """Gives the data set's own OCR text, so that it is read only by a strategy that wants it."""
    place: str = ""
    """Where the sample is written, for messages: `samples.jsonl, line 3`."""
    notes: tuple[Note, ...] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict, compare=False, repr=False)
    """The harness tells a strategy the kind of each field, by its path. Look one up with `kind_of`."""

    @property
    def answer(self) -> str:
        """The first target as a constrained model would write it: on one line, with its keys in the schema's order."""
        return json.dumps(_ordered(self.targets[0], self.schema, self.schema), ensure_ascii=False)


def _ordered(value: JSON, schema: JSON, root: JSON) -> JSON:
    """Examples in prompts have this order, so any change to it makes cached answers miss."""
    if not isinstance(schema, dict) or not isinstance(value, dict | list):
        return value
    forms = applicable_subschemas([schema], root, branches=("allOf", "anyOf", "oneOf"), resolve=_definition)
    if isinstance(value, list):
        items = next((form["items"] for form in forms if "items" in form), None)
        return [_ordered(item, items, root) for item in value]
    known = {key: sub for form in forms for key, sub in form.get("properties", {}).items()}
    return {key: _ordered(value[key], known.get(key), root) for key in known | value if key in value}


def _definition(root: JSON, reference: str) -> JSON:
    """The order of keys follows only a reference to the root, or one of two steps such as `#/$defs/Line`."""
    *section, name = reference.split("/")
    if name == "#":
        return root
    return root.get(section[-1], {}).get(name) if len(section) == 2 else None
