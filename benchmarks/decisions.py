"""By simulation: how often a threshold on confidence breaks its promise, and how often the gate errs."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import msop_harness
from msop_harness.analysis.thresholds import acceptance

FIELDS = [f"f{n}" for n in range(20)]


def thresholds(random: np.random.Generator, trials: int) -> None:
    """Confidence is uniform, so the true error above a threshold can be worked out."""
    steps = np.linspace(0, 1, 10_001)
    for name, wrong in (
        ("calibrated", lambda c: 1 - c),
        ("slowly falling", lambda c: 0.07 - 0.04 * c),
        ("just over the limit", lambda c: 0.0505 + 0 * c),
    ):
        for n in (300, 3000, 30_000):
            found = []
            for _ in range(trials):
                confidence = random.random(n)
                found.append(acceptance(confidence, random.random(n) >= wrong(confidence), 0.05).threshold)
            broken = [each is not None and wrong(steps[steps >= each]).mean() > 0.05 for each in found]
            given = np.mean([each is not None for each in found])
            print(f"{name}, {n:,} samples: a threshold in {given:.1%}, broken in {np.mean(broken):.1%}", flush=True)


def gates(random: np.random.Generator, trials: int, folder: Path) -> None:
    """Whole runs of 300 samples. Each field is right 98% of the time, and some documents are harder."""
    target = dict.fromkeys(FIELDS, 1)
    (folder / "s.jsonl").write_text(
        "".join(json.dumps({"id": n, "text": "-", "target": target}) + "\n" for n in range(300))
    )
    task = {"task": "t", "dataset": {"path": "s.jsonl"}, "schema": {"type": "object"}, "metrics": ["extraction"]}
    (folder / "t.yaml").write_text(json.dumps(task))

    def scored(name: str, errors: np.ndarray, **more: Path) -> list[str]:
        right = random.random(errors.shape) >= errors
        lines = ({"id": n, "generation": dict(zip(FIELDS, map(int, row), strict=True))} for n, row in enumerate(right))
        (folder / "p.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return msop_harness.score(folder / "t.yaml", folder / "p.jsonl", output=folder / name, **more).failed_gates

    alarms = caught = 0
    for _ in range(trials):
        errors = np.outer(random.exponential(size=300), np.full(20, 0.02))
        scored("base", errors)
        alarms += bool(scored("same", errors, baseline=folder / "base"))
        errors[:, 7] += 0.13
        caught += any(": f7 is worse" in each for each in scored("worse", errors, baseline=folder / "base"))
    print(f"an unchanged pipeline fails the gate in {alarms} of {trials} trials (target: at most 5%)")
    print(f"a field that falls from 98% to 85% is named in {caught} of {trials} (target: at least 90%)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="of the gate; the thresholds get five times as many")
    count = parser.parse_args().trials
    thresholds(np.random.default_rng(0), 5 * count)
    with tempfile.TemporaryDirectory() as scratch:
        gates(np.random.default_rng(1), count, Path(scratch))
