"""The public ways to compare values and to pair lists, for strategies that merge answers.

Every command imports this module and few need the scoring libraries, so those are imported when they are used.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, general_path
from msop_harness.core.kind import Kind


@dataclass(frozen=True)
class Pairing:
    """Each index of either list is here once, and each of the three lists is sorted."""

    pairs: list[tuple[int, int]]
    """Each pair is an index in the first list and an index in the second."""
    only_first: list[int]
    only_second: list[int]


def kind_of(kinds: Mapping[str, Kind], path: str) -> Kind:
    """Look up a path such as `lines[0].price` in `Sample.kinds`. A field that is not among them is text."""
    from .values.kinds import TEXT

    return kinds.get(general_path(path), TEXT)


def pair_lists(
    first: Sequence[JSON], second: Sequence[JSON], *, kinds: Mapping[str, Kind] | None = None, path: str = ROOT
) -> Pairing:
    """Find which items of two lists are versions of the same item, wherever they stand.

    Equal items that come in the same order are paired first, as in a diff. The others are paired as the metric
    `extraction` pairs them, so that the most values match. Such a pair is kept only if at least half of its values
    match, or if its two texts are 60% alike.

    That second step takes quadratic time. If both lists still have over 5,000 items by then, it tries those items
    only in their order.

    Give `Sample.kinds` and the lists' `path`, such as `lines`, for dates and amounts to match in any spelling.
    """
    from .pairing.same_items import same_items

    pairs = same_items(first, second, kinds or {}, general_path(path))
    only_first = set(range(len(first))) - pairs.keys()
    only_second = set(range(len(second))) - set(pairs.values())
    return Pairing(sorted(pairs.items()), sorted(only_first), sorted(only_second))
