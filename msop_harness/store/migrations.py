"""The older formats of a run folder's lines. Each function brings a line to the next format."""

from collections.abc import Callable

from msop_harness.base.codec import JSON
from msop_harness.core import released
from msop_harness.core.confidence import document_confidence
from msop_harness.core.parsing import extract

from .records import UNKNOWN
from .results import Row

Line = dict[str, JSON]


def _to_format_2(line: Line, row: Row, is_rescored: bool) -> Line:
    return released.from_format_1(line, row.model_identity.get("name", row.model))


def _to_format_3(line: Line, row: Row, is_rescored: bool) -> Line:
    """`inputs` cannot be worked out, so it stays unknown."""
    if is_rescored:
        line["asked_schema"] = UNKNOWN
    if line["status"] != "ok":
        return line
    if "confidence" in line and set(line["violations"]) <= {"format"}:
        answer = extract(line.get("restored") or line["generation"] or "")
        line["document_confidence"] = document_confidence(line["confidence"], answer)
    if _was_constrained(line, row):
        is_excused = not line["violations"] or bool(line["details"].get("unenforced"))
        line["fits_constraint"] = line["parsed"] and is_excused
    return line


def _was_constrained(line: Line, row: Row) -> bool:
    """Whether what was scored is one answer that a model gave under the task's own schema."""
    last = line["calls"][-1] if line["calls"] else line
    is_merged = "restored" in line and len(line["calls"]) > 1
    has_mask = row.model_identity.get("backend") != "python"
    return last["decoding"] == "constrained" and has_mask and not is_merged and "schema" not in row.strategy_settings


MIGRATIONS: list[Callable[[Line, Row, bool], Line]] = [_to_format_2, _to_format_3]
"""The first takes a line of format 1. `is_rescored` says that `score` wrote the folder."""
