"""Whether two strings' Levenshtein similarity is above 0.8.

The distance takes quadratic time. For long strings, bounds that take about linear time nearly always settle it.
"""

from collections import Counter

from rapidfuzz.distance import Levenshtein

LONG = 20_000
_PIECE, _ANCHOR, _CONTEXT, _TRIES = 4000, 12, 200, 200
_BLOCKS, _LONGEST_GRAM, _HASH_BITS = 12, 7, 23


def is_similar(a: str, b: str) -> bool:
    length = max(len(a), len(b))
    allowed = max(length - 1, 0) // 5
    if length < LONG:
        return Levenshtein.distance(a, b, score_cutoff=allowed) <= allowed
    if abs(len(a) - len(b)) > allowed:
        return False
    if edits_at_most(a, b) <= allowed:
        return True
    if length - (Counter(a) & Counter(b)).total() > allowed or edits_at_least(a, b, allowed) > allowed:
        return False
    return Levenshtein.distance(a, b, score_cutoff=allowed) <= allowed


def edits_at_most(a: str, b: str) -> int:
    """The cost of one way to turn `a` into `b`: cut both where they agree, and edit the pieces."""
    if a == b:
        return 0
    if min(len(a), len(b)) <= _PIECE:
        return Levenshtein.distance(a, b)
    for start in (len(a) // 2, len(a) // 4, 3 * len(a) // 4):
        for i in range(start, min(start + 3 * _TRIES, len(a) - _CONTEXT), 3):
            anchor, expected = a[i : i + _ANCHOR], i * len(b) // len(a)
            places = b.find(anchor, expected), b.rfind(anchor, 0, expected + _ANCHOR)
            for j in sorted(places, key=lambda place: abs(place - expected)):
                if j >= 0 and Levenshtein.distance(a[i : i + _CONTEXT], b[j : j + _CONTEXT]) < _CONTEXT // 3:
                    return edits_at_most(a[:i], b[:j]) + edits_at_most(a[i:], b[j:])
    starts = range(0, max(len(a), len(b)), _PIECE)
    return sum(Levenshtein.distance(a[i : i + _PIECE], b[i : i + _PIECE]) for i in starts)


def edits_at_least(a: str, b: str, allowed: int) -> int:
    """A lower bound on the distance, if that is `allowed` or less.

    It counts separate stretches of `a` that `b` lacks within the reach of so many edits, as each needs an edit.
    """
    import numpy as np

    codes = [np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64) for text in (a, b)]
    back, ahead = (allowed + len(a) - len(b)) // 2 + 1, (allowed + len(b) - len(a)) // 2 + 1
    step, edits = len(a) // _BLOCKS + 1, 0
    for start in range(0, len(a), step):
        sides = codes[0][start : start + step], codes[1][max(start - back, 0) : start + step + ahead]
        hashes = [np.zeros(len(side) + 1, np.uint64) for side in sides]
        shortest = np.zeros(len(sides[0]), np.uint8)
        for size in range(1, _LONGEST_GRAM + 1):
            hashes = [
                (old[:-1] + side[size - 1 :] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
                for old, side in zip(hashes, sides, strict=True)
            ]
            ours, theirs = ((each >> np.uint64(64 - _HASH_BITS)).astype(np.intp) for each in hashes)
            present = np.zeros(1 << _HASH_BITS, bool)
            present[theirs] = True
            shortest[: len(ours)][~present[ours] & (shortest[: len(ours)] == 0)] = size
        position, sizes = 0, shortest.tobytes()
        while position < len(sizes):
            edits += sizes[position] > 0
            position += sizes[position] or 1
    return edits
