"""Set each value of a target beside the answer's, and count what `extraction` counts."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import NamedTuple

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, child_path, item_path
from msop_harness.core.score import Outcome, Verdict
from msop_harness.scoring.values import compare
from msop_harness.scoring.values.kinds import Kind, type_name
from msop_harness.scoring.values.value_tree import Node


@dataclass(slots=True)
class Value:
    """A value of the target with its partner in the answer. Either may be missing."""

    path: str
    verdict: Outcome
    target: Node | None
    answer: Node | None
    details: dict[str, JSON]

    @property
    def matched(self) -> bool:
        return self.verdict in ("match", "close")

    def recorded(self) -> Verdict:
        target = self.target.value if self.target else None
        answer = self.answer.value if self.answer else None
        return Verdict(self.path, self.verdict, target, answer, details=self.details)


@dataclass
class Alignment:
    values: list[Value] = field(default_factory=list)
    paired_rows: list[slice] = field(default_factory=list)
    """Each slice of `values` holds one row that both sides have."""
    target_rows: int = 0
    answer_rows: int = 0

    def counts(self) -> dict[str, tuple[float, float]]:
        wanted = _sum([each.target.weight for each in self.values if each.target])
        given = _sum([each.answer.weight for each in self.values if each.answer])
        matched = _sum([each.target.weight for each in self.values if each.target and each.matched])
        right = sum(all(each.matched for each in self.values[row]) for row in self.paired_rows)
        return {
            "document_f1": (2 * matched / (wanted + given) if wanted + given else 1, 1),
            "value_recall": (matched, wanted),
            "value_precision": (matched, given),
            "value_f1": (2 * matched, wanted + given),
            "row_recall": (right, self.target_rows),
            "row_precision": (right, self.answer_rows),
            "document_match": (int(all(each.matched for each in self.values)), 1),
        }


def _sum(weights: list[float]) -> float:
    """The sum is the same in any order, and is an `int` where it is whole."""
    return int(total) if (total := math.fsum(weights)).is_integer() else total


def align(target: Node | None, answer: Node | None) -> Alignment:
    found = Alignment()
    _walk(found, target, answer, ROOT, ROOT, {})
    return found


def _walk(
    found: Alignment, target: Node | None, answer: Node | None, path: str, answer_path: str, details: dict[str, JSON]
) -> None:
    """`path` is the place in the target. `answer_path` is empty where the answer lacks the enclosing item."""
    if target and target.shape == "ignored":
        return
    if target and answer and target.shape != answer.shape:
        _walk(found, target, None, path, answer_path, details)
        _walk(found, None, answer, path, answer_path, details)
        return
    node = target or answer
    if not node:
        return
    if node.shape == "value":
        if answer_path and answer_path != path:
            details = {**details, "answer_path": answer_path}
        if node.weight != 1:
            details = {**details, "weight": node.weight}
        verdict = _verdict(target, answer)
        if answer and verdict not in ("match", "close"):
            plain = node.comparison.kind.plainly(answer.value)
            if plain and plain != str(answer.value):
                details = {**details, "reads_as": plain}
        found.values.append(Value(path, verdict, target, answer, details))
        return
    first = len(found.values)
    if node.is_row and not (target and answer) and not details:
        details = {"missing_row" if target else "invented_row": path}
    wanted = target.children if target else {}
    given = answer.children if answer else {}
    if node.shape == "object":
        for key in {**wanted, **given}:
            key_in_answer = child_path(answer_path, str(key)) if answer_path else ""
            _walk(found, wanted.get(key), given.get(key), child_path(path, str(key)), key_in_answer, details)
    else:
        for index, answer_index in _item_indices(target, answer):
            item_in_answer = item_path(answer_path, answer_index) if answer_index in given else ""
            _walk(found, wanted.get(index), given.get(answer_index), item_path(path, index), item_in_answer, details)
    if target and target.is_row:
        found.target_rows += 1
        if answer:
            found.paired_rows.append(slice(first, len(found.values)))
    # A row of the answer does not count if the target's labels ignore all that it holds.
    if answer and answer.is_row and (not target or any(each.answer for each in found.values[first:])):
        found.answer_rows += 1


def _item_indices(target: Node | None, answer: Node | None) -> list[tuple[int, int]]:
    """List each item's index in its path, and its index in the answer or -1.

    The answer's surplus items get the indices that follow the end of the target's list.
    """
    wanted = [int(index) for index in target.children] if target else []
    given = [int(index) for index in answer.children] if answer else []
    if not target or not answer or target.shape == "ordered":
        return [(index, index) for index in sorted({*wanted, *given})]
    partner = _partners(target, answer)
    surplus = sorted(set(given) - set(partner.values()))
    return [(index, partner.get(index, -1)) for index in wanted] + list(enumerate(surplus, len(target.value)))


def _partners(target: Node, answer: Node) -> dict[int, int]:
    """Both sides are sorted first, so that not even a tie depends on their order."""
    wanted, given = _sorted_items(target), _sorted_items(answer)
    is_one_pair = len(wanted) == len(given) == 1 and wanted[0].node.shape == given[0].node.shape
    if target.form == answer.form or is_one_pair:
        return {ours.position: theirs.position for ours, theirs in zip(wanted, given, strict=True)}
    from .for_extraction import partners

    # A model that is stuck in a loop repeats one item, and no more copies than the target has items can be paired.
    given = [item for _, copies in groupby(given, lambda item: item.node.form) for item in islice(copies, len(wanted))]
    pairs = partners([item.node for item in wanted], [item.node for item in given])
    return {wanted[i].position: given[j].position for i, j in pairs.items()}


class _Item(NamedTuple):
    position: int
    node: Node


def _sorted_items(node: Node) -> list[_Item]:
    items = [_Item(int(index), child) for index, child in node.children.items()]
    return sorted(items, key=lambda item: item.node.form)


def _verdict(target: Node | None, answer: Node | None) -> Outcome:
    if not target or not answer:
        return "missing" if target else "invented"
    a, b, rule = target.value, answer.value, target.comparison
    if compare.same(a, b, rule.kind):
        return "match"
    if rule.forgives and compare.forgiven(a, b, rule):
        return "close"
    return "wrong_value" if _has_fitting_type(a, b, rule.kind) else "wrong_type"


def _has_fitting_type(target: JSON, answer: JSON, kind: Kind) -> bool:
    if kind.types is not None and not kind.is_odd(target):
        return type_name(answer) in kind.types
    return type_name(answer) == type_name(target) or kind.plainly(answer) is not None
