import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from msop_harness.analysis.statistics.ratios import difference, estimate, holm, paired_p


def counts(right, total=1):
    return np.column_stack(np.broadcast_arrays(right, total)).astype(float)


@pytest.mark.parametrize(("right", "n"), [(0, 24), (24, 24), (7, 24), (1, 1), (900, 1751)])
def test_a_share_of_samples_gets_wilson_s_interval(right, n):
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    assert estimate(counts(np.arange(n) < right)) == pytest.approx((right / n, *expected))


def test_fields_and_repeats_that_go_together_count_as_one_sample():
    right = np.arange(20) < 8
    assert estimate(counts(right * 50, 50)) == pytest.approx(estimate(counts(right)))


def test_no_interval_is_without_width():
    same = counts([3, 1, 4], 5)
    for found in (
        estimate(counts([5, 9], [5, 9])),
        estimate(counts([4, 4, 4], 5)),
        difference(same, same),
        difference(counts([0] * 9), counts([1] * 9)),
    ):
        assert found.low <= found.value <= found.high
        assert found.high - found.low > 0.05
    assert estimate(counts([0], 0)) == (None, None, None)
    assert paired_p(same, same) == 1


def test_right_or_wrong_outcomes_get_mcnemar_s_exact_test():
    a, b = counts([1] * 3 + [0] * 11 + [1] * 6), counts([0] * 3 + [1] * 11 + [1] * 6)
    assert paired_p(a, b) == pytest.approx(stats.binomtest(3, 14).pvalue)


@pytest.mark.parametrize(("n", "tolerance"), [(10, 1e-12), (60, 0.02), (1500, 0.02)])
def test_counts_of_fields_get_the_paired_permutation_test(n, tolerance):
    random = np.random.default_rng(n)
    a, b = random.binomial(12, 0.5, (2, n))
    expected = stats.permutation_test((b - a,), np.sum, permutation_type="samples", random_state=random).pvalue
    assert paired_p(counts(a, 12), counts(b, 12)) == pytest.approx(expected, abs=tolerance)
    interval = stats.ttest_rel(b / 12, a / 12).confidence_interval()
    assert difference(counts(a, 12), counts(b, 12))[1:] == pytest.approx(tuple(interval))


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.slow
def test_intervals_cover_and_p_values_are_honest_when_fields_go_together():
    random, covered, rejected = np.random.default_rng(0), [], []
    for _ in range(1000):
        total, skill = random.integers(3, 30, 60), random.beta(3, 2, 60)
        a, b = (counts(random.binomial(total, skill), total) for _ in "ab")
        one, both = estimate(a), difference(a, b)
        covered.append((one.low <= 0.6 <= one.high, both.low <= 0 <= both.high))
        rejected.append(paired_p(a, b) < 0.05)
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.02)
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.02)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 3), st.integers(1, 30)), min_size=1, max_size=6))
def test_one_more_error_never_raises_either_end(kinds):
    before = np.array([(right + 1, right + 1 + wrong) for right, wrong, n in kinds for _ in range(n)], dtype=float)
    after = before.copy()
    after[0, 0] -= 1
    assert all(np.array(estimate(after)) <= np.array(estimate(before)) + 1e-5)


def test_the_lower_end_is_the_least_share_that_pearson_s_test_accepts():
    found, n = counts([2, 3, 9, 4, 7], [4, 3, 10, 8, 7]), 5
    right, total = np.vstack([found, [0, (found[:, 1] ** 2).sum() / found[:, 1].sum()]]).T
    accepted = {
        "type": "ineq",
        "fun": lambda q: stats.chi2.ppf(0.95, 1) - n * (q[-1] + ((1 / n - q[:-1]) ** 2 / q[:-1]).sum()),
    }
    least = optimize.minimize(
        lambda q: q @ right / (q @ total), np.full(n + 1, 1 / (n + 1)), bounds=[(1e-6, 1)] * (n + 1),
        constraints=[accepted, {"type": "eq", "fun": lambda q: q.sum() - 1}],
    )  # fmt: skip
    assert estimate(found).low == pytest.approx(least.fun, abs=1e-4)


def test_one_worse_field_does_not_make_a_difference_look_safer():
    same = counts([3] * 100, 3)
    lows = [difference(same, counts([2] * wrong + [3] * (100 - wrong), 3)).low for wrong in (0, 1, 2, 5)]
    assert lows == sorted(lows, reverse=True)
