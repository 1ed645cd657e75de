"""Walk a target and an answer together, and count the fields that match for the metric `structure`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, child_path, general_path, item_path
from msop_harness.core.score import Verdict
from msop_harness.scoring.values import compare
from msop_harness.scoring.values.labels import label_beneath
from msop_harness.scoring.values.rules import NO_RULE, Comparison, FieldRule

ABSENT: Any = object()
_CONTAINERS = dict, list
_EXACT = Comparison()
_FUZZY = Comparison(fuzzy=True)


@dataclass
class Tally:
    fields: int = 0
    matched: int = 0
    matched_exactly: int = 0
    target_leaves: int = 0
    answer_leaves: int = 0
    matched_leaves: int = 0
    verdicts: list[Verdict] = field(default_factory=list)


def match(target: JSON, answer: JSON, labels: JSON, rules: Mapping[str, FieldRule]) -> Tally:
    """`answer` is `ABSENT` when the model gave no JSON. A task's `rules` take precedence over a sample's `labels`."""
    walk = _Walk(rules)
    walk.node(target, answer, labels, ROOT)
    return walk.tally


class _Walk:
    def __init__(self, rules: Mapping[str, FieldRule]) -> None:
        self.rules = rules
        self.tally = Tally()

    def node(self, target: JSON, answer: JSON, label: JSON, path: str) -> tuple[bool, bool] | None:
        """Return whether the node matches, and whether it does so exactly. An ignored node gives `None`."""
        label, unordered = self._rule(label, path) if self.rules else (label, False)
        if label == "ignore":
            return None
        tally = self.tally
        if not (target and isinstance(target, _CONTAINERS)):
            outcome = self._leaf(target, answer, label, path)
        else:
            fits = type(answer) is type(target)
            given = tally.answer_leaves
            noted = len(tally.verdicts)
            if isinstance(target, dict):
                children = self._object(target, answer if fits else None, label, path)
            else:
                children = self._list(target, answer if fits else [], label, path, unordered)
                fits = fits and len(answer) == len(target)
            counted = [child for child in children if child]
            if not counted:
                tally.answer_leaves = given
                del tally.verdicts[noted:]
                return None
            if answer is not ABSENT and type(answer) is not type(target):
                tally.answer_leaves += self._leaves(answer, label, path)
                tally.verdicts.insert(noted, Verdict(path, "wrong_type", type(target)(), answer))
            elif not answer and tally.answer_leaves == given:
                tally.answer_leaves += 1
            outcome = fits and all(child[0] for child in counted), fits and all(child[1] for child in counted)
        tally.fields += 1
        tally.matched += outcome[0]
        tally.matched_exactly += outcome[1]
        return outcome

    def _rule(self, label: JSON, path: str) -> tuple[JSON, bool]:
        """Return the label, or the task's comparison in its place, and whether a list here is unordered."""
        rule = self.rules.get(general_path(path), NO_RULE)
        if rule.comparison is not None:
            label = "ignore" if rule.comparison.ignore else rule.comparison
        return label, rule.unordered

    def _leaf(self, target: JSON, answer: JSON, label: JSON, path: str) -> tuple[bool, bool]:
        tally = self.tally
        tally.target_leaves += 1
        if answer is ABSENT:
            tally.verdicts.append(Verdict(path, "missing", target))
            return False, False
        tally.answer_leaves += self._leaves(answer, label, path) if isinstance(answer, _CONTAINERS) else 1
        if compare.exact(target, answer):
            verdict = Verdict(path, "match", target, answer)
        elif label and compare.close(target, answer, _comparison(label)):
            verdict = Verdict(path, "close", target, answer)
        elif compare.same_type(target, answer):
            verdict = Verdict(path, "wrong_value", target, answer)
        elif answer is None or target is None:
            verdict = Verdict(path, "missing" if answer is None else "wrong_value", target, answer)
        else:
            verdict = Verdict(path, "wrong_type", target, answer)
        tally.verdicts.append(verdict)
        matched = verdict.verdict in ("match", "close")
        tally.matched_leaves += matched
        return matched, verdict.verdict == "match"

    def _object(self, target: JSON, answer: JSON, label: JSON, path: str) -> list[tuple[bool, bool] | None]:
        children = []
        for key, value in target.items():
            if_left_out = None if value is None else ABSENT  # A key that is left out matches a null.
            given = ABSENT if answer is None else answer.get(key, if_left_out)
            children.append(self.node(value, given, label and label_beneath(label, key), child_path(path, key)))
        for key, value in (answer or {}).items():
            if key not in target and value is not None:
                self._invented(value, label_beneath(label, key), child_path(path, key))
        return children

    def _list(
        self, target: JSON, answer: JSON, label: JSON, path: str, unordered: bool
    ) -> list[tuple[bool, bool] | None]:
        if unordered and answer:
            partner = self._assignment(target, answer, label, path)
        else:
            partner = {index: index for index in range(min(len(target), len(answer)))}
        children = []
        for i, item in enumerate(target):
            noted, taken = len(self.tally.verdicts), partner.get(i)
            children.append(
                self.node(item, ABSENT if taken is None else answer[taken], label_beneath(label, i), item_path(path, i))
            )
            if taken is not None and taken != i:
                self._moved(noted, item_path(path, i), item_path(path, taken))
        if len(answer) > len(partner):
            for index, taken in enumerate(sorted(set(range(len(answer))) - set(partner.values())), len(target)):
                noted = len(self.tally.verdicts)
                self._invented(answer[taken], label_beneath(label, index), item_path(path, index))
                if taken != index:
                    self._moved(noted, item_path(path, index), item_path(path, taken))
        return children

    def _moved(self, first: int, path: str, answer_path: str) -> None:
        """The verdicts from `first` on are about an item that stands elsewhere in the answer."""
        verdicts = self.tally.verdicts
        for index in range(first, len(verdicts)):
            verdict = verdicts[index]
            within_item = verdict.details.get("answer_path", verdict.path)[len(path) :]
            verdicts[index] = Verdict(*verdict, details={"answer_path": answer_path + within_item})

    def _assignment(self, target: JSON, answer: JSON, label: JSON, path: str) -> dict[int, int]:
        from msop_harness.scoring.pairing.for_structure import Field, partners

        def described(value: JSON, label: JSON, path: str) -> Field:
            label, unordered = self._rule(label, path)
            comparison = _comparison(label)
            if label == "ignore" or not (value and isinstance(value, dict | list)):
                return Field(value, comparison, unordered, {}, int(label != "ignore"))
            children = {
                key: described(
                    value[key],
                    label_beneath(label, key),
                    child_path(path, key) if isinstance(key, str) else item_path(path, ""),
                )
                for key in (value if isinstance(value, dict) else range(len(value)))
            }
            count = sum(child.count for child in children.values())
            if count == 0:
                return Field(value, comparison, unordered, {}, 0)
            return Field(value, comparison, unordered, children, count + 1)

        return partners(
            [described(item, label_beneath(label, i), item_path(path, "")) for i, item in enumerate(target)], answer
        )

    def _invented(self, value: JSON, label: JSON, path: str) -> None:
        if count := self._leaves(value, label, path):
            self.tally.answer_leaves += count
            self.tally.verdicts.append(Verdict(path, "invented", None, value))

    def _leaves(self, value: JSON, label: JSON, path: str) -> int:
        """Count the leaves of a part of the answer that has no counterpart beneath it in the target."""
        if self.rules:
            label, _ = self._rule(label, path)
        if label == "ignore":
            return 0
        if value and isinstance(value, dict):
            given = ((key, item) for key, item in value.items() if item is not None)
            return sum(self._leaves(item, label_beneath(label, key), child_path(path, key)) for key, item in given)
        if value and isinstance(value, list):
            return sum(self._leaves(item, label_beneath(label, i), item_path(path, i)) for i, item in enumerate(value))
        return 1


def _comparison(label: JSON) -> Comparison:
    if isinstance(label, Comparison):
        return label
    return _FUZZY if label == "fuzzy" else _EXACT
