"""A folder in which a test writes tasks and runs the command as a user would."""

import itertools
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL import Image

from msop_harness.cli import main

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    folder: Path | None = None

    @cached_property
    def document(self):
        assert (self.folder / "results.json").exists(), self.err
        return json.loads((self.folder / "results.json").read_bytes())

    @property
    def rows(self):
        return self.document["results"]

    @property
    def lines(self):
        return [json.loads(line) for line in (self.folder / "samples.jsonl").read_bytes().splitlines()]

    @property
    def words(self):
        """Standard output, with its line breaks undone."""
        return " ".join(self.out.split())

    def value(self, figure, row=0):
        return self.rows[row]["metrics"][figure]["value"]


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return str(path)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def ended(process):
    out, err = process.communicate(timeout=300)
    return Outcome(process.returncode, out, err)


class Workspace:
    def __init__(self, path, capsys):
        self.path = path
        self._capsys = capsys
        self._numbers = itertools.count()

    def task(self, samples=3, name="t", **keys):
        """`samples` is a list of rows, or how many to make: the target of `sample 7` is {"n": 7}."""
        if isinstance(samples, int):
            Image.new("RGB", (32, 24), "teal").save(self.path / "a.png")
            samples = [
                {"id": f"s{n}", "image": "a.png", "instruction": f"sample {n}", "target": {"n": n}}
                for n in range(samples)
            ]
        write_lines(self.path / f"{name}.jsonl", samples)
        document = {"task": name, "dataset": {"source": "file", "path": f"{name}.jsonl"}, "schema": SCHEMA}
        document = {
            key: value for key, value in (document | {"metrics": ["structure"]} | keys).items() if value is not None
        }
        (self.path / f"{name}.yaml").write_text(json.dumps(document))
        return f"{name}.yaml"

    def cli(self, *arguments):
        self._capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *self._capsys.readouterr())

    def written(self, *arguments, output=None):
        folder = self.path / (output or f"out{next(self._numbers)}")
        outcome = self.cli(*arguments, "--output", folder)
        outcome.folder = folder
        return outcome

    def run(self, task, model, *more, output=None):
        return self.written("run", "--tasks", task, "--model", model, *more, output=output)

    def score(self, task, generations, *more, name="predictions"):
        lines = [{"id": key, "generation": text} for key, text in generations.items()]
        return self.written("score", "--tasks", task, "--predictions", write_lines(f"{name}.jsonl", lines), *more)

    def at_hub(self, hosts, *arguments):
        """A process that takes `hosts` for the hub, which is fixed when its client is imported."""
        return self.spawn(*arguments, env=os.environ | {"HF_ENDPOINT": hosts.url, "HF_HOME": str(self.path / "hf")})

    def spawn(self, *arguments, **options):
        command = [sys.executable, "-m", "msop_harness", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", **options)
