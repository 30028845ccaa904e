"""The priors of textbooks and BUGS models, against closed forms or brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from analytic import Flat, Gamma, InputError, InverseGamma, Jeffreys, Model, Uniform, fit
from tests.cases import THREE_ROWS, dense, random_rows

ROWS = random_rows(12, 3)
VAGUE = Gamma(0.001, 0.001)


@pytest.mark.parametrize("on", ["sd", "variance", "precision"])
def test_jeffreys_prior_gives_students_t(on):
    exact = fit(Model(*ROWS, priors={"*": Flat()}, **{f"noise_{on}": Jeffreys()}))
    weights, [squares], *_ = np.linalg.lstsq(*ROWS)
    scale = np.sqrt(squares / 9 * np.linalg.inv(ROWS[0].T @ ROWS[0])[1, 1])
    levels = [0.01, 0.3, 0.975]
    assert_allclose(exact.weight_marginal(1).ppf(levels), stats.t.ppf(levels, 9, weights[1], scale))
    variance = stats.invgamma(4.5, scale=squares / 2)
    assert_allclose(exact.scale_marginal("noise_variance").ppf(levels), variance.ppf(levels), 1e-5)


def test_an_inverse_gamma_variance_is_a_gamma_precision():
    ours = fit(Model(*ROWS, weight_variance=4, noise_variance=InverseGamma(2, 3)))
    usual = fit(Model(*ROWS, weight_sd=2, noise_precision=Gamma(2, 3)))
    assert_allclose([*ours.sd, ours.log_evidence], [*usual.sd, usual.log_evidence], rtol=1e-7)


@pytest.mark.parametrize("which", ["weight", "noise"])
@pytest.mark.parametrize("on", ["sd", "precision"])
@pytest.mark.parametrize("bounds", [(0, 100), (0, 0.3), (2, 5), (0.999, 1.001), (50, 60)])
def test_a_uniform_prior_agrees_with_direct_integration(which, on, bounds):
    other = {"noise_sd": 0.5} if which == "weight" else {"weight_sd": 0.5}
    exact = fit(Model(*ROWS, **other, **{f"{which}_{on}": Uniform(*bounds)}))

    def terms(value):
        sd = value if on == "sd" else value**-0.5
        mean, _, height = dense(exact.model, *((sd, 0.5) if which == "weight" else (0.5, sd)))
        return np.exp(height - exact.log_evidence) / np.ptp(bounds) * np.array([1, value, mean[0]])

    marginal = exact.scale_marginal(f"{which}_{on}")
    middle = float(marginal.ppf(0.5))
    found = integrate.quad_vec(terms, *bounds, points=[middle], epsrel=1e-9)[0]
    assert_allclose(found, [1, marginal.mean(), exact.mean[0]], rtol=1e-6)
    assert integrate.quad_vec(terms, bounds[0], middle)[0][0] == pytest.approx(0.5, abs=1e-5)
    assert bounds[0] <= marginal.ppf(1e-6) < marginal.ppf(1 - 1e-6) <= bounds[1] * (1 + 1e-12)


def repeated_column():
    design, targets = random_rows(30, 2)
    return design[:, [0, 1, 1]], targets


@pytest.mark.parametrize("rows", [ROWS, repeated_column(), random_rows(4, 7), THREE_ROWS])
def test_vague_gammas_agree_with_a_plain_grid(rows):
    exact = fit(Model(*rows, weight_precision=VAGUE, noise_precision=VAGUE))
    design, targets = rows
    left, values, right = np.linalg.svd(design)
    signal = np.append(values * (values > 1e-9), np.zeros(len(targets) - len(values)))
    logs = np.arange(-45, 14, 0.1)
    log_alpha, log_beta = logs[:, None, None], logs[None, :, None]
    variance, projected = signal**2 / np.exp(log_alpha) + np.exp(-log_beta), targets @ left
    prior = stats.gamma.logpdf(np.exp(logs), 0.001, scale=1000) + logs
    density = np.exp(stats.norm.logpdf(projected, 0, variance**0.5).sum(2) + prior + prior[:, None])
    along = np.tensordot(density, signal * projected / np.exp(log_alpha) / variance, 2)
    assert exact.log_evidence == pytest.approx(np.log(density.sum() * 0.01), abs=1e-6)
    mean = along[: len(values)] @ right[: len(values)] / density.sum()
    assert_allclose(exact.mean, mean, atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        (ROWS, {"weight_sd": Jeffreys(), "noise_sd": 1}, "weight sd of 0"),
        (random_rows(3, 5), {"weight_sd": 1, "noise_variance": Jeffreys()}, "noise sd of 0"),
        (random_rows(3, 3), {"priors": {"*": Flat()}, "noise_sd": Jeffreys()}, "too few rows"),
    ],
)
def test_an_improper_posterior_is_refused(rows, settings, cause):
    with pytest.raises(InputError, match=f"improper.*{cause}"):
        fit(Model(*rows, **settings))


def test_a_scale_is_stated_once_and_within_its_range():
    with pytest.raises(InputError, match="not both"):
        Model(*ROWS, noise_sd=1, noise_variance=1)
    for bounds in ((-1, 1), (2, 1)):
        with pytest.raises(InputError, match="lower < upper"):
            Uniform(*bounds)
