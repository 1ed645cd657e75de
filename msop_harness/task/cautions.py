"""Find what makes a task's scores mislead, although each of its samples can be asked and scored."""

from collections import Counter
from collections.abc import Collection, Iterator

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT, child_path, item_path
from msop_harness.core.sample import Sample
from msop_harness.schemas import compiled
from msop_harness.schemas.fields import Field, root_field
from msop_harness.scoring.values.labels import RULES_KEY, label_beneath

_MOST_KEYS = 5
_FEW_SHARE, _FEW_SAMPLES = 0.1, 2
Kind = tuple[str, str]
"""It has the sort of caution, and the path or the role that it is about."""


class Cautions:
    """Collects cautions. Each is said once, with the first sample that has it and the number of those that do.

    One that holds for a few odd samples, as in most public data sets, is a warning. One that holds for more shifts the
    whole score, and is a fault.
    """

    def __init__(self, *, own_prompt: bool = False, ignored: Collection[str] = (), is_benchmark: bool = False) -> None:
        """With `own_prompt`, a template may tell samples apart by their metadata.

        `ignored` holds the paths that the task does not score. A benchmark's data is not its user's to mend, and its
        published scores have the same flaws, so it gets only warnings.
        """
        self._own_prompt = own_prompt
        self._ignored = ignored
        self._is_benchmark = is_benchmark
        self._samples = 0
        self._counts: Counter[Kind] = Counter()
        self._first: dict[Kind, str] = {}
        self._asked: dict[int, int] = {}

    def add(self, sample: Sample) -> None:
        place = sample.place or f"sample {sample.id!r}"
        schema = compiled(sample.schema)
        root = root_field(schema)
        self._samples += 1
        own_rules = sample.labels.get(RULES_KEY) if isinstance(sample.labels, dict) else None
        ignored = {*self._ignored, *ignored_by(own_rules)}
        unnamed = [path for target in sample.targets for path in _unnamed(target, root, sample.labels, ROOT)]
        for path in dict.fromkeys(unnamed):
            if path.startswith(tuple(f"{each}{mark}" for each in ignored for mark in ".[")) or path in ignored:
                continue
            self._note(
                ("key", path),
                f"{place}: the target has {path!r}, which the schema lacks, so no model is asked for it. "
                "Add it to the schema, take it out of the target, or give it the rule `ignore`.",
            )
        for role in ("text", "instruction") if sample.images else ():
            words = getattr(sample, role)
            if words and any(_is_answer(words, target, sample.labels, ignored) for target in sample.targets):
                self._note(
                    ("shown", role),
                    f"{place}: its `{role}`, which the model is shown, is also in the target. "
                    f"Set columns: {{{role}: null}}, or give that field the rule `ignore`.",
                )
        if not self._own_prompt and not sample.prompt and all(image.file for image in sample.images):
            asked = hash((schema.digest, sample.text, sample.instruction, *(image.name for image in sample.images)))
            answer = hash(repr(sample.targets))
            if sample.images and self._asked.setdefault(asked, answer) != answer:
                self._note(
                    ("asked", ""),
                    f"{place}: an earlier sample has the same images and words, and another target, so no model can "
                    "get both right. If they are the rows of one list, see `lists` in docs/reference/spreadsheets.md.",
                )

    def _note(self, kind: Kind, message: str) -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, message)

    def warnings(self) -> Iterator[str]:
        return self._messages([kind for kind in self._first if not self._is_fault(kind)])

    def faults(self) -> Iterator[str]:
        return self._messages([kind for kind in self._first if self._is_fault(kind)])

    def _is_fault(self, kind: Kind) -> bool:
        count = self._counts[kind]
        if self._is_benchmark:
            return False
        if kind[0] == "key" and count <= _FEW_SAMPLES:
            return 1 < count == self._samples
        return count > _FEW_SHARE * self._samples

    def _messages(self, kinds: list[Kind]) -> Iterator[str]:
        keys = [kind for kind in kinds if kind[0] == "key"]
        for kind in (*keys[:_MOST_KEYS], *(kind for kind in kinds if kind[0] != "key")):
            count = self._counts[kind]
            yield f"{self._first[kind]} That is so for {count:,} samples." if count > 1 else self._first[kind]
        if rest := [path for _, path in keys[_MOST_KEYS:]]:
            more = f" and {len(rest) - 30:,} more" if len(rest) > 30 else ""
            yield f"The schema also lacks {', '.join(rest[:30])}{more}."


def fails_only_by_nulls(sample: Sample) -> bool:
    """Tell whether its targets would fit its schema but for fields that are null, which means "not found"."""
    schema = compiled(sample.schema)
    broken = [each.keyword for target in sample.targets for each in schema.violations(target)]
    left = (each.keyword for target in sample.targets for each in schema.violations(_without_nulls(target)))
    return bool(broken) and "required" not in broken and set(left) <= {"required"}


def _without_nulls(value: JSON) -> JSON:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def ignored_by(rules: JSON) -> list[str]:
    """List the paths that have the rule `ignore`, among a metric's or a sample's rules."""
    if not isinstance(rules, dict):
        return []
    return [path for path, rule in rules.items() if "ignore" in (rule if isinstance(rule, list) else [rule])]


def _is_answer(words: str, target: JSON, labels: JSON, ignored: Collection[str]) -> bool:
    if not isinstance(target, dict):
        return bool(words == target)
    return any(
        value == words and label_beneath(labels, key) != "ignore" and child_path(ROOT, key) not in ignored
        for key, value in target.items()
    )


def _unnamed(value: JSON, field: Field, labels: JSON, path: str) -> Iterator[str]:
    """Yield the path of each key that holds something to score, and that its object's schema does not list."""
    if labels == "ignore":
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, dict | list):
                own = labels[index] if isinstance(labels, list) and index < len(labels) else None
                yield from _unnamed(item, field.items, own, item_path(path, ""))
    elif isinstance(value, dict) and field.properties:
        for key, item in value.items():
            own = labels.get(key) if isinstance(labels, dict) else None
            if key in field.properties:
                if isinstance(item, dict | list):
                    yield from _unnamed(item, field.properties[key], own, child_path(path, key))
            elif item not in (None, "", [], {}) and own != "ignore" and not field.asks_for(key):
                yield child_path(path, key)
