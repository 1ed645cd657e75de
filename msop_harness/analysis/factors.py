"""Find the rows that differ in one factor alone: their decoding, their strategy or their model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from msop_harness.base.errors import InputError, suggestion
from msop_harness.store.comparisons import Factor
from msop_harness.store.naming import strategy_alone
from msop_harness.store.results import Row

FACTORS: tuple[Factor, ...] = get_args(Factor)
_USUAL_BASE = {"decoding": "free", "strategy": "zero_shot"}


def level_of(row: Row, factor: Factor) -> str:
    return strategy_alone(row) if factor == "strategy" else str(getattr(row, factor))


class Planned(NamedTuple):
    """One level of a factor against another, with the indices of each two rows that differ in that alone."""

    factor: Factor
    level: str
    against: str
    matches: list[tuple[int, int]]


@dataclass(frozen=True)
class Question:
    """What `--contrast` and `--against` ask. By default, that is every decoding and strategy against the usual one."""

    factor: Factor | None = None
    against: str | None = None

    @classmethod
    def of(cls, factor: object, against: object) -> "Question":
        if factor is not None and factor not in FACTORS:
            raise InputError(f"--contrast: there is no factor {factor!r}. {suggestion(str(factor), FACTORS)}")
        return cls(next((each for each in FACTORS if each == factor), None), None if against is None else str(against))

    def settled(self, rows: Sequence[Row]) -> "Question":
        """Find the factor that `against` is a level of, and refuse a question that the rows cannot answer."""
        if self == Question():
            return self
        factors = [self.factor] if self.factor else FACTORS
        known = {level_of(row, factor): factor for factor in reversed(factors) for row in rows}
        if self.against is not None and self.against not in known:
            what = self.factor or "decoding, strategy or model"
            raise InputError(f"--against: no row has the {what} {self.against!r}. {suggestion(self.against, known)}")
        question = Question(self.factor or known[str(self.against)], self.against)
        tasks = dict.fromkeys(row.task for row in rows)
        if not any(question.planned([row for row in rows if row.task == task]) for task in tasks):
            raise InputError(
                f"--contrast: no two rows of a task differ in their {question.factor} alone. Add a run that has them."
            )
        return question

    def planned(self, rows: Sequence[Row]) -> list[Planned]:
        """`rows` are those of one task."""
        found = []
        for factor in [self.factor] if self.factor else FACTORS[:2]:
            alike: dict[tuple[str, ...], dict[str, int]] = {}
            for index, row in enumerate(rows):
                others = tuple(level_of(row, other) for other in FACTORS if other != factor)
                alike.setdefault(others, {}).setdefault(level_of(row, factor), index)
            groups = [each for each in alike.values() if len(each) > 1]
            levels = list(dict.fromkeys(level for each in groups for level in each))
            usual = _USUAL_BASE.get(factor, "")
            against = self.against or (usual if usual in levels else next(iter(levels), ""))
            for level in levels:
                matches = [(each[against], each[level]) for each in groups if against in each and level in each]
                if matches and level != against:
                    found.append(Planned(factor, level, against, matches))
        return found
