"""Figures as text, each in its unit."""

from collections.abc import Collection
from dataclasses import dataclass

from msop_harness.store.comparisons import Difference
from msop_harness.store.results import Interval, Result


@dataclass(frozen=True)
class Shown:
    """A number with its interval, both ready to show."""

    value: str
    interval: str = ""
    best: bool = False
    share: bool = False
    numbers: tuple[float, ...] = ()
    """The value and the interval's ends, unrounded."""
    worse: bool = False
    """Whether it is significantly worse than its column's best."""


def unit_of(figure: str, rows: Collection[Result]) -> str:
    """A figure that names no unit is taken for a share only while it is at most 1 in every row."""
    units = {row.scale(figure).unit if figure in row.metrics else "%" for row in rows}
    values = [row.metrics[figure].value or 0 for row in rows if figure in row.metrics]
    return next(iter(sorted(units - {"%"})), "" if figure.startswith("num_") or max(values, default=0) > 1 else "%")


def titled(figure: str, rows: Collection[Result]) -> str:
    """Its name, with what the legend's "percent" does not tell."""
    unit = unit_of(figure, rows)
    remarks = [] if unit == "%" or figure.startswith("num_") else [unit or "number"]
    remarks += ["lower is better"] * any(not row.scale(figure).higher_is_better for row in rows)
    return f"{figure} ({', '.join(remarks)})" if remarks else figure


def shown(found: Interval | None, unit: str = "%", *, sign: str = "") -> Shown:
    if found is None or found.value is None:
        return Shown("n/a")
    numbers = tuple(each for each in (found.value, found.low, found.high) if each is not None)
    value, *ends = (_number(each, unit, sign) for each in numbers)
    return Shown(value, ", ".join(ends), share=unit == "%", numbers=numbers)


def amount(number: float | None, form: str) -> Shown:
    """`form` is a format, or `$`."""
    if number is None:
        return Shown("unknown")
    return Shown(dollars(number) if form == "$" else format(number, form), numbers=(number,))


def points(found: Difference, unit: str) -> str:
    each = change(found, unit)
    return f"{each.value}{' points' * each.share} [{each.interval}]" if each.interval else each.value


def change(found: Difference, unit: str = "%") -> Shown:
    return shown(Interval(value=found.delta, low=found.low, high=found.high), unit, sign="+")


def _number(number: float, unit: str, sign: str) -> str:
    if unit == "%":
        return f"{100 * number:{sign}.1f}"
    return format(number, sign + ("d" if isinstance(number, int) else ".1f" if abs(number) >= 100 else "#.3g"))


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}" if cost >= 0.0001 else "under $0.0001"
