"""The rules that `extraction` takes from a task and from a sample's labels."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import zip_longest

from pydantic import TypeAdapter, ValidationError

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, child_path, item_path, walk_leaves
from msop_harness.base.validation import faults

from .rules import Comparison, ExtractionRule, FieldRule, field_rule

LABELS = ("exact", "fuzzy", "ignore", "strict", "judge")
RULES_KEY = "$rules"
"""Under this key, at the root of its labels, a sample has its own rules by path."""
RULES = (
    "exact, strict, amount, fuzzy, excerpt, judge, ignore, ordered, unordered, {tolerance: 0.01}, {date: DMY}, "
    "{date: MDY} or {weight: 2} (from 0.001 to 1000)"
)
WrittenRules = dict[str, ExtractionRule | list[ExtractionRule]]


class Rules:
    """Combines a task's rules with each sample's. A rule that cannot be followed raises `ValueError`."""

    def __init__(self, written: WrittenRules, *, has_judge: bool, falls_back: bool) -> None:
        self._has_judge, self._falls_back = has_judge, falls_back
        self.of_task = self._read(written)
        self._labelled: dict[str, Comparison] = {}
        self._last: tuple[JSON, Mapping[str, FieldRule]] = None, self.of_task

    def of_sample(self, labels: JSON) -> Mapping[str, FieldRule]:
        """Where both have a rule for a path, what the task's says overrides that part of the sample's."""
        written = labels.get(RULES_KEY) if isinstance(labels, dict) else None
        last_written, rules = self._last  # The samples of one data set mostly have the same rules.
        if written != last_written:
            rules = self._read(_validated(written))
            for path, rule in self.of_task.items():
                own = rules.get(path, rule)
                ordered = rule.ordered or (own.ordered and not rule.unordered)
                weight = own.weight if rule.weight is None else rule.weight
                rules[path] = FieldRule(rule.comparison or own.comparison, ordered=ordered, weight=weight)
            self._last = written, rules
        return rules

    def comparison_at(self, path: str, labels: JSON = None) -> Comparison:
        """The comparison of the nearest rule at or above a path."""
        rules = self.of_sample(labels) if labels else self.of_task
        above = [each for each, rule in rules.items() if rule.comparison and _is_within(path, each)]
        nearest = max(above, key=lambda each: 0 if each == ROOT else len(each), default=None)
        return (nearest and rules[nearest].comparison) or Comparison()

    def of_label(self, label: JSON) -> Comparison:
        """The label `exact` is what a field without a label has, so it leaves the field its kind."""
        if not isinstance(label, str) or label == "exact" or label not in LABELS:
            return Comparison()
        if label not in self._labelled:
            self._labelled[label] = self._usable(field_rule(label).comparison or Comparison(), "a field")  # type: ignore[arg-type]
        return self._labelled[label]

    def check(self, labels: JSON) -> None:
        self.of_sample(labels)
        for label in _words(labels):
            self.of_label(label)

    def _read(self, written: WrittenRules) -> dict[str, FieldRule]:
        rules = {}
        for path, each in written.items():
            try:
                rule = field_rule(each)
            except ValueError as error:
                raise ValueError(f"the rules for {path!r} say {error}. Keep one.") from None
            rules[path] = rule._replace(comparison=rule.comparison and self._usable(rule.comparison, repr(path)))
        return rules

    def _usable(self, rule: Comparison, where: str) -> Comparison:
        """In `extraction`, `fuzzy` forgives only typos, and so does `judge` where there is no model to ask."""
        unjudged = rule.judge and not self._has_judge
        if unjudged and not self._falls_back:
            raise ValueError(
                f"{where} has the rule `judge`, and the metric extraction has no model to ask. Give it the setting "
                "`judge: BACKEND:NAME`, or `without_judge: fuzzy`."
            )
        return rule._replace(fuzzy=False, typos=rule.fuzzy or unjudged, judge=rule.judge and not unjudged)


def _is_within(path: str, outer: str) -> bool:
    return outer in (ROOT, path) or path.startswith((f"{outer}.", f"{outer}["))


def label_faults(labels: JSON) -> Iterator[str]:
    """Yield a message for the first label that no metric knows."""
    for label in _words(labels):
        if label not in LABELS:
            yield f"the label {label!r} is unknown. Use {', '.join(LABELS)} or null."
            return


def _words(labels: JSON) -> Iterator[JSON]:
    if isinstance(labels, dict):
        labels = {key: each for key, each in labels.items() if key != RULES_KEY}
    return (label for _, label in walk_leaves(labels) if label is not None)


def _validated(written: JSON) -> WrittenRules:
    try:
        return _adapter().validate_python({} if written is None else written)
    except ValidationError as error:
        path = faults(error)[0].key(depth=1)
        place = f" for {path!r}" if path else ""
        raise ValueError(
            f"the labels' {RULES_KEY}{place} are wrong. Give each path {RULES}; or a list of them."
        ) from None


@cache
def _adapter() -> TypeAdapter[WrittenRules]:
    return TypeAdapter(WrittenRules)


def label_beneath(label: JSON, key: str | int) -> JSON:
    """A label that is a word holds for everything beneath it."""
    if isinstance(label, dict):
        return label.get(key)
    if isinstance(label, list):
        return label[key] if isinstance(key, int) and key < len(label) else None
    return label


def ignored_paths(target: JSON, label: JSON, path: str = ROOT) -> set[str]:
    """Find the paths that the labels ignore in every item. They are ignored in an answer's surplus items too."""
    if isinstance(label, dict):
        inner = target if isinstance(target, dict) else {}
        parts = [
            ignored_paths(inner.get(key), each, child_path(path, key))
            for key, each in label.items()
            if key != RULES_KEY
        ]
        return set().union(*parts)
    if isinstance(label, list) and label:
        pairs = zip_longest(target if isinstance(target, list) else (), label)
        return set.intersection(*(ignored_paths(item, each, item_path(path, "")) for item, each in pairs))
    return {path} if label == "ignore" else set()
