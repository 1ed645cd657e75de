"""Thresholds on confidence, and suspect labels."""

import json

import numpy as np
import pytest
from scipy import stats

import msop_harness
from msop_harness.analysis.thresholds import GRID, acceptance, auroc
from support.workspace import write_lines


def test_the_threshold_is_the_lowest_that_an_exact_bound_shows():
    random = np.random.default_rng(0)
    confidence = random.random(3000)
    right = random.random(3000) < confidence**0.2
    right[confidence.argmax()] = False

    def is_shown(threshold):
        own = right[confidence >= threshold]
        test = len(own) and stats.binomtest(int((~own).sum()), len(own), alternative="less")
        return test and test.proportion_ci(1 - 0.05 / len(GRID)).high <= 0.05

    found = acceptance(confidence, right, 0.05)
    assert found.threshold == min(filter(is_shown, GRID))
    assert found.accepted == (confidence >= found.threshold).mean()
    pairs = right.sum() * (~right).sum()
    assert found.auroc == pytest.approx(stats.mannwhitneyu(confidence[right], confidence[~right]).statistic / pairs)


def test_too_few_samples_say_how_many_are_needed():
    needed = acceptance(np.ones(20), np.ones(20, bool), 0.05).needed
    assert [acceptance(np.ones(n), np.ones(n, bool), 0.05).threshold for n in (needed - 4, needed)] == [None, 0]
    assert acceptance(np.ones(20), np.arange(20) < 15, 0.05).needed is None
    assert auroc(np.ones(4), np.arange(4) < 2) == 0.5


def test_by_confidence_gives_documents_and_each_field(work):
    task = work.task(
        [{"id": n, "text": "-", "target": {"a": 1, "b": 2}} for n in range(200)], schema={"type": "object"}
    )
    lines = [
        {
            "id": n,
            "generation": {"a": 1, "b": 2 if n >= 40 else 0},
            "confidence": {"a": 0.9, "b": 0.8 if n >= 40 else 0.3},
        }
        for n in range(200)
    ]
    folder = work.written("score", "--tasks", task, "--predictions", write_lines("p.jsonl", lines)).folder
    found = msop_harness.load_results(folder).document["results"][0]["confidence"]
    assert (found["auroc"], found["threshold"], found["accepted"]) == (1, 0.32, 0.8)
    assert [found["paths"][path]["accepted"] for path in "ab"] == [1, 0.8]
    assert "80.0% of documents have a confidence of 0.32" in work.cli("report", folder, "--by", "confidence").words
    assert "too few" in work.cli("report", folder, "--by", "confidence", "--max-error", 0.01).words
    assert ",b,200," in work.cli("report", folder, "--by", "confidence", "--format", "csv").out
    assert "logprobs=true" in work.cli("report", work.score(task, {0: "{}"}).folder, "--by", "confidence").err


def test_suspects_need_different_models_that_agree(work, mock):
    def script(text):
        n, model = int(text.partition("sample ")[2][0]), json.loads(text)["model"]
        return json.dumps(
            {
                "n": {0: {"a": 7, "b": 7.0, "c": 0}, 1: dict.fromkeys("abc", 9), 2: {"a": 5, "b": 6}}.get(n, {}).get(
                    model, n
                )
            }
        )

    mock.script = script
    models = [mock.model.replace(":m,", f":{name},") for name in "abc"]
    one = work.run(
        work.task(4), models[0], "--model", models[0] + ",name=twin,temperature=1", "--decoding", "free,json"
    )
    assert work.cli("report", one.folder, "--suspects").status == 2
    others = work.run("t.yaml", models[1], "--model", models[2])
    found = json.loads(work.cli("report", one.folder, others.folder, "--suspects", "--format", "json").out)["suspects"]
    assert [(each["id"], each["path"], each["target"], each["answer"], each["models"]) for each in found] == [
        ("s1", "n", 1, 9, ["openai:a", "openai:b", "openai:c"]), ("s0", "n", 0, 7, ["openai:a", "openai:b"]),
    ]  # fmt: skip
    assert "t s0 n 0 7 2 to 1" in work.cli("report", one.folder, others.folder, "--suspects").words
