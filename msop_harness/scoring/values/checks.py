"""Find what is wrong with a task's rules or targets, before any model is paid."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from msop_harness.base.codec import JSON
from msop_harness.base.errors import InputError, suggestion
from msop_harness.base.paths import ROOT, child_path, field_path, item_path, walk
from msop_harness.core.sample import Sample
from msop_harness.core.spec import Spec

from .rules import NO_RULE, FieldRule

MAX_ITEMS = 5_000
"""A target's list whose items are paired may have this many."""
MAX_NESTED_ITEMS = 10_000
"""All such lists at one path may have this many items together."""


def with_known_paths(
    samples: Iterable[Sample],
    paths: Collection[str],
    spec: Spec,
    in_schema: Callable[[Sample, str], bool] | None = None,
) -> Iterator[Sample]:
    """Yield the samples, and then raise an error for a misspelt path in a rule, which nobody would notice."""
    unknown, known = set(paths), set[str]()
    for sample in samples:
        if unknown:
            known.update(field_path(steps) for target in sample.targets for steps, _ in walk(target))
            unknown = {path for path in unknown - known if not (in_schema and in_schema(sample, path))}
        yield sample
    if unknown:
        path = min(unknown)
        raise spec.error(f"there is a rule for {path!r}, and no target has that field. {suggestion(path, known)}")


def check_size(sample: Sample, rules: Mapping[str, FieldRule], paired: bool, cure: str) -> None:
    for target in sample.targets:
        if path := oversized_list(target, rules, paired):
            raise InputError(
                f"{sample.place or f'sample {sample.id!r}'}: the target has too many items in {path!r} to pair. "
                f"The limit is {MAX_ITEMS:,} in a list, and {MAX_NESTED_ITEMS:,} in all the lists at one path. "
                f"Split the document, or {cure}."
            )


def oversized_list(value: JSON, rules: Mapping[str, FieldRule], paired: bool) -> str | None:
    """Find the path of a list that is too long to pair, as pairing takes quadratic memory.

    `paired` says whether the items of a list that has no rule are paired.
    """
    totals: Counter[str] = Counter()
    for path, size in _paired_lists(value, ROOT, rules, paired):
        totals[path] += size
        if size > MAX_ITEMS or totals[path] > MAX_NESTED_ITEMS:
            return path
    return None


def _paired_lists(value: JSON, path: str, rules: Mapping[str, FieldRule], paired: bool) -> Iterator[tuple[str, int]]:
    rule = rules.get(path, NO_RULE)
    if not isinstance(value, dict | list) or (rule.comparison and rule.comparison.ignore):
        return
    if isinstance(value, dict):
        children = [(child_path(path, key), item) for key, item in value.items() if isinstance(item, dict | list)]
    else:
        if rule.unordered or (paired and not rule.ordered):
            yield path, len(value)
        children = [(item_path(path, ""), item) for item in value if isinstance(item, dict | list)]
    for beneath, item in children:
        yield from _paired_lists(item, beneath, rules, paired)
