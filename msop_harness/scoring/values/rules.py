"""A task's match rules for its fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import ConfigDict, Field

from msop_harness.base.errors import InputError
from msop_harness.core.spec import Spec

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
ExtractionRule = Rule | Literal["ordered", "strict", "excerpt", "judge"] | Weight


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
    )
    weights = [rule.weight for rule in rules if isinstance(rule, Weight)]
    if len(weights) > 1:
        raise ValueError("two weights")
    if "ordered" in rules and "unordered" in rules:
        raise ValueError("both ordered and unordered")
    compares = "exact" in rules or comparison != Comparison()
    return FieldRule(
        comparison=comparison if compares else None,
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
