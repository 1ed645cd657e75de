"""Pair the items of a list for `extraction`: for the most matched weight, then the most right rows."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from msop_harness.scoring.values.rules import Comparison
from msop_harness.scoring.values.value_tree import Node

from .assignment import Matrix, add_at, best_pairs, best_totals, by_key, grouped
from .match_tables import extraction_table

_RIVALS = 1000
"""At most this many of the answer's unpaired items may win a place by likeness alone."""
_LIKENESS_CHARACTERS = 128


def partners(targets: Sequence[Node], answers: Sequence[Node]) -> dict[int, int]:
    """Likeness only chooses among the assignments that are equally good, so it changes no figure but a judge's."""
    worth = _Worth(targets, answers)
    pairs = best_pairs(targets, answers, worth.table)
    # Pairs that are wholly right stay. The others are assigned again, and this time likeness breaks the ties.
    found = {i: j for i, j, total in pairs if targets[i].size and total >= worth.of_all(targets[i])}
    rows = [i for i in range(len(targets)) if i not in found]
    columns = [j for i, j, _ in pairs if i not in found]
    columns += sorted(set(range(len(answers))) - {j for _, j, _ in pairs})[:_RIVALS]
    with_likeness = partial(_with_likeness, worth, 1 / (len(rows) + 1))
    rest = best_pairs([targets[i] for i in rows], [answers[j] for j in columns], with_likeness)
    return found | {rows[i]: columns[j] for i, j, total in rest if total > 0}


class _Worth:
    """Gives each pair a whole number that ranks it by matched weight, then right rows, then values that labels excuse.

    Each of those three is worth more than all that can be had of the next.
    """

    def __init__(self, targets: Sequence[Node], answers: Sequence[Node]) -> None:
        nodes = list(targets)
        for node in nodes:  # The list grows while it is read.
            nodes += node.children.values()
        excuses = any(node.shape == "ignored" for node in nodes)
        self._row = 1 + (sum(answer.size for answer in answers) if excuses else 0)
        # The weights are scaled to the smallest whole numbers that have the same ratios.
        weights = {each: Fraction(f"{each:.9g}") for each in {node.weight for node in nodes if node.shape == "value"}}
        common = math.lcm(*(each.denominator for each in weights.values()))
        least = math.gcd(*(int(each * common) for each in weights.values()))
        unit = self._row * (1 + sum(node.is_row for node in nodes))
        self._value = {weight: float(unit * each * common / least) for weight, each in weights.items()}
        self._all: dict[Node, float] = {}

    def of_all(self, target: Node) -> float:
        """Return the worth of a pair in which all of the target is right."""
        if target.shape == "value":
            return self._value[target.weight]
        if target not in self._all:
            own = self._row if target.is_row else 0
            self._all[target] = own + sum(map(self.of_all, target.children.values()))
        return self._all[target]

    def table(self, targets: Sequence[Node], answers: Sequence[Node]) -> Matrix:
        total = np.zeros((len(targets), len(answers)))
        theirs = grouped(answer.shape for answer in answers)
        for (shape, comparison), rows in grouped((target.shape, target.comparison) for target in targets).items():
            if shape == "ignored":
                total[rows] = [answer.size for answer in answers]
            elif columns := theirs.get(shape):
                ours, given = [targets[i] for i in rows], [answers[j] for j in columns]
                part = self._values(ours, given, comparison) if shape == "value" else self._containers(ours, given)
                if part.shape == total.shape:
                    return part
                add_at(total, rows, columns, part)
        return total

    def _values(self, targets: Sequence[Node], answers: Sequence[Node], rule: Comparison) -> Matrix:
        ours, theirs = [target.value for target in targets], [answer.value for answer in answers]
        return np.where(extraction_table(ours, theirs, rule), self._value[targets[0].weight], 0.0)

    def _containers(self, targets: Sequence[Node], answers: Sequence[Node]) -> Matrix:
        if targets[0].shape == "unordered":
            ours, theirs = ([list(node.children.values()) for node in side] for side in (targets, answers))
            return best_totals(ours, theirs, self.table)
        total = np.zeros((len(targets), len(answers)))
        given = by_key(answer.children.items() for answer in answers)
        for key, (rows, children) in by_key(target.children.items() for target in targets).items():
            if key in given:
                add_at(total, rows, given[key][0], self.table(children, given[key][1]))
        if any(target.is_row for target in targets):
            # A row is right if all its values match, and the answer adds none but those that labels excuse.
            whole = np.array([self.of_all(each) - self._row if each.is_row else np.inf for each in targets])
            i, j = np.nonzero(total >= whole[:, None])
            surplus = np.array([each.size for each in answers])[j] - np.array([each.size for each in targets])[i]
            total[i, j] += self._row * (total[i, j] - whole[i] == surplus)
        return total


def _with_likeness(worth: _Worth, share: float, targets: Sequence[Node], answers: Sequence[Node]) -> Matrix:
    texts = ([node.text[:_LIKENESS_CHARACTERS].casefold() for node in side] for side in (targets, answers))
    likeness = cdist(*texts, scorer=Indel.normalized_similarity, dtype=np.float64)
    shapes = grouped(node.shape for node in answers)
    for shape, rows in grouped(node.shape for node in targets).items():
        alike = np.zeros(len(answers))
        alike[shapes.get(shape, [])] = share / 2
        likeness[rows] = (likeness[rows] + 1) * alike
    return np.asarray(worth.table(targets, answers) + likeness)
