"""Count a row's mistakes by field and pattern, in bounded memory, with the same result in any order."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msop_harness.store.mistakes import ROW_PATTERNS, FieldMistakes, MistakeGroup, Mistakes, Pattern, WrongPair
from msop_harness.store.records import Record

from .examples import shown_pair
from .misses import Miss, misses_of

MAX_KEPT = 3000
"""A row keeps so many wrong pairs. Past that, it counts a random part of its documents."""
MAX_FIELDS = 50
_PAIRS_KEPT = 10
"""A document keeps so many of each group's wrong pairs, the commonest."""
_PAIRS_SHOWN = 3
_FEWEST_CONSTANT = 3
_LOTS = 2**64

_Pair = tuple[str, str]


class _Found(NamedTuple):
    """One document's part of a group."""

    values: int
    times: int
    pairs: tuple[tuple[_Pair, int], ...]
    id: str


def largest_group(fields: Sequence[FieldMistakes]) -> tuple[FieldMistakes, MistakeGroup] | None:
    """Find the group with the most wrong values, of those that have a pattern and happened more than once."""
    real = [(field, each) for field in fields for each in field.groups if _is_real(each.pattern, each.count)]
    return max(real, key=lambda found: (found[1].values, found[1].documents), default=None)


class MistakeTally:
    """Each document draws a lot from its id, and those with the lowest lots are kept, as many as fit."""

    def __init__(self) -> None:
        self._documents: dict[int, dict[tuple[str, Pattern], _Found]] = {}
        self._negated_lots: list[int] = []
        """This is a heap, whose top is the highest lot."""
        self._first_dropped = _LOTS
        self._size = 0

    def add(self, record: Record) -> None:
        lot = int.from_bytes(hashlib.blake2b(record.id.encode(errors="replace"), digest_size=8).digest())
        if lot >= self._first_dropped:
            return
        groups: dict[tuple[str, Pattern], list[Miss]] = {}
        for miss in misses_of(record):
            groups.setdefault((miss.path, miss.pattern), []).append(miss)
        if not groups:
            return
        if lot not in self._documents:
            heapq.heappush(self._negated_lots, -lot)
        kept = self._documents.setdefault(lot, {})
        self._size -= _size(kept.values())
        for key, misses in groups.items():
            pairs = _commonest(Counter(shown_pair(miss.target, miss.answer) for miss in misses))[:_PAIRS_KEPT]
            found = _Found(sum(miss.values for miss in misses), len(misses), tuple(pairs), record.id)
            kept[key] = max(found, kept.get(key, found))  # Of a sample's repeats, the one with the most counts.
        self._size += _size(kept.values())
        while self._size > MAX_KEPT and len(self._documents) > 1:
            self._first_dropped = -heapq.heappop(self._negated_lots)
            self._size -= _size(self._documents.pop(self._first_dropped).values())

    def result(self) -> Mistakes | None:
        if not self._documents:
            return None
        by_path: dict[str, dict[Pattern, list[_Found]]] = {}
        for document in self._documents.values():
            for (path, pattern), found in document.items():
                by_path.setdefault(path, {}).setdefault(pattern, []).append(found)
        by_path = {path: _with_constants(groups) for path, groups in sorted(by_path.items())}
        patterns: Counter[Pattern] = Counter()
        wrong: Counter[str] = Counter()
        largest: Counter[str] = Counter()
        for path, groups in by_path.items():
            for pattern, parts in groups.items():
                values = sum(found.values for found in parts)
                patterns[pattern] += values
                wrong[path] += values
                if _is_real(pattern, sum(found.times for found in parts)):
                    largest[path] = max(largest[path], values)
        paths = [path for path, _ in wrong.most_common(MAX_FIELDS)]
        for path, _ in largest.most_common(1):
            if path not in paths:
                paths[-1] = path
        return Mistakes(
            share=self._first_dropped / _LOTS,
            patterns=dict(sorted(patterns.items(), key=lambda each: (-each[1], each[0]))),
            fields=[_field(path, by_path[path]) for path in paths],
        )


def _is_real(pattern: Pattern, times: int) -> bool:
    return pattern != "other" and times > 1


def _size(groups: Iterable[_Found]) -> int:
    """This never falls as repeats are added, so their order cannot change which documents fit."""
    return sum(min(found.values, _PAIRS_KEPT) for found in groups)


def _commonest(pairs: Counter[_Pair]) -> list[tuple[_Pair, int]]:
    return sorted(pairs.items(), key=lambda each: (-each[1], each[0]))


def _pair_counts(parts: Iterable[_Found]) -> Counter[_Pair]:
    counts: Counter[_Pair] = Counter()
    for found in parts:
        for pair, count in found.pairs:
            counts[pair] += count
    return counts


def _with_constants(groups: dict[Pattern, list[_Found]]) -> dict[Pattern, list[_Found]]:
    """Take out of `other` each target that nearly always gets the same wrong answer, as "Gramm" gets "g"."""
    pairs = _pair_counts(groups.get("other", ()))
    if pairs.total() < _FEWEST_CONSTANT:
        return groups
    targets = Counter(target for target, _ in pairs.elements())
    constant = {
        pair
        for pair, count in pairs.items()
        if count >= _FEWEST_CONSTANT and count >= 0.8 * targets[pair[0]] and pair[0] not in ("true", "false")
    }
    if not constant:
        return groups
    parted: dict[Pattern, list[_Found]] = groups | {"other": [], "constant": []}
    for found in groups["other"]:
        taken = tuple(each for each in found.pairs if each[0] in constant)
        left = tuple(each for each in found.pairs if each[0] not in constant)
        times = sum(count for _, count in taken)
        if taken:
            parted["constant"].append(_Found(times, times, taken, found.id))
        if times < found.times:
            parted["other"].append(_Found(found.times - times, found.times - times, left or taken, found.id))
    return {pattern: parts for pattern, parts in parted.items() if parts}


def _field(path: str, by_pattern: dict[Pattern, list[_Found]]) -> FieldMistakes:
    groups = [
        MistakeGroup(
            pattern=pattern,
            count=sum(found.times for found in parts),
            values=sum(found.values for found in parts),
            documents=len(parts),
            example=_wrong_pair(*_commonest(_pair_counts(parts))[0], parts),
        )
        for pattern, parts in by_pattern.items()
    ]
    groups.sort(key=lambda group: (-group.values, group.pattern))
    every = [found for pattern, parts in by_pattern.items() if pattern not in ROW_PATTERNS for found in parts]
    commonest = _commonest(_pair_counts(every))[:_PAIRS_SHOWN]
    pairs = [_wrong_pair(pair, count, every) for pair, count in commonest if count > 1]
    return FieldMistakes(path=path, groups=groups, pairs=pairs)


def _wrong_pair(pair: _Pair, count: int, parts: Iterable[_Found]) -> WrongPair:
    sample = min(found.id for found in parts if pair in dict(found.pairs))
    return WrongPair(target=pair[0], answer=pair[1], count=count, id=sample)
