import random
import warnings

import pytest

from msop_harness.scoring.metrics import anls
from support.scoring import scorer

theirs = pytest.importorskip("anls_star").anls_score
score = scorer(anls.AnlsStar)


def ours(*arguments, **options):
    return pytest.approx(score(*arguments, **options).counts["anls_star"][0])


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        ("Hello  World", "hello wolrd"), ("ab", "ax"), ("abc", "axx"), (1.0, 1), (True, "true"), (None, ""), ("", None),
        (None, []), ([], None), ([], []), ({}, {}), ({"a": None}, {}), ({"a": []}, {}), ({"a": 1}, {"a": 1, "b": None}),
        ({"a": 1}, {"a": 1, "b": [1, 2]}), ({"a": [1, 2], "b": 1}, {"a": 1, "b": 1}), (["one", "two"], "twoo"),
        ([[1, 2], [3]], [[3], [2], [9, 9]]), ({"a": None, "b": 1}, {"a": {"c": 1, "d": 2}, "b": 1}), (1e22, 1e22),
    ],
)  # fmt: skip
def test_edge_cases_agree_with_the_authors_package(target, answer):
    with warnings.catch_warnings(action="ignore"):
        assert ours(target, answer) == theirs(target, answer)


@pytest.mark.parametrize("cells", [anls.CELLS, 1])
def test_damaged_documents_agree_with_the_authors_package(monkeypatch, cells):
    monkeypatch.setattr(anls, "CELLS", cells)
    rng = random.Random(0)

    def word():
        return "".join(rng.choices("abcdefgh ", k=8))

    def damaged(value):
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items() if key == "name" or rng.random() < 0.9}
        if isinstance(value, list):
            return [damaged(item) for item in rng.sample(value, max(len(value) - rng.randint(0, 1), 0))]
        return rng.choice([value, value, f"{value}x"])

    for _ in range(60):
        rows = [
            {"name": word(), "n": rng.randrange(999), "tags": [word(), word()][: rng.randint(0, 2)]} for _ in range(4)
        ]
        target = {"shop": word(), "tip": None, "rows": rows}
        answer = damaged(target) | {"till": 4}
        answer.get("rows", []).extend({"name": "zzz", "n": "z"} for _ in range(rng.randint(0, 2)))
        assert ours(target, answer) == theirs(target, answer)


def test_the_best_target_counts_and_no_json_is_zero(work):
    assert ours("one", "twoo", more=["two"]) == theirs(("one", "two"), "twoo")
    result = work.score(work.task(2, metrics=["anls_star"]), {"s0": '{"n": 0}', "s1": "sorry"})
    assert result.value("anls_star") == 0.5
