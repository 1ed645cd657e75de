"""Mistakes grouped by field and pattern: in results.json, the verdict, the tables and the page."""

import json
import random
from itertools import pairwise
from pathlib import Path

import pytest

import msop_harness
from msop_harness.analysis.mistakes import grouping
from msop_harness.analysis.mistakes.examples import shown_pair
from msop_harness.store.folder import RunFolder
from support.workspace import write_lines

DAY_FIRST = "25/12/2018"
ISO = {"type": "string", "format": "date"}
PAIRS = [
    ("2015-07-11", "7/11", "missing_year"),
    ("2015-07-11", "July 11", "missing_year"),
    ("2015-09-11", "09/10", "other"),
    ("2018-03-04", "2018-04-03", "day_and_month"),
    ("04/05/2014", "05/04/2014", "day_and_month"),
    ("2026-02-15", "2026-02-16", "digit"),
    ("2018-09-21", "2019-09-26", "other"),
    (12845.38, 1284538, "scale"),
    (-9.3, 930, "scale"),
    (0.25, 25, "scale"),
    ("500 g", "0.5 kg", "scale"),
    ("5 kg", "5 lb", "scale"),
    (1, 10, "other"),
    (-399, 399, "sign"),
    (12.34, 12.3, "rounded"),
    (48092.5, 48100, "rounded"),
    (6613.75, 6612.75, "digit"),
    ("9.00", "9.01", "digit"),
    ("040000539681", "040000539581", "digit"),
    (6, 5, "other"),
    (3456.87, 3063.41, "other"),
    ("Vorderingen", "Vorderingen (4)", "extra_words"),
    ("MOSQUITO NETS 60 @ 30 CMS", "Mosquito nets", "missing_words"),
    ("東京都港区", "東京都", "missing_words"),
    ("Art", "Cartography", "other"),
    ("1240", "1240'", "punctuation"),
    ("UNIVARSITA", "UNIVERSITA", "typo"),
    ("sil", "sic", "other"),
    ("Lodi", "Alameda", "other"),
    ("Lodi", None, "empty"),
    ("Lodi", "N/A", "empty"),
    (None, 0, "placeholder"),
    (None, "n/a", "placeholder"),
    (None, "DUBAI", "invented"),
    (12, "twelve", "wrong_type"),
    (True, "true", "spelling"),
    (True, False, "other"),
    (1e308, 1e-308, "other"),
]


def scored(targets, answers, metric="extraction", schema=None, **options):
    write_lines("d.jsonl", ({"id": f"s{n}", "text": f"t{n}", "target": each} for n, each in enumerate(targets)))
    task = {"task": "t", "dataset": {"path": "d.jsonl"}, "schema": schema or {"type": "object"}, "metrics": [metric]}
    Path("t.yaml").write_text(json.dumps(task))
    lines = ({"id": f"s{n}", "generation": each} for n, each in enumerate(answers))
    return msop_harness.score("t.yaml", {"m": write_lines("p.jsonl", lines)}, output="run", **options)


def stored(results):
    return json.loads((results.folder / "results.json").read_text("utf-8"))["results"][0].get("mistakes")


def groups(results):
    fields = stored(results)["fields"]
    return {(field["path"], each["pattern"]): each["count"] for field in fields for each in field["groups"]}


def tallied(records):
    tally = grouping.MistakeTally()
    for record in records:
        tally.add(record)
    return tally.result()


def records_of(results):
    return [record for record, _ in RunFolder(results.folder).records()]


@pytest.mark.parametrize("metric", ["extraction", "structure"])
def test_each_pair_has_its_pattern(work, metric):
    targets, answers = ([{f"f{n}": pair[side]} for n, pair in enumerate(PAIRS)] for side in (0, 1))
    found = dict(groups(scored(targets, answers, metric)).keys())
    assert [(*pair[:2], found[f"f{n}"]) for n, pair in enumerate(PAIRS)] == PAIRS


def test_the_right_day_in_a_spelling_that_the_schema_forbids_is_no_swap(work):
    schema = {"type": "object", "properties": {"day": ISO}}
    results = scored([{"day": "2014-05-04"}] * 2, [{"day": "04/05/2014"}, {"day": "May 4, 2014"}], schema=schema)
    assert groups(results) == {("day", "spelling"): 2}


@pytest.mark.parametrize(("metric", "pattern"), [("extraction", "day_and_month"), ("structure", "spelling")])
def test_a_target_with_two_readings_is_a_swap_only_if_days_were_compared(work, metric, pattern):
    results = scored([{"day": DAY_FIRST}, {"day": "04/05/2014"}], [{"day": DAY_FIRST}, {"day": "2014-04-05"}], metric)
    assert groups(results) == {("day", pattern): 1}


def test_a_neighbours_value_is_claimed_only_where_chance_is_unlikely(work):
    target = {"net": 80.5, "total": 96.6, "tip": 1, "count": 3}
    results = scored([target], [target | {"total": 80.5, "count": 1}])
    assert groups(results) == {("total", "other_field"): 1, ("count", "other"): 1}


def test_a_shifted_column_is_found_but_not_in_a_category(work):
    rows = [{"name": f"item {n}", "sku": n, "code": 1000 + 137 * n, "kind": ("food", "drink")[n % 2]} for n in range(5)]
    shifted = [row | {key: after[key] for key in ("code", "kind")} for row, after in pairwise(rows)]
    results = scored([{"rows": rows}], [{"rows": [*shifted, rows[-1]]}], "structure")
    assert groups(results) == {("rows[].code", "other_row"): 4, ("rows[].kind", "other"): 4}


@pytest.mark.parametrize("metric", ["extraction", "structure"])
def test_a_missing_or_invented_row_counts_once(work, metric):
    rows = [{"name": f"item {n}", "price": 20 + n} for n in range(4)]
    results = scored([{"rows": rows}, {"rows": rows[:1]}], [{"rows": rows[:1]}, {"rows": rows[:3]}], metric)
    assert groups(results) == {("rows[]", "missing_row"): 3, ("rows[]", "invented_row"): 2}
    assert stored(results)["patterns"] == {"missing_row": 6, "invented_row": 4}


def test_one_answer_for_one_target_is_a_group_and_a_common_pair(work):
    targets = [{"unit": "Gramm"}] * 4 + [{"unit": "Liter"}] * 3
    results = scored(targets, [{"unit": each} for each in ("g", "g", "g", "g", "a", "b", "c")])
    assert groups(results) == {("unit", "constant"): 4, ("unit", "other"): 3}
    assert stored(results)["fields"][0]["pairs"] == [{"target": '"Gramm"', "answer": '"g"', "count": 4, "id": "s0"}]


def test_an_answer_without_json_has_no_mistakes_of_a_field(work):
    assert stored(scored([{"a": "b"}] * 2, ["I cannot read it.", {"a": "b"}])) is None


@pytest.fixture
def years(work):
    targets = [{"day": f"2015-07-{13 + n}", "shop": f"shop {n}"} for n in range(6)]
    answers = [{"day": f"7/{13 + n}" if n < 4 else each["day"], "shop": "xyz"} for n, each in enumerate(targets)]
    return scored(targets, answers)


def test_the_verdict_names_the_largest_group_that_has_a_pattern(years):
    sentence = "The largest group of mistakes is in day: a missing year, 4 times in 4 documents, such as"
    assert f'{sentence} "7/13" for "2015-07-13". That makes 4 of 10 wrong values.' in str(years)
    assert sentence in (years.folder / "report.html").read_text("utf-8")


def test_the_largest_group_is_named_even_if_its_field_is_not_among_the_worst(work, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_FIELDS", 1)
    answers = [{"shop": "x", "total": 125}, {"shop": "y", "total": 125}, {"shop": "z", "total": 1.25}]
    assert "is in total: another unit or scale" in str(scored([{"shop": "Lodi", "total": 1.25}] * 3, answers))


def test_the_verdict_names_no_single_mistake(work):
    assert "largest group" not in str(scored([{"a": 1.25}, {"a": 2}], [{"a": 125}, {"a": 2}]))


@pytest.mark.parametrize("options", [{"details": True}, {"by": "path"}])
def test_the_table_is_printed_only_when_asked_for(years, options):
    assert "mistakes by field" not in str(years)
    lines = [" ".join(line.split()) for line in str(msop_harness.load_results(years.folder, **options)).splitlines()]
    assert 'day a missing year "7/13" for "2015-07-13" 4 4' in lines


def test_a_folder_that_lacks_the_key_is_grouped_from_its_records(years):
    before, summary = str(years), json.loads((file := years.folder / "results.json").read_text())
    del summary["results"][0]["mistakes"]
    file.write_text(json.dumps(summary))
    assert str(msop_harness.load_results(years.folder)) == before


def test_repeats_do_not_multiply_the_counts(years):
    records = records_of(years)
    again = [record.model_copy(update={"repeat": 1}) for record in records]
    assert tallied(records + again) == tallied(records)


def test_past_the_limit_a_part_is_counted_whatever_the_order(work, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_KEPT", 20)
    results = scored([{"a": 11.25 + n} for n in range(80)], [{"a": 1125 + 100 * n} for n in range(80)])
    assert groups(results) == {("a", "scale"): 20}
    assert 0.15 < stored(results)["share"] < 0.4
    assert "These counts are from a random " in str(results)
    shuffled = random.Random(0).sample(records_of(results), 80)
    assert tallied(shuffled).model_dump() == stored(results)


def test_long_values_show_the_part_that_differs():
    start, end = "The same long beginning of an address, " * 5, " and a long end" * 9
    target, answer = shown_pair(f"{start}Lodi{end}", f"{start.replace(',', ' ,')}Alameda{end}")
    assert "address, Lodi and" in target
    assert "address , Alameda and" in answer
    assert max(len(target), len(answer)) < 50


def test_a_models_value_stays_text(work):
    results = scored([{"a": "shop"}] * 2, [{"a": "shop </script>\x1b[2J\u202e"}] * 2)
    assert "extra words" in str(results)
    assert not {"\x1b", "\u202e"} & set(str(results))
    assert "shop </script>" not in (results.folder / "report.html").read_text("utf-8")
