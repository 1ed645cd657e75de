"""A task's match rules for its fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import ConfigDict, Field

from msop_harness.base.errors import InputError
from msop_harness.core.spec import Spec

from .kinds import TEXT, Kind

T = TypeVar("T")


@dataclass(frozen=True)
class Tolerance:
    __pydantic_config__ = ConfigDict(extra="forbid")
    tolerance: Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class Date:
    """The rule gives the order in which to read a date that is all digits and does not start with its year."""

    __pydantic_config__ = ConfigDict(extra="forbid")
    date: Literal["DMY", "MDY"]


@dataclass(frozen=True)
class Weight:
    """The rule says how much each value at or beneath its path counts."""

    __pydantic_config__ = ConfigDict(extra="forbid")
    weight: Annotated[float, Field(ge=0.001, le=1000)]


Rule = Literal["exact", "fuzzy", "ignore", "unordered"] | Tolerance | Date
ExtractionRule = Rule | Literal["ordered", "strict", "amount", "excerpt", "judge"] | Weight


class Comparison(NamedTuple):
    """How the leaves at and beneath a node are compared. A leaf matches if any of these allows it."""

    ignore: bool = False
    strict: bool = False
    fuzzy: bool = False
    """This is the rule `fuzzy` in `structure`, which forgives a small difference in numbers too."""
    typos: bool = False
    """This is the rule `fuzzy` in `extraction`, which wants the same digits."""
    tolerance: float | None = None
    dates: tuple[str, ...] = ()
    excerpt: bool = False
    judge: bool = False
    as_kind: Literal["text", "amount"] | None = None
    """The kind that the rule `exact` or `amount` gives the field, in place of its own."""
    kind: Kind = TEXT
    """In `extraction`, the field's kind once these rules have had their say."""

    @property
    def forgives(self) -> bool:
        """Whether, in `extraction`, a rule may accept a value that is not the same as its target."""
        return self.typos or self.excerpt or bool(self.dates) or self.tolerance is not None

    def of_kind(self, inferred: Kind) -> "Comparison":
        return _with_kind(self, inferred)


@lru_cache(maxsize=1024)
def _with_kind(rule: Comparison, kind: Kind) -> Comparison:
    if rule.strict:
        kind = Kind(strict=True)
    elif rule.dates and rule.as_kind != "amount" and kind.name in ("text", "date"):
        kind = replace(kind, name="date", order=rule.dates[0] if len(set(rule.dates)) == 1 else None)
    elif rule.as_kind:
        kind = replace(kind, name=rule.as_kind)
    return rule._replace(kind=kind)


class FieldRule(NamedTuple):
    """All that the rules say of one path."""

    comparison: Comparison | None = None
    unordered: bool = False
    ordered: bool = False
    weight: float | None = None


NO_RULE = FieldRule()


def field_rule(written: ExtractionRule | Sequence[ExtractionRule]) -> FieldRule:
    rules = written if isinstance(written, list) else [written]
    comparison = Comparison(
        ignore="ignore" in rules,
        strict="strict" in rules,
        fuzzy="fuzzy" in rules,
        tolerance=max((rule.tolerance for rule in rules if isinstance(rule, Tolerance)), default=None),
        dates=tuple(rule.date for rule in rules if isinstance(rule, Date)),
        excerpt="excerpt" in rules,
        judge="judge" in rules,
        as_kind="amount" if "amount" in rules else "text" if "exact" in rules else None,
    )
    weights = [rule.weight for rule in rules if isinstance(rule, Weight)]
    if len(weights) > 1:
        raise ValueError("two weights")
    if "ordered" in rules and "unordered" in rules:
        raise ValueError("both ordered and unordered")
    return FieldRule(
        comparison=comparison if comparison != Comparison() else None,
        unordered="unordered" in rules,
        ordered="ordered" in rules,
        weight=weights[0] if weights else None,
    )


def read_settings(spec: Spec, settings: type[T], rules: str) -> T:
    """A wrong rule's message lists the `rules` that there are."""
    try:
        return spec.read(settings)
    except InputError as error:
        cure = f" A rule is {rules}; or a list of them." if "'rules." in str(error) else ""
        raise InputError(f"{error}{cure}") from None
