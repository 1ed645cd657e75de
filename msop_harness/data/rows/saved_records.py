"""Find the answer or the label within a record that some program saved, such as `{"status": "ok", "data": {...}}`."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import root_field

_LABEL_KEYS = ("ground_truth", "gt_parse", "expected_output", "true_json_output", "gt", "gold", "target", "expected")
_OTHER_KEYS = (
    "extracted_data", "response_text", "extraction", "parsed", "generation", "prediction", "json", "data", "answer",
    "output", "response", "result", "label", "labels", "annotation", "fields", "content", "text",
)  # fmt: skip
_NEVER_FIELDS = (*_LABEL_KEYS[:5], *_OTHER_KEYS[:2])
"""A true label may well have a field with the name of any other key, such as `data` or `target`."""
_BOOKKEEPING = re.compile(
    r"(model|prompt|schema)_(id|mode|version)|prompt|usage|meta(data)?|(input|output|total)_?tokens"
    r"|latency(_\w+)?|(time|duration|elapsed)_(s|ms|sec|seconds)|(test|execution|response)_time|cost_usd"
    r"|finish_reason|annotator|(labell?ed|reviewed)_by|(image|file)_?(name|path)"
)
_EITHER = ("id", "status", "cost", "seconds", "error", "model", "provider")
"""These are as usual in a record as in a document."""
_NEUTRAL = re.compile(
    r"(\w+_)?id|image|file|document|source(_file)?|split|version|timestamp|(created|updated)_at|scores?|confidence"
    r"|success|duration"
)
_PAIRS = ({"status", "cost"}, {"status", "error"}, {"provider", "model"})
_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL | re.IGNORECASE)


def answer_keys(value: JSON) -> list[str]:
    """List the keys of `value` under which programs save an answer, with the likeliest first."""
    if not isinstance(value, dict):
        return []
    own = {_snake_case(key): key for key in value}
    keys = [own[name] for name in (*_LABEL_KEYS, *_OTHER_KEYS) if name in own]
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
    return is_never_a_field(key) or has_bookkeeping(record)


def names_a_label(key: str) -> bool:
    return _snake_case(key) in _LABEL_KEYS


def is_never_a_field(key: str) -> bool:
    return _snake_case(key) in _NEVER_FIELDS


def is_bookkeeping(key: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(_snake_case(key)))


def is_neutral(key: str) -> bool:
    """Tell whether the key is usual in a record, though it does not show that a program wrote it."""
    return key in _EITHER or bool(_NEUTRAL.fullmatch(_snake_case(key)))


def has_bookkeeping(keys: Collection[str]) -> bool:
    return any(map(is_bookkeeping, keys)) or any(pair <= set(keys) for pair in _PAIRS)


def has_key(record: JSON, path: str) -> bool:
    """Tell whether the record has this key, or this path of keys with dots between them."""
    for key in path.split("."):
        record = decoded(record)
        if not isinstance(record, dict) or key not in record:
            return False
        record = record[key]
    return True


def label_within(record: JSON, paths: Sequence[str], schema: JSON, place: str) -> JSON:
    """Return what is under the first of `paths` that the record has. One that has none may be a bare label."""
    path = next((each for each in paths if has_key(record, each)), None)
    if path is None:
        properties = root_field(compiled(schema)).properties
        if isinstance(record, dict) and (record.keys().isdisjoint(properties) if properties else _is_a_stub(record)):
            raise InputError(f"{place}: it has no key {paths[0]!r}. Add the label there, or correct `target_key`.")
        return record
    for key in path.split("."):
        record = decoded(record)[key]
    if not isinstance(label := decoded(record), dict | list):
        raise InputError(f"{place}: its {path!r} holds no JSON object or list. Write the label there.")
    return label


def _is_a_stub(record: dict[str, JSON]) -> bool:
    return all(is_bookkeeping(key) or is_neutral(key) for key in record)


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
