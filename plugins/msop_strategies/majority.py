"""One JSON value from several: each part is what most of them have."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from statistics import mean

import numpy as np
from rapidfuzz import fuzz, process
from scipy.optimize import linear_sum_assignment

from msop_harness.api import JSON, field_path

Steps = tuple[str | int, ...]
Versions = dict[str | int, list[JSON]]
"""What the draws have for each key or place."""
_ALIKE = 60
"""Of 100. Items that share no value are the same item only if their texts are this alike."""


def majority(values: list[JSON], draws: int) -> tuple[JSON, dict[str, float]]:
    """The value, and for each of its leaves the share of all `draws` that gave it. The earliest draw breaks a tie.

    An object or a list has a share too if it is empty, or if a key or an item was voted out of it: that of the draws
    which agree that it is not there.
    """
    confidence: dict[str, float] = {}

    def vote(given: list[JSON], steps: Steps) -> JSON:
        kind = Counter(map(_kind, given)).most_common(1)[0][0]
        given = [each for each in given if _kind(each) == kind]
        if kind not in ("object", "array"):
            confidence[field_path(steps, indices=True)] = len(given) / draws
            return given[0]
        kept, dissent = _members(given) if kind == "object" else _items(given)
        if dissent or not kept:
            confidence[field_path(steps, indices=True)] = (len(given) - dissent) / draws
        parts = {step: vote(versions, (*steps, step)) for step, versions in kept.items()}
        return parts if kind == "object" else list(parts.values())

    return vote(values, ()), confidence


def _kind(value: JSON) -> object:
    """Equal for the values that vote together: 1 and 1.0 do, but true does not."""
    if isinstance(value, dict | list):
        return "object" if isinstance(value, dict) else "array"
    return isinstance(value, bool), value


def _wins(votes: int, voters: int, first_has_it: bool) -> bool:
    return 2 * votes + first_has_it > voters


def _members(objects: list[dict[str, JSON]]) -> tuple[Versions, int]:
    """The versions of each key that most objects have, and the most votes that any other key got."""
    members = {key: [each[key] for each in objects if key in each] for each in objects for key in each}
    kept: Versions = {key: own for key, own in members.items() if _wins(len(own), len(objects), key in objects[0])}
    return kept, max((len(own) for key, own in members.items() if key not in kept), default=0)


def _items(lists: list[list[JSON]]) -> tuple[Versions, int]:
    """As `_members`, for the items of lists, in the order of their mean place."""
    groups: list[dict[int, int]] = []  # The item's place in each list that has it.
    for number, items in enumerate(lists):
        known = [next((lists[owner][place], place) for owner, place in group.items()) for group in groups]
        paired = _paired(known, items)
        for place in range(len(items)):
            if place in paired:
                groups[paired[place]][number] = place
            else:
                groups.append({number: place})
    kept = sorted(
        (each for each in groups if _wins(len(each), len(lists), 0 in each)), key=lambda each: mean(each.values())
    )
    dissent = max((len(each) for each in groups if not _wins(len(each), len(lists), 0 in each)), default=0)
    versions = ([lists[owner][place] for owner, place in group.items()] for group in kept)
    return dict(enumerate(versions)), dissent


def _paired(known: list[tuple[JSON, int]], items: list[JSON]) -> dict[int, int]:
    """From places in `items` to those in `known`: by their shared values, then their texts, then their places."""
    if not (known and items):
        return {}
    ours, theirs = ([dict(_leaves(each)) for each in side] for side in (items, [item for item, _ in known]))
    shared = np.array([[len(a.items() & b.items()) / max(len(a), len(b), 1) for b in theirs] for a in ours])
    texts = [[" ".join(map(str, each.values())) for each in side] for side in (ours, theirs)]
    alike = process.cdist(*texts, scorer=fuzz.ratio).astype(float)
    distance = np.abs(np.arange(len(items))[:, None] - np.array([place for _, place in known]))
    possible = (shared >= 0.5) | (alike >= _ALIKE)
    rows, columns = linear_sum_assignment(
        possible * (100 * shared + alike / 100 + 0.01 / (1 + distance)), maximize=True
    )
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if possible[row, column]}


def _leaves(value: JSON, steps: Steps = ()) -> Iterator[tuple[Steps, str | float | Decimal]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*steps, step))
    elif value is not None:
        yield steps, value
