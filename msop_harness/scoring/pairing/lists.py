"""The public way to pair two lists, for strategies that merge answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from msop_harness.base.codec import JSON


@dataclass(frozen=True)
class Pairing:
    """Each index of either list is here once, and each of the three lists is sorted."""

    pairs: list[tuple[int, int]]
    """Each pair is an index in the first list and an index in the second."""
    only_first: list[int]
    only_second: list[int]


def pair_lists(first: Sequence[JSON], second: Sequence[JSON]) -> Pairing:
    """Find which items of two lists are versions of the same item, wherever they stand.

    Equal items that come in the same order are paired first, as in a diff. The others are paired as the metric
    `extraction` pairs them, so that the most values match. Such a pair is kept only if at least half of its values
    match, or if its two texts are 60% alike.

    That second step takes quadratic time. If both lists still have over 5,000 items by then, it tries those items
    only in their order.
    """
    from .same_items import same_items  # Every command imports this module, and few need the scoring libraries.

    pairs = same_items(first, second)
    only_first = set(range(len(first))) - pairs.keys()
    only_second = set(range(len(second))) - set(pairs.values())
    return Pairing(sorted(pairs.items()), sorted(only_first), sorted(only_second))
