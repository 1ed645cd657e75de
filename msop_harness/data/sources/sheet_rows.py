"""Turn a spreadsheet's rows into rows of JSON values, with the target built from its columns and other sheets."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError, suggestion
from msop_harness.core.protocols import Dataset
from msop_harness.data.rows.columns import ROLES, SHOWN, listed
from msop_harness.data.rows.json_rows import DataRow
from msop_harness.data.rows.named_files import NamedFiles
from msop_harness.data.sheets.cell_types import CellFormats, CellParser
from msop_harness.data.sheets.cells import Cell, Struck
from msop_harness.data.sheets.spreadsheet import LeftOut, SheetRow, Spreadsheet
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import root_field

from .sheet_targets import (
    Items,
    Place,
    check_columns,
    left_out_id,
    parser_of,
    place_in,
    places_in,
    put,
    refuse_hidden,
    target_of,
    tell_of_dependents,
    tell_of_unused,
    typed,
)

_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt\w*)\b", re.IGNORECASE)
_WHOLE = {"target", "targets"}
_ALSO_FIELDS = ("id", "image", "category")
"""A column keeps these roles when the schema names it too, since no prompt shows them unasked."""
log = logging.getLogger(__name__)


def expected_names(dataset: Dataset) -> list[str]:
    named = [name for names in dataset.columns.values() for name in listed(names)]
    return [*ROLES, *named, *root_field(compiled(dataset.schema)).properties]


class SheetRows:
    """The attribute `dataset` is the task's, except that its `columns` name the keys of what `rows` yields."""

    def __init__(
        self, dataset: Dataset, spreadsheet: Spreadsheet, formats: CellFormats, files: NamedFiles,
        item_columns: Sequence[str] = (),
    ) -> None:  # fmt: skip
        """`item_columns` are those that `group` will make into lists."""
        self.spec = dataset.spec
        self.spreadsheet = spreadsheet
        self.formats = formats
        self.files = files
        self.root = root_field(compiled(dataset.schema))
        self.joined: list[Items] = []
        self._grouped: list[Items] = []
        declared, inner = dict(dataset.columns), {}
        for role in _WHOLE & declared.keys():  # `ground_truth.gt_parse` is a key within a cell's JSON.
            if isinstance(name := declared[role], str) and "." in name and not spreadsheet.column(name):
                declared[role], _, inner[role] = name.partition(".")
        refuse_hidden(spreadsheet, (role for role in ("id", "image") if role not in declared))
        self.roles = {role: [self._column(name) for name in listed(names)] for role, names in declared.items() if names}
        self._listed = not isinstance(declared.get("target", ""), str)
        self.fields: list[str] = self.roles.pop("target", []) if self._listed else []
        self._items = set(map(self._column, item_columns))
        self._assign_by_name([role for role in ROLES if role not in declared])
        if lost := [name for name in self.fields if self.root.properties and not place_in(self.root, name)]:
            cure = suggestion(lost[0], self.root.properties)
            raise self.spec.error(f"the target's column {lost[0]!r} is no property of the schema. {cure}")
        # Roles take keys that no column can have, so a column named `text` can still be metadata.
        names = {role: f"\0{role}" + (f".{inner[role]}" if role in inner else "") for role in {*self.roles, "target"}}
        self.dataset = replace(dataset, columns=dict.fromkeys(ROLES, ()) | names)
        self._used = {*self.fields, *self._items}
        self._used.update(name for role, names in self.roles.items() if role != "category" for name in names)
        self._places = cache(partial(places_in, columns=self.fields))

    def _column(self, name: str) -> str:
        if column := self.spreadsheet.column(name):
            return column
        refuse_hidden(self.spreadsheet, [name])
        cure = suggestion(name, self.spreadsheet.header)
        cure += " If the header is misread, set dataset.header_row or separator."
        raise self.spec.error(f"`columns` names {name!r}, which {self.spreadsheet.place} lacks. {cure}")

    def _assign_by_name(self, roles: list[str]) -> None:
        """Where the target is built from columns, one that the schema names is an answer, whatever its name."""
        taken = {*self.fields, *self._items, *(name for names in self.roles.values() for name in names)}
        named = {role: name for role in roles if (name := self.spreadsheet.column(role)) and name not in taken}
        for role in _WHOLE & named.keys():
            if self._listed or (place_in(self.root, named[role]) and not self._holds_json(named[role])):
                del named[role]
        if _WHOLE & (named.keys() | self.roles.keys()):
            self.roles |= {role: [name] for role, name in named.items()}
            return
        refuse_hidden(self.spreadsheet, () if self._listed else _WHOLE, self.root)
        self.roles |= {
            role: [name] for role, name in named.items() if role in _ALSO_FIELDS or not place_in(self.root, name)
        }
        if not self._listed:
            header = self.spreadsheet.header
            self.fields = [name for name in header if place_in(self.root, name) and name not in self._items]
        for role in SHOWN:
            if role not in self.roles:
                continue
            if (name := self.roles[role][0]) in self.fields:
                raise self.spec.error(
                    f"the column {name!r} is both an answer and shown to the model. Set columns: {{{role}: null}}, "
                    "or take it out of the target and the schema."
                )
            if role in named and self.roles.get("image"):
                log.warning(
                    "%s: for its name, the column %r is shown to the model. Set columns: {%s: null} if it is an "
                    "answer, or {%s: %s} if that is meant.", self.spreadsheet.place, name, role, role, name,
                )  # fmt: skip

    def _holds_json(self, column: str) -> bool:
        cells = (row[1][column] for row in self.spreadsheet.rows if not isinstance(row, InputError))
        return all(str(cell.value).startswith(("{", "[")) for cell in cells if cell)

    def list_place(self, name: str) -> tuple[Place, str]:
        """Return the place of the target's list `name`, and the column that says which sample an item belongs to."""
        place = place_in(self.root, name)
        if not place or "array" not in place[1].types or "id" not in self.roles:
            raise self.spec.error(f"`lists` names {name!r}: the schema needs that array, and the data an id column.")
        return place, self.roles["id"][0]

    def group(self, name: str, columns: Sequence[str]) -> None:
        """Make one sample of the rows that share an id, with an item of the list `name` from each."""
        place, key = self.list_place(name)
        refuse_hidden(self.spreadsheet, (), place[1].items)
        self._grouped.append(items := Items(place, self.spreadsheet, key, list(map(self._column, columns))))
        if lost := [column for column in map(self._column, columns) if column not in items.places]:
            cure = suggestion(lost[0], place[1].items.properties)
            raise self.spec.error(f"the column {lost[0]!r} is no property of an item of {name!r}. {cure}")

    def rows(self) -> Iterator[DataRow | InputError | None]:
        """A row that is left out gives `None`."""
        spreadsheet, lists = self.spreadsheet, [*self.joined, *self._grouped]
        places = self._places(self.root)
        if not self.roles.keys() & _WHOLE and not self.fields and not lists:
            raise self.spec.error(
                f"{spreadsheet.place} has no column `target`, and none that the schema names; "
                f"its header is read as {spreadsheet.header}. "
                "Set columns: {target: [NAME, ...]}, dataset.header_row or dataset.separator."
            )
        if not self.roles.keys() & _WHOLE and "schema" not in self.roles:
            used, filled = [*self._used, *self.roles.get("category", ())], [each.place for each in lists]
            unused = check_columns(spreadsheet, used, self.root, [*places.values(), *filled])
            tell_of_unused(spreadsheet, () if self._listed else unused)
        of_items = {name: place for each in self._grouped for name, place in each.places.items()}
        parser = parser_of(spreadsheet, self.formats, places | of_items)
        for each in self.joined:
            ids = (left_out_id(row, self.roles["id"][0], parser) for row in spreadsheet.left_out)
            each.left_out.update(filter(None, ids))
        for row in self._merged(parser) if self._grouped else spreadsheet.all_rows:
            if isinstance(row, LeftOut):
                yield None
                continue
            try:
                if isinstance(row, InputError):
                    raise row
                if row is spreadsheet.rows[-1] and self._is_sum(row):
                    raise InputError(f"{row[0]}: it is a line of totals, and no sample. Delete it.")
                identifier = self._text(row, "id", parser)
                for each in lists:
                    each.claimed.add(identifier)
                yield row[0], self._values(row, identifier, lists, parser)
            except InputError as error:
                yield error

    def _is_sum(self, row: SheetRow) -> bool:
        """Tell whether a word such as `Total` is all that the model would be shown."""
        cells = (row[1][name] for role in ("image", "text") for name in self.roles.get(role, ()))
        shown = [str(cell.value).rstrip(":") for cell in cells if cell]
        if not shown or not all(_TOTAL.fullmatch(text) for text in shown):
            return False
        with suppress(ValueError):  # Several images have that name, which is said when the row is read.
            return not any(self.files.find(text).is_file() for text in shown)
        return False

    def _merged(self, parser: CellParser) -> list[SheetRow | InputError]:
        """Merge the rows that share an id. A value of the whole sample may be repeated on each, or left blank."""
        merged: list[SheetRow | InputError] = []
        firsts: dict[str | None, tuple[str, dict[str, Cell | None]]] = {}
        for row in self._with_ids():
            try:
                if isinstance(row, InputError):
                    raise row
                for each in self._grouped:
                    each.add(row, parser)
                if (identifier := self._text(row, "id", parser)) is None or identifier not in firsts:
                    firsts[identifier] = row[0], dict(row[1])
                    merged.append(firsts[identifier])
                place, cells = firsts[identifier]
                for name, cell in row[1].items():
                    cells[name] = first = cells[name] or cell
                    if first and cell and first.value != cell.value and name in self._used and name not in self._items:
                        raise InputError(
                            f"{row[0]}, column {name!r}: it differs from {place}, which has the same id. "
                            "Correct one, or name the column under `lists`."
                        )
            except InputError as error:
                merged.append(error)
        for gone in self.spreadsheet.left_out:
            identifier = left_out_id(gone, self.roles["id"][0], parser)
            if identifier and identifier in firsts:
                cells = firsts[identifier][1]
                merged += [
                    InputError(
                        f"{gone.place}, column {name!r}: the row is hidden or struck out, and no other row of its "
                        "sample has a value there. Give it on one of those, or leave them out too."
                    )
                    for name in sorted(self._used - self._items)
                    if gone.cells[name] and not cells[name]
                ]
        return merged

    def _with_ids(self) -> Iterator[SheetRow | InputError]:
        """A row that fills only an item's columns gets the id above it, or is left out with the row that has it."""
        key, above, above_is_left_out, dependents = self.roles["id"][0], None, False, 0
        for row in self.spreadsheet.all_rows:
            if isinstance(row, InputError):
                yield row
            elif isinstance(row, LeftOut):
                if row.cells[key] and row.cells[key] != above:
                    above, above_is_left_out = None, True
            elif any(row[1][name] for name in self._used - self._items) or is_total(row[1].values()):
                above, above_is_left_out = row[1][key], False
                yield row
            elif above_is_left_out:
                dependents += 1
            else:
                yield row[0], {**row[1], key: above}
        if dependents:
            tell_of_dependents(self.spreadsheet, dependents, self.files.omissions)

    def _text(self, row: SheetRow, role: str, parser: CellParser) -> str | None:
        return typed(row, self.roles[role][0], parser.text) if role in self.roles else None

    def _values(self, row: SheetRow, identifier: str | None, lists: list[Items], parser: CellParser) -> dict[str, JSON]:
        place, cells = row
        values = {name: cell and _metadata_text(cell, parser) for name, cell in cells.items() if name not in self._used}
        roles: dict[str, JSON] = {
            role: self._text(row, role, parser) for role in self.roles.keys() - {"target", "image"}
        }
        for role in roles.keys() & {"targets", "schema", "labels"}:
            roles[role] = _json_or_text(roles[role], f"{place}, column {self.roles[role][0]!r}")
        if "image" in self.roles:
            texts = filter(None, (typed(row, name, parser.text) for name in self.roles["image"]))
            roles["image"] = [name for text in texts for name in self._image_names(text, place)]
        root = root_field(compiled(self.files.schema(roles["schema"]))) if roles.get("schema") else self.root
        if "target" in self.roles:
            scalar = root.types - {"object", "array"}
            text = typed(row, self.roles["target"][0], partial(parser.value, field=root) if scalar else parser.text)
            roles["target"] = text if scalar else _json_or_text(text, place)
        else:
            roles["target"] = target_of(row, self._places(root), parser) if self.fields or lists else None
        if isinstance(roles["target"], dict):
            for each in lists:
                put(roles["target"], each.place[0], each.by_owner.get(identifier, []))
        if "category" in roles:
            values[self.roles["category"][0]] = roles["category"]
        return values | {f"\0{role}": value for role, value in roles.items()}

    def _image_names(self, text: str, place: str) -> list[JSON]:
        if text.startswith('["'):
            return list(parse_json(text, place))
        return [text] if self.files.holds(text) else names_in(text)


def is_total(cells: Iterable[Cell | None]) -> bool:
    return any(_TOTAL.match(str(cell.value)) for cell in cells if cell)


def names_in(text: str) -> list[str]:
    """Return the names of the files that one cell lists."""
    return [name.strip() for name in text.replace("\n", ";").replace("|", ";").split(";") if name.strip()]


def _metadata_text(cell: Cell, parser: CellParser) -> str | None:
    """Metadata is never scored, so an odd cell there stops nothing."""
    if isinstance(cell.value, Struck):
        return None
    try:
        return parser.text(cell)
    except ValueError:
        return str(cell.value)


def _json_or_text(text: str | None, place: str) -> JSON:
    return parse_json(text, place) if text and text.startswith(("{", "[")) else text
