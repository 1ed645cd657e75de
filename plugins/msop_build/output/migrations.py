"""Bring a build folder of an older format up to date. A migration that a kill interrupts can be run again."""

from collections.abc import Callable
from pathlib import Path

from msop_harness.api import JSON, CorrectionsFile, set_aside

from .lines import read_lines


def _allow_undone_reviews(folder: Path) -> None:
    """Format 2 only added the action `unreviewed`, so nothing has to change."""


def _move_reviews_into_corrections(folder: Path) -> None:
    """Up to format 2, `build review` had a log of its own, and the task's corrections were applied after it."""
    reviews = folder / "reviews.jsonl"
    if not reviews.is_file():
        return
    drafted = {draft["id"]: draft.get("targets", []) for draft in read_lines(folder / "stages/drafts.jsonl", "id")}
    lines = [
        _as_correction(each, drafted.get(each["id"], [])) for each in read_lines(reviews, "id", "action", "sample")
    ]
    CorrectionsFile.of_task(folder / "task.yaml").prepend(lines)
    set_aside(reviews, "has been moved into task.corrections.jsonl")


def _as_correction(review: dict[str, JSON], drafted: list[JSON]) -> dict[str, JSON]:
    sample = dict(review["sample"])
    targets = sample.pop("targets", [])
    line = {key: review[key] for key in ("id", "action", "time", "taken") if key in review}
    if review["action"] == "corrected":
        return line | {"original": drafted, "targets": targets, "sample": sample}
    return line | {"original": targets, "sample": sample}


MIGRATIONS: list[Callable[[Path], None]] = [_allow_undone_reviews, _move_reviews_into_corrections]
"""The first leads from format 1 to format 2, and so on."""
FORMAT = len(MIGRATIONS) + 1
