"""Nothing between a model and its report assumes one weight scale and one noise scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import analytic
import blrcheck
import comparisons
import pymc_models
from analytic import Estimate, Flat, HalfNormal, Model, Normal, fit
from analytic.spec.blocks import Scaled
from analytic.spec.scales import Fixed, Hyperprior
from tests.cases import agrees, random_rows

DESIGN, TARGETS = random_rows(14, 7, seed=2)
PRIORS = [Normal(1, 2), *[Scaled("near")] * 3, *[Scaled("far_off")] * 3]
FREE = Hyperprior(HalfNormal(1))


def model(near, far_off, noise, priors=PRIORS):
    return (
        Model(DESIGN, TARGETS)
        .with_priors(priors)
        .with_scales(near=near, far_off=far_off, noise=noise)
    )


def dense(near, far_off, noise):
    """The mean, covariance and log evidence, from the N × N covariance of the targets."""
    prior, mean = np.diag(np.repeat([2, near, far_off], [1, 3, 3]) ** 2.0), np.eye(7)[0]
    marginal = DESIGN @ prior @ DESIGN.T + noise**2 * np.eye(14)
    gain = prior @ DESIGN.T @ np.linalg.inv(marginal)
    evidence = stats.multivariate_normal(DESIGN @ mean, marginal).logpdf(TARGETS)
    return mean + gain @ (TARGETS - DESIGN @ mean), prior - gain @ DESIGN @ prior, evidence


def test_three_fixed_scales():
    exact = fit(model(Fixed(0.4), Fixed(1.7), Fixed(0.6)))
    for found, expected in zip(
        (exact.mean, exact.cov, exact.log_evidence), dense(0.4, 1.7, 0.6), strict=True
    ):
        assert_allclose(found, expected, atol=1e-11)
    assert exact.scales["far_off_precision"].mean == pytest.approx(1.7**-2)
    others = fit(exact.model.with_rows(exact.model.rows[1:]))
    left_out = analytic.leave_one_out(exact).log_density[0]
    assert left_out == pytest.approx(exact.log_evidence - others.log_evidence)


def test_two_blocks_scales_are_integrated_out():
    exact = fit(model(FREE, FREE, Fixed(0.6)))
    points, widths = special.roots_legendre(48)
    sds, widths = 3.5 * (points + 1), 3.5 * widths * stats.halfnorm.pdf(3.5 * (points + 1))
    means, _, heights = zip(*(dense(a, b, 0.6) for a in sds for b in sds), strict=True)
    mass = np.exp(heights) * np.outer(widths, widths).ravel()
    assert_allclose(exact.log_evidence, np.log(mass.sum()), atol=1e-5)
    assert_allclose(exact.mean, mass @ np.array(means) / mass.sum(), atol=1e-5)
    assert_allclose(
        exact.scales["far_off_sd"].mean, mass @ np.tile(sds, 48) / mass.sum(), atol=1e-5
    )


def test_two_blocks_scales_are_estimated_where_em_ends():
    stated = model(Estimate(), Estimate(), Fixed(0.6))
    best = fit(stated).maxima[0]
    assert best.log_evidence == pytest.approx(dense(*best.sds.values(), 0.6)[2])
    assert best.log_evidence == pytest.approx(analytic.em(stated).log_evidence)


def test_they_are_sampled_judged_stored_and_shown(tmp_path):
    stated = model(FREE, Fixed(4.0, "precision"), FREE, [Flat(), *PRIORS[1:]])
    runs = []

    def run(seed):
        runs.append(comparisons.compare(stated, DESIGN[:3], seed=seed, draws=2000, tolerance=0.1))
        return runs[-1]

    assert agrees(run)
    page = blrcheck.write_report(runs[-1], tmp_path).read_text()
    assert "With the scales fixed" in page
    assert repr(blrcheck.read_run(tmp_path)) == repr(runs[-1])

    draws = pymc_models.sample(stated, draws=2000, seed=1)["posterior"]
    wrong = {name: draws[name].to_numpy() for name in ("weights", "near_sd", "noise_sd")}
    result = comparisons.check(wrong | {"near_sd": 1.5 * wrong["near_sd"]}, stated)
    assert "of near_sd is too" in result.opening[0]
    assert "Normal(0, precision=4)" in repr(result)
