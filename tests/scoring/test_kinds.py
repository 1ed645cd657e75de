"""Kinds of value: the verdict that a reader would give on dates, amounts and choices."""

import datetime as dt
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import msop_harness
from msop_harness.api import InputError, Sample, Spec, parse_answer
from msop_harness.scoring.metrics.extraction import Extraction
from support.reviewing import Client, served

STRING, NUMBER, EITHER = {"type": "string"}, {"type": "number"}, {"type": ["number", "string"]}
ISO = STRING | {"format": "date"}
DAY_FIRST, MONTH_FIRST = ["25/12/2018", "13/01/2019"], ["12/25/2018", "01/13/2019"]
MONEY, EUROS = ["RM9.00", "12.50", "3.20"], ["1.234,50 €", "9,90 €"]


def reviewed(targets, field, rule=None):
    schema = {"type": "object", "properties": {"v": field}}
    samples = [Sample(id=str(n), targets=({"v": each},), schema=schema) for n, each in enumerate(targets)]
    metric = Extraction(Spec("extraction", settings={"rules": {"v": rule} if rule else {}}))
    metric.review(samples)
    return metric, samples


def verdict(target, answer, others=(), field=STRING, rule=None):
    """It is the same for a single value and, where lists are paired by their own tables, in a list."""
    metric, samples = reviewed([target, *others], field, rule)
    alone = metric.score(samples[0], parse_answer(json.dumps({"v": answer}))).fields[0].verdict
    metric, samples = reviewed([[target, False], *([each] for each in others)], {"items": field}, rule)
    listed = metric.score(samples[0], parse_answer(json.dumps({"v": [f"{target}x", answer, True]}))).fields[0]
    assert (listed.verdict in ("match", "close")) == (alone in ("match", "close"))
    return alone


def kind(targets, field=STRING, rule=None):
    metric, samples = reviewed(targets, field, rule)
    return str(metric.kinds(samples[0].schema)["v"])


@pytest.mark.parametrize(
    ("targets", "field", "expected"),
    [
        (DAY_FIRST, STRING, "date, day first"),
        (MONTH_FIRST, {}, "date, month first"),
        (DAY_FIRST * 4 + ["12/25/2018", "see above", "N/A", "31/31"], STRING, "date, day first"),
        (DAY_FIRST + MONTH_FIRST, STRING, "date, order of day and month not known"),
        (["2018-12-25 10:15", "2018-12-26T11:00:00"], STRING, "date and time, order of day and month not known"),
        ([None], ISO, "date, order of day and month not known"),
        (["25/12/2018"], STRING | {"pattern": r"^\d\d/\d\d/\d{4}$"}, "date, day first"),
        (MONEY, STRING, "amount"),
        (["9.00", "12.50", "3.20", "7", "N/A"], STRING, "amount"),
        (["$5", "$12", "7"], STRING, "amount"),
        (EUROS, STRING, "amount, with a decimal comma"),
        (["1890"], EITHER, "amount"),
        (["7"], STRING | {"pattern": r"^-?\d+(\.\d+)?$"}, "amount"),
        (["7"], STRING | {"pattern": r"^\d+$"}, "text"),
        (["0042", "1234"], EITHER, "text"),
        (["01.10", "02.20"], STRING, "text"),
        (["1.10", "2.4.1", "3.20", "10.2.7"], STRING, "text"),
        (["3.10.12", "3.11.10"], STRING, "text"),
        (["1974", "1980"], STRING, "text"),
        (["5 kg", "2.50 kg"], STRING, "text"),
        (["25/12/2018", "soon", "never", "later"], STRING, "text"),
        (["a"], {"enum": ["a", "b", None]}, "choice"),
        (["a"], {"anyOf": [{"enum": ["a"]}, STRING]}, "text"),
    ],
)
def test_a_field_s_kind_comes_from_its_schema_and_its_targets(targets, field, expected):
    assert kind(targets, field) == expected


@pytest.mark.parametrize(
    ("target", "answer", "others", "field", "expected"),
    [
        ("03/04/2018", "2018-04-03", DAY_FIRST, STRING, "match"),
        ("03/04/2018", "2018-03-04", DAY_FIRST, STRING, "wrong_value"),
        ("03/04/2018", "04/03/2018", DAY_FIRST, STRING, "wrong_value"),
        ("03/04/2018", "March 4th, 2018", MONTH_FIRST, STRING, "match"),
        ("12/25/2018", "2018-12-25", DAY_FIRST * 3, STRING, "match"),
        ("03/04/2018", "3.4.2018", [], STRING, "match"),
        ("03/04/2018", "2018-04-03", [], STRING, "wrong_value"),
        ("03/04/2018", "2018-03-04", [], STRING, "wrong_value"),
        ("25/12/2018", "25/12", [], STRING, "wrong_value"),
        ("25/12/2018", "2018-12-25 20:13", [], STRING, "match"),
        ("25/12/2018 8:13 PM", "2018-12-25T20:13:00", [], STRING, "match"),
        ("25/12/2018 8:13 PM", "2018-12-25T08:13:00", [], STRING, "wrong_value"),
        ("25/12/2018 8:13 PM", "2018-12-25", [], STRING, "wrong_value"),
        ("25/12/2018 8:13 PM", "2018-12-25", DAY_FIRST, STRING, "match"),
        ("2018-12-25T10:00:00+02:00", "2018-12-25T10:00:00-05:00", [], STRING, "wrong_value"),
        ("25/12/2018", "2018-12-25", [], ISO, "match"),
        ("25/12/2018", "25/12/2018", [], ISO, "wrong_value"),
        ("unknown", "Unknown", DAY_FIRST, ISO, "match"),
        ("RM9.00", "9", MONEY, STRING, "match"),
        ("RM9.00", "9.00 MYR", MONEY, STRING, "match"),
        ("RM9.00", "$9.00", MONEY, STRING, "wrong_value"),
        ("RM9.00", "9.01", MONEY, STRING, "wrong_value"),
        ("RM9.00", "9.00%", MONEY, STRING, "wrong_value"),
        ("RM9.00", "9k", MONEY, STRING, "wrong_value"),
        ("RM9.00", "-9.00", MONEY, STRING, "wrong_value"),
        ("$9.00", "USD 9", MONEY, STRING, "match"),
        ("US$9.00", "CAD 9", MONEY, STRING, "wrong_value"),
        ("(9.00)", "-9", MONEY, STRING, "match"),
        ("RM9.00", 9, MONEY, STRING, "wrong_type"),
        ("RM9.00", 9, MONEY, NUMBER, "match"),
        ("RM9.00", "RM9.00", MONEY, NUMBER, "wrong_type"),
        (9, "9", [], NUMBER, "wrong_type"),
        (9, "9.0", [], STRING, "match"),
        ("9.5", "9.5", [], STRING | {"pattern": r"^\d+\.\d\d$"}, "wrong_value"),
        ("9.5", "9.50", [], STRING | {"pattern": r"^\d+\.\d\d$"}, "match"),
        ("1.250 €", 1250, EUROS, EITHER, "match"),
        ("1.250 €", 1.25, EUROS, EITHER, "wrong_value"),
        ("1,250", 1250, MONEY, EITHER, "match"),
        ("Rp 12.000", 12, [], EITHER, "wrong_value"),
        ("Rp 12.000", "12000", ["Rp 1.591.600"], EITHER, "match"),
        (1890, "1890", [], EITHER, "match"),
        (42, "0042", [], EITHER, "wrong_value"),
        ("0042", 42, [], EITHER, "wrong_value"),
        ("1234", 1234, ["0042"], EITHER, "match"),
        ("1974", 1974, [], STRING, "wrong_type"),
        (1, True, [], {}, "wrong_type"),
        ("m", "M", [], {"enum": ["m", "M"]}, "wrong_value"),
        ("tea", "Tea", [], {"enum": ["Tea", "Coffee"]}, "match"),
        ("Tea", "tea", [], {"enum": ["Tea", "Coffee"]}, "wrong_value"),
        ("2", 2, [], {"enum": [1, 2]}, "match"),
        ("40 ° 49' 10.0 \"N", "40° 49 ' 10.0\" N", [], STRING, "match"),
        ("横浜 － 品川", "横浜ｰ品川", [], STRING, "match"),
        ("ビル", "ビール", [], STRING, "wrong_value"),
        ("64 ºF", "64°F", [], STRING, "match"),
        ('Top 10 "hits"', "Top 10 hits", [], STRING, "match"),
    ],
)
def test_verdicts(target, answer, others, field, expected):
    assert verdict(target, answer, others, field) == expected


@pytest.mark.parametrize(
    ("target", "answer", "field", "rule", "expected"),
    [
        ("9.50", "9.5", STRING, "exact", "wrong_value"),
        ("25/12/2018", "2018-12-25", STRING, "strict", "wrong_value"),
        ("9.5", "9.50", STRING, "amount", "match"),
        ("03/04/2018", "2018-04-03", ISO, {"date": "DMY"}, "match"),
        ("12/25/2018", "2018-12-25", STRING, "fuzzy", "match"),
        ("RM9.00", "9.01", STRING, {"tolerance": 0.01}, "close"),
        ("RM9.00", "$9.01", STRING, {"tolerance": 0.01}, "wrong_value"),
        ("RM9.00", "9.02", STRING, {"tolerance": 0.01}, "wrong_value"),
        (9, "9.01", NUMBER, {"tolerance": 0.01}, "wrong_type"),
    ],
)
def test_a_rule_overrides_the_kind_or_forgives_more(target, answer, field, rule, expected):
    assert verdict(target, answer, field=field, rule=rule) == expected


@pytest.mark.parametrize(
    ("target", "field"), [("03/04/2018", ISO), ("2018-04-03", STRING | {"pattern": r"^\d\d/\d\d/\d{4}$"})]
)
def test_a_spelling_that_needs_an_unknown_order_is_bad_input_that_names_the_rule(target, field):
    with pytest.raises(InputError, match=r"""sample '0'.*rules: {"v": {date: DMY}}"""):
        reviewed([target], field)
    assert kind([target], field, {"date": "MDY"}) == "date, month first"
    assert reviewed([target], field, "ignore")


def test_a_version_is_text_even_with_two_decimals():
    sample = Sample(id="s", targets=({"app_version": "1.10", "total": "1.10"},), schema={})
    found = Extraction(Spec("extraction")).score(sample, parse_answer('{"app_version": "1.1", "total": "1.1"}'))
    assert [each.verdict for each in found.fields] == ["wrong_value", "match"]


DAYS = st.dates(dt.date(1970, 1, 1), dt.date(2060, 12, 31))
DAY_SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d", "%a, %d %B %Y"]
CENTS = st.integers(-(10**9), 10**9).map(lambda cents: Decimal(cents) / 100)
AMOUNT_SPELLINGS = [
    float,
    "{:.2f}".format,
    "{:,.2f}".format,
    "${:,.2f}".format,
    "{:.2f} USD".format,
    lambda number: f"{number:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda number: f"({-number:,.2f})" if number < 0 else f"US$ {number}",
]


@settings(max_examples=150)
@given(DAYS, st.integers(-400, 400), st.sampled_from(DAY_SPELLINGS), st.sampled_from(DAY_SPELLINGS))
def test_a_day_matches_itself_in_each_spelling_and_no_other_day(day, later, ours, theirs):
    swapped = day.replace(month=day.day, day=day.month) if day.day <= 12 else day
    for other in (day, swapped, day + dt.timedelta(later)):
        assert (verdict(day.strftime(ours), other.strftime(theirs), DAY_FIRST) == "match") == (other == day)


@settings(max_examples=150)
@given(CENTS, st.sampled_from(AMOUNT_SPELLINGS), st.sampled_from(AMOUNT_SPELLINGS))
def test_an_amount_matches_itself_in_each_spelling_and_no_other_amount(number, ours, theirs):
    for other in (number, -number, number * 1000, number * 100, number + Decimal("0.01")):
        assert (verdict(ours(number), theirs(other), field=EITHER) == "match") == (other == number)


@settings(max_examples=60)
@given(st.lists(st.text("aA1.*/ ", min_size=1, max_size=3).filter(str.strip), min_size=2, max_size=4, unique=True))
def test_no_two_choices_match(choices):
    for answer in choices:
        assert (verdict(choices[0], answer, field={"enum": choices}) == "match") == (answer == choices[0])


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*MONTH_FIRST, *EUROS, "0042", 7]), max_size=4))
def test_no_answer_changes_a_kind(answers):
    metric, samples = reviewed(["03/04/2018", "05/06/2018"], {})
    before = dict(metric.kinds(samples[0].schema))
    for answer in answers:
        metric.score(samples[0], parse_answer(json.dumps({"v": answer})))
    assert metric.kinds(samples[0].schema) == before
    assert metric.score(samples[0], parse_answer('{"v": "2018-03-04"}')).fields[0].verdict == "wrong_value"


@pytest.fixture
def receipts(work):
    """Only the last sample shows that the day comes first."""
    days = ["03/04/2018", "05/06/2018", "25/12/2018"]
    rows = [{"id": n, "text": f"sample {n}", "target": {"day": day, "total": "RM9.00"}} for n, day in enumerate(days)]
    return work.task(rows, schema={"properties": {"day": STRING, "total": STRING}}, metrics=None)


RIGHT = {"day": "2018-04-03", "total": "9.0"}


@pytest.mark.parametrize("flags", [("--ids", "0"), ("--shard", "1/3"), ("--limit", "1", "--seed", "first")])
def test_kinds_are_settled_before_any_choice_of_samples(work, receipts, flags):
    assert work.score(receipts, {0: RIGHT}, *flags).value("document_match") == 1


def test_a_loaded_task_scores_one_sample_with_the_kinds_of_all(receipts):
    task = msop_harness.load_task(receipts)
    assert task.score(next(task.samples()), json.dumps(RIGHT))["document_match"] == (1, 1)


def test_check_lists_the_kinds(work, receipts):
    assert "amount: total date, day first: day" in work.cli("check", "--tasks", receipts).words


@pytest.mark.parametrize("command", ["run", "predict"])
def test_spellings_of_one_value_vote_together(work, mock, receipts, command):
    days = iter(["2018-04-03", "1 May 2018", "03/04/2018", "1 May 2018", "April 3, 2018"])
    mock.script = lambda text: json.dumps({"day": next(days)})
    flags = ("--tasks", receipts, "--model", mock.model, "--strategy", "vote,n=5")
    if command == "run":
        line = work.written("run", *flags, "--ids", "0").lines[0]
        assert line["fields"]["day"][0] == "match"
        assert line["confidence"] == {"day": 3 / 5}
    else:
        (work.path / "new.txt").write_text("a receipt")
        work.cli("predict", *flags, "--inputs", "new.txt", "--output", "p.jsonl")
        assert json.loads((work.path / "p.jsonl").read_text())["confidence"] == 3 / 5


def test_models_that_agree_in_other_spellings_make_a_suspect_and_one_offer_on_the_review_page(work, receipts):
    answers = {"a": {"day": "2018-05-01", "total": "9"}, "b": {"day": "1 May 2018", "total": "9.00 MYR"}}
    runs = [work.score(receipts, {0: answer}, "--ids", "0", name=name).folder for name, answer in answers.items()]
    suspects = msop_harness.load_results(*runs, suspects=True).document["suspects"]
    assert [(each["path"], each["models"]) for each in suspects] == [("day", ["a", "b"])]
    with served(receipts, *runs) as url:
        shown = [json.loads(each["value"]) for each in Client(url).sample("0")["answers"]]
    assert shown == [{"day": "2018-05-01", "total": "RM9.00"}] * 2
