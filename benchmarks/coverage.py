"""By simulation: how often intervals hold the true value, and how often p falls under 0.05 with no true effect."""

import numpy as np
from numpy.typing import NDArray

from msop_harness.analysis.statistics.ratios import difference, estimate, paired_p

TRIALS = 2000
Floats = NDArray[np.float64]


def rows(random: np.random.Generator, kind: str, n: int, share: float) -> list[Floats]:
    """Two rows with the true value `share`, and one with 0.9 of it. A sample is as hard in each."""
    skill = random.beta(5 * share, 5 * (1 - share), n)
    total = {
        "right or wrong": np.ones(n, dtype=int),
        "3 to 30 fields": random.integers(3, 31, n),
        "1 to 2,000 fields": np.clip(random.lognormal(3.5, 1, n), 1, 2000).astype(int),
    }[kind]
    return [np.column_stack([random.binomial(total, skill * scale), total]).astype(float) for scale in (1, 1, 0.9)]


def main() -> None:
    random = np.random.default_rng(0)
    print("| a sample is | samples | true value | interval covers | difference's covers | p < 0.05, no effect |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for kind in ("right or wrong", "3 to 30 fields", "1 to 2,000 fields"):
        for n, share in ((24, 0.6), (200, 0.6), (200, 0.95), (1751, 0.6)):
            outcomes = []
            for _ in range(TRIALS):
                a, b, worse = rows(random, kind, n, share)
                (_, low, high), (_, least, most) = estimate(a), difference(a, worse)
                outcomes.append((low <= share <= high, least <= -0.1 * share <= most, paired_p(a, b) < 0.05))
            print(f"| {kind} | {n} | {share} |", *(f"{mean:.1%} |" for mean in np.mean(outcomes, axis=0)), flush=True)


if __name__ == "__main__":
    main()
