"""What is going wrong, in words: the name of each pattern, and the verdict's sentence on the largest group."""

from collections.abc import Iterator

from msop_harness.analysis.mistakes.grouping import largest_group
from msop_harness.analysis.options import Rows
from msop_harness.report.row_names import names_of
from msop_harness.store.mistakes import ROW_PATTERNS, MistakeGroup, Mistakes, Pattern

from .grammar import counted

PATTERNS: dict[Pattern, str] = {
    "missing_year": "a missing year",
    "day_and_month": "day and month swapped",
    "scale": "another unit or scale",
    "sign": "the opposite sign",
    "rounded": "a rounded number",
    "digit": "one wrong digit",
    "spelling": "the right value in another type or spelling",
    "wrong_type": "the wrong type",
    "punctuation": "other punctuation",
    "extra_words": "extra words",
    "missing_words": "words left out",
    "typo": "a typo",
    "other_field": "a neighbouring field's value",
    "other_row": "a neighbouring row's value",
    "constant": "the same wrong answer for the same target",
    "empty": "a value left empty",
    "placeholder": '0 or "N/A" for no value',
    "invented": "a value where the target has none",
    "missing_row": "missing rows or items",
    "invented_row": "invented rows or items",
    "other": "other",
}
_LONGEST_PATH = 80


def shown_path(path: str) -> str:
    """A model can invent a key of any length."""
    return path if len(path) <= _LONGEST_PATH else f"…{path[-_LONGEST_PATH:]}"


def example_of(group: MistakeGroup) -> str:
    example = group.example
    if group.pattern in ROW_PATTERNS:
        return example.target if group.pattern == "missing_row" else example.answer
    return f"{example.answer} for {example.target}"


def part_counted(mistakes: Mistakes) -> str:
    """Say which documents were counted, if not all were."""
    if mistakes.share == 1:
        return ""
    return f"a random {min(100 * mistakes.share, 99):.2g}% of the documents"


def mistake_verdict(rows: Rows, best: int | None) -> Iterator[str]:
    """Name the best row's largest group of mistakes. If it has none, name the largest that any row has."""
    found = {
        index: (row.mistakes, *largest)
        for index, row in rows.items()
        if row.mistakes and (largest := largest_group(row.mistakes.fields))
    }
    if not found:
        return
    index = best if best in found else max(found, key=lambda each: found[each][2].values)
    mistakes, field, group = found[index]
    start = f"For {names_of(rows)[index]}, the" if len(rows) > 1 else "The"
    text = (
        f"{start} largest group of mistakes is in {shown_path(field.path)}: {PATTERNS[group.pattern]}, "
        f"{group.count:,} times in {counted(group.documents, 'document')}, such as {example_of(group)}."
    )
    alike, wrong = mistakes.patterns[group.pattern], sum(mistakes.patterns.values())
    subject = "With the same mistake in other fields, that" if alike > group.values else "That"
    text += f" {subject} makes {alike:,} of {wrong:,} wrong values."
    if part := part_counted(mistakes):
        text += f" These counts are from {part}."
    yield text
