"""Where ArviZ's ESS is too high, right draws do not fail, and wrong ones still do."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import trials
from comparisons import check
from tests.cases import ar1

NORMAL = {"x": stats.norm()}


def shuffled(seed, correlation=0.9):
    return np.random.default_rng(seed).permutation(ar1((4, 1000), correlation, seed).ravel())


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("4 × 1,000 draws, shuffled into one list", "shuffled"),
        ("Gibbs given a slow nuisance, 4 × 1,000", "not proof"),
    ],
)
def test_what_would_have_failed_is_inconclusive_with_its_cause(kind, cause):
    results = [trials.KINDS[kind](np.random.default_rng(seed), 0.8) for seed in range(60)]
    excused = [one for one in results if one.differing and one.verdict == "inconclusive"]
    assert len(excused) >= 3
    assert all(cause in " ".join(one.notes) for one in excused)
    assert sum(one.verdict == "fail" for one in results) <= 1


def test_a_chain_that_lingers_in_a_tail_is_not_failed():
    draws = stats.t(2).rvs((4, 10_000), random_state=0)
    for start in (1000, 4000, 7000):
        draws[:, start : start + 50] = np.abs(draws[:, start : start + 50]) + 15
    assert check({"x": draws}, {"x": stats.t(2)}).verdict != "fail"


def test_far_tails_that_a_slow_chain_has_yet_to_reach_are_excused_only_if_heavy():
    levels = [stats.norm.cdf(ar1((4, 10_000), 0.92, seed)) for seed in range(10)]
    heavy, light = (
        [check({"x": law.ppf(0.01 + 0.98 * one)}, {"x": law}).verdict for one in levels]
        for law in (stats.cauchy(), stats.norm())
    )
    assert "pass" not in heavy + light
    assert heavy.count("fail") < light.count("fail")
    assert check({"x": 1.6 * stats.cauchy.ppf(levels[0])}, {"x": stats.cauchy()}).verdict == "fail"


def test_shuffled_metropolis_draws_are_told_by_their_repeats():
    rng = np.random.default_rng(0)
    draws = rng.permutation(np.repeat(rng.normal(0.15, 1, 400), 10)).reshape(4, -1)
    result = check({"x": draws}, NORMAL)
    assert (result.verdict, bool(result.differing)) == ("inconclusive", True)
    assert "shuffled or resampled" in result.opening[0]


def test_a_large_error_fails_a_shuffled_list_and_a_small_one_fails_independent_draws():
    assert check({"x": 1.5 * shuffled(0)}, NORMAL).verdict == "fail"
    shifted = {"x": 0.15 + shuffled(0, 0.0)}
    assert check(shifted, NORMAL).verdict == "inconclusive"
    assert check(shifted, NORMAL, independent=True).verdict == "fail"


def test_a_lost_correlation_fails_a_list_whatever_it_may_be_worth():
    draws = stats.multivariate_normal([0, 0], [[1, 0.48], [0.48, 1]]).rvs(20_000, random_state=0)
    assert check({"x": draws}, {"x": stats.multivariate_normal([0, 0])}).verdict == "fail"


def test_a_slow_variable_that_has_no_bearing_excuses_nothing():
    draws = {"x": 0.2 + ar1((4, 1000), 0.0), "slow": ar1((4, 1000), 0.995, seed=1)}
    assert check(draws, NORMAL).verdict == "fail"
