"""Predictions are judged given their own draw."""

import numpy as np
import pymc as pm
import pytest
from scipy import special

from analytic import Model
from comparisons import check, solve
from tests.cases import gaussian_draws, random_rows

MODEL = Model(*random_rows(8, 2), weight_sd=2, noise_sd=0.5)
AT = np.c_[np.ones(5), np.linspace(1, 3, 5)]
WEIGHTS, SHAPE = gaussian_draws(MODEL), (4, 1000, 5)
CURVE = WEIGHTS @ AT.T


def rng():
    return np.random.default_rng(7)


NOISES = {
    "uniform": lambda: rng().uniform(-(3**0.5), 3**0.5, SHAPE),
    "heavy-tailed": lambda: rng().laplace(0, 0.5**0.5, SHAPE),
    "skewed": lambda: rng().gamma(9, 1 / 3, SHAPE) - 3,
    "shared by all points": lambda: rng().normal(size=SHAPE)[..., [0] * 5],
    "shared by two points": lambda: rng().normal(size=SHAPE)[..., [0, 1, 2, 3, 3]],
    "of one size": lambda: np.abs(rng().normal(size=(4, 1000, 1))) * rng().choice([-1, 1], SHAPE),
}


def test_right_predictions_pass_with_nothing_unchecked():
    draws = {"weights": WEIGHTS, "prediction": rng().normal(CURVE, 0.5)}
    result = check(draws, MODEL, at=AT)
    assert (result.verdict, result.unchecked) == ("pass", ())


@pytest.mark.parametrize("noise", NOISES)
def test_noise_of_the_right_mean_and_sd_can_fail(noise):
    draws = {"weights": WEIGHTS, "prediction": CURVE + 0.5 * NOISES[noise]()}
    assert check(draws, MODEL, at=AT).verdict == "fail"


def test_choosing_variables_does_not_part_a_prediction_from_its_weights():
    draws = {"weights": WEIGHTS, "prediction": CURVE[..., :1] + 0.5 * NOISES["uniform"]()[..., :1]}
    assert check(draws, MODEL, at=AT[:1], only=["weights", "prediction"]).verdict == "fail"


@pytest.mark.parametrize("name", ["curve", "prediction"])
def test_predictions_from_other_draws_of_the_weights_fail(name):
    other = gaussian_draws(MODEL, seed=1) @ AT.T
    values = other if name == "curve" else rng().normal(other, 0.5)
    assert check({"weights": WEIGHTS, name: values}, MODEL, at=AT).verdict == "fail"


def posterior_of(exact, name):
    return exact.margins(name)[0].ppf(special.ndtr(np.random.default_rng(1).normal(size=(4, 1000))))


def test_censored_predictions_need_their_point_mass():
    with pm.Model() as model:
        latent = pm.Normal.dist(pm.Normal("mu", 0, 2), 1)
        pm.Censored("rain", latent, lower=0, upper=None, observed=[0, 0, 0.4, 1.3])
    mu = posterior_of(exact := solve(model), "mu")
    latent = rng().normal(mu[..., None], 1, (4, 1000, 4))
    ways = latent.clip(0), latent, np.abs(latent)
    verdicts = [check({"mu": mu, "rain": rain}, exact).verdict for rain in ways]
    assert verdicts == ["pass", "fail", "fail"]


def test_a_hurdle_is_crossed_by_each_point_on_its_own():
    with pm.Model() as model:
        pm.HurdleLogNormal("cost", pm.Beta("psi", 2, 2), 0, 1, observed=[0, 0, 0.4, 1.3, 2.0])
    exact, psi = solve(model), np.random.default_rng(1).beta(5, 4, (4, 1000))
    sizes, levels = np.exp(np.random.default_rng(2).normal(size=SHAPE)), rng().random(SHAPE)
    ways = levels, levels[..., :1], levels / 1.3
    results = [check({"psi": psi, "cost": sizes * (way < psi[..., None])}, exact) for way in ways]
    assert [result.verdict for result in results] == ["pass", "fail", "fail"]


def test_points_that_the_model_correlates_must_be_correlated():
    cov = 0.3 * np.eye(3) + 0.7
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("mu") * np.ones(3), cov, observed=[0.2, 0.5, 0.1])
    mu = posterior_of(exact := solve(model), "mu")
    white = rng().normal(size=(4, 1000, 3))
    ways = white @ np.linalg.cholesky(cov).T, white
    verdicts = [check({"mu": mu, "y": mu[..., None] + noise}, exact).verdict for noise in ways]
    assert verdicts == ["pass", "fail"]
