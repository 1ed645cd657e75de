"""The keys that a task file may have."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from msop_harness.base.errors import InputError, suggestion
from msop_harness.data.rows.columns import ROLES
from msop_harness.models.settings import GenerationKeys
from msop_harness.store.layout import Layout

from .document import Document


class TaskKeys(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    task: Annotated[str, Field(min_length=1)]
    version: int | float | str = 1
    description: str = ""
    group: str | None = None
    dataset: dict[str, Any]
    train: dict[str, Any] | None = None
    json_schema: Annotated[str | dict[str, Any] | bool | None, Field(alias="schema")] = None
    metrics: Annotated[list[str | dict[str, Any]], Field(min_length=1)] = ["extraction", "structure"]
    prompt: str | dict[str, str] | None = None
    strategy: str | dict[str, Any] | None = None
    generation: GenerationKeys = GenerationKeys()
    columns: dict[str, str | list[str] | None] = {}
    report: Layout | None = None


def checked_keys(document: Document) -> TaskKeys:
    try:
        keys = TaskKeys.model_validate(document.values)
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            if fault["loc"][0] == "report":
                faults[".".join(map(str, fault["loc"][:5]))] = f"{fault['msg']}. See docs/guides/papers.md."
                continue
            path = [str(part) for part in fault["loc"][: 2 if fault["loc"][0] in ("generation", "columns") else 1]]
            model = GenerationKeys if len(path) > 1 else TaskKeys
            known = [item.alias or name for name, item in model.model_fields.items()] + ["include"] * (len(path) == 1)
            cures = {"extra_forbidden": f"unknown key. {suggestion(path[-1], known)}", "missing": "missing. Add it."}
            faults.setdefault(".".join(path), cures.get(fault["type"], f"{fault['msg']}. See docs/reference/tasks.md."))
        raise InputError("\n".join(f"{document.place(key)}: {cure}" for key, cure in faults.items())) from None
    for role, names in keys.columns.items():
        if role not in ROLES:
            raise InputError(f"{document.place(f'columns.{role}')}: unknown key. {suggestion(role, ROLES)}")
        if isinstance(names, list) and role not in ("target", "image"):
            raise InputError(f"{document.place(f'columns.{role}')}: only `target` and `image` take several columns.")
    return keys
