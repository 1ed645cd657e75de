"""Reading, validating and matching an answer, against `jsonschema.validate` alone on the parsed answer.

Each answer is a sample's target in a fenced block. Every other one is the next sample's, so it is mostly wrong.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jsonschema
from measure import ROOT

import msop_harness

DATA = ROOT.parent / "shared/data/real"
RUNS = {
    "structure (target: 10 times)": ["structure"],
    "extraction and structure, the default": ["extraction", "structure"],
}


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    for _ in range(5):
        work()
    return (time.process_time() - began) / 5


def measure(data: Path, folder: Path, metrics: list[str]) -> str:
    document = {"task": "t", "dataset": {"path": str(data / "samples.jsonl")}, "schema": str(data / "schema.json")}
    path = folder / "task.yaml"
    path.write_text(json.dumps(document | {"metrics": metrics}))
    task = msop_harness.load_task(path)
    samples = list(task.samples())
    values = [samples[(n + n % 2) % len(samples)].targets[0] for n in range(len(samples))]
    pairs = [(sample, f"```json\n{json.dumps(value)}\n```") for sample, value in zip(samples, values, strict=True)]
    rounds = [
        (
            seconds(lambda: [task.score(*pair) for pair in pairs]),
            seconds(lambda: [jsonschema.validate(value, samples[0].schema) for value in values]),
        )
        for _ in range(5)
    ]
    ours, theirs = (1e6 * min(side) / len(pairs) for side in zip(*rounds, strict=True))
    return f"{data.name}: {ours:.0f} against {theirs:.0f} microseconds, {theirs / ours:.1f} times as fast"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for title, metrics in RUNS.items():
            print(title)
            for schema in sorted(DATA.glob("*/schema.json")):
                print(measure(schema.parent, Path(scratch), metrics), flush=True)
