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
    """The order in which to read a date that is all digits and does not start with its year."""

    __pydantic_config__ = ConfigDict(extra="forbid")
    date: Literal["DMY", "MDY"]


@dataclass(frozen=True)
class Weight:
    """How much each value beneath counts."""

    __pydantic_config__ = ConfigDict(extra="forbid")
    weight: Annotated[float, Field(ge=0.001, le=1000)]


Rule = Literal["exact", "fuzzy", "ignore", "unordered"] | Tolerance | Date
ExtractionRule = Rule | Literal["ordered", "strict", "excerpt", "judge"] | Weight


class Comparison(NamedTuple):
    """How the leaves at and beneath a node are compared. A leaf matches if any of these allows it."""

    ignore: bool = False
    strict: bool = False
    fuzzy: bool = False
    """As `structure` means it."""
    typos: bool = False
    """`fuzzy` as `extraction` means it."""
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
    if weights[1:] or ("ordered" in rules and "unordered" in rules):
        raise ValueError("two weights" if weights[1:] else "both ordered and unordered")
    compares = "exact" in rules or comparison != Comparison()
    return FieldRule(comparison if compares else None, "unordered" in rules, "ordered" in rules, *weights)


def read_settings(spec: Spec, settings: type[T], rules: str) -> T:
    """A wrong rule's message lists the `rules` that there are."""
    try:
        return spec.read(settings)
    except InputError as error:
        cure = f" A rule is {rules}; or a list of them." if "'rules." in str(error) else ""
        raise InputError(f"{error}{cure}") from None
