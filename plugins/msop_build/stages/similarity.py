"""Use the images' vectors to find near-duplicates, to form groups, and to split off train data."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from msop_build.output.folder import digest

Vectors = NDArray[np.float32]
CANDIDATE = 0.85
"""From this cosine on, two images may be copies. Different receipts reach it too, so their content is compared."""
GROUP, GROUP_COSINE = 4, 0.5
_COMPARED = 8


def _cosines(vectors: Vectors) -> Iterator[Vectors]:
    for start in range(0, len(vectors), 256):
        yield from vectors[start : start + 256] @ vectors.T


def duplicates(vectors: Vectors, same: Callable[[int, int], bool]) -> dict[int, int]:
    """Map each image that repeats an earlier, kept one to that one. Images are given by their positions."""
    found: dict[int, int] = {}
    for later, cosines in enumerate(_cosines(vectors)):
        near = [earlier for earlier in np.flatnonzero(cosines[:later] >= CANDIDATE).tolist() if earlier not in found]
        for earlier in sorted(near, key=lambda earlier: -cosines[earlier])[:_COMPARED]:
            if same(earlier, later):
                found[later] = earlier
                break
    return found


def groups(vectors: Vectors) -> Iterator[list[int]]:
    """Group each image in turn with its nearest neighbours that have no group yet."""
    free = np.ones(len(vectors), dtype=bool)
    for first, cosines in enumerate(_cosines(vectors)):
        if free[first]:
            free[first] = False
            near = np.flatnonzero(free & (cosines >= GROUP_COSINE))
            others = near[np.argsort(-cosines[near], kind="stable")[: GROUP - 1]].tolist()
            free[others] = False
            yield [first, *others]


def split(
    names: Sequence[str], vectors: Vectors, share: float, similar: float, seed: int, earlier: Mapping[str, str]
) -> dict[str, str]:
    """Assign each image to `train` or `test`. Images that are `similar`, directly or through others, stay together.

    Samples keep their `earlier` side where they can, and none goes from `train` to `test`.
    """
    owners = np.arange(len(names))
    for cosines in _cosines(vectors):
        if len(linked := np.unique(owners[cosines >= similar])) > 1:
            owners[np.isin(owners, linked)] = linked[0]
    clusters: dict[int, list[str]] = {}
    for name, owner in zip(names, owners.tolist(), strict=True):
        clusters.setdefault(owner, []).append(name)
    sides: dict[str, str] = {}
    fresh = []
    for cluster in clusters.values():
        if known := {earlier[name] for name in cluster if name in earlier}:
            sides |= dict.fromkeys(cluster, "train" if "train" in known else "test")
        else:
            fresh.append(cluster)
    trained, wanted = list(sides.values()).count("train"), share * len(names)
    for cluster in sorted(fresh, key=lambda cluster: (-len(cluster), digest([seed, min(cluster)]))):
        joins = trained + len(cluster) / 2 <= wanted and trained + len(cluster) < len(names)
        if joins:
            trained += len(cluster)
        sides |= dict.fromkeys(cluster, "train" if joins else "test")
    return sides
