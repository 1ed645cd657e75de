"""Find the answer or the label within a record that some program saved, such as `{"status": "ok", "data": {...}}`."""

import re
from contextlib import suppress

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import root_field

LABEL_KEYS = ("ground_truth", "gt_parse", "gt", "gold", "target", "expected", "expected_output", "true_json_output")
_PLAIN_KEYS = ("extracted_data", "extraction", "parsed", "generation", "response_text", "prediction", "json")
COMMON_KEYS = ("data", "answer", "output", "response", "result", "label", "labels", "fields", "content", "text")
"""A true label may well have a field of one of these names."""
_BOOKKEEPING = re.compile(
    r"(model|prompt|schema)_(id|mode|version)|prompt|usage|meta(data)?|(input|output|total)_?tokens"
    r"|latency(_\w+)?|(time|duration|elapsed)_(s|ms|sec|seconds)|(test|execution|response)_time|cost_usd"
    r"|finish_reason|annotator|(labell?ed|reviewed)_by|(image|file)_?(name|path)"
)
_EITHER = ("id", "status", "cost", "seconds", "error", "model", "provider")
"""These are as usual in a record as in a document."""
_PAIRS = ({"status", "cost"}, {"status", "error"}, {"provider", "model"})
_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL | re.IGNORECASE)


def answer_keys(value: JSON) -> list[str]:
    """List the keys of `value` under which programs save an answer, with the likeliest first."""
    if not isinstance(value, dict):
        return []
    own = {_snake_case(key): key for key in value}
    keys = [own[name] for name in (*LABEL_KEYS, *_PLAIN_KEYS, *COMMON_KEYS) if name in own]
    keys = [key for key in keys if isinstance(value[key], dict | list | str | None)]
    return sorted(keys, key=lambda key: (not isinstance(decoded(value[key]), dict | list), not value[key]))


def answer_key(value: JSON, schema: JSON = None) -> str | None:
    """Return the key under which `value` holds its answer, or `None` if it is itself the answer.

    A schema settles it by the names of its properties. Without one, the record's other keys must show that a program
    wrote it, unless the key is one that no document has, such as `ground_truth`.
    """
    root = root_field(compiled(schema))
    for key in answer_keys(value):
        if root.properties:
            if _fits_better(value, key, set(root.properties)):
                return key
        elif (root.types and "object" not in root.types) or _is_plainly_saved(value, key):
            return key
    return None


def _fits_better(record: dict[str, JSON], key: str, properties: set[str]) -> bool:
    """Tell whether what is under `key` is more like an answer with these properties than the whole record is."""
    inner = decoded(record[key])
    inside = inner.keys() & properties if isinstance(inner, dict) else set()
    outside = record.keys() & properties
    if key in properties:
        return key in inside and len(inside) >= len(outside) and not record.keys() <= properties
    return len(inside) > len(outside) or outside <= set(_EITHER)


def _is_plainly_saved(record: dict[str, JSON], key: str) -> bool:
    if _snake_case(key) not in COMMON_KEYS and isinstance(decoded(record[key]), dict):
        return True
    return any(_BOOKKEEPING.fullmatch(_snake_case(each)) for each in record) or any(
        pair <= record.keys() for pair in _PAIRS
    )


def answer_within(value: JSON, schema: JSON = None) -> JSON:
    """Return the answer that `value` holds, or `value` if it is bare. A model's text comes back as it was written."""
    key = answer_key(value, schema)
    return value if key is None else value[key]


def decoded(value: JSON) -> JSON:
    """Return the object or the list that a string holds as JSON, in a Markdown fence or not. Any other value stays."""
    if isinstance(value, str):
        fenced = _FENCED.fullmatch(value.strip())
        text = fenced[1] if fenced else value.strip()
        if text.startswith(("{", "[")):
            with suppress(InputError):
                return parse_json(text, "")
    return value


def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key).lower()
