"""Choose the samples that the page shows."""

import zlib
from collections.abc import Sequence
from itertools import permutations, zip_longest

from msop_harness.text import to_json

from .answers import Answers
from .compare import is_ablation, pair_up

MAX_SAMPLES = 300
Key = tuple[str, str]


def choose_samples(rows: Sequence[Answers], pictured: set[str] | None) -> dict[Key, set[str]]:
    """Each chosen sample, and what the constraint did to it.

    When not all fit, each task's statuses, kinds of error and effects take turns, so every filter has examples.
    """
    effects = _effects(rows)
    strata: dict[tuple[str, str], dict[Key, None]] = {}
    unpictured = set()
    for answers in rows:
        for item in answers.items:
            if pictured is not None and item.images and item.images.partition(",")[0] not in pictured:
                unpictured.add(item.sample)
            for trait in (*effects.get(item.sample, ()), item.status, *(item.errors or ("right",))):
                strata.setdefault((item.sample[0], trait), {})[item.sample] = None
    keys = {key for stratum in strata.values() for key in stratum}
    if len(keys) > MAX_SAMPLES:
        keys -= unpictured if len(unpictured) < len(keys) else set()
    rank = {key: zlib.crc32(to_json(key)) for key in keys}
    queues = [
        sorted((key for key in stratum if key in rank), key=rank.__getitem__)[:MAX_SAMPLES]
        for stratum in strata.values()
    ]
    chosen = list(dict.fromkeys(key for turn in zip_longest(*queues) for key in turn if key))[:MAX_SAMPLES]
    return {key: effects.get(key, set()) for key in chosen}


def _effects(rows: Sequence[Answers]) -> dict[Key, set[str]]:
    effects: dict[Key, set[str]] = {}
    for free, constrained in permutations(rows, 2):
        if free.row["decoding"] != "free" or not is_ablation(free, constrained):
            continue
        if isinstance(pair := pair_up(free, constrained), str) or not {"schema_valid", "field_match"} <= set(
            free.figures
        ):
            continue
        pair = pair.both("ok", "truncated", "refused")
        before, after = free.counts("schema_valid")[pair.in_a, 0], constrained.counts("schema_valid")[pair.in_b, 0]
        worse = constrained.counts("field_match")[pair.in_b, 0] < free.counts("field_match")[pair.in_a, 0]
        for effect, mask in (("broken", before > after), ("repaired", before < after), ("worse", worse)):
            for index in pair.in_a[mask].tolist():
                effects.setdefault(free.items[index].sample, set()).add(effect)
    return effects
