"""Set each value of a target beside the answer's, and count what `extraction` counts."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import groupby, islice

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, child_path, item_path
from msop_harness.core.score import Outcome, Verdict
from msop_harness.scoring.values import leaves
from msop_harness.scoring.values.value_tree import Node


@dataclass(slots=True)
class Value:
    """One of the target's, of the answer's, or a pair."""

    path: str
    verdict: Outcome
    target: Node | None
    answer: Node | None
    details: dict[str, JSON]

    @property
    def matched(self) -> bool:
        return self.verdict in ("match", "close")

    def recorded(self) -> Verdict:
        target, answer = self.target and self.target.value, self.answer and self.answer.value
        return Verdict(self.path, self.verdict, target, answer, details=self.details)


@dataclass
class Alignment:
    values: list[Value] = field(default_factory=list)
    paired_rows: list[slice] = field(default_factory=list)
    """Where each one's values stand in `values`."""
    target_rows: int = 0
    answer_rows: int = 0

    def counts(self) -> dict[str, tuple[float, float]]:
        wanted = _sum([each.target.weight for each in self.values if each.target])
        given = _sum([each.answer.weight for each in self.values if each.answer])
        matched = _sum([each.target.weight for each in self.values if each.target and each.matched])
        right = sum(all(each.matched for each in self.values[row]) for row in self.paired_rows)
        return {
            "value_recall": (matched, wanted),
            "value_precision": (matched, given),
            "value_f1": (2 * matched, wanted + given),
            "row_recall": (right, self.target_rows),
            "row_precision": (right, self.answer_rows),
            "document_match": (int(all(each.matched for each in self.values)), 1),
        }


def _sum(weights: list[float]) -> float:
    """The same in any order."""
    return int(total) if (total := math.fsum(weights)).is_integer() else total


def align(target: Node | None, answer: Node | None) -> Alignment:
    found = Alignment()
    _walk(found, target, answer, ROOT, ROOT, {})
    return found


def _walk(
    found: Alignment, target: Node | None, answer: Node | None, path: str, place: str, details: dict[str, JSON]
) -> None:
    """`path` is in the target and `place` in the answer, where that has the enclosing item."""
    if target and target.kind == "ignored":
        return
    if target and answer and target.kind != answer.kind:
        _walk(found, target, None, path, place, details)
        _walk(found, None, answer, path, place, details)
        return
    if not (node := target or answer):
        return
    if node.kind == "value":
        if place and place != path:
            details = {**details, "answer_path": place}
        if node.weight != 1:
            details = {**details, "weight": node.weight}
        found.values.append(Value(path, _verdict(target, answer), target, answer, details))
        return
    first = len(found.values)
    if node.is_row and not (target and answer) and not details:
        details = {"missing_row" if target else "invented_row": path}
    ours, theirs = target.children if target else {}, answer.children if answer else {}
    if node.kind == "object":
        for key in {**ours, **theirs}:
            inner = child_path(path, str(key))
            beneath = inner if place == path else place and child_path(place, str(key))
            _walk(found, ours.get(key), theirs.get(key), inner, beneath, details)
    else:
        for index, taken, own in _items(target, answer):
            beneath = item_path(place, taken) if taken in theirs else ""
            _walk(found, ours[index] if own else None, theirs.get(taken), item_path(path, index), beneath, details)
    if target and target.is_row:
        found.target_rows += 1
        if answer:
            found.paired_rows.append(slice(first, len(found.values)))
    if answer and answer.is_row:
        found.answer_rows += not target or any(each.answer for each in found.values[first:])


def _items(target: Node | None, answer: Node | None) -> list[tuple[int, int, bool]]:
    """The index for each item's path; its index in the answer, or -1; and whether the target has it."""
    ours, theirs = ([int(index) for index in node.children] if node else [] for node in (target, answer))
    if not target or not answer or target.kind == "ordered":
        own = set(ours)
        return [(index, index, index in own) for index in sorted({*ours, *theirs})]
    partner = _partners(target, answer)
    spare = sorted(set(theirs) - set(partner.values()))
    surplus = [(index, taken, False) for index, taken in enumerate(spare, len(target.value))]
    return [(index, partner.get(index, -1), True) for index in ours] + surplus


def _partners(target: Node, answer: Node) -> dict[int, int]:
    """Both sides are sorted first, so that not even a tie depends on their order."""
    ours, theirs = (
        sorted(((int(index), item) for index, item in node.children.items()), key=lambda pair: pair[1].form)
        for node in (target, answer)
    )
    if target.form == answer.form or (len(ours) == len(theirs) == 1 and ours[0][1].kind == theirs[0][1].kind):
        return {index: taken for (index, _), (taken, _) in zip(ours, theirs, strict=True)}
    from .value_pairing import partners

    # A model that is stuck in a loop repeats one item, and no more copies than the target has items can be paired.
    theirs = [pair for _, copies in groupby(theirs, lambda pair: pair[1].form) for pair in islice(copies, len(ours))]
    return {ours[i][0]: theirs[j][0] for i, j in partners([n for _, n in ours], [n for _, n in theirs]).items()}


def _verdict(target: Node | None, answer: Node | None) -> Outcome:
    if not target or not answer:
        return "missing" if target else "invented"
    a, b, rule = target.value, answer.value, target.comparison
    if a == b if rule.strict and isinstance(a, str) else leaves.exact(a, b):
        return "match"
    if leaves.close(a, b, rule):
        return "close"
    return "wrong_value" if leaves.same_kind(a, b) else "wrong_type"
