"""Decide whether labels are bare, or lie under a key of a saved record."""

from collections.abc import Sequence
from dataclasses import dataclass

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.data.rows import saved_records
from msop_harness.data.rows.saved_records import answer_key, answer_keys, decoded, is_bookkeeping, is_neutral
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import root_field

WHOLE = "."
"""As the value of --target-key, this says that the labels are bare."""


@dataclass(frozen=True)
class Label:
    place: str
    value: JSON
    schema: JSON = None


def label_keys(labels: Sequence[Label], given: str | None) -> list[str]:
    """Return the keys under which the labels lie, or none if they are bare. `given` is the user's own word on it."""
    if given == WHOLE:
        return []
    if given:
        if not any(saved_records.has_key(label.value, given) for label in labels):
            raise InputError(f"--target-key: no label has the key {given!r}. Name one that {labels[0].place} has.")
        return [given]
    keys = list(dict.fromkeys(filter(None, map(_path_within, labels))))
    return sorted(keys, key=lambda key: -key.count("."))


def doubtful_key(labels: Sequence[Label]) -> str | None:
    """Among labels that are taken whole with no schema to go by, find an object that could be the label itself."""
    first = labels[0].value
    keys = (key for key in answer_keys(first) if isinstance(first[key], dict))
    return next(keys, None) if labels[0].schema is None else None


def inner_names(labels: Sequence[Label]) -> set[str]:
    """Collect the keys of the labels and of what they may wrap, by which a schema that fits them is known."""
    values = [label.value for label in labels]
    values += [decoded(value[key]) for value in values for key in answer_keys(value)]
    rows = (row for value in values for row in (value if isinstance(value, list) else [value]))
    return {key for row in rows if isinstance(row, dict) for key in row}


def _path_within(label: Label) -> str:
    steps, value = [], label.value
    while key := _key(value, label):
        steps.append(key)
        value = decoded(value[key])
    return ".".join(steps)


def _key(record: JSON, label: Label) -> str | None:
    if not isinstance(record, dict):
        return None
    held = [key for key in answer_keys(record) if isinstance(decoded(record[key]), dict | list)]
    root = root_field(compiled(label.schema))
    if root.properties or "array" in root.types:
        key = answer_key(record, label.schema)
        if key not in held:
            return None
    elif not (key := _key_without_schema(record, held, label.place)):
        return None
    rivals = [each for each in held if each != key and _are_rivals(decoded(record[key]), decoded(record[each]))]
    if rivals and not saved_records.names_a_label(key):
        raise InputError(
            f"{label.place}: {key!r} and {rivals[0]!r} could each hold the label. Name one with --target-key."
        )
    return key


def _are_rivals(one: JSON, other: JSON) -> bool:
    return one != other and isinstance(one, dict) and isinstance(other, dict) and bool(one.keys() & other.keys())


def _key_without_schema(record: dict[str, JSON], held: list[str], place: str) -> str | None:
    """A key is sure if no document has it, or if all else in the record is a program's. If only some is, ask."""
    filled = [key for key in answer_keys(record) if key in held or (record[key] and not held)]
    is_saved = saved_records.has_bookkeeping(record)
    if plain := [key for key in filled if saved_records.is_never_a_field(key) and (key in held or is_saved)]:
        return plain[0]
    own = [key for key in record if not is_bookkeeping(key) and not is_neutral(key)]
    if held and is_saved and set(own) <= set(answer_keys(record)):
        return held[0]
    objects = [key for key in own if isinstance(decoded(record[key]), dict)]
    succeeded = str(record.get("status")).lower() in ("ok", "success") or record.get("success") is True
    if held and (is_saved or succeeded or isinstance(record[held[0]], str) or own == objects == held[:1]):
        raise _ambiguous(place, held[0])
    if is_saved and len(own) == 1 and objects:
        raise _ambiguous(place, objects[0])
    return None


def _ambiguous(place: str, key: str) -> InputError:
    return InputError(
        f"{place}: the label could be all of it, or only what is under its key {key!r}. "
        f"Say which, with --target-key {key} or, for all of it, --target-key {WHOLE}"
    )
