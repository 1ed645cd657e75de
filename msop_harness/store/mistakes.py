"""A row's mistakes in results.json, grouped by field and by what they have in common."""

from typing import Literal

from .records import Stored

Pattern = Literal[
    "missing_year", "day_and_month", "scale", "sign", "rounded", "digit", "spelling", "wrong_type", "punctuation",
    "extra_words", "missing_words", "typo", "other_field", "other_row", "constant", "empty", "placeholder", "invented",
    "missing_row", "invented_row", "other",
]  # fmt: skip
ROW_PATTERNS: tuple[Pattern, ...] = ("missing_row", "invented_row")
"""These are about a whole item of a list, and the others about one value."""


class WrongPair(Stored):
    """A target and the answer given for it, each as JSON text. Of a long one, only the part that differs is kept."""

    target: str
    answer: str
    count: int
    id: str
    """One of the samples that have it."""


class MistakeGroup(Stored):
    """The mistakes in one field that fit one pattern."""

    pattern: Pattern
    count: int
    """How often it happened. A missing or invented row counts once."""
    values: int
    """How many values that made wrong."""
    documents: int
    example: WrongPair


class FieldMistakes(Stored):
    path: str
    groups: list[MistakeGroup]
    """The largest comes first."""
    pairs: list[WrongPair]
    """The commonest wrong pairs, of those that occur more than once."""


class Mistakes(Stored):
    """What went wrong in the answers that have JSON. Of a sample's repeats, each group counts the one with the most."""

    share: float
    """The share of the documents that were counted. It is below 1 where the mistakes were too many to keep."""
    patterns: dict[Pattern, int]
    """The wrong values that fit each pattern, over all fields."""
    fields: list[FieldMistakes]
    """The fields with the most wrong values, the worst first, and the one with the largest group."""
