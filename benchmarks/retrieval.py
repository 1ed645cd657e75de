"""The index of `rag` at mSOP-765k's size, through the strategy's own search, with an embedder that draws its vectors.

3,200 clusters stand for the products. Recall is against NumPy in float64, on every 20th query.
"""

import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from msop_harness.api import Sample
from msop_rag.search import Search

TRAIN, QUERIES, WIDTH, K = 728_892, 36_571, 384, 5
CENTRES = np.random.default_rng(0).standard_normal((3200, WIDTH), dtype=np.float32)


def vector(number: int) -> np.ndarray:
    return CENTRES[number % 3200] + np.random.default_rng(number + 1).standard_normal(WIDTH, dtype=np.float32)


class Drawn:
    identity = {"name": "drawn"}  # noqa: RUF012

    def embed(self, items: Sequence[str]) -> np.ndarray:
        return np.stack([vector(int(item)) for item in items])


def samples(numbers: range) -> Iterator[Sample]:
    return (Sample(id=str(n), targets=(), text=str(n), category=str(n % 3200)) for n in numbers)


def exact(queries: range) -> np.ndarray:
    wanted = Drawn().embed([str(n) for n in queries]).astype(float)
    cosines, places = np.empty((len(wanted), 0)), np.empty((len(wanted), 0), dtype=int)
    for first in range(0, TRAIN, 10_000):
        numbers = np.arange(first, min(first + 10_000, TRAIN))
        block = Drawn().embed([str(n) for n in numbers]).astype(float)
        cosines = np.hstack([cosines, wanted @ (block / np.linalg.norm(block, axis=1, keepdims=True)).T])
        places = np.hstack([places, np.tile(numbers, (len(wanted), 1))])
        best = np.argpartition(-cosines, K, axis=1)[:, :K]
        cosines, places = np.take_along_axis(cosines, best, 1), np.take_along_axis(places, best, 1)
    return places


def main(folder: Path) -> None:
    queries = range(TRAIN, TRAIN + QUERIES)
    for what in ("first", "again, from disk"):
        search, began = Search(Drawn(), folder, lambda sample: ""), time.monotonic()
        search.build(samples(range(TRAIN)))
        built = time.monotonic()
        found = dict(search.hits(samples(queries), K))
        searched = time.monotonic()
        print(f"{what}: {TRAIN:,} built in {built - began:.0f} s; {len(found):,} queries in {searched - built:.0f} s")
        del search
    disk = sum(path.stat().st_size for path in folder.rglob("*.*"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"peak memory {peak:.0f} MB (target: under 3,000); {disk / 1e6:.0f} MB on disk", flush=True)
    checked = queries[::20]
    pairs = zip(checked, exact(checked).tolist(), strict=True)
    recall = sum(len({hit.position for hit in found[str(n)]} & set(true)) for n, true in pairs) / (K * len(checked))
    print(f"recall of the {K} nearest on {len(checked):,} queries: {recall:.4f} (target: 0.95)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
