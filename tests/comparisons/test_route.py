"""One posterior gets one verdict, however it is stated, and every way in takes every kind."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import blrcheck
from analytic import InputError, Model
from comparisons import assert_matches, check, compare, diagnose, examine, problems, solve
from tests.cases import agrees, dense, random_rows

DESIGN, TARGETS = random_rows(12, 3)
REGRESSION = Model(DESIGN, TARGETS, weight_sd=2, noise_sd=0.5)
MEAN, COV, _ = dense(REGRESSION, 2, 0.5)
ROOT = np.linalg.cholesky(COV)
SHAPE = (4, 1000, 3)


@pytest.fixture(scope="module", params=["regression", "PyMC", "SciPy"])
def statement(request):
    if request.param == "PyMC":
        with pm.Model() as model:
            pm.Normal("t", DESIGN @ pm.Normal("weights", 0, 2, shape=3), 0.5, observed=TARGETS)
        return solve(model)
    if request.param == "SciPy":
        return {"weights": stats.multivariate_normal(MEAN, COV)}
    return REGRESSION


def right(rng):
    return MEAN + rng.normal(size=SHAPE) @ ROOT.T


def lost_correlations(rng):
    return MEAN + rng.normal(size=SHAPE) * np.sqrt(np.diag(COV))


def large_together(rng):
    """Once whitened they are normal and uncorrelated, but all of one size."""
    return MEAN + (rng.normal(size=(4, 1000, 1)) * rng.choice([-1, 1], SHAPE)) @ ROOT.T


def cut_tails(rng):
    return MEAN + stats.truncnorm(-2.2, 2.2).rvs(SHAPE, random_state=rng) @ ROOT.T


@pytest.mark.parametrize("make", [right, lost_correlations, large_together, cut_tails])
def test_the_same_draws_get_the_same_verdict_by_every_statement(statement, make):
    results = [
        check({"weights": make(np.random.default_rng(seed))}, statement) for seed in range(3)
    ]
    assert {result.verdict for result in results} == {"pass" if make is right else "fail"}
    assert results[0].unchecked == ()


def test_weights_that_are_large_together_fail_though_every_margin_is_right():
    with pm.Model() as model:
        pm.Gamma("x", 3, 1, shape=3)
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4, 1000, 1)) * rng.choice([-1, 1], SHAPE)
    result = check({"x": stats.gamma(3).ppf(stats.norm.cdf(scores))}, model)
    assert result.verdict == "fail"
    assert all(one.is_joint for one in result.differing)


def test_every_way_in_takes_every_statement(statement, tmp_path):
    draws = {"beta": right(np.random.default_rng(0))}
    assert_matches(draws, statement, var={"weights": "beta"}, only=["weights"])
    run = examine(draws, statement, var={"weights": "beta"}, var_names=["beta[1]"])
    assert (run.verdict, len(run.shown), run.exhibits.broken) == ("pass", 1, ())
    report = diagnose({"weights": draws["beta"]}, statement)
    assert (report.exhibits.psis is None) == isinstance(statement, dict)
    for name, one in {"examined": run, "diagnosed": report}.items():
        assert "could not be" not in blrcheck.write_report(one, tmp_path / name).read_text("utf-8")


def test_leave_one_out_is_the_same_for_a_regression_and_its_pymc_model():
    with pm.Model() as model:
        pm.Normal("t", DESIGN @ pm.Normal("weights", 0, 2, shape=3), 0.5, observed=TARGETS)
    draws = {"weights": right(np.random.default_rng(0))}
    first, second = (diagnose(draws, one).exhibits for one in (REGRESSION, model))
    assert first.psis.elpd == pytest.approx(second.psis.elpd)
    assert first.sensitivity[0].prior == pytest.approx(second.sensitivity[0].prior)


def test_a_problem_is_compared_examined_and_diagnosed(tmp_path):
    problem, runs = problems.get("logistic"), []

    def compared(seed):
        runs.append(compare(problem, seed=seed, draws=2000, tolerance=0.1))
        return runs[-1]

    assert agrees(compared)
    assert runs[-1].exhibits.absent == {}
    draws = {"beta": runs[-1].draws["draws"]["posterior"]["value"].to_numpy()}
    assert examine(draws, problem).exhibits.psis == diagnose(draws, problem).exhibits.psis
    assert blrcheck.read_run(blrcheck.write_report(runs[-1], tmp_path).parent).verdict == "pass"


def test_scipys_distributions_cannot_be_sampled():
    with pytest.raises(InputError, match="no model"):
        compare({"x": stats.norm()})


def test_var_names_hides_no_problem():
    rng = np.random.default_rng(0)
    draws = {
        "slope": rng.normal(size=(4, 1000)),
        "tau": rng.normal([[3], [0], [0], [0]], 1, (4, 1000)),
    }
    for run in (
        diagnose(draws, var_names=["slope"]),
        examine(draws, dict.fromkeys(draws, stats.norm()), var_names=["slope"]),
    ):
        assert run.shown == ("slope",)
        assert "tau" in run.opening[0]
