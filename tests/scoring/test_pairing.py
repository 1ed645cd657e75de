"""Properties of pairing, on seeded random documents whose few distinct values make many ties."""

import random
from decimal import Decimal
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from msop_harness.scoring.pairing import assignment
from msop_harness.scoring.pairing.match_tables import close_table, exact_table
from msop_harness.scoring.values import compare
from msop_harness.scoring.values.rules import Comparison
from support.scoring import extraction, structure

LEAVES = [1, 2, 3, "corner cafe", "korner cafe", "korner cave", True, None]
WEIGHTS = {"a": Fraction(3, 10), "b": Fraction(1, 10)}
RULES = {"[].a": [{"weight": 0.3}, {"tolerance": 1}], "[].b": [{"weight": 0.1}, "fuzzy"]}
LOOSE = {"a": Comparison(tolerance=1), "b": Comparison(typos=True)}


def table(rng, depth=1, most=4):
    def row():
        if rng.random() < 0.15:
            return rng.choice(LEAVES)
        cells = {key: rng.choice(LEAVES) for key in "ab" if rng.random() < 0.8}
        return cells | ({"c": table(rng, depth - 1, 3)} if depth and rng.random() < 0.5 else {})

    return [row() for _ in range(rng.randint(0, most))]


def cases(count):
    return ((rng := random.Random(seed), table(rng), table(rng)) for seed in range(count))


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in rng.sample(value, len(value))] if isinstance(value, list) else value


def size(value):
    if isinstance(value, dict | list):
        return sum(map(size, value.values() if isinstance(value, dict) else value))
    return int(value is not None)


def labelled(value, rng):
    if isinstance(value, dict) and rng.random() < 0.9:
        return {key: labelled(item, rng) for key, item in value.items()}
    if isinstance(value, list):
        return [labelled(item, rng) for item in value]
    return rng.choice(["exact", "fuzzy", "ignore"])


def brute_force(target, answer, key=None, depth=0):
    """The matched weight, the right rows and the matched values, by trying every assignment."""
    if isinstance(target, list) and isinstance(answer, list):
        padded = answer + [None] * (len(target) - len(answer))
        pairs = [[brute_force(item, other, None, depth + 1) for other in padded] for item in target]
        choices = permutations(range(len(padded)), len(target))
        return max(total(pairs[i][j] for i, j in enumerate(choice)) for choice in choices)
    if isinstance(target, dict) and isinstance(answer, dict):
        weight, rows, values = total(brute_force(target[key], answer.get(key), key, depth) for key in target)
        return weight, rows + (0 < values == size(target) == size(answer)), values
    if target is None or isinstance(target, dict | list):
        return 0, 0, 0
    key = key if depth == 1 else None
    same = bool(compare.exact(target, answer) or compare.close(target, answer, LOOSE.get(key, Comparison())))
    return same * WEIGHTS.get(key, 1), 0, int(same)


def total(parts):
    return tuple(map(sum, zip((0, 0, 0), *parts, strict=True)))


@pytest.fixture(params=[assignment.CELLS, 3], ids=["whole", "in parts"])
def parts(request, monkeypatch):
    monkeypatch.setattr(assignment, "CELLS", request.param)


@pytest.mark.slow
def test_the_assignment_equals_brute_force(parts):
    for _, target, answer in cases(300):
        counts = extraction(target, answer, rules=RULES).counts
        weight, rows, _ = brute_force(target, answer)
        assert (counts["value_recall"][0], counts["row_recall"][0]) == (pytest.approx(float(weight)), rows)


@pytest.mark.slow
def test_unordered_in_structure_equals_the_best_order_of_the_answer(parts):
    def orders(value):
        if isinstance(value, dict):
            return [dict(zip(value, each, strict=True)) for each in product(*map(orders, value.values()))]
        if isinstance(value, list):
            return [list(order) for each in product(*map(orders, value)) for order in permutations(each)]
        return [value]

    def matched(*arguments, **settings):
        counts = structure(*arguments, **settings).counts
        return counts["field_match"][0], counts["field_match_exact"][0]

    for seed in range(60):
        rng = random.Random(seed)
        target, answer = ([{"a": rng.choice(LEAVES), "c": rng.choices(LEAVES, k=2)} for _ in range(3)] for _ in "ta")
        answer[0] = rng.choice([answer[0], shuffled(target[1], rng), {"c": target[2]["c"]}])
        labels, rules = labelled(target, rng), {"$": "unordered"} | ({"[].c": "unordered"} if seed % 2 else {})
        others = orders(answer) if seed % 2 else map(list, permutations(answer))
        assert matched(target, answer, labels, rules=rules) == max(matched(target, each, labels) for each in others)


def test_shuffling_changes_no_figure():
    for rng, target, answer in cases(150):
        counts = extraction(target, answer, rules=RULES).counts
        assert extraction(shuffled(target, rng), shuffled(answer, rng), rules=RULES).counts == counts
        labels = labelled(target, rng)
        assert extraction(target, shuffled(answer, rng), labels).counts == extraction(target, answer, labels).counts


def test_a_target_matches_itself_in_any_order_under_any_labels():
    for rng, target, _ in cases(200):
        counts = extraction(target, shuffled(target, rng), labelled(target, rng)).counts
        assert all(right == total for right, total in counts.values())


def test_dropping_a_row_from_a_right_answer_costs_exactly_its_values():
    for rng, target, _ in cases(200):
        for index, row in enumerate(target):
            counts = extraction(target, shuffled(target[:index] + target[index + 1 :], rng)).counts
            left = size(target) - size(row)
            assert (counts["value_recall"], counts["value_precision"]) == ((left, size(target)), (left, left))


def test_an_invented_value_raises_no_figure():
    for rng, target, answer in cases(150):
        before = extraction(target, answer, rules=RULES).counts
        if rows := [row for row in answer if isinstance(row, dict)] * rng.randint(0, 1):
            rng.choice(rows)["new"] = "invented"
        else:
            answer.append(rng.choice(["invented", {"a": "invented"}]))
        after = extraction(target, answer, rules=RULES).counts
        assert after["value_precision"][1] > before["value_precision"][1]
        assert all(after[name][0] <= right and after[name][1] >= total for name, (right, total) in before.items())


def test_the_verdicts_have_their_own_paths_and_name_every_value_once():
    def at(value, path):
        for step in path.replace("]", "").replace("[", ".").split(".")[1:]:
            value = value[int(step) if step.isdecimal() else step]
        return value

    for _, target, answer in cases(300):
        fields = extraction(target, answer).fields
        assert len({each.path for each in fields}) == len(fields)
        ours = {each.path: each.target for each in fields if each.verdict != "invented"}
        theirs = {
            each.details.get("answer_path", each.path): each.answer for each in fields if each.verdict != "missing"
        }
        for document, named in ((target, ours), (answer, theirs)):
            assert len(named) == size(document)
            assert all(at(document, path) == value for path, value in named.items())


def test_a_long_answer_is_paired_to_its_end_and_its_surplus_is_invented(monkeypatch):
    monkeypatch.setattr(assignment, "CELLS", 5000)
    target = [{"n": n, "unit": "g"} for n in range(50)]
    answer = [{"n": n, "unit": "g"} for n in range(100, 3000)] + target
    counts = extraction(target, answer).counts
    assert (counts["value_recall"], counts["row_precision"]) == ((100, 100), (50, 2950))
    assert structure(target, answer, rules={"$": "unordered"}).counts["field_precision"] == (100, 5900)


@pytest.mark.parametrize("cells", [assignment.CELLS, 500])
def test_many_small_assignments_at_once_equal_each_alone(monkeypatch, cells):
    monkeypatch.setattr(assignment, "CELLS", cells)
    rng = np.random.default_rng(0)
    worth = rng.integers(0, 5, (30, 30)) * (rng.random((30, 30)) < 0.3) * 1.0
    ours, theirs = ([list(rng.integers(0, 30, n)) for n in (0, 1, 2, 4, 6) for _ in range(12)] for _ in "ta")
    totals = assignment.best_totals(ours, theirs, lambda rows, columns: worth[np.ix_(rows, columns)])
    for (i, rows), (j, columns) in product(enumerate(ours), enumerate(theirs)):
        block = worth[np.ix_(rows, columns)]
        assert totals[i, j] == block[linear_sum_assignment(block, maximize=True)].sum()


@pytest.mark.parametrize(
    "rule",
    [
        Comparison(fuzzy=True),
        Comparison(typos=True),
        Comparison(tolerance=0.01),
        Comparison(tolerance=0),
        Comparison(dates=("DMY",)),
    ],
)
def test_a_table_of_leaves_agrees_with_each_pair(rule):
    values = [
        0, 0.0, False, True, 1, 0.95, 0.96, 1.1, 1.11, 1.12, "1.10", "$1.1", "$1.11", 2**53, 2**53 + 1,
        Decimal("1e999999"), Decimal("1e-400"), None, "", [], {}, "abcde", "abcdx", "abcdef", "ABCDEx",
        "flat 12 north", "flat 13 north", "flat 12 nort", "1.2.2020", "2020-02-01", "\ud800", "True", "None",
        10**400, 10**400 + 1, 1e22, 10**22, 1e23, 10**23, Decimal("1.10"), Decimal(1), 0.1, Decimal.from_float(0.1),
        "abcdefg", "abcd",
    ]  # fmt: skip
    answers = [*values, [1], {"a": 1}]
    exact = exact_table(values, answers)
    either = exact | close_table(values, answers, rule)
    for (i, a), (j, b) in product(enumerate(values), enumerate(answers)):
        assert (exact[i, j], either[i, j]) == (compare.exact(a, b), compare.exact(a, b) or compare.close(a, b, rule)), (
            a,
            b,
        )
