"""Give roles to the columns of JSON, JSONL and Parquet files."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.data.messages import quoted_names
from msop_harness.data.predict_files.columns import LATER_COLUMNS, OWN_COLUMNS, is_exact
from msop_harness.data.predict_files.page_files import files_of
from msop_harness.data.rows.columns import ROLES, SHOWN, listed
from msop_harness.data.rows.saved_records import decoded
from msop_harness.schemas import load_schema

from .candidates import Table
from .choice import Choice, is_named_as_answers, one_or_all
from .given_schemas import Schemas
from .label_keys import Label, inner_names, label_keys
from .relations import Related

_LABEL_STUDIO = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def bookkeeping(columns: Collection[str]) -> Collection[str]:
    """Return the columns that Label Studio adds to its flat exports, or that `predict` adds to its answers."""
    exact = list(filter(is_exact, columns))
    if set(columns) >= set(OWN_COLUMNS) - {"needs_review"}:
        return [*OWN_COLUMNS[2:], *(LATER_COLUMNS if "row_digest" in columns else ()), *exact]
    return _LABEL_STUDIO if "annotation_id" in columns else exact


def refuse_unanswered(related: Related) -> None:
    """The cells of a file for which `predict` got no valid answer, or a rejected one, would pass for right answers."""
    if "valid" not in bookkeeping(related.parts[0].values):
        return
    rows = zip(related.texts("id"), related.texts("valid"), strict=True)
    if ids := [name for name, valid in rows if valid.lower() == "false"]:
        raise InputError(
            f"{related.parts[0]}: `predict` had no valid answer for {quoted_names(ids)}. "
            "Correct each of those rows and set its `valid` to true, or delete it."
        )
    rows = zip(related.texts("id"), related.texts("file"), strict=True)
    if ids := [name for name, file in rows if len(files_of(related.parts[0].path.parent / file, name)) > 1]:
        raise InputError(
            f"{related.parts[0]}: it names only the first page of {quoted_names(ids)}. "
            "Make the task with `review TASK --from` this file, which keeps every page."
        )
    rows = zip(related.texts("id"), related.texts("review_status"), strict=True)
    if ids := [name for name, status in rows if status == "rejected"]:
        raise InputError(
            f"{related.parts[0]}: the answers for {quoted_names(ids)} were rejected in review. Delete those rows."
        )


def from_records(related: Related, root: Path, schemas: Schemas, target_key: str | None) -> Choice:
    main = related.parts[0]
    names = list(dict.fromkeys(name for part in related.parts for name in part.values))
    images = main.pictures or [naming.column for naming in main.image_columns]
    choice = Choice(related.dataset(root), {part.path for part in related.parts})
    columns = choice.columns
    if images and images != ["image"] and (main.layout or not main.is_ours or "image" not in names):
        columns["image"] = one_or_all(images)
    if main.is_ours and not main.layout:
        return choice
    rest = [name for name in names if name not in images and any(related.texts(name))]
    if main.layout == "by_image" and (key := _label_key(related.values("target"), main, schemas, target_key)):
        columns["target"] = f"target.{key}"
    if not main.is_ours and (own := next((name for name in rest if _holds_schemas(related, name)), None)):
        columns["schema"] = own
        rest.remove(own)
    if not main.is_ours:
        if "id" in rest and related.is_key("id") and all(type(each) in (str, int) for each in related.values("id")):
            rest.remove("id")
        elif len(images) == 1 and not main.pictures and related.is_key(images[0]) and _are_texts(related, images[0]):
            columns["id"] = images[0]
        elif "id" in names:
            columns["id"] = None
        values = {name: related.values(name) for name in rest}
        rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
        if not target_key and (whole := whole_target(values)):
            columns |= whole
        elif key := _label_key(rows, main, schemas, target_key):
            columns["target"] = key
        else:
            fields = [name for name in rest if name not in bookkeeping(names)]
            given = schemas.fitting(fields) if len(schemas.of_documents) < 2 else None
            columns["target"] = [name for name in fields if not given or name in given.properties] or fields
            choice.notes.append(f"The target is made of the columns {quoted_names(columns['target'])}.")
    taken = {name.partition(".")[0] for role in ("target", "targets") for name in listed(columns.get(role))}
    taken |= set(listed(columns.get("target")))
    unused = [name for name in rest if name not in taken and name not in ("id", "target", "targets")]
    columns |= {name: None for name in unused if name in ROLES and name not in columns and name != "category"}
    choice.notes += [
        f"The target is {name}." for role in ("target", "targets") if isinstance(name := columns.get(role), str)
    ]
    if unused:
        choice.notes.append(f"Left out of the target: the columns {quoted_names(unused)}.")
    choice.notes += [not_shown(name, name) for name in unused if name in SHOWN]
    if main.layout == "label_studio":
        choice.notes.append("It is a Label Studio export. Each annotation is a right answer; predictions are not read.")
    return choice


def _holds_schemas(related: Related, column: str) -> bool:
    values = (decoded(each) for each in related.values(column))
    return "schema" in column.lower() and all(isinstance(each, dict) and "properties" in each for each in values)


def _label_key(values: list[JSON], table: Table, schemas: Schemas, given: str | None) -> str | None:
    labels = [Label(str(table), value) for value in values]
    if not given and len(schemas.of_documents) < 2 and schemas.fitting(inner_names(labels)) and schemas.chosen:
        schema = load_schema(schemas.chosen)
        labels = [replace(label, schema=schema) for label in labels]
    keys = label_keys(labels, given)
    if len(keys) > 1:
        raise InputError(f"{table}: its labels are under {quoted_names(keys)}. Put them all under one key.")
    return keys[0] if keys else None


def _are_texts(related: Related, column: str) -> bool:
    return all(isinstance(each, str) for each in related.values(column))


def not_shown(column: str, role: str) -> str:
    return f"The model is not shown the column {column!r}. If it should be, set columns: {{{role}: {column}}}."


def whole_target(columns: dict[str, list[JSON]]) -> dict[str, JSON]:
    """Return the entry of `columns` for the one column that holds each whole answer as JSON, if there is one.

    Donut's data sets have it under a key within that JSON.
    """
    objects = {name: found for name, values in columns.items() if (found := _objects(values))}
    named = [name for name in objects if is_named_as_answers(name) or name.lower() in ("json", "output", "response")]
    if len(named) > 1:
        raise InputError(
            f"The columns {quoted_names(named)} could each hold the right answers. Name one of them `target`."
        )
    chosen = list(objects) if len(columns) == 1 else named
    if not chosen:
        return {}
    for role, key in (("target", "gt_parse"), ("targets", "gt_parses")):
        if all(key in each for each in objects[chosen[0]]):
            return {role: f"{chosen[0]}.{key}"}
    return {"target": chosen[0]}


def _objects(values: list[JSON]) -> list[dict[str, JSON]]:
    """Return the objects among the values, if most are objects. A few broken ones are left for `check` to name."""
    found, filled = [], [value for value in values if value]
    for value in filled:
        with suppress(InputError):
            value = parse_json(value, "") if isinstance(value, str) and value.lstrip().startswith("{") else value
            if isinstance(value, dict):
                found.append(value)
    return found if 2 * len(found) >= len(filled) else []
