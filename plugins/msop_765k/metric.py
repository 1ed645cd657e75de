"""The metric `msop`. docs/guides/msop-765k.md says which of its rules are inferred."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from msop_harness.api import JSON, Answer, Sample, Score, Spec

TARGETS = (
    "brand",
    "product_weight",
    "different_types",
    "price",
    "regular_price",
    "relative_discount",
    "absolute_discount",
)
_CUMULATIVE = tuple(f"cumulative_{n}" for n in range(1, len(TARGETS) + 1))


@dataclass(frozen=True)
class _NoSettings:
    pass


class Msop:
    headline = ("all_targets",)
    figures = (*TARGETS, *_CUMULATIVE, *headline, "product_category", "GTINs")

    def __init__(self, spec: Spec) -> None:
        spec.read(_NoSettings)
        self.spec = spec

    def review(self, samples: Iterable[Sample]) -> None:
        for sample in islice(samples, 1):
            if not isinstance(target := sample.targets[0], dict) or not {"brand", "weight_number"} <= target.keys():
                raise self.spec.error("the metric msop needs targets in the shape of mSOP-765k's schema.")

    def score(self, sample: Sample, answer: Answer) -> Score:
        right = _verdicts(answer.value, sample.targets[0]) if answer.parsed and isinstance(answer.value, dict) else {}
        for count, cumulative in enumerate(_CUMULATIVE, 1):
            right[cumulative] = all(right.get(target, False) for target in TARGETS[:count])
        right["all_targets"] = right[_CUMULATIVE[-1]]
        return Score({figure: (int(right.get(figure, False)), 1) for figure in self.figures})


def _verdicts(answer: dict[str, JSON], target: dict[str, JSON]) -> dict[str, bool]:
    def same_amount(key: str) -> bool:
        return _amount(answer.get(key)) == _amount(target.get(key))

    discount = _amount(answer.get("relative_discount"))
    if discount is not None and math.isfinite(discount):
        discount = math.trunc(discount)
    types = answer.get("different_types")
    return {
        "brand": _is_part(answer.get("brand"), target.get("brand")),
        "product_weight": same_amount("weight_number") and answer.get("weight_unit") == target.get("weight_unit"),
        "different_types": ("no" if types is None else types) == (target.get("different_types") or "no"),
        "price": same_amount("price"),
        "regular_price": same_amount("regular_price"),
        "relative_discount": discount == _amount(target.get("relative_discount")),
        "absolute_discount": same_amount("absolute_discount"),
        "product_category": _are_categories(answer.get("product_category"), target.get("product_category")),
        "GTINs": (answer.get("GTINs") or []) == (target.get("GTINs") or []),
    }


def _are_categories(given: JSON, true: list[str] | None) -> bool:
    true_text = ", ".join(true or ())
    if not given:
        return not true_text
    return all(_is_part(each, true_text) for each in (given if isinstance(given, list) else [given]))


def _is_part(given: JSON, true: str | None) -> bool:
    if true is None:
        return given is None
    return isinstance(given, str) and bool(given.strip()) and given.strip() in true


def _amount(value: JSON) -> float | None:
    """A missing value gives `None`. What is no number gives NaN, which equals nothing."""
    if value is None:
        return None
    try:
        return float(value) if type(value) in (int, float, str, Decimal) else math.nan
    except (ValueError, OverflowError):
        return math.nan
