import json
import pickle

import pytest

from msop_harness.api import InputError, Sample, Spec, Verdict
from msop_harness.scoring.metrics.extraction import Extraction
from msop_harness.scoring.metrics.structure import Structure
from support.scoring import extraction as score

LINES = [{"name": f"item {n}", "price": n + 0.5} for n in range(10)]


def verdicts(result):
    return {each.path: (each.verdict, *each.details.items()) for each in result.fields}


def test_the_worked_example_of_the_docs():
    target = {"shop": "Corner Cafe", "lines": [{"name": "Tea", "price": 2}, {"name": "Bun", "price": 3}], "tip": None}
    lines = [{"name": "BUN", "price": 3}, {"name": "Fee", "price": 1}, {"name": "Tea", "price": 20}]
    result = score(target, {"shop": "", "lines": lines})
    assert result.counts == {
        "value_recall": (3, 5), "value_precision": (3, 6), "value_f1": (6, 11), "row_recall": (1, 2),
        "row_precision": (1, 3), "document_match": (0, 1), "schema_valid": (1, 1), "document_f1": (6 / 11, 1),
    }  # fmt: skip
    assert verdicts(result) == {
        "shop": ("missing",),
        "lines[0].name": ("match", ("answer_path", "lines[2].name")),
        "lines[0].price": ("wrong_value", ("answer_path", "lines[2].price")),
        "lines[1].name": ("match", ("answer_path", "lines[0].name")),
        "lines[1].price": ("match", ("answer_path", "lines[0].price")),
        "lines[2].name": ("invented", ("invented_row", "lines[2]"), ("answer_path", "lines[1].name")),
        "lines[2].price": ("invented", ("invented_row", "lines[2]"), ("answer_path", "lines[1].price")),
    }


def test_a_missed_row_costs_the_same_wherever_it_stood():
    first, last = score(LINES, LINES[1:]), score(LINES, LINES[:-1])
    assert first.counts == last.counts
    assert (first.counts["value_recall"], first.counts["row_recall"]) == ((18, 20), (9, 10))
    assert verdicts(first)["[0].name"] == ("missing", ("missing_row", "[0]"))


@pytest.mark.parametrize("nothing", [None, "", " \u200b", [], {}, [None, {"b": ""}]])
def test_every_way_to_say_nothing_is_one(nothing):
    for pair in (({"a": nothing, "n": 0}, {"n": 0}), ({"n": False}, {"a": nothing, "n": False})):
        counts = score(*pair).counts
        assert (counts["value_f1"], counts["document_match"], counts["row_precision"]) == ((2, 2), (1, 1), (0, 0))


def test_an_answer_without_json_has_no_values_and_never_matches():
    assert score({"a": 1}, None, text="sorry").counts["value_f1"] == (0, 1)
    assert score({}, None, text="sorry").counts["document_match"] == (0, 1)
    assert score({}, None, text="sorry").counts["document_f1"] == (0, 1)


def test_two_empty_documents_score_1():
    assert score({"a": None}, {}).counts["document_f1"] == (1, 1)


def test_one_long_document_does_not_outweigh_the_short_ones_in_document_f1(work):
    rows = [{"id": n, "text": "-", "target": {"v": list(range(97 if n == 0 else 1))}} for n in range(4)]
    result = work.score(work.task(rows, schema={}, metrics=None), {n: {"v": [0]} if n else {} for n in range(4)})
    assert result.value("document_f1") == 3 / 4
    assert result.value("value_f1") == pytest.approx(6 / 103)
    assert result.rows[0]["scoring"][0]["headline"][0] == "document_f1"


def test_a_value_where_the_target_has_none_is_invented():
    result = score({"a": None, "b": 1, "c": {"d": 2}, "e": 3}, {"a": "x", "b": [1], "c": 2, "e": "three"})
    assert {each.path: each.verdict for each in result.fields} == {
        "a": "invented", "b": "missing", "b[0]": "invented", "c.d": "missing", "c": "invented", "e": "wrong_type",
    }  # fmt: skip


def test_a_row_with_one_more_value_is_not_right_and_rows_count_at_every_depth():
    assert score([{"a": 1}], [{"a": 1, "b": 2}]).counts["row_recall"] == (0, 1)
    assert score([{"rows": [{"a": 1}, {"a": 2}]}], [{"rows": [{"a": 2}, {"a": 3}]}]).counts["row_recall"] == (1, 3)


def test_rows_with_nothing_right_pair_by_their_likeness():
    target = [{"name": "Apple pie", "unit": "g"}, {"name": "Zucchini", "unit": "g"}, "Oranges", "Lemons"]
    answer = ["Lemon", {"name": "AZucchini", "unit": "g"}, "A orange", {"name": "Zapple pie", "unit": "g"}]
    pairs = {each.target: each.answer for each in score(target, answer).fields if each.verdict == "wrong_value"}
    assert pairs == {"Apple pie": "Zapple pie", "Zucchini": "AZucchini", "Oranges": "A orange", "Lemons": "Lemon"}


def test_the_target_with_the_best_f1_counts():
    assert score({"a": 1}, {"a": 1, "b": 2, "c": 3}, more=[{"a": 1, "b": 2, "d": 4}]).counts["value_f1"] == (4, 6)


def test_ordered_compares_by_position_and_only_in_its_own_list():
    assert score([1, 2, 3], [None, 2, 1], rules={"$": "ordered"}).counts["value_f1"] == (2, 5)
    assert score([[1, 2], [3]], [[2, 1], [3]], rules={"$": "ordered"}).counts["document_match"] == (1, 1)


@pytest.mark.parametrize(
    ("target", "answer", "rule", "same"),
    [
        ("Corner Cafe 12", "Korner Cafe 12", "fuzzy", True), ("Corner Cafe 12", "Corner Cafe 13", "fuzzy", False),
        (100, 99, "fuzzy", False), ("Balance -1250.00", "Balance 1250.00", "fuzzy", False),
        ("Balance 12.50", "Balance 1.250", "fuzzy", False), ("Discount of 5%", "Discount of 5", "fuzzy", False),
        ("Bottles 1 x 23", "Bottles 12 x 3", "fuzzy", False),
        ("Section 2, 40000 Shah", "Secton 2 40000 Shah", "fuzzy", True),
        ("Paid on 12/03/2018", "Paid on 12.03.2018", "fuzzy", True), ("Acme", "ACME", "strict", False),
        ("Acme", "Acme ", "strict", False), ("Acme", "Acme", "strict", True), (7, 7.0, "strict", True),
        (1, True, "strict", False), ("9.00", 9.01, {"tolerance": 0.01}, True),
        ("1.2.2020", "2020-02-01", {"date": "DMY"}, True),
    ],
)  # fmt: skip
def test_rules_for_leaves_alone_and_in_a_list(target, answer, rule, same):
    assert score(target, answer, rules={"$": rule}).counts["value_recall"] == (same, 1)
    assert score([target], [f"{target}x1", answer], rules={"$": rule}).counts["value_recall"] == (same, 1)


def test_weights_multiply_and_price_invented_values_too():
    rules = {"lines": {"weight": 0.5}, "lines[].price": {"weight": 4}}
    counts = score({"id": 1, "lines": LINES[:1]}, {"id": 2, "lines": LINES[:2]}, rules=rules).counts
    assert (counts["value_recall"], counts["value_precision"], counts["row_precision"]) == (
        (2.5, 3.5),
        (2.5, 6),
        (1, 2),
    )


def test_labels_follow_their_target_s_row_and_ignore_what_every_row_ignores():
    target = [{"a": "Corner Cafe", "note": "x"}, {"a": "Harbour Inn", "b": 1}]
    labels = [{"a": "fuzzy", "note": "ignore"}, {"b": "ignore", "c": "ignore", "note": "ignore"}]
    answer = [{"a": "Harbour Inn", "b": 2, "c": 3}, {"note": "z"}, {"a": "Korner Cafe", "note": "y"}]
    assert score(target, answer, labels).counts["value_f1"] == (4, 4)
    assert score(["a", "b"], ["c", "a"], ["exact", "ignore"]).counts["document_match"] == (1, 1)


def test_a_sample_brings_its_own_rules_and_the_task_s_override_them():
    labels = {"$rules": {"a": [{"tolerance": 1}, {"weight": 3}], "b": "judge"}, "c": "strict"}
    pair = {"a": 1, "b": "Corner Cafe", "c": "x"}, {"a": 2, "b": "Korner Cafe", "c": "X"}
    assert score(*pair, labels, without_judge="fuzzy").counts["value_recall"] == (4, 5)
    assert score(*pair, labels, without_judge="fuzzy", rules={"a": "exact"}).counts["value_recall"] == (1, 5)


def reviewed(target, labels=None, schema=True, metric=Extraction, **settings):
    sample = Sample(id="s", targets=(target,), labels=labels, schema=schema, place="data, line 1")
    metric(Spec("extraction", settings=settings)).review([sample])


@pytest.mark.parametrize(
    ("labels", "rules", "words"),
    [
        (None, {"total": "judge"}, "'total' has the rule `judge`.*without_judge"),
        ({"total": "judge"}, {}, "line 1: .*no model to ask"),
        ({"$rules": {"total": "loose"}}, {}, "line 1: .*for 'total' are wrong"),
        (None, {"totl": "strict"}, "Did you mean 'total'"),
        (None, {"total": {"weight": 0}}, "rules.total.*A rule is"),
        (None, {"total": ["ordered", "unordered"]}, "both ordered and unordered"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(labels, rules, words):
    with pytest.raises(InputError, match=words):
        reviewed({"total": 1}, labels, rules=rules)


def test_a_rule_may_name_a_field_that_only_the_schema_has():
    schema = {"properties": {"lines": {"type": "array", "items": {"properties": {"a.b": {}}}}}}
    reviewed({}, schema=schema, rules={'lines[]["a.b"]': "ignore"})
    with pytest.raises(InputError, match="no target has"):
        reviewed({}, schema=schema, rules={"lines[].b": "ignore"})


def test_a_target_that_is_too_long_to_pair_is_refused():
    long, nested = {"x": list(range(5001))}, [{"x": list(range(101))}] * 100
    reviewed({"x": long["x"][1:]})
    reviewed(long, rules={"x": "ordered"})
    reviewed(long, metric=Structure, rules={"x": "fuzzy"})
    for target, settings in ((long, {}), (nested, {}), (long, {"metric": Structure, "rules": {"x": "unordered"}})):
        with pytest.raises(InputError, match=r"line 1: .*x' to pair. The limit is 5,000"):
            reviewed(target, **settings)
    with pytest.raises(InputError, match="over 5,000 items"):
        score(long, {"x": [1]})


def test_a_verdict_is_still_a_tuple_of_four():
    verdict = pickle.loads(pickle.dumps(Verdict("a", "match", answer=1, details={"judge": "m"})))
    assert (tuple(verdict), verdict.details, Verdict("a", "match").details) == (
        ("a", "match", None, 1),
        {"judge": "m"},
        {},
    )


def test_a_task_with_both_metrics_has_each_figure_once_and_the_first_one_s_headline(work):
    rows = [{"id": "s", "text": "-", "target": {"day": "2020-01-01", "x": [1, 2]}}]
    schema = {"properties": {"day": {"format": "date"}}}
    task = work.task(
        rows, schema=schema, metrics=["extraction", {"structure": {"formats": True, "rules": {"x": "unordered"}}}]
    )
    result = work.score(task, {"s": json.dumps({"day": "soon", "x": [2, 1]})}, "--fail-under", "field_match=0.5")
    (line,), scoring = result.lines, result.rows[0]["scoring"]
    assert result.status == 0
    assert [each["headline"] for each in scoring] == [["document_f1", "value_f1", "document_match", "schema_valid"], []]
    assert "schema_valid" not in scoring[1]["figures"]
    assert (result.value("schema_valid"), result.value("field_match"), line["violations"]) == (0, 3 / 5, ["format"])
    assert line["fields"] == line["other_fields"]["structure"] == {
        "day": ["wrong_value", "2020-01-01", "soon"],
        "x[0]": ["match", 1, 1, {"answer_path": "x[1]"}],
        "x[1]": ["match", 2, 2, {"answer_path": "x[0]"}],
    }  # fmt: skip
