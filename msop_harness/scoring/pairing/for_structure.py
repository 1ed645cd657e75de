"""Pair the items of an `unordered` list for `structure`: for the most matched fields, then the most exact ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msop_harness.base.codec import JSON
from msop_harness.scoring.values.rules import Comparison

from .assignment import Matrix, add_at, best_pairs, best_totals, by_key, grouped
from .match_tables import close_table, exact_table


@dataclass(frozen=True, slots=True)
class Field:
    """A node of the target, with its rules."""

    value: JSON
    comparison: Comparison
    unordered: bool
    children: dict[str | int, Field]
    """A leaf has none, and nor has a node in which everything is ignored."""
    count: int
    """It holds this many fields, itself included."""

    @property
    def kind(self) -> type | Comparison | None:
        """Fields of one kind are compared together."""
        if self.children:
            return type(self.value)
        return self.comparison if self.count else None


def partners(items: Sequence[Field], answers: Sequence[JSON]) -> dict[int, int]:
    worth = _Worth(matched=sum(item.count for item in items) + 1)
    return {i: j for i, j, _ in best_pairs(items, answers, worth.table)}


@dataclass(frozen=True)
class _Worth:
    matched: int
    """A matched field is worth this much, and 1 more if it is exact."""

    def table(self, fields: Sequence[Field], answers: Sequence[JSON]) -> Matrix:
        total = np.zeros((len(fields), len(answers)))
        kinds = grouped(field.kind for field in fields)
        for kind, rows in kinds.items():
            chosen = [fields[i] for i in rows]
            if isinstance(kind, type):
                if columns := [j for j, answer in enumerate(answers) if type(answer) is kind]:
                    add_at(total, rows, columns, self._containers(chosen, [answers[j] for j in columns]))
            elif kind:
                add_at(total, rows, range(len(answers)), self._leaves(chosen, answers))
        return total

    def _leaves(self, fields: Sequence[Field], answers: Sequence[JSON]) -> Matrix:
        targets = [field.value for field in fields]
        exact = exact_table(targets, answers)
        rule = fields[0].comparison
        if not any(rule):
            return np.where(exact, self.matched + 1.0, 0.0)
        return (exact | close_table(targets, answers, rule)) * float(self.matched) + exact

    def _containers(self, fields: Sequence[Field], answers: Sequence[JSON]) -> Matrix:
        is_list = isinstance(answers[0], list)
        if is_list and fields[0].unordered:
            total = best_totals([list(field.children.values()) for field in fields], answers, self.table)
        else:
            total = np.zeros((len(fields), len(answers)))
            for key, (rows, children) in by_key(field.children.items() for field in fields).items():
                if is_list:
                    columns: Sequence[int] = [j for j, answer in enumerate(answers) if len(answer) > int(key)]
                    given = [answers[j][key] for j in columns]
                else:  # A key left out counts as a null.
                    columns, given = range(len(answers)), [answer.get(key) for answer in answers]
                add_at(total, rows, columns, self.table(children, given))
        # A container is a field too. It matches if all beneath it match, and is exact if all those are.
        beneath = np.array([field.count - 1 for field in fields])[:, None]
        whole = total >= beneath * self.matched
        if is_list:
            whole &= np.equal.outer([len(field.value) for field in fields], list(map(len, answers)))
        i, j = np.nonzero(whole)
        total[i, j] += self.matched + (total[i, j] == beneath[i, 0] * (self.matched + 1))
        return total
