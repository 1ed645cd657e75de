"""A document's confidence. A threshold is measured on this number, and then applied to it."""

from collections.abc import Mapping

from msop_harness.base.paths import general_path, leaves

from .score import Answer


def document_confidence(given: float | Mapping[str, float] | None, answer: Answer) -> float | None:
    """The number that was given for the whole answer, or else the least of those for its parts.

    It is unknown if any value lacks one, and null is a value too.
    """
    if given is None or not answer.parsed:
        return None
    if not isinstance(given, Mapping):
        return given
    if any(value_confidence(given, path) is None for path, _ in leaves(answer.value)):
        return None
    return min(given.values(), default=None)


def value_confidence(given: Mapping[str, float], path: str) -> float | None:
    """The number for this value, or else the one for its field in every item of a list."""
    return given[path] if path in given else given.get(general_path(path))
