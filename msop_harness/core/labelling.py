"""The metadata columns `labelling` and `labelled_by`, which say whether a model wrote a sample's target."""

from collections.abc import Mapping

from msop_harness.base.codec import JSON

from .note import Note

LABELLING = "labelling"
LABELLINGS = ("model-labelled", "reviewed")
_OWN_LABELS = (
    "this model wrote the labels of {samples} samples, so its scores are likely too high. "
    "Compare it on labels that another model wrote, or that people corrected."
)


def labelling_notes(metadata: Mapping[str, JSON]) -> list[Note]:
    """One note if the sample has either column, with a warning for the rows of the models that labelled it."""
    value, authors = metadata.get(LABELLING), metadata.get("labelled_by") or []
    if value not in LABELLINGS and not authors:
        return []
    warned = authors if isinstance(authors, list) else [authors]
    return [Note(LABELLING, value if value in LABELLINGS else None, warning=_OWN_LABELS, warned=warned)]
