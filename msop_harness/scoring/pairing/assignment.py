"""Pair two lists' items for the greatest worth, in memory that does not grow with the answer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from msop_harness.base.errors import InputError
from msop_harness.scoring.values.checks import MAX_ITEMS

T = TypeVar("T")
A = TypeVar("A")
K = TypeVar("K", bound=Hashable)
Matrix: TypeAlias = NDArray[np.float64]
Table: TypeAlias = Callable[[Sequence[T], Sequence[A]], Matrix]
"""A table gives the worth, 0 or more, of each target's pair with each answer."""

CELLS = 2_000_000
"""No table that is asked for has more cells than this."""


def best_pairs(targets: Sequence[T], answers: Sequence[A], table: Table[T, A]) -> list[tuple[int, int, float]]:
    """Return the two indices and the worth of each pair. There are as many as the shorter side has items.

    A long answer comes in parts, and each competes with the winners so far. That loses nothing: an item that is not
    in the best assignment does not get into it by having more rivals.
    """
    if not targets or not answers:
        return []
    if len(targets) > MAX_ITEMS:  # `Task.score` comes here with no review before it.
        raise InputError(
            f"a list of the target has over {MAX_ITEMS:,} items, which is the limit for pairing. Split it."
        )
    step = max(CELLS // len(targets), 1)
    room = min(len(targets) + 2 * step, len(answers))
    costs = np.empty((len(targets), room))
    held = np.empty(0, np.intp)  # For each column of `costs` that is in use, it has the index of the answer.
    for start in range(0, len(answers), step):
        worth = table(targets, answers[start : start + step])
        # Once each target can have a partner, an answer that matches nothing need not be held.
        new = np.arange(worth.shape[1]) if start < len(targets) else np.flatnonzero(worth.any(axis=0))
        if len(held) + len(new) > room:
            winners = np.sort(linear_sum_assignment(costs[:, : len(held)])[1])
            costs[:, : len(winners)], held = costs[:, winners], held[winners]
        if len(new) < worth.shape[1]:
            worth = worth[:, new]
        np.negative(worth, out=costs[:, len(held) : len(held) + len(new)])
        held = np.concatenate([held, new + start])
    rows, columns = linear_sum_assignment(costs[:, : len(held)])
    return list(zip(rows.tolist(), held[columns].tolist(), (-costs[rows, columns]).tolist(), strict=True))


def best_totals(targets: Sequence[Sequence[T]], answers: Sequence[Sequence[A]], table: Table[T, A]) -> Matrix:
    """Find the worth of the best assignment between each of the target's lists and each of the answer's.

    Lists of the same lengths, `p` in the target and `q` in the answer, are solved together.
    """
    totals = np.zeros((len(targets), len(answers)))
    for (p, ours), (q, theirs) in product(grouped(map(len, targets)).items(), grouped(map(len, answers)).items()):
        if p * q > CELLS:
            for i, j in product(ours, theirs):
                totals[i, j] = sum(worth for _, _, worth in best_pairs(targets[i], answers[j], table))
        elif p > 0 and q > 0:
            height = min(len(ours), max(int(CELLS**0.5) // p, 1), CELLS // (p * q))
            for rows, columns in product(_parts(ours, height), _parts(theirs, CELLS // (p * q * height))):
                worth = table(
                    [targets[i][n] for n in range(p) for i in rows], [answers[j][n] for n in range(q) for j in columns]
                )
                blocks = worth.reshape(p, len(rows), q, len(columns)).transpose(0, 2, 1, 3)
                totals[np.ix_(rows, columns)] = _solved(blocks if p <= q else blocks.swapaxes(0, 1))
    return totals


def _solved(blocks: Matrix) -> Matrix:
    """Find the best total of each `blocks[:, :, i, j]`, which is no taller than wide."""
    totals: Matrix = blocks.max(axis=1).sum(axis=0)  # This is right wherever no two rows want the same column.
    has_conflict = ((blocks > 0).sum(axis=0, dtype=np.int16) > 1).any(axis=0)
    if has_conflict.any():
        costs = -blocks.transpose(2, 3, 0, 1)[has_conflict]
        columns = np.array([linear_sum_assignment(block)[1] for block in costs])
        totals[has_conflict] = -np.take_along_axis(costs, columns[:, :, None], axis=2).sum(axis=(1, 2))
    return totals


def _parts(indices: list[int], size: int) -> list[list[int]]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def grouped(keys: Iterable[K]) -> dict[K, list[int]]:
    """Map each key to the indices at which it stands."""
    places = defaultdict(list)
    for index, key in enumerate(keys):
        places[key].append(index)
    return dict(places)


def add_at(total: Matrix, rows: Sequence[int], columns: Sequence[int], part: Matrix) -> None:
    """Add `part` to those rows and columns of `total`. Both must be in ascending order."""
    if part.shape == total.shape:
        total += part
    else:
        total[np.ix_(rows, columns)] += part


def by_key(children: Iterable[Iterable[tuple[K, T]]]) -> dict[K, tuple[list[int], list[T]]]:
    """Map each key to the indices of the parents that have it, and to what they have there."""
    found: dict[K, tuple[list[int], list[T]]] = {}
    for index, pairs in enumerate(children):
        for key, child in pairs:
            if key not in found:
                found[key] = [], []
            parents, values = found[key]
            parents.append(index)
            values.append(child)
    return found
