"""Cache keys and scores as the release dc76afc made them. A change here makes users pay again, or changes a result."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msop_harness
from msop_harness.api import Capabilities, Response, hookimpl
from support import ROOT
from support.simulated import Simulated

PINNED = ROOT / "tests/formats/pinned.json"
STRATEGIES = ["zero_shot", "zero_shot,show_schema=false", "retry,attempts=2", "draft", "vote,n=2,temperature=1"]


class Fixed:
    capabilities = Capabilities(decodings=("free", "json", "tool", "constrained"))

    @hookimpl
    def msop_backends(self):
        return {"fixed": lambda spec, context: self}

    async def generate(self, request):
        return Response('{"unknown": 1}')


def cache_keys():
    msop_harness.run(
        "demo", "fixed:m,seed=3,stop=END,flavour=x", ids=["documents-1"], decoding="free,json,tool,constrained",
        strategies=STRATEGIES, repeats=2, plugins=[Fixed()], cache_dir="keys", progress=False,
    )  # fmt: skip
    with closing(sqlite3.connect(Path("keys/answers.sqlite"))) as cache:
        return [key[:16] for (key,) in cache.execute("SELECT key FROM answers ORDER BY key")]


def scores():
    task = msop_harness.load_task("demo", overrides={"metrics": ["extraction", "structure", "anls_star"]})
    results = msop_harness.run(task, "simulated:0.3", decoding="free,constrained", plugins=[Simulated([task])])
    rows = results.document["results"]
    return [
        {name: [round(each[end], 6) for end in ("value", "low", "high")] for name, each in row["metrics"].items()}
        for row in rows
    ]


def test_cache_keys_are_the_release_s(work):
    assert cache_keys() == json.loads(PINNED.read_text())["keys"]


def test_scores_and_intervals_are_the_release_s(work):
    pinned = json.loads(PINNED.read_text())["scores"]
    assert [{name: row[name] for name in pinned[0]} for row in scores()] == pinned
