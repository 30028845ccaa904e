import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.linear_model import BayesianRidge

from analytic import Flat, HalfNormal, InputError, Model, Normal, em, fit
from analytic.spec.blocks import Scaled
from tests.cases import PRIOR_MIXES, THREE_ROWS, dense, random_rows, sine


@pytest.mark.parametrize("priors", PRIOR_MIXES.values(), ids=PRIOR_MIXES)
@pytest.mark.parametrize("fixed", [{}, {"noise_sd": 0.7}, {"weight_sd": 2}])
def test_em_climbs_to_the_maximum_that_fit_finds(priors, fixed):
    model = Model(*random_rows(30, 6), priors=priors, row_sd=np.linspace(1, 2, 30), **fixed)
    exact = fit(model)
    for method in ("em", "mackay"):
        result = em(model, method=method)
        assert result.converged
        assert_allclose(result.weight_precision, exact.weight_precision, rtol=1e-7)
        assert_allclose(result.noise_precision, exact.noise_precision, rtol=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_em_never_lowers_the_evidence(seed):
    priors = list(PRIOR_MIXES.values())[seed % 4]
    model = Model(*random_rows(3 + seed, 7, seed), priors=priors)
    start = tuple(10 ** np.random.default_rng(seed).uniform(-3, 3, 2))
    heights = [step.log_evidence for step in em(model, start, max_iterations=200).history]
    assert np.diff(heights).min() > -1e-11
    assert heights[-1] > heights[0]


@pytest.mark.parametrize("priors", PRIOR_MIXES.values(), ids=PRIOR_MIXES)
def test_the_e_step_is_the_textbooks(priors):
    design, targets = random_rows(8, 5)
    model = Model(design, targets, priors=priors)
    mean, cov, _ = dense(model, 0.5, 2)
    shared = model.columns_with(Scaled)
    step = em(model, start=(4, 0.25), max_iterations=0).history[0]
    assert_allclose(step.expected_weight_squares, (mean**2 + np.diag(cov))[shared].sum())
    misfit = ((targets - design @ mean) ** 2).sum()
    assert_allclose(step.expected_residual_squares, misfit + np.trace(design @ cov @ design.T))


def test_em_agrees_with_scikit_learn():
    design, targets, _ = sine()
    zeros = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-13, max_iter=10_000, **zeros)
    peer.fit(design, targets)
    ours = em(Model(design, targets))
    assert_allclose(
        [ours.weight_precision, ours.noise_precision], [peer.lambda_, peer.alpha_], 1e-8
    )
    assert_allclose(fit(Model(design, targets)).mean, peer.coef_, rtol=1e-7)


@pytest.mark.parametrize("targets", [[5, 5, 5], [1, -2, 1], [0, 1e9, 3e9]])
@pytest.mark.parametrize("method", ["em", "mackay"])
def test_convergence_is_claimed_only_at_a_maximum(targets, method):
    model = Model(THREE_ROWS[0], targets)
    result, exact = em(model, method=method, max_iterations=500), fit(model)
    if result.converged:
        assert not exact.maxima[0].is_limit
        assert_allclose(result.log_evidence, exact.log_evidence)
    else:
        assert "Did not converge" in result.message


def test_a_note_says_when_em_ends_at_a_lower_maximum():
    missed = 0
    for seed in range(8):
        x = np.linspace(0, 1, 15)
        targets = np.sin(2 * np.pi * x) + 0.2 * np.random.default_rng(seed).normal(size=15)
        model = Model(np.vander(x, 4), targets)
        exact = fit(model)
        lower = em(model).log_evidence < exact.log_evidence - 0.01
        assert lower == any("EM from the usual start" in note for note in exact.notes)
        missed += lower
    assert missed


def _brute_force(design, targets):
    """The highest evidence on a fine scan of the ratio, by N × N algebra."""
    rows = len(targets)
    left, values, _ = np.linalg.svd(design)
    signal = np.r_[values, np.zeros(rows - len(values))] ** 2
    variances = 1 + np.exp(np.linspace(-45, 45, 9001))[:, None] * signal
    noise = ((left.T @ targets) ** 2 / variances).mean(1)
    return (-(rows * np.log(2 * np.pi * noise) + np.log(variances).sum(1) + rows) / 2).max()


def test_no_brute_force_scan_finds_more_evidence():
    several = 0
    for seed in range(500):
        rng = np.random.default_rng(seed)
        rows, columns = rng.integers(3, 30), rng.integers(1, 12)
        design = rng.normal(size=(rows, columns)) * 10 ** rng.uniform(-2, 2, columns)
        weights = rng.normal(size=columns) * 10 ** rng.uniform(-2, 2, columns)
        targets = design @ weights + rng.normal(size=rows) * 10 ** rng.uniform(-1, 2)
        exact, scanned = fit(Model(design, targets)), _brute_force(design, targets)
        assert scanned - 1e-6 <= exact.log_evidence <= scanned + 1e-3, seed
        several += len(exact.maxima) > 1
    assert several > 50  # the problems are hard enough to tell


@pytest.mark.parametrize("seed", range(12))
def test_with_own_priors_no_local_search_finds_more(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(9, 4)) * 10 ** rng.uniform(-2, 2, 4)
    model = Model(design, 5 * rng.normal(size=9) + design[:, 1], priors={0: Normal(1, 2)})
    climbs = (
        optimize.minimize(lambda v: -dense(model, *np.exp(v))[2], start, bounds=[(-12, 8)] * 2).fun
        for start in [(-5, 2), (-2, 0), (1, -1), (4, 1)]
    )
    assert fit(model).log_evidence >= -min(climbs) - 1e-6


def test_one_scale_estimated_while_the_other_is_integrated():
    rows = random_rows(15, 3)
    exact = fit(Model(*rows, noise_sd=HalfNormal(1)))
    near = [
        fit(Model(*rows, noise_sd=HalfNormal(1), weight_sd=exact.weight_sd * factor)).log_evidence
        for factor in (0.999, 1, 1.001)
    ]
    assert_allclose(near[1], exact.log_evidence, atol=1e-9)
    assert near[0] < near[1] > near[2]


def test_a_level_evidence_is_said_to_be_so():
    assert "every ratio" in fit(Model(np.eye(3), [1, 2, 3])).notes[0]
    with pytest.raises(InputError, match="use up all 2 rows"):
        fit(Model(np.eye(2), [1, 2], priors={"*": Flat()}))


@pytest.mark.parametrize("priors", [{}, {0: Flat()}, {0: Normal(0, 1e4)}, {"*": Flat()}])
def test_an_exact_fit_is_recognised_despite_cancellation(priors):
    years = np.arange(2000.0, 2010)
    exact = fit(Model(np.c_[np.ones(10), years], years - 2003, priors=priors))
    assert exact.noise_sd == 0
    assert_allclose(exact.mean, [-2003, 1], rtol=1e-9)
