"""Decide which of a folder's files hold the answers."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msop_harness.base.errors import InputError
from msop_harness.data.messages import few_paths
from msop_harness.data.rows.named_files import plain
from msop_harness.data.sheets.spreadsheet import fold

from .candidates import Table, tables_in
from .choice import Choice, Given, relative, rival_answers
from .given_schemas import Schemas
from .image_names import Images
from .record_roles import from_records, refuse_unanswered
from .relations import Related, has_answers_name, relate
from .sheet_roles import from_sheets
from .sidecars import Sidecars, find_sidecars, from_sidecars, namesakes

TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".parquet", ".txt")
UNREAD_TABLES = (".xls", ".xlsb", ".ods", ".numbers")
OFFICE = (".docx", ".doc", ".odt", ".rtf", ".pptx", ".ppt", ".eml", ".msg", ".xlsx", ".xlsm", *UNREAD_TABLES)
_SPLITS = {"test": "test", "testing": "test", "train": "train", "training": "train"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "validation")


def splits_of(root: Path, files: Sequence[Path]) -> dict[str, list[Path]]:
    """Divide the files into `test`, `validation` and `train`, by the names of their folders and tables.

    A file that belongs to none is in each.
    """
    images = Images(root, files)

    tables = {
        path: re.findall(r"\b[a-z]+\b", path.stem.lower().replace("_", " ")) for path in possible_tables(files, images)
    }
    # `test.csv` and `train.csv` are splits of one thing, but `blood-test.csv` and `train-tickets.csv` are not.
    rests = {path: tuple(word for word in words if word not in _SPLITS) for path, words in tables.items()}
    named = Counter(rest for rest, _ in {(rests[path], tuple(words)) for path, words in tables.items()})

    def split(path: Path) -> str | None:
        words = [
            *path.relative_to(root).parts[:-1],
            *(tables[path] if path in tables and named[rests[path]] > 1 else ()),
        ]
        return next((_SPLITS[word.lower()] for word in words if word.lower() in _SPLITS), None)

    found = {path: split(path) for path in files}
    answered = {name for path, name in found.items() if path.suffix.lower() in TABLES}
    names = [name for name in ("test", "validation", "train") if name in answered]
    return {name: [path for path in files if found[path] in (name, None)] for name in names} if len(names) > 1 else {}


def choose(root: Path, files: Sequence[Path], schemas: Schemas, given: Given, *, whole: bool) -> Choice:
    """Decide where the answers are. `whole` is true if no file of the folder has been ruled out."""
    images, filtered_rows = Images(root, files), given.filtered_rows
    of_schemas = {*schemas.within, schemas.own}
    others = [path for path in files if path not in of_schemas]
    sidecars = find_sidecars(root, others, images)
    tables: list[Table] = []
    faults: dict[Path, InputError] = {}
    for path in possible_tables(others, images):
        try:
            tables += tables_in(path, images, filtered_rows)
        except InputError as error:
            faults[path] = error
    if sidecars and len(sidecars.files) > 1:  # A CSV file that has a label is a document, whatever numbers it holds.
        labelled = {plain(path.stem) for path in sidecars.files.values()}
        tables = [each for each in tables if plain(each.path.stem) not in labelled or _names_files(each)]
        inside = set(sidecars.files.values()) if sidecars.suffix.startswith("/") else set()
        tables = [each for each in tables if each.path not in inside]
    documents = {path for each in tables if _names_files(each) for path in each.namings[0].files}
    tables = [each for each in tables if each.path not in documents]
    faults = {path: fault for path, fault in faults.items() if path not in documents}
    related = relate(tables)
    if sidecars and not (related and _outweighs(related, sidecars)):
        choice = from_sidecars(sidecars, whole=whole)
    else:
        if not related:
            _refuse_unread_documents(root, others)
        # A table that cannot be read may be a part of the answers.
        for path, fault in faults.items():
            if not related or (path.suffix.lower() not in (".txt", ".json") and not related.parts[0].is_ours):
                raise fault
        if not related:
            raise _nothing_found(root, others, images, tables)
        refuse_unanswered(related)
        if not related.parts[0].sheet:
            choice = from_records(related, root, schemas, given.target_key)
        elif len(schemas.of_documents) > 1:
            raise InputError(
                f"{related.parts[0]}: a spreadsheet's columns need one schema, and {schemas.of_documents[0]} is one "
                "document's. Give each document its answer in a JSON file, or move those schemas away."
            )
        else:
            choice = from_sheets(related, root, schemas)
        if filtered_rows and related.parts[0].sheet:
            choice.dataset["filtered_rows"] = filtered_rows
        places = [part.place.replace(str(part.path), relative(part.path, root)) for part in related.parts]
        choice.notes.insert(0, f"The answers are in {'; '.join(places)}.")
        choice.read |= {path for part in related.parts for naming in part.image_columns for path in naming.files}
        used = {each.place for each in (*related.parts, *(link.table for link in related.links))}
        unused = [each for each in tables if each.place not in used and each.path in choice.read]
        choice.notes += [f"Left out: {each}." for each in unused]
    return choice


def _names_files(table: Table) -> bool:
    return bool(table.namings) and table.namings[0].has_suffixes


def _refuse_unread_documents(root: Path, files: Sequence[Path]) -> None:
    labelled = {path.stem for path in files if path.suffix.lower() == ".json"}
    if unread := [path for path in files if path.stem in labelled and path.suffix.lower() in OFFICE]:
        raise InputError(
            f"{root}: these kinds of document are not read: {few_paths(unread, root, most=30)}. Save each as a PDF."
        )


def possible_tables(files: Sequence[Path], images: Images) -> list[Path]:
    """Return the files that may be tables. One of many that are named after an image is about that image alone."""
    tables = [path for path in files if path.suffix.lower() in TABLES]
    named = {
        path for path in tables if path.suffix.lower() in (".json", ".txt", ".csv") and any(namesakes(path, images))
    }
    alone = len([path for path in named if path.suffix.lower() == ".csv"]) == 1
    return [path for path in tables if path not in named or (alone and path.suffix.lower() == ".csv")]


def _outweighs(related: Related, sidecars: Sidecars) -> bool:
    main = related.parts[0]
    own = len({each for part in related.parts for each in part.subjects}) + sum(part.left_out for part in related.parts)
    theirs = len(sidecars.files)
    is_close = theirs / 2 < own < 2 * theirs
    if not is_close:
        return own > theirs
    same_fields = main.is_ours or main.fields & set(map(fold, sidecars.keys))
    if not same_fields and has_answers_name(main) != sidecars.is_named_as_answers:
        return has_answers_name(main)
    if same_fields or has_answers_name(main):
        raise rival_answers(main, sidecars)
    return False


def _nothing_found(root: Path, files: Sequence[Path], images: Images, tables: Sequence[Table]) -> InputError:
    if unread := [path for path in files if path.suffix.lower() in UNREAD_TABLES]:
        return InputError(f"{unread[0]}: this kind of spreadsheet is not read. Save it as .xlsx.")
    if named := [each for each in tables if each.namings]:
        return InputError(f"{named[0]}: it names images, and has no column of answers. Add one.")
    if images.paths and (found := [each for each in tables if each.path.suffix.lower() not in (".txt", ".json")]):
        example = next(iter(images.paths)).name
        if found[0].sheet and (
            found[0].sheet.left_out or (found[0].spreadsheet and found[0].spreadsheet.hidden_columns)
        ):
            return InputError(f"{found[0]}: all that could name an image is hidden or struck out. Show it again.")
        return InputError(f"{found[0]}: none of its rows names an image, such as {example}. Add a column that does.")
    return InputError(
        f"{root}: found {len(images.paths)} images and no answers for them. It needs images, PDFs or texts, with "
        "their right answers in a CSV, TSV, XLSX, JSON, JSONL or Parquet file, or in a JSON file for each."
    )
