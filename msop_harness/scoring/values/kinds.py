"""The kinds of value that `extraction` tells apart, and what makes two values of a kind the same."""

from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from msop_harness.base.codec import JSON
from msop_harness.schemas import Schema

from .amounts import NUMBERS, Amount, amount, currencies, decimal
from .dates import WrittenDate, read_date
from .text import normal_form, text_form, visible

_LONGEST = 100
"""No date or amount has more characters."""


class Reading(NamedTuple):
    """What a value means. Two values are the same if their keys are equal and their details do not conflict."""

    key: Hashable
    details: frozenset[str] = frozenset()
    """What counts only if both values have it: the currencies that a sign can stand for, or a time of day."""


def conflict(first: frozenset[str], second: frozenset[str]) -> bool:
    return bool(first and second and first.isdisjoint(second))


@dataclass(frozen=True)
class Kind:
    """How the values of one field are compared. `core/kind.py` has the part of this that is public."""

    name: Literal["text", "date", "amount", "choice"] = "text"
    types: frozenset[str] | None = None
    """The types that the schema allows, of which `number` includes integers. `None` allows any."""
    spelling: str | None = None
    """A schema, as JSON, that says how the schema wants a date or an amount to be spelt in a string."""
    choices: tuple[str | int | float, ...] = ()
    order: str | None = None
    """DMY or MDY, if the targets or a rule settle it."""
    has_times: bool = False
    """Whether the dates are moments, so that their time of day always counts."""
    decimal_mark: str | None = None
    strict: bool = False

    def __str__(self) -> str:
        if self.name == "date":
            order = {"DMY": "day first", "MDY": "month first"}.get(self.order or "", "order of day and month not known")
            return f"date and time, {order}" if self.has_times else f"date, {order}"
        if self.name == "amount" and self.decimal_mark == ",":
            return "amount, with a decimal comma"
        return "text, strict" if self.strict else self.name

    def same(self, first: JSON, second: JSON) -> bool:
        """Whether two strings, numbers or booleans say the same, however each is spelt."""
        a, b = self.read(first), self.read(second)
        return a.key == b.key and not conflict(a.details, b.details)

    def key(self, value: JSON) -> Hashable:
        """Values that are the same have equal keys. Those with equal keys may still differ, as in their currency."""
        return self.read(value).key

    def read(self, value: JSON) -> Reading:
        return self._meaning(value) or Reading(self._text(value))

    def read_answer(self, value: JSON) -> Reading:
        """An answer that lacks the schema's type or spelling equals only an odd target that lacks it too."""
        return self.read(value) if self.admits(value) else self._misfit(value)

    def read_target(self, value: JSON) -> Reading:
        """A target may be written in any way that can be read."""
        if meaning := self._meaning(value, is_target=True):
            return meaning
        return Reading(self._text(value)) if self.admits(value) else self._misfit(value)

    def is_odd(self, target: JSON) -> bool:
        """Whether no answer that the schema allows could match this target."""
        return not (self.admits(target) or self._meaning(target, is_target=True))

    def admits(self, value: JSON) -> bool:
        """Whether the value has the type and the spelling that the schema fixes."""
        if self.types is not None and type_name(value) not in self.types:
            return False
        if self.name == "choice" and not isinstance(value, bool):
            return value in self._exact_choices
        if self.name == "text" or self._spelling is None or not isinstance(value, str):
            return True
        return not self._spelling.violations(value, formats=True)

    def plainly(self, value: JSON) -> str | None:
        """A date or an amount in one spelling, such as `2018-12-25` or `9.5`."""
        meaning = self._meaning(value) if self.name in ("date", "amount") else None
        if not (meaning and isinstance(meaning.key, tuple)):
            return None
        first, *rest = meaning.key
        return " ".join(filter(None, (str(_number_text(first) if isinstance(first, Decimal) else first), *rest)))

    def _meaning(self, value: JSON, *, is_target: bool = False) -> Reading | None:
        """`None` if the value is not of this kind, so that it is compared as text."""
        if self.name == "amount":
            return self._amount(value, is_target)
        if self.name == "date":
            return self._date(value)
        if self.name == "choice":
            return self._choice(value)
        return None

    def _amount(self, value: JSON, is_target: bool) -> Reading | None:
        found = amount_in(value)
        if found is None or found.has_leading_zero:
            return None
        needs_a_number = is_target and self.types is not None and "string" not in self.types
        if found.doubtful_mark == "." and self.decimal_mark is None and not needs_a_number:
            return None
        number, codes = found.under(self.decimal_mark or "."), currencies(found.unit)
        return Reading((number, "" if codes else found.unit), codes)

    def _date(self, value: JSON) -> Reading | None:
        if (found := date_in(value)) is None:
            return None
        # Where the order is unknown, the same digits in the same places are still the same.
        day = found.under(self.order) or f"{found.day_first} or {found.month_first}"
        if self.has_times:
            return Reading((day, found.time))
        return Reading((day,), frozenset([found.time] if found.time else ()))

    def _choice(self, value: JSON) -> Reading | None:
        if isinstance(value, bool):
            return None
        if value in self._exact_choices:
            return Reading(("choice", self._exact_choices[value]))
        if isinstance(value, str) and value.strip() in self._exact_choices:
            return Reading(("choice", self._exact_choices[value.strip()]))
        alike = self._choices_by_text.get(self._text(value), ())
        return Reading(("choice", alike[0])) if len(alike) == 1 else None

    def _text(self, value: JSON) -> Hashable:
        if isinstance(value, str):
            return value if self.strict else text_form(value)
        if type(value) not in NUMBERS:
            return (repr(value),)
        return decimal(value) if self.strict else _number_text(value)

    def _misfit(self, value: JSON) -> Reading:
        return Reading(("misfit", type_name(value), self._text(value)))

    @cached_property
    def _spelling(self) -> Schema | None:
        return None if self.spelling is None else Schema(self.spelling)

    @cached_property
    def _exact_choices(self) -> dict[JSON, int]:
        return {choice: index for index, choice in enumerate(self.choices)}

    @cached_property
    def _choices_by_text(self) -> dict[Hashable, list[int]]:
        found: dict[Hashable, list[int]] = {}
        for choice, index in self._exact_choices.items():
            found.setdefault(self._text(choice), []).append(index)
        return found

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.types, self.spelling, self.choices, self.order, self.decimal_mark))

    def __hash__(self) -> int:
        """Pairing groups every value of a table by its kind, so the hash is kept."""
        return self._hash


TEXT = Kind()


def type_name(value: JSON) -> str:
    if isinstance(value, str):
        return "string"
    return "boolean" if isinstance(value, bool) else "number"


def amount_in(value: JSON) -> Amount | None:
    """Marks that text may have around it, such as a final stop, are forgiven around an amount too."""
    found = amount(value)
    if found is None and isinstance(value, str) and len(value) <= _LONGEST and " " not in value.strip():
        return amount(normal_form(value))
    return found


def date_in(value: JSON) -> WrittenDate | None:
    return read_date(visible(value)) if isinstance(value, str) and len(value) <= _LONGEST else None


def _number_text(number: JSON) -> Hashable:
    """A number as its shortest text, so that it equals a string of the same digits. A huge one stays a number."""
    if type(number) is int:
        return str(number)
    exact = decimal(number)
    if abs(exact.adjusted()) > 4000:
        return exact
    text = f"{exact:f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text
