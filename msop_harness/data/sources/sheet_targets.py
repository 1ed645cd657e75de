"""Build a target, or an item of one of its lists, from a row's cells."""

import difflib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.data.messages import quoted_names
from msop_harness.data.predict_files.columns import PREFIX
from msop_harness.data.rows.omissions import Omissions
from msop_harness.data.sheets.cell_types import CellFormats, CellParser
from msop_harness.data.sheets.cells import Cell
from msop_harness.data.sheets.spreadsheet import LeftOut, SheetRow, Spreadsheet, fold
from msop_harness.schemas.fields import Field

Place = tuple[tuple[str, ...], Field]
"""A column's place is its keys within the target, and its field of the schema."""
log = logging.getLogger(__name__)


@lru_cache(maxsize=256)
def _by_fold(field: Field) -> dict[str, str]:
    return {fold(name): name for name in reversed(field.properties)}


def place_in(field: Field, column: str) -> Place | None:
    """Find the property that a column is named after, in any case. `address.city` goes into `address`."""
    if (name := column if column in field.properties else _by_fold(field).get(fold(column))) is not None:
        return (name,), field.properties[name]
    head, dot, rest = column.partition(".")
    if dot and (outer := place_in(field, head)) and (inner := place_in(outer[1], rest)):
        return (*outer[0], *inner[0]), inner[1]
    return place_in(field, rest) if column.startswith(PREFIX) else None


def places_in(field: Field, columns: Iterable[str]) -> dict[str, Place]:
    return {name: place_in(field, name) or ((name,), field.unknown) for name in columns}


def parser_of(spreadsheet: Spreadsheet, formats: CellFormats, places: dict[str, Place]) -> CellParser:
    rows = (row[1] for row in spreadsheet.rows if not isinstance(row, InputError))
    cells = ((cell, field) for row in rows for name, (_, field) in places.items() if (cell := row[name]))
    return CellParser(formats, spreadsheet.place, spreadsheet.sheet.separator, cells)


def refuse_hidden(spreadsheet: Spreadsheet, names: Iterable[str], field: Field | None = None) -> None:
    """Raise `InputError` if a hidden column has one of the `names`, or is one of the properties of `field`."""
    asked = [name for name in spreadsheet.hidden_columns if field and place_in(field, name)]
    hidden = [column for name in (*names, *asked) if (column := spreadsheet.hidden_column(name))]
    if hidden:
        raise InputError(
            f"{spreadsheet.place}: the column {hidden[0]!r} is hidden or struck out, so it is not read, and the task "
            "needs it. Show it again, or take it out of the schema and of `columns`, where a role may be set to null."
        )


def check_columns(spreadsheet: Spreadsheet, used: Iterable[str], field: Field, filled: Iterable[Place]) -> list[str]:
    """Return the unused columns that hold anything, and raise if a property seems to have lost its column.

    A model's right value for such a property would count as invented.
    """
    taken, given = set(used), {keys[0] for keys, _ in filled}
    rows = [row[1] for row in spreadsheet.rows if not isinstance(row, InputError)]
    unused = {fold(name): name for name in spreadsheet.header if name not in taken and any(row[name] for row in rows)}
    lacking = [name for name in field.properties if name not in given]
    for name in lacking:
        alike = [each for each in difflib.get_close_matches(fold(name), unused, 1, 0.8) if each != fold(name)]
        if alike or field.requires(name):
            cure = f"Rename the column {unused[alike[0]]!r} if that is meant, add one" if alike else "Add one"
            raise InputError(
                f"{spreadsheet.place}: no column of the target gives the schema's {name!r}, so a right value for it "
                f"would count as wrong. {cure}, or take the property out of the schema."
            )
    if lacking:
        log.warning(
            "%s: no column gives the schema's optional %s, so the right answer has no value there.",
            spreadsheet.place, quoted_names(lacking),
        )  # fmt: skip
    return list(unused.values())


def tell_of_unused(spreadsheet: Spreadsheet, unused: Sequence[str]) -> None:
    if unused:
        place, names = spreadsheet.place, quoted_names(unused)
        log.info("%s: the schema does not name the columns %s, so they are not scored.", place, names)


def left_out_id(row: LeftOut, key: str, parser: CellParser) -> str | None:
    with suppress(InputError):
        return str(typed((row.place, row.cells), key, parser.text) or "") or None
    return None


def target_of(row: SheetRow, places: dict[str, Place], parser: CellParser) -> dict[str, JSON]:
    target: dict[str, JSON] = {}
    faults = []
    for name, (keys, field) in places.items():
        try:
            put(target, keys, typed(row, name, partial(parser.value, field=field)))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
    return target


def put(target: dict[str, JSON], keys: Sequence[str], value: JSON) -> None:
    for key in keys[:-1]:
        if not isinstance(target.get(key), dict):
            target[key] = {}
        target = target[key]
    target[keys[-1]] = value


def typed(row: SheetRow, column: str, convert: Callable[[Cell], JSON]) -> JSON:
    try:
        return convert(cell) if (cell := row[1][column]) else None
    except ValueError as error:
        raise InputError(f"{row[0]}, column {column!r}: {error}") from None


class Items:
    """These are the items of one of the target's lists. Each row is one, and its column `key` names its sample."""

    def __init__(self, place: Place, spreadsheet: Spreadsheet, key: str, columns: Sequence[str]) -> None:
        self.place, item = place, place[1].items
        self.spreadsheet = spreadsheet
        self.key = key
        self._scalar = bool(item.types) and "object" not in item.types
        self.places = places_in(item, (name for name in columns if not item.properties or place_in(item, name)))
        if not self.places or (self._scalar and len(columns) > 1):
            raise InputError(
                f"{spreadsheet.place}: it needs the columns of an item of {place[0][-1]!r}, "
                f"and has {list(columns)}. See `lists`."
            )
        if self._scalar:
            self.places = {columns[0]: (("item",), item)}
        self.by_owner: dict[str | None, list[JSON]] = {}
        self._owners: list[tuple[str | None, str]] = []
        self._errors: list[tuple[str | None, InputError]] = []
        self.claimed: set[str | None] = set()
        self.left_out: set[str] = set()
        """These ids stand on samples' rows that are hidden or struck out."""

    def add(self, row: SheetRow, parser: CellParser) -> None:
        owner = typed(row, self.key, parser.text)
        self._owners.append((owner, row[0]))
        if any(row[1][name] for name in self.places):
            item = target_of(row, self.places, parser)
            self.by_owner.setdefault(owner, []).append(item["item"] if self._scalar else item)

    def add_all(self, formats: CellFormats) -> None:
        parser = parser_of(self.spreadsheet, formats, self.places)
        for row in self.spreadsheet.rows:
            owner = None
            try:
                if isinstance(row, InputError):
                    raise row
                owner = typed(row, self.key, parser.text)
                self.add(row, parser)
            except InputError as error:
                self._errors.append((owner, error))

    def faults(self, omissions: Omissions) -> Iterator[InputError]:
        """Call this once every sample has claimed its items. Those of a sample that is left out are left out too."""
        gone = self.left_out - self.claimed
        if count := sum(owner in gone for owner, _ in self._owners):
            tell_of_dependents(self.spreadsheet, count, omissions)
        yield from (error for owner, error in self._errors if owner not in gone)
        for owner, place in self._owners:
            if owner is None or (owner not in self.claimed and owner not in gone):
                yield InputError(
                    f"{place}: an orphan row, as no sample has the id {owner or ''!r}. Correct or remove it."
                )


def tell_of_dependents(spreadsheet: Spreadsheet, count: int, omissions: Omissions) -> None:
    omissions.tell(
        f"{spreadsheet.place}: rows left out, as their sample's row is hidden or struck out: {count:,}.", rows=count
    )
