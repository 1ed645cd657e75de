"""Draft a JSON Schema from targets, or from a spreadsheet's column."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.data.sheets import number_formats
from msop_harness.data.sheets.cell_types import looks_numeric
from msop_harness.data.sheets.cells import Cell, NoValue
from msop_harness.scoring.values.dates import parse_date

_MARKS_OF_NONE = frozenset(
    ("na", "n/a", "n.a.", "nan", "null", "none", "-", "--", "\u2013", "\u2014", "\\n", "<na>", "nat")
)
_DAY = {"format": "date", "description": "As YYYY-MM-DD."}
_DATES = re.compile(r"(^|[\s_.-])(?<!to.)date$|^date[\s_.-]|datum$", re.IGNORECASE)
_CODES = re.compile(r"(^|[\s_.-])(id|no|nr|number|code|zip|postcode|phone|tel|iban|ean|gtin|sku)s?\.?$", re.IGNORECASE)


def schema_of_values(values: Sequence[JSON]) -> dict[str, JSON]:
    from genson import SchemaBuilder

    builder = SchemaBuilder(schema_uri=None)
    for value in values:
        builder.add_object(value)
    return _for_providers(builder.to_schema())


def _for_providers(schema: dict[str, JSON]) -> dict[str, JSON]:
    """Structured modes want closed objects and a type everywhere. Where no value was seen, text is the guess."""
    if not schema:
        return {"type": "string"}
    if schema.get("type") == "null":
        return {"type": ["string", "null"]}
    if "anyOf" in schema:
        return {"anyOf": [each if each == {"type": "null"} else _for_providers(each) for each in schema["anyOf"]]}
    if "object" in schema["type"]:
        properties = {key: _for_providers(each) for key, each in schema.get("properties", {}).items()}
        schema = schema | closed(properties) | {"type": schema["type"], "required": schema.get("required", [])}
    if "array" in schema["type"]:
        schema = schema | {"items": _for_providers(schema.get("items", {}))}
    return schema


def closed(properties: dict[str, JSON]) -> dict[str, JSON]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def marks_of_none(name: str, cells: Sequence[Cell | None]) -> set[str]:
    """Return the words that mean no value, such as `NA`, if they stand among numbers, dates or booleans."""
    marks = {
        cell.value for cell in cells if cell and isinstance(cell.value, str) and cell.value.lower() in _MARKS_OF_NONE
    }
    schema = schema_of_cells(name, [cell for cell in cells if cell and cell.value not in marks]) if marks else {}
    return marks if schema.get("type") != "string" or schema.get("format") == "date" else set()


def schema_of_cells(name: str, cells: Sequence[Cell | None]) -> dict[str, JSON]:
    """The type is that of most of the cells, so that an odd one is a fault when it is read.

    A number is never drafted as an integer: the next sample's total may well have decimals.
    """
    filled = _filled(cells)
    schema: dict[str, JSON] = {"type": "string"}
    values = _json_values(filled)
    if 2 * len(values) > len(filled):
        return schema_of_values(values if all(cells) else [*values, None])
    moments, counts_days = [cell for cell in filled if _is_moment(cell)], bool(_DATES.search(name))

    def is_date(cell: Cell) -> bool:
        return _is_moment(cell) or _is_written_date(cell) or (counts_days and _is_serial(cell))

    if moments and _most(filled, is_date):
        schema |= _form_of(moments)
    elif counts_days and _most(filled, _is_serial):
        schema |= _DAY
    elif _most(filled, lambda cell: str(cell.value).lower() in ("true", "false", "wahr", "falsch")):
        schema["type"] = "boolean"
    elif _most(filled, looks_numeric) and not _are_codes(name, filled):
        schema["type"] = "number"
    if not all(cells):
        schema["type"] = [schema["type"], "null"]
    return schema


def _filled(cells: Sequence[Cell | None]) -> list[Cell]:
    return [cell for cell in cells if cell and not isinstance(cell.value, NoValue)]


def _most(cells: Sequence[Cell], test: Callable[[Cell], bool]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


def _is_moment(cell: Cell) -> bool:
    return isinstance(cell.value, dt.date | dt.time)


def _is_written_date(cell: Cell) -> bool:
    return isinstance(cell.value, str) and any(parse_date(cell.value, order) for order in ("DMY", "MDY"))


def _is_serial(cell: Cell) -> bool:
    """Tell whether the cell may be Excel's count of days, which a date becomes when it loses its format."""
    return bool(re.fullmatch(r"[2-5]\d{4}", str(cell.value)))


def _are_codes(name: str, cells: Sequence[Cell]) -> bool:
    """Numbers are codes if the column's name says so, or if all are whole and one has leading zeros or ten digits."""
    if _CODES.search(name):
        # pandas writes whole numbers as `12.0` if one is missing. As text, no answer would match those.
        return not _most(
            cells, lambda cell: isinstance(cell.value, str) and bool(re.fullmatch(r"\d{2,}\.0", cell.value))
        )
    has_code = any(str(cell.value).isdigit() and not looks_numeric(cell) for cell in cells)
    return has_code and all(str(cell.value).isdigit() for cell in cells if looks_numeric(cell))


def _json_values(cells: Sequence[Cell]) -> list[JSON]:
    """Return the values of the cells that hold a JSON list or object."""
    values = []
    for cell in cells:
        if isinstance(cell.value, str) and cell.value.startswith(("[", "{")):
            with suppress(InputError):
                values.append(parse_json(cell.value, ""))
    return values


def _form_of(moments: list[Cell]) -> dict[str, JSON]:
    """Whole days are asked for in ISO's form. Anything else is the text that is shown, if that can be known."""
    with_hour = [cell for cell in moments if "h" in number_formats.moment_parts(cell.format)]
    timed = 2 * len(with_hour) > len(moments) and any(
        isinstance(cell.value, dt.time) or cell.value.isoformat()[11:].strip("0:") for cell in with_hour
    )
    if not timed and _most(moments, lambda cell: number_formats.moment_parts(cell.format) >= {"y", "d"}):
        return _DAY
    if not timed or not any(number_formats.is_local(cell.format) for cell in moments):
        return {}
    if all(isinstance(cell.value, dt.time) for cell in moments):
        return {"format": "time", "description": "As HH:MM:SS."}
    return {"format": "date-time", "description": "As YYYY-MM-DDTHH:MM:SS."}


def odd_dates(cells: Sequence[Cell | None]) -> list[str]:
    """Return the cells that are no date, in a column of written dates. They are no faults, as the column is text."""
    filled = _filled(cells)
    if not _most(filled[:50], _is_written_date):
        return []
    return [str(cell.value) for cell in filled if not _is_written_date(cell)]


def why_text(name: str, cells: Sequence[Cell | None]) -> str | None:
    """Say why a column is drafted as text, if its owner may take it for numbers or lists."""
    filled = _filled(cells)
    if written := [cell for cell in filled if re.fullmatch(r"[\[{]'.*[]}]", str(cell.value))]:  # As Python prints it.
        return f"{written[0].value!r} is no JSON"
    odd = [cell for cell in filled if not looks_numeric(cell)]
    if _CODES.search(name) or not odd or 3 * len(odd) > 2 * len(filled):
        return None
    if codes := [cell for cell in odd if str(cell.value).isdigit()]:
        return f"{str(codes[0].value)!r} is a code"
    return f"{len(odd):,} of its {len(filled):,} cells are no numbers, such as {str(odd[0].value)!r}"
