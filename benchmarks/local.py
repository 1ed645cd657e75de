"""What the scripts on local models share: their flags, and the requests that every contender is given."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from measure import ROOT

import msop_harness
from msop_harness.api import Generation, Request

os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["VLLM_NO_USAGE_STATS"] = "1"
WHITE_SPACE = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}
"""The other side needs our rule on white space too, if it is to write the same answers."""


def parser(description: str) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = flags.add_argument
    add("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct", help="a hub id or a folder")
    add("--device", default="cpu", help="cpu, cuda or mps; vLLM uses the one that it was built for")
    add("--dtype", default="float32", help="bfloat16 on a GPU")
    add("--image-size", type=int, default=512, help="the longest edge")
    add("--max-tokens", type=int, default=128, help="for each answer")
    add("--data", type=Path, default=ROOT.parent / "shared/data/real/receipts", help="samples.jsonl and schema.json")
    add("--limit", type=int, default=24, help="samples")
    add("--side", help=argparse.SUPPRESS)
    return flags


def write_task(folder: Path, flags: argparse.Namespace) -> Path:
    data = flags.data.resolve()
    task = {"task": "local", "dataset": {"path": str(data / "samples.jsonl")}, "schema": str(data / "schema.json")}
    (path := folder / "task.yaml").write_text(json.dumps(task | {"generation": {"max_tokens": flags.max_tokens}}))
    return path


def requests(folder: Path, flags: argparse.Namespace) -> Iterator[Request]:
    """Yield each sample's request twice: free, and then constrained."""
    task = msop_harness.load_task(write_task(folder, flags))
    for sample in islice(task.samples(), flags.limit):
        request = replace(task.prompt(sample), generation=Generation(max_tokens=flags.max_tokens))
        yield from (request, replace(request, schema=sample.schema))


def in_a_process(side: str) -> dict:
    """Run this script again for one side, which prints its result as its last line of JSON."""
    output = subprocess.run([sys.executable, *sys.argv, "--side", side], stdout=subprocess.PIPE, check=True).stdout
    return json.loads([line for line in output.splitlines() if line.startswith(b"{")][-1])


def agreement(a: list[str], b: list[str]) -> str:
    return f"{sum(x.strip() == y.strip() for x, y in zip(a, b, strict=True))} of {len(a)} answers are the same"
