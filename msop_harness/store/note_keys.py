"""The keys of a run folder that repeat a note in a shorter form: `retrieved`, `retrieved_category` and `labelling`."""

from collections.abc import Iterable, Mapping

from msop_harness.base.codec import JSON
from msop_harness.core.labelling import LABELLING, LABELLINGS

from .records import NoteRecord
from .results import NoteTally

RETRIEVED = "retrieved_category"


def line_keys(notes: Iterable[NoteRecord]) -> dict[str, JSON]:
    for note in notes:
        if note.name == RETRIEVED:
            return {"retrieved": {"category": note.value, "right": note.right, "neighbours": note.table}}
    return {}


def row_keys(notes: Mapping[str, NoteTally]) -> dict[str, JSON]:
    keys = {}
    if (found := notes.get(RETRIEVED)) and found.right:
        keys[RETRIEVED] = found.right.model_dump(exclude_unset=True)
    if found := notes.get(LABELLING):
        counts = {kind: found.values.get(kind, 0) for kind in LABELLINGS}
        keys[LABELLING] = counts | {"own": sum(found.warnings.values())}
    return keys
