"""Tell which of a folder's tables holds the samples, and what each other is to it: a part, a list or a copy."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError
from msop_harness.data.sheets.spreadsheet import fold

from .candidates import Table
from .choice import is_named_as_answers, one_or_all, relative, rival_answers
from .image_names import image_folders

_NAMED_AS_ITEMS = re.compile("line|item|position|posten|detail|product|article|row|entr", re.IGNORECASE)


@dataclass(frozen=True)
class Link:
    """A link is a table whose rows are a list's items. Its column `theirs` refers to the samples' column `own`."""

    table: Table
    own: str
    theirs: str


@dataclass
class Related:
    parts: list[Table]
    links: list[Link] = field(default_factory=list)

    def values(self, column: str) -> list[JSON]:
        return [
            value for part in self.parts for value in part.values.get(part.column(column) or "", _blanks(part, None))
        ]

    def texts(self, column: str) -> list[str]:
        return [text for part in self.parts for text in part.texts.get(part.column(column) or "", _blanks(part, ""))]

    def all_texts(self, column: str) -> list[str]:
        """Return the column's texts, including those of rows that are hidden or struck out."""
        return [text for part in self.parts for text in part.all_texts(column)]

    def is_key(self, column: str) -> bool:
        texts = self.texts(column)
        return all(texts) and len(set(texts)) == len(texts)

    def dataset(self, root: Path) -> dict[str, JSON]:
        sheets: dict[Path, list[str]] = {}
        for part in self.parts:
            sheets.setdefault(part.path, []).extend(filter(None, [part.sheet_name]))
        dataset: dict[str, JSON] = {"source": "file", "path": one_or_all([relative(path, root) for path in sheets])}
        first, *others = sheets.values()
        if first and all(names == first for names in others):
            dataset["sheet"] = one_or_all(first)
        elif any(len(names) > 1 for names in sheets.values()):
            raise InputError(f"{root}: its workbooks have different sheets of answers. Move those into one workbook.")
        if layout := self.parts[0].layout:
            dataset["layout"] = layout
        if folders := image_folders([naming for part in self.parts for naming in part.image_columns], root):
            dataset["images"] = one_or_all([relative(folder, root) for folder in folders])
        return dataset


def _blanks(table: Table, blank: JSON) -> list[JSON]:
    return [blank] * len(next(iter(table.values.values()), ()))


def name_of(table: Table) -> str:
    return table.sheet_name or table.path.stem


def has_answers_name(table: Table) -> bool:
    return is_named_as_answers(f"{table.path.stem} {table.sheet_name}") and not _NAMED_AS_ITEMS.search(name_of(table))


def relate(tables: Sequence[Table]) -> Related | None:
    """Find the tables of answers. If two different tables could each be the one, raise `InputError`."""
    usable = [each for each in tables if each.is_ours or ((each.namings or each.pictures) and each.fields)]
    if not usable:
        return None
    main = max(usable, key=_rank)
    related, seen, doubtful = Related([main]), set(main.subjects), []
    for other in (each for each in usable if each is not main and each.is_ours == main.is_ours):
        alike = 2 * len(other.fields & main.fields) > min(len(other.fields), len(main.fields))
        if not alike or (_repeats_a_subject(other) and not _repeats_a_subject(main) and seen & set(other.subjects)):
            doubtful.append(other)
        elif any(_are_equal(other, part) for part in related.parts):
            continue
        elif seen & set(other.subjects):
            raise rival_answers(next(each for each in related.parts if {*each.subjects} & {*other.subjects}), other)
        elif bool(other.sheet) != bool(main.sheet) or other.layout != main.layout or not _has_columns_of(main, other):
            raise InputError(
                f"{main} and {other} answer different images, and differ in their columns or their kind. "
                "Make them alike, or name one with --answers."
            )
        else:
            related.parts.append(other)
            seen.update(other.subjects)
    related.parts.sort(key=tables.index)
    for other in (each for each in tables if main.sheet and each.sheet and (each in doubtful or each not in usable)):
        with suppress(InputError):  # A sheet of notes need have no header.
            if link := _link(related, other if other.spreadsheet else other.headed(list(main.values))):
                related.links.append(link)
                doubtful = [each for each in doubtful if each is not other]
    for other in doubtful:
        if other.image_columns and has_answers_name(other) == has_answers_name(main) and _is_a_rival(other, main):
            raise rival_answers(main, other)
    return related


def _rank(table: Table) -> tuple[bool, bool, int, bool]:
    strength = len(table.subjects)
    if table.namings:
        best = table.namings[0]
        strength = best.rank[0] + table.left_out * best.weight
    return table.is_ours, has_answers_name(table), strength, not _repeats_a_subject(table)


def _is_a_rival(other: Table, main: Table) -> bool:
    return other.namings[0].has_suffixes or 2 * len(set(other.subjects)) > len(set(main.subjects))


def _repeats_a_subject(table: Table) -> bool:
    return len(set(table.subjects)) < len(table.subjects)


def _are_equal(one: Table, other: Table) -> bool:
    return one.texts == other.texts and one.subjects == other.subjects


def _has_columns_of(main: Table, other: Table) -> bool:
    needed = [name for one in (main, other) for name, texts in one.texts.items() if any(texts)]
    return not main.sheet or all(main.column(name) and other.column(name) for name in needed)


def _link(related: Related, other: Table) -> Link | None:
    """Find a column of the samples whose values all differ, and a column of the other table that refers to it."""
    main = related.parts[0]
    owners: dict[str, list[str]] = {}
    for own in [related.links[0].own] if related.links else filter(related.is_key, main.values):
        for text in dict.fromkeys(related.all_texts(own)):
            owners.setdefault(text, []).append(own)
    links = []
    for position, (theirs, texts) in enumerate(other.texts.items()):
        values = list(filter(None, texts))
        is_list = len(set(values)) < len(values) or _NAMED_AS_ITEMS.search(name_of(other))
        for own, count in Counter(own for value in values for own in owners.get(value, ())[:20]).items():
            # Small numbers agree by chance.
            meant = fold(own) == fold(theirs) or not position or not all(map(str.isdigit, values))
            if is_list and meant and 2 * count > len(values) and len(other.values) > 1:
                links.append(((fold(own) == fold(theirs), count / len(values), -position), Link(other, own, theirs)))
    return max(links, key=lambda link: link[0])[1] if links else None
