"""Give roles to the columns of a spreadsheet, and draft the schema of its answers."""

import re
from collections.abc import Sequence
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.data.messages import first_few, quoted_names
from msop_harness.data.predict_files.columns import PREFIX
from msop_harness.data.rows.columns import ROLES, SHOWN, listed
from msop_harness.data.sheets.spreadsheet import HEADER_WITHIN, fold, unnamed
from msop_harness.data.sources.sheet_targets import place_in
from msop_harness.schemas.fields import Field

from .candidates import Table
from .choice import Choice, one_or_all, relative
from .draft_schema import closed, marks_of_none, odd_dates, schema_of_cells, why_text
from .given_schemas import Schemas
from .line_items import Cells, changing_columns, image_rows
from .record_roles import bookkeeping, not_shown, whole_target
from .relations import Link, Related, name_of

_COUNTER = re.compile(r"#|no\.?|nr\.?|index|idx|row|s/?n")


class _SheetRoles:
    def __init__(self, related: Related, root: Path, schemas: Schemas) -> None:
        self.related, self.root, self.schemas = related, root, schemas
        self.main = main = related.parts[0]
        read = {each.path for each in (*related.parts, *(link.table for link in related.links))}
        self.choice = Choice(related.dataset(root), read)
        self.images = [naming.column for naming in main.image_columns]
        self.left_out: dict[str, list[str]] = {}
        self.given: Field | None = None
        self.lists: dict[str, JSON] = {}

    def choose(self) -> Choice:
        related, columns = self.related, self.choice.columns
        columns["image"] = one_or_all(sorted(self.images, key=list(self.main.values).index))
        self._set_header_row()
        names = self._answer_columns(
            self.main, {name: related.values(name) for name in self.main.values if name not in self.images}
        )
        if not self._whole_target(names):
            self._built_target(names)
        elif key := self._id_column(grouped=False):
            columns["id"] = key
        self._keep_from_roles()
        self.choice.notes += [
            f"Left out of the target, as {why}: {quoted_names(names)}." for why, names in self.left_out.items()
        ]
        return self.choice

    def _built_target(self, names: list[str]) -> None:
        related, columns = self.related, self.choice.columns
        self.given = self.schemas.fitting([*names, *(name_of(link.table) for link in related.links)])
        if (name := self.main.column("instruction")) and self._is_instruction(name):
            columns["instruction"] = name
            self.choice.notes.append(f"The model is shown the column {name!r}, as its instruction.")
        asks_twice = "instruction" in columns and len(set(related.texts(columns["instruction"]))) > 1
        groups = (
            [] if asks_twice else image_rows(related, self.images[0], {each: related.values(each) for each in names})
        )
        if key := self._id_column(grouped=bool(groups)):
            columns["id"] = key
        for name in (name for name in (key, columns.get("instruction")) if name in names):
            if not (self.given and place_in(self.given, name)):
                names.remove(name)
                self.left_out.setdefault("the id" if name == key else "the instruction", []).append(name)
        cells = {name: related.values(name) for name in names}
        cells = self._fields(self._grouped(cells, groups) if groups else cells, self.given)
        columns["target"] = list(cells)
        self.choice.draft = closed(self._properties(cells, "The target's fields"))
        for link in related.links:
            self._join(link)
        if not cells and not self.lists:
            raise InputError(
                f"{self.main}: it has no column of answers that can be used. Add one, with a name above it."
            )
        self.choice.draft = closed(self.choice.draft["properties"] | self.lists)

    def _set_header_row(self) -> None:
        """The source looks for the header only among the first rows."""
        for table in self.related.parts:
            assert table.spreadsheet
            if (index := table.spreadsheet.index) >= HEADER_WITHIN:
                self.choice.dataset["header_row"] = number = table.spreadsheet.sheet.lines[index][0]
                self.choice.notes.append(f"{table}: the header is row {number}, and what stands above it is left out.")

    def _answer_columns(self, table: Table, cells: Cells) -> list[str]:
        """Return the columns that could be answers, and note why each other is left out."""
        assert table.spreadsheet
        nameless = {name for name, index in table.spreadsheet.positions.items() if name == unnamed(index + 1)}
        paths = {naming.column for naming in table.namings if naming.has_suffixes}
        kept, records = [], bookkeeping(table.values)
        for name, values in cells.items():
            reasons = {
                "it is empty": not any(values),
                "it has no name": name in nameless or re.fullmatch(r"Unnamed: \d+", name),
                "it counts the rows": _COUNTER.fullmatch(name.lower())
                and (_counts_up(table.texts[name]) or _counts_up(table.all_texts(name))),
                "it names the images again": name in paths,
                "a program keeps its own records in it": name in records,
            }
            why = next((why for why, holds in reasons.items() if holds), None)
            if why is None:
                kept.append(name)
            elif any(values) or name not in nameless:
                self.left_out.setdefault(why, []).append(name)
        return kept

    def _whole_target(self, names: list[str]) -> dict[str, JSON]:
        """A column `target` is the whole answer if it holds JSON, or has only other roles beside it."""
        role = next((role for role in ("target", "targets") if self.main.column(role) in names), None)
        name = role and self.main.column(role)
        others = [each for each in names if each != name and fold(each) != "id"]
        whole: dict[str, JSON]
        if role and name and all(text.startswith(("{", "[")) for text in self.related.texts(name) if text):
            whole = {role: name}
        elif role and name and set(others) <= set(ROLES):
            whole = {role: name}
            self.choice.draft = schema_of_cells(name, self.related.values(name))
        elif not (whole := whole_target({each: self.related.texts(each) for each in names if fold(each) != "id"})):
            return {}
        (target,) = whole.values()
        # Only a table in our own format has its columns take roles by their names.
        ours = [each for each in others if each in ROLES and target in ("target", "targets")]
        self.choice.columns |= whole | {each: each for each in ours}
        self.choice.notes += [f"The target is {target}."]
        self.choice.notes += [f"The model is shown the column {each!r}." for each in ours if each in SHOWN]
        if rest := [each for each in others if each not in (*ours, target, target.partition(".")[0])]:
            self.left_out["it is not the one that holds the whole answer"] = rest
        return whole

    def _is_instruction(self, name: str) -> bool:
        """A column named `instruction` may be an answer, as on a prescription.

        It is an instruction if it never changes, or if one image is asked about twice.
        """
        if self.given:
            return not place_in(self.given, name) and name == "instruction"
        texts = self.related.texts(name)
        asks_twice = name == "instruction" and self.images == ["image"] and not self.related.is_key("image")
        return asks_twice or (len(texts) > 2 and len(set(texts)) == 1)

    def _id_column(self, *, grouped: bool) -> str | None:
        related, image = self.related, self.images[0]
        if related.links:
            return related.links[0].own
        if name := self.main.column("id"):
            pairs = set(zip(related.texts(name), related.texts(image), strict=True)) - {("", "")}
            alike = all(map(all, pairs)) and len(dict(pairs)) == len(pairs) == len({each for _, each in pairs})
            if alike if grouped else related.is_key(name):
                return name
        named = [each for part in related.parts for each in set(part.texts[part.column(image) or image]) if each]
        asks_twice = not grouped and not related.is_key(image) and any(map(self.main.column, ("instruction", "target")))
        return None if asks_twice or len(set(named)) < len(named) else image

    def _grouped(self, cells: Cells, groups: list[list[int]]) -> Cells:
        """Move the columns that change among an image's rows into a list. Return the rest, with a cell per image."""
        names, items = list(cells), changing_columns(cells, groups)
        if self.given and (name := self._array_for(names, "items")):
            item = self.given.properties[name].items
            items = [
                each for each in names if place_in(item, each) and (each in items or not place_in(self.given, each))
            ]
        if items:
            self._add_list("items", {name: cells[name] for name in items}, {})
            self.choice.notes.insert(-1, "An image has several rows, so each row is an item of a list.")
        within = set(items)
        return {
            name: [next(filter(None, (values[row] for row in rows)), None) for rows in groups]
            for name, values in cells.items()
            if name not in within
        }

    def _join(self, link: Link) -> None:
        table = link.table
        gone = set(self.related.all_texts(link.own)) - set(self.related.texts(link.own))
        rows = [row for row, owner in enumerate(table.texts[link.theirs]) if owner not in gone]
        cells = {name: [values[row] for row in rows] for name, values in table.values.items() if name != link.theirs}
        where = {"path": relative(table.path, self.root)} | ({"sheet": table.sheet_name} if table.sheet_name else {})
        self._add_list(
            _key_for(name_of(table)),
            {name: cells[name] for name in self._answer_columns(table, cells)},
            where | {"id": link.theirs},
        )
        self.choice.notes.append(f"{table} holds a list, whose rows go to the sample with that {link.own!r}.")

    def _add_list(self, wanted: str, cells: Cells, settings: dict[str, JSON]) -> None:
        taken = {fold(name) for name in (*self.main.values, *self.lists)}
        if self.given:
            name = self._array_for(list(cells), wanted)
        else:
            name = f"{wanted}_list" if fold(wanted) in taken else wanted
        if not name or not cells:
            self.left_out.setdefault("the schema has no list for it", []).append(wanted)
            return
        cells = self._fields(cells, self.given and self.given.properties[name].items)
        self.lists[name] = {
            "type": "array",
            "items": closed(self._properties(cells, f"The fields of the list {name!r}")),
        }
        self.choice.dataset.setdefault("lists", {})[name] = settings or {"columns": list(cells)}

    def _array_for(self, columns: Sequence[str], wanted: str) -> str | None:
        """Find the list in the user's schema that has the `wanted` name, or whose items have most of these columns."""
        assert self.given
        arrays = {name: each.items for name, each in self.given.properties.items() if "array" in each.types}
        fits = {
            name: (
                fold(name) == fold(wanted) and wanted != "items",
                sum(bool(place_in(item, each)) for each in columns),
            )
            for name, item in arrays.items()
            if name not in self.lists
        }
        return max((name for name, fit in fits.items() if any(fit)), key=fits.__getitem__, default=None)

    def _fields(self, cells: Cells, given: Field | None) -> Cells:
        if not given or not given.properties:
            return cells
        if unknown := [name for name in cells if not place_in(given, name)]:
            self.left_out.setdefault("the schema does not name it", []).extend(unknown)
        return {name: values for name, values in cells.items() if place_in(given, name)}

    def _properties(self, cells: Cells, title: str) -> dict[str, JSON]:
        properties, told = {}, []
        for name, values in cells.items():
            if marks := marks_of_none(name, values):
                self.choice.dataset["blank"] = sorted({*self.choice.dataset.get("blank", ()), *marks})
                self.choice.notes.append(
                    f"In the column {name!r}, {quoted_names(sorted(marks))} means that there is no value."
                )
                values = [None if cell and cell.value in marks else cell for cell in values]
            properties[_key_for(name)] = schema = schema_of_cells(name, values)
            kind = schema.get("format") or next(each for each in listed(schema.get("type", "JSON")) if each != "null")
            if not self.given and kind == "string" and (why := why_text(name, values)):
                self.choice.notes.append(f"The column {name!r} is text, as {why}.")
            elif not self.given and kind == "string" and (odd := odd_dates(values)):
                self.choice.notes.append(f"The column {name!r} holds dates as text, and also {quoted_names(odd)}.")
            told.append(name if self.given else f"{name} ({kind})")
        if told:
            self.choice.notes.append(f"{title}: {first_few(told, 40)}.")
        return _nested(properties) if "needs_review" in bookkeeping(self.main.values) else properties

    def _keep_from_roles(self) -> None:
        """A column named as a role must not take it, not even once its owner has taken it out of the target."""
        columns = self.choice.columns
        for role in (role for role in ROLES if role not in columns and role not in ("category", "target", "targets")):
            if name := self.main.column(role):
                columns[role] = None
                if role in SHOWN:
                    self.choice.notes.append(not_shown(name, role))
            elif any(part.spreadsheet and part.spreadsheet.hidden_column(role) for part in self.related.parts):
                columns[role] = None


def from_sheets(related: Related, root: Path, schemas: Schemas) -> Choice:
    return _SheetRoles(related, root, schemas).choose()


def _counts_up(texts: list[str]) -> bool:
    return len(texts) > 1 and any(texts == [str(n + first) for n in range(len(texts))] for first in (0, 1))


def _nested(properties: dict[str, JSON]) -> dict[str, JSON]:
    """`predict` writes an object's members as `address.city`. In other tables a dot may mean anything."""
    nested: dict[str, JSON] = {}
    for name, schema in properties.items():
        head = name.partition(".")[0]
        members = {key.partition(".")[2]: each for key, each in properties.items() if key.startswith(f"{head}.")}
        nested |= {name: schema} if head in properties or "" in (head, *members) else {head: closed(_nested(members))}
    return nested


def _key_for(column: str) -> str:
    """`Unit Price` becomes `unit_price`, which a table's reader takes for the same name."""
    return re.sub(r"[\s_-]+", "_", column.strip().lower().removeprefix(PREFIX))
