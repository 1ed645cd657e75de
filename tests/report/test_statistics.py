import numpy as np
import pytest
from scipy import stats

from msop_harness.report.statistics import difference, estimate, holm, paired_p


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
        assert found.low <= found.value <= found.high and found.high - found.low > 0.05
    assert estimate(counts([0], 0)) == (None, None, None) and paired_p(same, same) == 1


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


def test_intervals_cover_and_p_values_are_honest_when_fields_go_together():
    random, covered, rejected = np.random.default_rng(0), [], []
    for _ in range(1000):
        total, skill = random.integers(3, 30, 60), random.beta(3, 2, 60)
        a, b = (counts(random.binomial(total, skill), total) for _ in "ab")
        one, both = estimate(a), difference(a, b)
        covered.append((one.low <= 0.6 <= one.high, both.low <= 0 <= both.high))
        rejected.append(paired_p(a, b) < 0.05)
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.02) and np.mean(rejected) == pytest.approx(
        0.05, abs=0.02
    )
