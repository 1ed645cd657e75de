"""The tables of each field's groups of mistakes, and of its commonest wrong pairs."""

from msop_harness.analysis.mistakes.grouping import MAX_FIELDS
from msop_harness.analysis.options import Rows
from msop_harness.report.blocks import Cell, Table
from msop_harness.report.number_format import amount_cell
from msop_harness.report.row_names import names_of
from msop_harness.report.words.mistakes import PATTERNS, example_of, part_counted, shown_path


def mistake_tables(task: str, rows: Rows, most_fields: int = MAX_FIELDS) -> list[Table]:
    """Each of the task's rows is a section, with the fields in which it has the most wrong values."""
    groups = Table(
        f"{task}: mistakes by field", ["field", "mistake", "example", "count", "documents"], [], labels=3,
        notes=["An example gives the answer, then the target. A missing or invented row counts once."],
    )  # fmt: skip
    pairs = Table(f"{task}: commonest wrong pairs", ["field", "target", "answer", "count"], [], labels=3)
    for index, name in names_of(rows).items():
        if not (mistakes := rows[index].mistakes):
            continue
        part = part_counted(mistakes)
        heading = f"{name}, in {part}:" if part else f"{name}:"
        fields = [(shown_path(field.path), field) for field in mistakes.fields[:most_fields]]
        _add_section(groups, heading, [
            [path, PATTERNS[each.pattern], example_of(each), _count(each.count), _count(each.documents)]
            for path, field in fields
            for each in field.groups
        ])  # fmt: skip
        _add_section(pairs, heading, [
            [path, each.target, each.answer, _count(each.count)] for path, field in fields for each in field.pairs
        ])  # fmt: skip
    listed = max((len(row.mistakes.fields) for row in rows.values() if row.mistakes), default=0)
    if listed > most_fields:
        groups.notes.append(f"These are each row's {most_fields} worst fields. --by path gives up to {MAX_FIELDS}.")
    elif listed == MAX_FIELDS:
        groups.notes.append(f"These are each row's {MAX_FIELDS} worst fields.")
    return [groups, pairs]


def _count(number: int) -> Cell:
    return amount_cell(number, ",")


def _add_section(table: Table, heading: str, body: list[list[Cell]]) -> None:
    if body:
        table.sections[len(table.rows)] = heading
        table.rows.extend(body)
