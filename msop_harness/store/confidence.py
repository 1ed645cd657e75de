"""The parts of results.json that say which answers can be accepted unchecked, and which targets are suspect."""

from msop_harness.base.codec import JSON

from .records import Stored


class Acceptance(Stored):
    """What a threshold on confidence lets through unchecked."""

    samples: int
    auroc: float | None
    """How often an answer that is wholly right is more confident than one that is not."""
    threshold: float | None
    """The lowest threshold at which at most `max_error` of what it accepts is wrong, with 95% confidence, if any."""
    accepted: float
    """The share that passes the threshold."""
    needed: int | None
    """With no threshold: about how many samples like these would show one. Null if no number would."""


class Confidence(Acceptance):
    """What a threshold lets through of whole documents, and of each field."""

    max_error: float
    own_labels: int = 0
    """The samples that are left out, as this model may have written their labels and nobody has reviewed them."""
    value_auroc: float | None
    """The same as `auroc`, over all single values."""
    paths: dict[str, Acceptance]
    curve: list[tuple[float, float, float]]
    """Each threshold, the share that it accepts, and the share of those that is wrong."""


class Suspect(Stored):
    """A value on which several models agree with each other, and not with the target."""

    task: str
    id: str
    path: str
    target: JSON
    answer: JSON
    models: list[str]
    against: list[str]
    """The models that gave the target's value."""
