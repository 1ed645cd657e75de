"""Compare two versions of a value: whether they are the same, where a list's items went, and how to join two edits."""

import json
from collections.abc import Mapping

from msop_harness.base.codec import JSON, digest, to_json

_ABSENT = object()


class Conflict(Exception):
    """Two edits cannot be joined without a guess."""


def same(a: JSON, b: JSON) -> bool:
    """Tell whether two values are equal, whatever the order of their keys. 1 equals 1.0, but not true."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def value_digest(value: JSON) -> str:
    """Values that are the `same` have one digest. It is stored in the output of `predict`."""
    plain = json.loads(to_json(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return digest(json.dumps(plain, sort_keys=True))[:16]


def origins(old: list[JSON], new: list[JSON]) -> Mapping[int, int]:
    """Map each item's position in `new` to its position in `old`. The most alike pair first, and then the nearest."""
    from rapidfuzz.fuzz import ratio

    before, after = ([to_json(item) for item in items] for items in (old, new))
    pairs = sorted((-ratio(a, b), abs(i - j), i, j) for i, a in enumerate(before) for j, b in enumerate(after))
    found: dict[int, int] = {}
    used: set[int] = set()
    for *_, was, place in pairs:
        if place not in found and was not in used:
            found[place] = was
            used.add(was)
    return found


def merged(base: JSON, one: JSON, other: JSON) -> JSON:
    """Return `base` with the changes of both edits. If they changed one place in two ways, raise `Conflict`."""
    if same(base, one) or same(one, other):
        return other
    if same(base, other):
        return one
    versions = (base, one, other)
    if all(isinstance(each, dict) for each in versions):
        members = {key: merged(*(each.get(key, _ABSENT) for each in versions)) for key in other | one}
        return {key: value for key, value in members.items() if value is not _ABSENT}
    if all(isinstance(each, list) for each in versions) and _in_place(base, one) and _in_place(base, other):
        return list(map(merged, base, one, other))
    raise Conflict


def _in_place(old: list[JSON], new: list[JSON]) -> bool:
    """Tell whether no item was added, removed or moved. Members that the old items lack are not compared."""
    if len(old) != len(new):
        return False
    if all(isinstance(item, dict) for item in (*old, *new)):
        keys = dict.fromkeys(key for item in old for key in item)
        old, new = ([[item.get(key) for key in keys] for item in items] for items in (old, new))
    return all(place == was for place, was in origins(old, new).items())
