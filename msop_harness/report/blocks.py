"""Tables and paragraphs, before they take any format; and the names by which they call rows."""

import re
from dataclasses import dataclass, field

from msop_harness.analysis.options import Rows

from .number_format import Shown

Cell = str | Shown
_UNSAID = ("zero_shot", "predictions", "unknown")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    """How many columns at the left say what a row is."""
    notes: list[str] = field(default_factory=list)
    caption: str = ""
    """What the table shows, for a paper."""
    sections: dict[int, str] = field(default_factory=dict)
    """The headings that stand above some rows, by those rows' places."""
    spans: list[str] = field(default_factory=list)
    """For each column, a heading that it shares with its neighbours, or none."""
    legend: str = ""
    """What its numbers and marks mean. In a paper it ends the caption."""
    key: str = ""
    """A short name for its label, where the title is long."""
    is_summary: bool = False
    """Whether all intervals but the first give way where there is no room."""


@dataclass(frozen=True)
class Paragraph:
    """The first sentence leads, and the others follow beneath it."""

    sentences: list[str]


def labels_of(rows: Rows) -> dict[int, tuple[str, str, str]]:
    """Each row's model, strategy and decoding. A strategy does not repeat the decoding, unless it must."""
    short = {
        index: (row.model, re.sub(f",decoding={re.escape(row.decoding)}(?=,|$)", "", row.strategy), row.decoding)
        for index, row in rows.items()
    }
    if len(set(short.values())) == len(short):
        return short
    return {index: (row.model, row.strategy, row.decoding) for index, row in rows.items()}


def way(*parts: str) -> str:
    """Of a strategy and a decoding, what does not go without saying."""
    return ", ".join(part for part in parts if part not in _UNSAID)


def named(model: str, *parts: str) -> str:
    return f"{model} ({way(*parts)})" if way(*parts) else model


def names_of(rows: Rows) -> dict[int, str]:
    return {index: named(*label) for index, label in labels_of(rows).items()}


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
