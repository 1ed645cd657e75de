"""Contrasts: does a decoding or a strategy help, by how much, and where?"""

import json
import re

import numpy as np
import pytest
from scipy import stats

import msop_harness
from msop_harness.api import Capabilities, InputError, Response, hookimpl
from support.workspace import SCHEMA

DEEP = SCHEMA | {"properties": SCHEMA["properties"] | {"more": {"type": "object", "properties": {"x": SCHEMA}}}}


class Scripted:
    """`is_right(model, sample, decoding)` decides each answer. With `None` the request fails."""

    capabilities = Capabilities(decodings=("free", "json", "constrained"))

    def __init__(self, is_right, name=""):
        self.is_right, self.name = is_right, name

    @hookimpl
    def msop_backends(self):
        return {"s": lambda spec, context: Scripted(self.is_right, spec.name)}

    async def generate(self, request):
        number = int(re.search(r"sample (\d+)", request.messages[-1].text)[1])
        if (is_right := self.is_right(self.name, number, request.decoding)) is None:
            raise msop_harness.api.SampleFailed("down")
        return Response(json.dumps({"n": number if is_right else -1}))


def task(work, samples, name="t", first=0, **columns):
    rows = [
        {"id": n, "text": f"sample {n}", "target": {"n": n}} | {key: of(n) for key, of in columns.items()}
        for n in range(first, first + samples)
    ]
    return work.task(rows, name, schema=None if "schema" in columns else SCHEMA)


def run(tasks, models, is_right, decoding="free,constrained", **keywords):
    specs = [f"s:{name},name={name}" for name in models]
    return msop_harness.run(tasks, specs, decoding=decoding, plugins=[Scripted(is_right)], progress=False, **keywords)


def contrasts(results, **wanted):
    wanted = {"metric": "full_match", "model": None, "slice": None} | wanted
    return [each for each in results.document["contrasts"] if wanted.items() <= each.items()]


def words(results):
    return " ".join(str(results).split())


def test_a_gain_that_no_model_shows_alone_is_found_when_they_are_pooled(work):
    def is_right(model, n, decoding):
        return n < 20 or (decoding == "constrained" and (n - 20) // 4 == "abcd".index(model))

    results = run(task(work, 60), "abcd", is_right)
    (pooled,) = contrasts(results)
    assert (pooled["factor"], pooled["level"], pooled["against"], pooled["task"]) == (
        "decoding",
        "constrained",
        "free",
        "t",
    )
    assert pooled["delta"] == pytest.approx(4 / 60)
    assert pooled["p"] == pytest.approx(stats.binomtest(16, 16).pvalue)
    assert not any(contrasts(results, model=model)[0]["significant"] for model in "abcd")
    assert "by +6.7 points" in words(results)
    assert "Of 240 answers, 16 scored higher and 0 lower." in words(results)
    assert "For no model alone is it significant." in words(results)


def test_the_sample_is_the_unit_so_copies_of_a_model_add_no_evidence(work):
    def is_right(model, n, decoding):
        return n < 20 or (decoding == "constrained" and n < 24)

    (pooled,) = contrasts(run(task(work, 60), "abcdef", is_right, repeats=2))
    assert pooled["p"] == pytest.approx(0.125)
    assert pooled["low"] <= 0
    assert pooled["n"] == 60


def test_a_table_of_contrasts_agrees_with_scipy(work):
    right = np.random.default_rng(0).random((3, 3, 150)) < np.array([0.5, 0.55, 0.7])[:, None]
    levels = ["free", "json", "constrained"]
    results = run(
        task(work, 150), "abc", lambda m, n, d: bool(right["abc".index(m), levels.index(d), n]), ",".join(levels)
    )
    for place in (1, 2):
        changes = right[:, place].astype(float) - right[:, 0]
        for model, own in zip("abc", changes, strict=True):
            exact = stats.binomtest(int((own > 0).sum()), int((own != 0).sum())).pvalue
            assert contrasts(results, level=levels[place], model=model)[0]["p"] == pytest.approx(min(1, 3 * exact))
        (pooled,) = contrasts(results, level=levels[place])
        test = stats.ttest_1samp(changes.mean(axis=0), 0)
        assert (pooled["low"], pooled["high"]) == pytest.approx(test.confidence_interval(1 - 0.05 / 2))
        assert pooled["p"] == pytest.approx(min(1, 2 * test.pvalue), rel=0.25, abs=0.001)


def test_models_that_differ_are_named(work):
    results = run(task(work, 60), "ab", lambda model, n, decoding: n < 20 or (model, decoding) == ("b", "constrained"))
    assert "The models differ (p < .001), from a (+0.0) to b (+66.7). Alone, it is significant for b" in words(results)


@pytest.mark.parametrize(
    ("column", "sentence"),
    [
        (
            {"schema": lambda n: DEEP if n >= 40 else SCHEMA},
            r"with depth: \+50.0 .* at depth 1, and -50.0 .* at depth 3",
        ),
        ({"domain": lambda n: "ui" if n >= 40 else "bills"}, r"with domain: \+50.0 .* on bills, and -50.0 .* on ui"),
    ],
)
def test_the_default_verdict_says_when_the_sign_changes(work, column, sentence):
    results = run(task(work, 80, **column), "m", lambda m, n, decoding: bool(n % 2) or (decoding != "free") == (n < 40))
    assert re.search(sentence, words(results))
    assert all(each["slice"] is None for each in results.document["contrasts"])
    sliced = msop_harness.load_results(results.folder, by="depth" if "schema" in column else "domain")
    deltas = [
        each["delta"] for each in sliced.document["contrasts"] if each["slice"] and each["metric"] == "full_match"
    ]
    assert deltas == [0.5, 0.5, -0.5, -0.5]
    assert "For constrained, the slices differ (p < .001)." in words(sliced)


def test_with_nothing_significant_the_verdict_says_what_could_hide(work):
    results = run(task(work, 100), "m", lambda m, n, decoding: n < 50 if decoding == "free" else 3 <= n < 56)
    assert "sign changes" not in words(results)
    found = re.search(r"An effect of up to (\S+) points could hide in 100 samples, and about (\d+)", words(results))
    assert float(found[1]) == round(100 * contrasts(results)[0]["high"], 1)
    assert 700 <= int(found[2]) <= 900  # (1.96 + 0.84) ** 2 * 0.09 / 0.03 ** 2 is 784.


def test_several_tasks_weigh_the_same_and_get_an_overall_verdict(work):
    tasks = [task(work, 90, "large"), task(work, 10, "small", first=100)]
    results = run(tasks, "m", lambda m, n, decoding: decoding == "constrained" or n < 90)
    assert len(results) == 4
    assert [row["metrics"]["full_match"]["value"] for row in results.document["overall"]["results"]] == pytest.approx(
        [0.5, 1]
    )
    assert contrasts(results, task=None)[0]["delta"] == pytest.approx(0.5)
    assert words(results).startswith("overall, 100 samples")
    assert "the mean of large and small, which weigh the same whatever their sizes" in words(results)


def test_a_group_comes_first_and_its_tasks_verdicts_are_details(work):
    for name, first in (("a", 0), ("b", 100)):
        work.task([{"text": f"sample {first + n}", "target": {"n": first + n}} for n in range(10)], name, group="g")
    results = run("g", "m", lambda m, n, decoding: decoding == "constrained", include_path=".")
    assert words(results).index("g, 20 samples") < words(results).index("a, 10 samples")
    assert "a: Best on" not in words(results)
    assert "a: Best on" in words(msop_harness.load_results(results.folder, details=True))
    assert contrasts(results, task=None)[0]["delta"] == contrasts(results, task="g")[0]["delta"] == 1


def test_another_factor_or_base_can_be_asked_for(work):
    folder = run(task(work, 20), "ab", lambda model, n, decoding: model == "b" or n < 10).folder
    (found,) = contrasts(msop_harness.load_results(folder, contrast="model", against="b"))
    assert (found["factor"], found["level"], found["delta"], found["answers"]) == ("model", "a", -0.5, 40)
    assert contrasts(msop_harness.load_results(folder, against="constrained"))[0]["level"] == "free"
    assert "Did you mean 'free'?" in work.cli("report", folder, "--against", "fre").err
    with pytest.raises(InputError, match="differ in their strategy alone"):
        msop_harness.load_results(folder, contrast="strategy")


def test_strategies_are_set_against_zero_shot(work):
    results = run(task(work, 8), "m", lambda *_: True, "free", strategies=["retry", "zero_shot"])
    assert [(each["level"], each["against"]) for each in contrasts(results)] == [("retry", "zero_shot")]


def test_a_latex_table_has_models_as_rows_and_decodings_as_columns(work):
    folder = run(task(work, 40), "ab", lambda model, n, decoding: decoding != "free" or n < 20).folder
    latex = work.cli("report", folder, "--format", "latex").out
    assert re.search(r"\na & 50\.0 & 100\.0 & \$?\+\$?50\.0", latex)
    assert "mean of the models" in latex


def test_an_incomplete_row_shows_its_samples_everywhere(work):
    def is_right(model, n, decoding):
        return None if decoding == "constrained" and n >= 13 else decoding == "constrained" or n < 5

    results = run(task(work, 20), "m", is_right)
    assert results[1]["scored"] == 13
    assert "stands on the 13 samples that both sides have" in words(results)
    assert "Best on field_match of the complete rows with the most samples is m (free)" in words(results)
    for form in ("table", "markdown", "latex"):
        assert "13 of 20" in work.cli("report", results.folder, "--format", form).out


def test_a_test_that_was_not_made_has_no_p(work):
    rows = [{"text": f"sample {n}", "target": {"n": n}} for n in range(30)]
    results = run(work.task(rows), "m", lambda m, n, decoding: n % 3 or decoding != "free", until="full_match")
    assert contrasts(results, metric="field_match")[0]["p"] is None
    assert "not tested" in words(msop_harness.load_results(results.folder, details=True))


@pytest.mark.parametrize(
    ("best", "other", "said"),
    [
        ({"cost": 1}, {}, None),
        ({}, {"cost": 1}, None),
        ({"cost": 1}, {"cost": 1}, None),
        ({"cost": 2}, {"cost": 1}, "cheaper"),
        ({"seconds": 2}, {"seconds": 1.3}, None),
        ({"seconds": 0.02}, {"seconds": 0.001}, None),
        ({"seconds": 4}, {"seconds": 1}, "quicker"),
    ],
)
def test_only_a_clear_difference_in_price_or_time_recommends_a_row(work, best, other, said):
    for name, wrong, keys in (("best", 0, best), ("other", 1, other)):
        lines = ({"id": f"s{n}", "generation": {"n": -1 if n < wrong else n}} | keys for n in range(20))
        (work.path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    result = work.cli("score", "--tasks", work.task(20), "--predictions=best.jsonl", "--predictions=other.jsonl")
    assert re.findall(r"cheap\w+|quick\w+", result.out) == ([said] if said else [])
