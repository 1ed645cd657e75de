"""Draft a JSON Schema from targets, or from a spreadsheet's column."""

import datetime as dt
import re
from collections.abc import Sequence

from msop_harness.api import JSON
from msop_harness.schemas.merge import type_of

from .cells import looks_numeric
from .grid import Cell

_CODES = re.compile(r"(^|[\s_.-])(id|no|nr|number|code|zip|postcode|phone|tel|iban|ean|gtin|sku)s?\.?$", re.IGNORECASE)


def schema_of_values(values: Sequence[JSON]) -> dict[str, JSON]:
    types = list(dict.fromkeys(map(type_of, values)))
    types = sorted(set(types) - ({"integer"} if "number" in types else set()), key=lambda name: (name == "null", name))
    types = ["string", "null"] if types == ["null"] else types or ["string"]
    schema: dict[str, JSON] = {"type": types[0] if len(types) == 1 else types}
    if objects := [value for value in values if isinstance(value, dict)]:
        keys = dict.fromkeys(key for each in objects for key in each)
        properties = {key: schema_of_values([each[key] for each in objects if key in each]) for key in keys}
        schema |= (
            closed(properties) | schema | {"required": [key for key in keys if all(key in each for each in objects)]}
        )
    if "array" in types:
        schema["items"] = schema_of_values([item for value in values if isinstance(value, list) for item in value])
    return schema


def closed(properties: dict[str, JSON]) -> dict[str, JSON]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def schema_of_cells(name: str, cells: Sequence[Cell | None]) -> dict[str, JSON]:
    """A number is never drafted as an integer: the next sample's total may well have decimals."""
    filled = [cell for cell in cells if cell]
    schema: dict[str, JSON] = {"type": "string"}
    if any(isinstance(cell.value, dt.date) for cell in filled):
        schema |= {"format": "date", "description": "As YYYY-MM-DD."}
    elif filled and all(str(cell.value).lower() in ("true", "false", "wahr", "falsch") for cell in filled):
        schema["type"] = "boolean"
    elif filled and not _CODES.search(name) and all(map(looks_numeric, filled)):
        schema["type"] = "number"
    return schema | ({"type": [schema["type"], "null"]} if len(filled) < len(cells) else {})
