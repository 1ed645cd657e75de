"""Exact search by one matrix product for each block of vectors."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Nearest:
    """This holds each query's `k` best so far, best first. Of equals, the earliest wins. Position -1 is none."""

    def __init__(self, queries: Vectors, k: int) -> None:
        self._queries = queries
        self._k = k
        self.cosines = np.full((len(queries), k), -np.inf, dtype=np.float32)
        self.positions = np.full((len(queries), k), -1, dtype=np.int64)

    def add(self, block: Vectors, first: int) -> None:
        """`first` is the position of the block's first vector. One of zeros has nothing to compare, and is no hit."""
        if block.shape[1] != self._queries.shape[1]:  # A batch with nothing to compare has one dimension.
            return
        product = self._queries @ block.T
        # After a few blocks, most queries gain nothing from one. `fmax` passes over what is not a number.
        gaining = np.flatnonzero(np.fmax.reduce(product, axis=1) > self.cosines[:, -1])
        product = product[gaining]
        better = (product > self.cosines[gaining, -1:]) & (product != 0)
        if np.count_nonzero(better) > 8 * self._k * len(gaining):
            better &= product >= np.partition(np.where(better, product, -np.inf), -self._k)[:, [-self._k]]
        rows, columns = np.divmod(np.flatnonzero(better), len(block))
        owners = np.concatenate([np.repeat(np.arange(len(gaining)), self._k), rows])
        cosines = np.concatenate([self.cosines[gaining].ravel(), product[rows, columns]])
        positions = np.concatenate([self.positions[gaining].ravel(), columns + first])
        order = np.lexsort((-cosines, owners))
        kept = order[np.searchsorted(owners[order], np.arange(len(gaining)))[:, None] + np.arange(self._k)]
        self.cosines[gaining], self.positions[gaining] = cosines[kept], positions[kept]
