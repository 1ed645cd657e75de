"""The cells of a CSV file or of a workbook's sheet, before any row is taken for the header."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Cell(NamedTuple):
    """A CSV file's cell holds text. A workbook's may also hold a number, boolean, date or time, with its format."""

    value: Any
    format: str = "General"


@dataclass(frozen=True)
class NoValue:
    """A cell holds this in place of a value. It is a fault only if the cell is read."""

    why: str

    def __str__(self) -> str:
        return self.why


@dataclass(frozen=True)
class Struck(NoValue):
    """This stands for a cell that is struck through, in a row that is not."""

    cell: Cell = field(repr=False)


Line = tuple[int, Sequence[Cell | None]]
"""A line is a row that holds anything, with its number."""


@dataclass(frozen=True)
class Sheet:
    """Rows and columns are counted from 1."""

    place: str
    lines: list[Line]
    """These rows are read. A cell of a hidden column is blank here."""
    separator: str | None = None
    left_out: Sequence[Line] = ()
    """These rows are struck out, or hidden by hand."""
    filtered: frozenset[int] = frozenset()
    """A filter hides the `lines` that have these numbers."""
    hidden_columns: Mapping[int, Mapping[int, Cell]] = field(default_factory=dict)
    """Each hidden column that holds anything has its cells here, by their row."""
    struck_in_part: Sequence[str] = ()
    """These cells, such as `B2`, are read without the part of their text that is struck through."""

    def without_filtered(self) -> "Sheet":
        return replace(
            self,
            lines=[line for line in self.lines if line[0] not in self.filtered],
            left_out=[*self.left_out, *(line for line in self.lines if line[0] in self.filtered)],
            filtered=frozenset(),
        )


def cell_of(value: Any, number_format: str = "General") -> Cell | None:
    value = value.strip() if isinstance(value, str) else value
    return None if value is None or value == "" else Cell(value, number_format)
