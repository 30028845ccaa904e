"""Each way to a wrong pass, and each kind of reference."""

import dataclasses

import numpy as np
import pytest
from scipy import stats

from analytic import InputError, Model, fit
from comparisons import check, diagnose
from comparisons.answers.fit_answer import FitAnswer
from comparisons.judge.evidence import checks_of
from comparisons.judge.verdict import judge
from tests.cases import gaussian_draws, random_rows, sample_of

MODEL = Model(*random_rows(20, 3), weight_sd=2, noise_sd=0.5)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape or (4, 1000))


class Patchy(type(stats.norm)):
    def _cdf(self, x):
        return np.where(x > 3, np.nan, super()._cdf(x))


def test_a_check_that_is_nan_is_no_agreement():
    draws = {"good": normal(), "bad": normal(seed=1)}
    result = check(draws, {"good": stats.norm(), "bad": Patchy(name="patchy")()})
    assert result.verdict == "inconclusive"
    assert "checks of 'bad' could not be computed" in " ".join(result.notes)
    assert not any(c.agrees or c.differs for c in result.checks if c.quantity == "bad")


@pytest.mark.parametrize(
    "exact",
    [
        stats.norm(np.nan),
        stats.norm(np.inf),
        stats.norm(0, np.inf),
        stats.t(3, [0, np.nan]),
        stats.multivariate_normal([0, np.nan]),
        stats.multivariate_t([np.inf, 0], df=3),
        stats.Normal(mu=np.nan),
    ],
)
def test_a_reference_that_is_not_finite_is_refused(exact):
    with pytest.raises(InputError, match="not finite"):
        check({"x": normal()}, {"x": exact})


@pytest.mark.parametrize("size", [13, 200])
@pytest.mark.parametrize("tie", [0, 0.5])
def test_the_resolution_is_true_of_every_correlation(size, tie):
    """One that is off by four times the resolution moves an sd by twice the resolution."""
    design = normal(20 * size, size, seed=7) + tie
    exact = fit(Model(design, normal(20 * size), weight_sd=1, noise_sd=1))
    right = check({"weights": gaussian_draws(exact.model)}, exact)
    assert right.verdict == "pass"
    cov = exact.cov.copy()
    cov[[3, 7], [7, 3]] += 4 * right.resolution * exact.sd[3] * exact.sd[7]
    wrong = np.random.default_rng(1).multivariate_normal(exact.mean, cov, (4, 1000))
    result = check({"weights": wrong}, exact)
    assert result.verdict == "fail"
    assert "weights[w3] × weights[w7]" in {c.quantity for c in result.differing}


def test_the_largest_of_many_pairs_gets_the_bound_of_them_all():
    result = check({"x": normal(4, 1000, 100)}, {"x": stats.multivariate_normal(np.zeros(100))})
    bounds = {c.statistic: c.critical for c in result.checks}
    assert result.verdict == "pass"
    assert bounds["correlation"] > bounds["mean"] + 0.5


def test_dependence_that_is_not_checked_is_listed():
    both = check({"a": normal(), "b": normal()}, {"a": stats.norm(), "b": stats.norm()})
    assert both.unchecked == ("the dependence between 'a', 'b'",)
    margins = check({"a": normal(4, 1000, 2)}, {"a": stats.norm([0, 0])})
    assert margins.unchecked == ("the dependence between the elements of 'a'",)

    at, weights, listed = np.eye(3), gaussian_draws(MODEL), "the dependence between predictions"
    shuffled = np.stack([np.roll(weights[..., j], j, axis=0) for j in range(3)], axis=-1)
    assert listed not in check({"weights": weights, "curve": weights}, MODEL, at=at).unchecked
    assert check({"weights": weights, "curve": shuffled}, MODEL, at=at).verdict == "fail"
    noisy = weights + 0.5 * normal(4, 1000, 3, seed=5)
    assert listed not in check({"weights": weights, "prediction": noisy}, MODEL, at=at).unchecked
    assert listed in check({"prediction": noisy}, MODEL, at=at, only="prediction").unchecked


def test_an_answer_can_be_judged_twice():
    sample = sample_of({"weights": gaussian_draws(MODEL)}, MODEL)
    answer = FitAnswer(sample, fit(MODEL))
    first, second = (judge(answer, 0.2) for _ in range(2))
    assert first.checks == second.checks
    assert len(list(checks_of(answer, 0.001))) == len(first.checks)
    assert any(c.statistic == "correlation" for c in second.checks)


@pytest.mark.parametrize(("error", "shift"), [(0.1, 0.0), (0.1, 0.1), (5, 3)])
def test_the_references_own_error_counts(error, shift):
    exact = fit(MODEL)
    draws = {"weights": gaussian_draws(MODEL) + shift * exact.sd}
    answer = FitAnswer(sample_of(draws, MODEL), exact)
    answer.error = error
    result = judge(answer, 0.2)
    assert result.verdict == "inconclusive"
    assert "more draws will not help" in result.reasons[0]


def test_a_fit_spoilt_by_rounding_gives_no_verdict():
    year = np.arange(1990.0, 2025)
    exact = fit(Model(np.vander(year, 7), np.sin(year / 4), weight_sd=1e16, noise_sd=0.1))
    result = check({"weights": exact.mean + normal(4, 1000, 7) @ exact.whitening_root().T}, exact)
    assert result.verdict == "inconclusive"
    assert "Rounding" in result.reasons[0]


SHAPE = [[1, 0.6], [0.6, 1]]
HISTOGRAM = [0, 1, 2, 3]
PAIRS = {
    "Normal": (stats.Normal(mu=1, sigma=2), stats.norm(1, 2), stats.norm(1.3, 2)),
    "Uniform": (stats.Uniform(a=1, b=3), stats.uniform(1, 2), stats.beta(1.2, 1, 1, 2)),
    "Binomial": (stats.Binomial(n=9, p=0.3), stats.binom(9, 0.3), stats.binom(9, 0.33)),
    "made": (stats.make_distribution(stats.gamma)(a=2) * 3, stats.gamma(2, 0, 3), stats.gamma(2)),
    "truncated": (stats.truncate(stats.Normal(), lb=0), stats.halfnorm(), stats.expon()),
    "mixture": (stats.Mixture([stats.Normal(), stats.Normal()]), stats.norm(), stats.t(4)),
    "histogram": (
        stats.rv_histogram(([1, 1, 1], HISTOGRAM)),
        stats.uniform(0, 3),
        stats.beta(1.2, 1, 0, 3),
    ),
    "von Mises": (stats.vonmises(2, 2.5), stats.vonmises(2, 2.5), stats.vonmises(2, 2.3)),
    "wrapped Cauchy": (
        stats.wrapcauchy(0.5, 2),
        stats.wrapcauchy(0.5, 2),
        stats.wrapcauchy(0.6, 2),
    ),
    "Dirichlet": (stats.dirichlet([0.3, 3, 5]),) * 2 + (stats.dirichlet([0.45, 4.5, 7.5]),),
    "multivariate t": (stats.multivariate_t([1, -1], SHAPE, df=3),) * 2
    + (stats.multivariate_t([1, -1], df=3),),
}


@pytest.mark.parametrize(("exact", "right", "wrong"), PAIRS.values(), ids=PAIRS)
def test_each_reference_tells_right_draws_from_wrong(exact, right, wrong):
    draws = (source.rvs((4, 1000), random_state=0) for source in (right, wrong))
    assert [check({"x": one}, {"x": exact}).verdict for one in draws] == ["pass", "fail"]


def test_a_new_style_distribution_with_array_parameters():
    draws = np.random.default_rng(0).uniform([0, 5], [1, 7], (4, 1000, 2))
    exact = {"x": stats.Uniform(a=[0, 5], b=[1, 7])}
    assert [check({"x": d}, exact).verdict for d in (draws, draws[..., ::-1])] == ["pass", "fail"]


def test_a_dirichlets_margins_alone_are_not_enough():
    draws = stats.beta([2, 3, 5], [8, 7, 5]).rvs((4, 1000, 3), random_state=0)
    result = check({"x": draws}, {"x": stats.dirichlet([2, 3, 5])})
    assert result.verdict == "fail"
    assert "do not sum to 1" in " ".join(result.notes)


def test_a_students_margins_and_correlation_are_not_enough():
    apart = stats.t(3).rvs((4, 2000, 5), random_state=0)
    assert check({"x": apart}, {"x": stats.multivariate_t(np.zeros(5), df=3)}).verdict == "fail"


def test_draws_saved_with_few_decimals_are_not_outliers():
    draws = np.abs(normal()).round(3)
    draws[0, 0] = 0
    assert check({"x": draws}, {"x": stats.halfnorm()}).verdict == "pass"
    leaked = stats.gamma(9).rvs((4, 1000), random_state=0).round(3)
    leaked[0, 0] = 0
    assert check({"x": leaked}, {"x": stats.gamma(9)}).verdict == "fail"


def test_a_defect_hides_no_other_problem():
    omega = np.ones((4, 1000, 2, 2))
    omega[..., 0, 1] = omega[..., 1, 0] = np.tanh(normal(seed=1))
    apart = normal() + np.array([[0], [0], [2.5], [4]])
    run = diagnose({"Omega": omega, "mu": apart, "stuck": np.ones((4, 1000))})
    problems = " ".join(run.health.problems)
    assert "mu has R-hat" in problems
    assert "stuck are constant" in problems
    assert "Omega" not in problems
    assert "'Omega[0,0]', 'Omega[1,1]' are constant" in run.remarks[0]


def test_a_simplex_saved_with_few_decimals_passes():
    exact = stats.dirichlet([20, 30, 50])
    assert (
        check({"x": exact.rvs((4, 1000), random_state=0).round(4)}, {"x": exact}).verdict == "pass"
    )


def test_each_reference_brings_its_own_error_and_no_others():
    rough = dataclasses.replace(fit(MODEL).weight_marginal(0), error=0.3)
    draws = {"b": rough.mean() + rough.std() * normal(seed=1), "z": normal() + 0.5}
    assert check(draws, {"b": rough}).verdict == "inconclusive"
    for exact in ({"b": rough, "z": stats.norm()}, {"z": stats.norm(), "b": rough}):
        assert check(draws, exact).verdict == "fail"
