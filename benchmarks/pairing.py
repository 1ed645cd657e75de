"""The CPU time and memory that it takes to score a shuffled table of 5 fields, with a tenth of its cells wrong.

`--stickler PYTHON` names an interpreter that has stickler-eval, to time it on the same table of 200 rows.
Each measurement is a process of its own, and is timed after its imports and one small table.
"""

import argparse
import datetime
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

METRICS = {
    "extraction": "extraction",
    "extraction, loose": {"extraction": {"rules": {"rows[].name": "fuzzy", "rows[].price": {"tolerance": 0.01}}}},
    "structure, unordered": {"structure": {"rules": {"rows": "unordered"}}},
    "anls_star": "anls_star",
}
RESPELT = "extraction, with dates and amounts in other spellings"
METRICS[RESPELT] = "extraction"
VOTE = "a vote of three"
LONGEST_ANSWER = 1_990_000


def table(size: int, rng: random.Random) -> list[dict]:
    def word() -> str:
        return "".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(4, 8)))

    return [
        {
            "code": f"{word()[:2].upper()}-{rng.randrange(10**5)}",
            "name": f"{word()} {word()}",
            "unit": rng.choice(["kg", "box", "each"]),
            "quantity": rng.randint(1, 20),
            "price": rng.randrange(10**5) / 100,
        }
        for _ in range(size)
    ]


def documents(size: int, flood: bool = False, seed: int = 0) -> tuple[dict, dict]:
    """With `flood`, invented rows fill the answer to nearly the longest text that is read."""
    rng = random.Random(size + seed)
    rows = table(size, rng)
    answer = [dict(row) for row in rows]
    for row, key in rng.sample([(each, name) for each in answer for name in each], size // 2):
        row[key] += "zz" if isinstance(row[key], str) else 100
    if flood:
        answer += table(int(0.98 * LONGEST_ANSWER / (len(json.dumps(answer)) / size)) - size, rng)
    return {"rows": rows}, {"rows": rng.sample(answer, len(answer))}


def respelt(target: dict, answer: dict) -> tuple[dict, dict]:
    """Two of the five fields become a date and an amount, which the answer spells in its own way."""

    def spelt(row: dict, day: str, amount: str) -> dict:
        date = datetime.date(2000, 1, 1) + datetime.timedelta(zlib.crc32(row["code"].encode()) % 9000)
        return row | {"unit": date.strftime(day), "price": amount.format(row["price"])}

    wanted = [spelt(row, "%d/%m/%Y", "RM{:,.2f}") for row in target["rows"]]
    return {"rows": wanted}, {"rows": [spelt(row, "%B %d, %Y", "{}") for row in answer["rows"]]}


def ours(name: str, target: dict, answer: dict) -> Callable[[], object]:
    import msop_harness

    if name == RESPELT:
        target, answer = respelt(target, answer)
    with tempfile.TemporaryDirectory() as scratch:
        task = {"task": "t", "dataset": {"path": "t.jsonl"}, "schema": {"type": "object"}, "metrics": [METRICS[name]]}
        Path(scratch, "t.jsonl").write_text(json.dumps({"id": "s", "text": "-", "target": target}))
        Path(scratch, "t.yaml").write_text(json.dumps(task))
        loaded = msop_harness.load_task(Path(scratch, "t.yaml"))
        sample, text = next(loaded.samples()), json.dumps(answer)
    loaded = replace(loaded, source=SimpleNamespace(samples=lambda: [sample]))  # Settling the kinds is timed too.

    def score() -> object:
        counts = loaded.score(sample, text)
        figure = next(each for each in ("value_recall", "field_precision", "anls_star") if each in counts)
        return f"{figure} {counts[figure][0] / counts[figure][1]:.3f}"

    return score


def vote(name: str, target: dict, answer: dict) -> Callable[[], object]:
    from msop_strategies.majority import majority

    return lambda: f"{len(majority([answer, target, target], 3)[0]['rows'])} rows kept"


def stickler(name: str, target: dict, answer: dict) -> Callable[[], object]:
    from stickler import ComparableField, ExactComparator, NumericComparator, StructuredModel

    class Row(StructuredModel):
        code: str = ComparableField(comparator=ExactComparator())
        name: str = ComparableField(comparator=ExactComparator())
        unit: str = ComparableField(comparator=ExactComparator())
        quantity: int = ComparableField(comparator=NumericComparator())
        price: float = ComparableField(comparator=NumericComparator())

    class Table(StructuredModel):
        rows: list[Row] = ComparableField()

    truth, given = Table(**target), Table(**answer)
    return lambda: f"overall_score {truth.compare_with(given)['overall_score']:.3f}"


def measure(name: str, size: int, flood: bool) -> tuple[float, float, object]:
    scorer = {"Stickler": stickler, VOTE: vote}.get(name, ours)
    scorer(name, *documents(10))()
    times: list[float] = []
    while len(times) < 7 and sum(times) < 3:
        work = scorer(name, *documents(size, flood, seed=len(times)))  # A new table, so that no cache helps.
        began = time.process_time()
        result = work()
        times.append(time.process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return statistics.median(times), peak, result


def in_own_process(python: str, name: str, size: int, flood: bool = False, theirs: float | None = None) -> float:
    command = [python, __file__, "--one", json.dumps([name, size, flood])]
    seconds, peak, result = json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    )
    ratio = f", {theirs / seconds:.0f} times as fast as Stickler (target: 100)" if theirs else ""
    rows = f"{size:,} rows against the longest answer" if flood else f"{size:,} rows"
    print(f"{name}, {rows}: {seconds:.3f} s of CPU, {peak:.0f} MB, {result}{ratio}", flush=True)
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stickler", metavar="PYTHON")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        print(json.dumps(measure(*json.loads(given.one))))
        sys.exit()
    theirs = in_own_process(given.stickler, "Stickler", 200) if given.stickler else None
    for name in METRICS:
        in_own_process(sys.executable, name, 200, theirs=theirs)
    print("The target for 2,000 rows is under 2 s and 500 MB. 5,000 is the most that a target may have.")
    for size, flood in ((2000, False), (5000, False), (2000, True)):
        for name in METRICS:
            in_own_process(sys.executable, name, size, flood)
    in_own_process(sys.executable, VOTE, 2000)
