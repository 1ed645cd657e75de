"""By simulation: how often `--until` names a wrong winner, and what share of a full run it asks."""

import argparse

import numpy as np

from msop_harness.analysis.statistics.stopping import SuccessiveElimination, round_ends

SAMPLES = 36_571


def documents(random: np.random.Generator, shares: list[float]) -> list[np.ndarray]:
    """Right or wrong. On 40% of the samples the rows answer independently, so two disagree on about a fifth."""
    is_open, common = random.random(SAMPLES) < 0.4, random.random(SAMPLES) < 0.7
    rights = (np.where(is_open, random.random(SAMPLES) < 0.5 + share / 0.4, common) for share in shares)
    return [np.stack([right, np.ones(SAMPLES)], axis=1) for right in rights]


def fields(random: np.random.Generator, shares: list[float]) -> list[np.ndarray]:
    """1 to 2,000 fields. A tenth of each row's answers fail whole, and the rest by the document's difficulty."""
    total, skill = np.clip(random.lognormal(3, 1, SAMPLES), 1, 2000).astype(int), 0.1 + 0.8 * random.beta(3, 2, SAMPLES)
    rights = (random.binomial(total, skill + share / 0.9) * (random.random(SAMPLES) > 0.1) for share in shares)
    return [np.stack([right, total], axis=1).astype(float) for right in rights]


def trial(rows: list[np.ndarray]) -> tuple[str | None, list[int], float]:
    elimination, asked, before = SuccessiveElimination(list(range(len(rows))), margin=0.02), 0, 0
    for end in round_ends(SAMPLES, 1.15):
        asked, before = asked + (end - before) * len(elimination.rows), end
        if outcome := elimination.decide({number: rows[number][:end] for number in elimination.rows}):
            break
    return outcome, elimination.rows, asked / SAMPLES / len(rows)


def main(trials: int) -> None:
    print("| a sample is | rows | wrong winner | a best row dropped | share asked, median |")
    print("| --- | --- | ---: | ---: | ---: |")
    for draw in (documents, fields):
        for name, shares in {
            "2 equal": [0, 0], "2, 1 point apart": [0.005, -0.005], "2, 5 points apart": [0.025, -0.025],
            "6 equal": [0] * 6, "6, 1 point apart each": [0.025 - n / 100 for n in range(6)],
        }.items():  # fmt: skip
            random, best = np.random.default_rng(0), {n for n, share in enumerate(shares) if share == max(shares)}
            outcomes = [trial(draw(random, shares)) for _ in range(trials)]
            wrong = np.mean([outcome == "decided" and set(left) != best for outcome, left, _ in outcomes])
            dropped = np.mean([not best <= set(left) for _, left, _ in outcomes])
            asked = np.median([share for *_, share in outcomes])
            print(f"| {draw.__name__} | {name} | {wrong:.1%} | {dropped:.1%} | {asked:.1%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    main(parser.parse_args().trials)
