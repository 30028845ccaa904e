"""Dependence is checked however many scalars there are, and beyond correlations."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from analytic import Model, Normal, fit
from comparisons import check, solve

SHAPE = (4, 1000)


def test_a_mean_must_be_drawn_given_its_own_variance():
    with pm.Model() as model:
        pm.Normal("mu", 0, pm.InverseGamma("s2", 4, 3) ** 0.5)
    exact, rng = solve(model, tolerance=0.003), np.random.default_rng(0)
    s2, other = 3 / rng.gamma(4, size=(2, *SHAPE))
    results = [check({"s2": s2, "mu": rng.normal(0, given**0.5)}, exact) for given in (s2, other)]
    assert [result.verdict for result in results] == ["pass", "fail"]


def test_one_lost_correlation_is_found_among_hundreds_of_scalars():
    with pm.Model() as model:
        pm.Normal("b", -pm.Normal("a", shape=80), 1)
    exact, (a, other, noise) = solve(model), np.random.default_rng(0).normal(size=(3, *SHAPE, 80))
    right = check({"a": a, "b": noise - a}, exact)
    wrong = check({"a": a, "b": noise - np.where(np.arange(80) == 71, other, a)}, exact)
    assert (right.verdict, right.unchecked, wrong.verdict) == ("pass", (), "fail")
    assert "a[71] with b[71]" in wrong.opening[0]


YEARS = np.linspace(1990, 2020, 40)
RIDGES = {
    "a quadratic in the year": (np.vander(YEARS, 3), 1e5),
    "three weights of which the data see the sum": (np.ones((40, 3)), 300),
}


@pytest.fixture(scope="module", params=RIDGES)
def ridge(request):
    """Its exact fit, and the same posterior stated in three ways."""
    (design, sd), y = RIDGES[request.param], np.random.default_rng(0).normal(size=40)
    exact = fit(Model(design, y, priors={"*": Normal(0, sd)}, noise_sd=1))
    with pm.Model() as model:
        weights = pm.Normal("weights", 0, sd, shape=3)
        pm.Normal("y", pm.Deterministic("mu", design @ weights), 1, observed=y)
    law = stats.multivariate_normal(exact.mean, exact.cov, allow_singular=True)
    return exact, [exact, solve(model), {"weights": law}]


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (0.8, "fail"), (1.25, "fail")])
def test_the_thickness_of_a_thin_straight_ridge_is_checked(ridge, factor, verdict):
    exact, statements = ridge
    thin = np.linalg.eigh(exact.cov / np.outer(exact.sd, exact.sd))[1][:, :1]
    scores = (exact.sample(4_000, seed=1).reshape(*SHAPE, 3) - exact.mean) / exact.sd
    weights = exact.mean + exact.sd * (scores + (factor - 1) * scores @ thin @ thin.T)
    assert [check({"weights": weights}, one).verdict for one in statements] == [verdict] * 3


def test_rounding_that_blurs_a_ridge_is_no_fail_and_hides_no_gross_error(ridge):
    exact, statements = ridge
    right = exact.sample(4_000, seed=1).reshape(*SHAPE, 3)
    apart = np.random.default_rng(1).normal(exact.mean, exact.sd, right.shape)

    def results(weights, digits):
        saved = np.vectorize(lambda value: float(f"{value:.{digits}g}"))(weights)
        return [check({"weights": saved}, one) for one in statements]

    few = 5 if exact.sd.max() > 1e3 else 3
    for result in results(right, few):
        assert (result.verdict, "too few digits" in result.opening[0]) == ("inconclusive", True)
    assert {result.verdict for result in results(right, 8)} == {"pass"}
    assert {result.verdict for result in results(apart, few + 1)} == {"fail"}


def test_the_thickness_of_a_curved_ridge_is_checked():
    with pm.Model() as model:
        pm.Normal("y", pm.math.log(pm.LogNormal("a") * pm.LogNormal("b")), 0.002, observed=0.0)
    exact, (across, along) = solve(model), np.random.default_rng(0).normal(size=(2, *SHAPE))

    def result(factor, digits=15):
        log_product = factor * across / (1 / 2 + 1 / 0.002**2) ** 0.5
        logs = (log_product + np.multiply.outer([1, -1], along * 2**0.5)) / 2
        a, b = np.vectorize(lambda value: float(f"{value:.{digits}g}"))(np.exp(logs))
        return check({"a": a, "b": b}, exact)

    assert [result(factor).verdict for factor in (1, 0.5**0.5, 1.5)] == ["pass", "fail", "fail"]
    assert "the log density is too low" in result(1.5).opening[0]
    assert result(1, digits=3).verdict != "fail"
