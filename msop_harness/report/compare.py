"""Paired differences between rows, and what the constraint did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from msop_harness.api import JSON

from .answers import Answers
from .statistics import difference, holm, paired_p

_FACTORS = ("model", "strategy", "decoding")
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Pair:
    """Two rows, and the answers that they both have, in step."""

    a: Answers
    b: Answers
    in_a: Indices
    in_b: Indices

    def where(self, kept: NDArray[np.bool_]) -> "Pair":
        return Pair(self.a, self.b, self.in_a[kept], self.in_b[kept])

    def both(self, *statuses: str) -> "Pair":
        return self.where(self.a.having(*statuses)[self.in_a] & self.b.having(*statuses)[self.in_b])

    def counts(self, figure: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each sample, in both rows."""
        return self.a.by_sample(figure, self.in_a), self.b.by_sample(figure, self.in_b, self.a.owners[self.in_a])

    def delta(self, figure: str) -> dict[str, JSON]:
        a, b = self.counts(figure)
        delta, low, high = difference(a, b)
        return {"metric": figure, "delta": delta, "low": low, "high": high, "n": len(a)}


def compare(rows: Sequence[Answers]) -> dict[str, JSON]:
    """The `comparisons`, `ablations` and `unpaired` of results.json."""
    comparisons, ablations, unpaired = [], [], []
    for i, j in _worth_comparing(rows):
        pair = pair_up(rows[i], rows[j])
        if isinstance(pair, str):
            unpaired.append({"a": i, "b": j, "reason": pair})
            continue
        for figure in rows[i].headline:
            if (delta := pair.delta(figure))["delta"] is not None:
                comparisons.append({"a": i, "b": j} | delta | {"p": paired_p(*pair.counts(figure))})
        if is_ablation(rows[i], rows[j]):
            free, constrained = (i, j) if rows[i].row["decoding"] == "free" else (j, i)
            ordered = pair if free == i else Pair(pair.b, pair.a, pair.in_b, pair.in_a)
            ablations.append({"free": free, "constrained": constrained} | _ablation(ordered))
    for comparison, adjusted in zip(comparisons, holm([each["p"] for each in comparisons]), strict=True):
        comparison["p_adjusted"] = adjusted
    return {"comparisons": comparisons, "ablations": ablations, "unpaired": unpaired}


def is_ablation(a: Answers, b: Answers) -> bool:
    same = all(a.row[key] == b.row[key] for key in ("task", "model", "strategy"))
    return same and {a.row["decoding"], b.row["decoding"]} == {"free", "constrained"}


def _worth_comparing(rows: Sequence[Answers]) -> Iterator[tuple[int, int]]:
    """A task's rows that differ in one factor; and all rows of two models that were never asked in the same way."""
    ways: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for each in rows:
        ways.setdefault((each.row["task"], each.row["model"]), set()).add((each.row["strategy"], each.row["decoding"]))
    for i, j in combinations(range(len(rows)), 2):
        a, b = rows[i].row, rows[j].row
        if a["task"] == b["task"]:
            apart = ways[a["task"], a["model"]].isdisjoint(ways[b["task"], b["model"]])
            if apart or sum(a[key] != b[key] for key in _FACTORS) == 1:
                yield i, j


def pair_up(a: Answers, b: Answers) -> Pair | str:
    """The pair, or why there can be none."""
    if a.row["task_version"] != b.row["task_version"]:
        return f"their task versions differ ({a.row['task_version']} and {b.row['task_version']})"
    if a.row["data"]["digest"] != b.row["data"]["digest"]:
        return "their data differ: a sample, target or schema was added, removed or changed"
    if a.row["scoring"] != b.row["scoring"]:
        return "their metrics, or the settings of those, differ"
    in_b = {(item.sample, item.repeat): index for index, item in enumerate(b.items) if item.status != "failed"}
    shared = []
    for index, item in enumerate(a.items):
        if item.status != "failed" and (other := in_b.get((item.sample, item.repeat))) is not None:
            if item.images and (theirs := b.items[other].images) and item.images != theirs:
                return f"their data differ: sample {item.sample[1]} has another image"
            shared.append((index, other))
    return Pair(a, b, *np.array(shared, dtype=np.intp).T) if shared else "no sample was answered in both"


def _ablation(pair: Pair) -> dict[str, JSON]:
    """`pair.a` is free. An answer that a backend refused to make is counted apart, not as broken."""
    asked = pair.both("ok", "truncated", "refused")
    found: dict[str, JSON] = {"answers": len(asked.in_a), "unsupported": len(pair.in_a) - len(asked.in_a)}
    if not found["answers"]:
        return found
    if found["unsupported"]:
        found["supported"] = [asked.delta(figure) for figure in pair.a.headline]
    if {"schema_valid", "field_match"} <= set(pair.a.figures):
        before, after = (
            pair.a.counts("schema_valid")[asked.in_a, 0] > 0,
            pair.b.counts("schema_valid")[asked.in_b, 0] > 0,
        )
        found |= {"repaired": int((~before & after).sum()), "broken": int((before & ~after).sum())}
        found["both_valid"] = asked.where(before & after).delta("field_match") if (before & after).any() else None
    for name in ("output_tokens", "seconds", "cost"):
        free, constrained = pair.a.amounts(name)[asked.in_a].sum(), pair.b.amounts(name)[asked.in_b].sum()
        found[name] = None if np.isnan(free + constrained) else {"free": float(free), "constrained": float(constrained)}
    return found
