"""What a source yields."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msop_harness.base.codec import JSON
from msop_harness.images.image import Image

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

    @property
    def answer(self) -> str:
        """The first target as a constrained model would write it: on one line, with its keys in the schema's order."""
        return json.dumps(_ordered(self.targets[0], self.schema, self.schema), ensure_ascii=False)


def _ordered(value: JSON, schema: JSON, root: JSON) -> JSON:
    """Examples in prompts have this order, so any change to it makes cached answers miss."""
    if not isinstance(schema, dict) or not isinstance(value, dict | list):
        return value
    forms = [schema]
    for form in forms:  # It grows by what a form refers to, and by its branches.
        *section, name = str(form.get("$ref", "")).split("/")
        referred = root if name == "#" else root.get(section[-1], {}).get(name) if len(section) == 2 else None
        branches = [branch for word in ("allOf", "anyOf", "oneOf") for branch in form.get(word, ())]
        forms += [each for each in (referred, *branches) if isinstance(each, dict) and each not in forms]
    if isinstance(value, list):
        items = next((form["items"] for form in forms if "items" in form), None)
        return [_ordered(item, items, root) for item in value]
    known = {key: sub for form in forms for key, sub in form.get("properties", {}).items()}
    return {key: _ordered(value[key], known.get(key), root) for key in known | value if key in value}
